"""SampledSNN against a transcription of the paper."""

from collections import Counter

import numpy as np
import pytest
import reference
from cases import CASES, case

from snn_fast import SNN, SampledSNN


@pytest.mark.parametrize("name", CASES)
def test_equals_the_paper_given_the_same_samples(name):
    X, metric, D = case(name)
    for k, t, delta, min_size, size, n_samples in [
        (5, 1, None, 3, 110, 30),
        (3, 0, np.quantile(D, 0.1), 1, 70, 10),
    ]:
        model = SampledSNN(
            k, t, max_distance=delta, min_cluster_size=min_size, partition_size=size,
            sample_size=n_samples, metric=metric, ties="first", random_state=0,
        ).fit(X)  # fmt: skip
        expected, partial = reference.two_phase_snn(
            D, k, t, delta, min_size, size, model.sample_indices_
        )
        assert np.array_equal(model.labels_, expected)
        quotas = {
            label: -(-n_samples * n // size) for label, n in Counter(partial).items() if label
        }
        assert Counter(partial[row] for row in model.sample_indices_) == quotas


def test_one_partition_is_snn():
    X = case("grid")[0]
    assert np.array_equal(
        SampledSNN().fit_predict(X), SNN(10, 3, min_cluster_size=5).fit_predict(X)
    )


@pytest.mark.parametrize("n", [600, 10_030, 25_000, 300_000])
@pytest.mark.parametrize("in_order", [False, True])
def test_six_distant_blobs_stay_six(n, in_order):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(6, size=n)) if in_order else rng.integers(6, size=n)
    X = np.c_[100 * truth, truth % 2 * 100] + rng.normal(size=(n, 2))
    labels = SampledSNN(random_state=0).fit_predict(X)
    # Any fixed t may leave a few rows of a Gaussian's rim as a cluster of their own.
    in_six = np.isin(labels, np.argsort(np.bincount(labels[labels >= 0]))[-6:])
    assert reference.same_partition(labels[in_six], truth[in_six])
    assert np.mean(in_six) > 0.95
    assert np.bincount(labels[(labels >= 0) & ~in_six]).max(initial=0) <= 20


def test_chunks_and_threads_change_nothing_and_an_iterator_is_not_spooled(monkeypatch):
    monkeypatch.delattr("snn_fast.runtime.spool.Spool.append")
    X = case("plane", 1020)[0]
    model = SampledSNN(partition_size=200, random_state=0)
    expected = model.set_params(n_jobs=1).fit_predict(X)
    assert np.array_equal(
        model.set_params(n_jobs=7).fit_predict(iter(np.array_split(X, 9))), expected
    )

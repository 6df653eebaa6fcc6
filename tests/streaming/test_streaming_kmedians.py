"""StreamingKMedians against its definition."""

import itertools

import numpy as np
import pytest
from cases import CASES, blobs, case, rows_of
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from snn_fast import StreamingKMedians, _core
from snn_fast.streaming import passes, swapping


@pytest.mark.parametrize("name", CASES)
def test_results_follow_from_the_medoids_and_no_swap_helps(name):
    X, metric, D = case(name)
    model = StreamingKMedians(5, metric=metric, random_state=0).fit(X)
    own = D[:, model.medoid_indices_]
    assert np.array_equal(model.labels_, own.argmin(axis=1))
    assert np.array_equal(model.predict(X), model.labels_)
    assert np.array_equal(model.transform(X), own)
    assert np.array_equal(model.transform(model.cluster_centers_), own[model.medoid_indices_])
    assert model.inertia_ == -model.score(X) == pytest.approx(own.min(axis=1).sum())
    for medoid in range(5):
        others = np.delete(own, medoid, axis=1).min(axis=1)
        assert np.minimum(others[:, None], D).sum(axis=0).min() >= model.inertia_ * (1 - 1e-9)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_tiny_data_reach_the_optimum(k):
    X, _, D = case("plane", 14)
    best = min(D[:, list(c)].min(axis=1).sum() for c in itertools.combinations(range(14), k))
    assert StreamingKMedians(k, random_state=0).fit(X).inertia_ == pytest.approx(best)


@pytest.mark.parametrize("name", ["wide", "words", "fingerprints", "table"])
def test_nothing_but_the_rows_and_the_seed_matters(name, variant, monkeypatch):
    monkeypatch.setattr(passes, "MOST_BLOCK_ROWS", 256)
    monkeypatch.setattr(passes, "RAGGED_BLOCK_ROWS", 256)
    monkeypatch.setattr(swapping, "HELD_COSTS", 2000)
    X, metric, _ = case(name, 1000)

    def fit(source, **options):
        model = StreamingKMedians(
            4, metric=metric, sample_size=60, n_samplings=5, random_state=0, **options
        )
        return model.fit(source).medoid_indices_.tolist(), model.labels_.tolist(), model.inertia_

    chunks = [rows_of(X, rows) for rows in np.array_split(np.arange(1000), 7)]
    found = [fit(X, n_jobs=7), fit(iter(chunks), memory_limit=5000), fit(lambda: iter(chunks))]
    _core.use_variant("baseline")
    assert found == [fit(X, n_jobs=1)] * 3


def test_the_papers_algorithm_recovers_clusters_more_often_with_more_samplings():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=400)
    X = 100 * np.eye(4)[truth] + rng.normal(size=(400, 4))

    def recovered(n_samplings, seed):
        model = StreamingKMedians(
            4, sample_size=4, n_samplings=n_samplings, refine=False, random_state=seed
        )
        assert model.fit(X).n_passes_ == 3
        return adjusted_rand_score(truth, model.labels_) == 1

    rates = [np.mean([recovered(n, seed) for seed in range(60)]) for n in (1, 8, 64)]
    assert rates == pytest.approx([1 - (1 - 24 / 256) ** n for n in (1, 8, 64)], abs=0.15)
    assert rates[0] < rates[1] < rates[2]


def test_refining_never_costs_more():
    X = blobs(np.random.default_rng(0), 6000, 6)
    for size in (10, "auto"):
        plain, refined = (
            StreamingKMedians(10, sample_size=size, refine=r, random_state=0).fit(X)
            for r in (False, True)
        )
        assert refined.inertia_ < plain.inertia_


def test_too_few_distinct_rows_and_too_few_rows():
    with pytest.warns(ConvergenceWarning, match="2 of the 5"):
        model = StreamingKMedians(5, metric="levenshtein", random_state=0).fit(
            ["a", "bb", "ccc"] * 20
        )
    assert (model.inertia_, len(set(model.medoid_indices_))) == (0, 5)
    for source in (np.eye(3), iter([np.eye(3)])):
        with pytest.raises(ValueError, match="8 is more than the 3"):
            StreamingKMedians().fit(source)
    with pytest.raises(ValueError, match="sample_size"):
        StreamingKMedians(3, sample_size=2).fit(np.eye(9))

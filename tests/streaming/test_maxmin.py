"""Farthest-first picks against their definition."""

import numpy as np
import pytest
from cases import CASES, case, rows_of

from snn_fast import StreamingKMedians
from snn_fast.streaming import farthest, passes


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(farthest, "SMALLEST_POOL", 24)
    monkeypatch.setattr(passes, "MOST_BLOCK_ROWS", 128)
    monkeypatch.setattr(passes, "RAGGED_BLOCK_ROWS", 128)


@pytest.mark.parametrize("name", CASES)
def test_each_pick_is_the_farthest(name):
    X, metric, D = case(name)
    model = StreamingKMedians(40, method="maxmin", metric=metric, random_state=0).fit(X)
    picks = model.medoid_indices_
    assert len(set(picks)) == 40
    for count in range(1, 40):
        gaps = D[:, picks[:count]].min(axis=1)
        assert gaps[picks[count]] == gaps.max()
    assert np.array_equal(model.labels_, D[:, picks].argmin(axis=1))
    assert np.array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(D[:, picks].min(axis=1).sum())
    assert model.n_passes_ < 40


@pytest.mark.parametrize("name", ["grid", "fingerprints", "words"])
def test_one_input_one_answer(name, tmp_path, monkeypatch):
    X, metric, D = case(name)
    options = {"n_clusters": 25, "method": "maxmin", "metric": metric, "random_state": 1}
    picks = StreamingKMedians(**options).fit(X).medoid_indices_
    monkeypatch.setattr(farthest, "SMALLEST_POOL", 500)
    on_disk = StreamingKMedians(memory_limit="2kB", scratch_dir=tmp_path, n_jobs=1, **options)
    assert np.array_equal(on_disk.fit(X).medoid_indices_, picks)
    order = np.random.default_rng(0).permutation(len(D))
    shuffled = StreamingKMedians(**options).fit(rows_of(X, order)).medoid_indices_
    assert not D[order[shuffled], picks].any()
    other = StreamingKMedians(**options | {"random_state": 2}).fit(X)
    assert other.medoid_indices_[0] != picks[0]


def test_more_picks_than_distinct_rows():
    with pytest.warns(UserWarning, match="distinct"):
        model = StreamingKMedians(4, method="maxmin").fit([[0], [0], [1], [1], [1]])
    assert len(set(model.medoid_indices_)) == 4
    assert model.inertia_ == 0

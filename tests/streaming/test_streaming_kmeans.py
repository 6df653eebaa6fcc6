"""StreamingKMeans against batch Lloyd's and scikit-learn."""

import numpy as np
import pytest
import reference
from cases import blobs, grid
from scipy.spatial.distance import cdist
from scipy.stats import chisquare
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from snn_fast import StreamingKMeans, _core
from snn_fast.streaming import passes


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(passes, "MOST_BLOCK_ROWS", 256)


def assert_is_lloyd(X, start, max_iter=300, weights=None, source=None):
    labels, centers, inertia = reference.lloyd(X, start, max_iter, weights)
    model = StreamingKMeans(len(start), init=start, max_iter=max_iter)
    model.fit(X if source is None else source, sample_weight=weights)
    assert np.array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centers, rtol=1e-10, atol=1e-10)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-9)
    return model


@pytest.mark.parametrize("seed", range(12))
def test_equals_batch_lloyd(seed, variant, small_blocks):
    rng = np.random.default_rng(seed)
    width, k = rng.choice([1, 2, 3, 16, 41]), rng.choice([1, 2, 7, 16, 17, 60, 150])
    X = blobs(rng, 900, width).astype(rng.choice(["f4", "f8"]))
    weights = rng.integers(4, size=900) * rng.random(900) if seed % 3 == 0 else None
    assert_is_lloyd(X, X[:k], int(rng.choice([1, 4, 300])), weights)


def test_ties_go_to_the_lower_centre(variant):
    X = grid(np.random.default_rng(0), 2000, 3, 6)
    assert_is_lloyd(X, np.unique(X, axis=0)[::5], max_iter=1)


@pytest.mark.parametrize(
    ("name", "k"), [("pendigits", 10), ("covertype_15k", 40), ("cell_lines_pca", 25)]
)
@pytest.mark.parametrize("tol", [0, 1e-3])
def test_equals_scikit_learn(name, k, tol, data_dir):
    X = np.load(data_dir / f"vectors/{name}.npz")["X"].astype(float)
    start = X[:k] + np.random.default_rng(0).normal(scale=0.01, size=X[:k].shape)  # no exact ties
    ours, peer = (
        StreamingKMeans(k, init=start, tol=tol).fit(X),
        KMeans(k, init=start, tol=tol).fit(X),
    )
    assert (ours.n_iter_, ours.labels_.tolist()) == (peer.n_iter_, peer.labels_.tolist())
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-8)


@pytest.mark.parametrize("init", ["k-means||", "random"])
def test_nothing_but_the_rows_and_the_seed_matters(init, variant, small_blocks, tmp_path):
    X = blobs(np.random.default_rng(0), 5000, 5)
    np.save(tmp_path / "X.npy", X)

    def fit(source, **options):
        model = StreamingKMeans(20, init=init, n_init=2, max_iter=8, random_state=1, **options).fit(
            source
        )
        return (
            model.labels_.tolist(),
            model.cluster_centers_.tolist(),
            model.inertia_,
            model.n_passes_,
        )

    found = [
        fit(X, n_jobs=7),
        fit(tmp_path / "X.npy", memory_limit=50_000),
        fit(lambda: iter(np.array_split(X, 13))),
        fit(iter(np.array_split(X, 3)), memory_limit="1MB"),
    ]
    _core.use_variant("baseline")
    assert found == [fit(X, n_jobs=1)] * 4


def test_a_large_offset_cancels_nothing():
    X = grid(np.random.default_rng(0), 1500, 64, 5).astype("f4")
    start = X[:9] + np.arange(9)[:, None] / 64
    plain = assert_is_lloyd(X, start)
    assert np.array_equal(StreamingKMeans(9, init=start + 1e6).fit_predict(X + 1e6), plain.labels_)


def test_a_huge_row_that_passes_through_a_cluster_leaves_no_trace():
    X = np.vstack([np.random.default_rng(0).normal(size=(500, 2)), [[1e18, 0]]])
    assert_is_lloyd(X, [[-1, 0], [1, 0], [1.9e18, 0]])
    assert_is_lloyd(X, [[-1, 0], [1, 0], [3e18, 0]])


def test_twenty_million_float32_rows_have_the_right_mean():
    X = np.broadcast_to(np.float32([[0.1], [0.3]]), (10**7, 2, 1)).reshape(-1, 1)
    model = StreamingKMeans(1, init=[[0]]).fit(X)
    assert model.cluster_centers_[0, 0] == pytest.approx(X[:2].astype(float).mean(), rel=1e-11)
    assert np.bincount(model.labels_).tolist() == [2 * 10**7]
    assert model.inertia_ == pytest.approx(2 * 10**7 * X[:2].astype(float).var(), rel=1e-9)


def test_a_sorted_stream_with_a_short_end(small_blocks):
    rng = np.random.default_rng(0)
    X = np.repeat(100 * rng.normal(size=(6, 2)), [500] * 5 + [3], axis=0) + rng.normal(
        size=(2503, 2)
    )
    chunks = lambda: (X[start : start + 500] for start in range(0, len(X), 500))  # noqa: E731
    for seed in range(5):
        sizes = np.bincount(StreamingKMeans(6, random_state=seed).fit(chunks).labels_)
        assert sorted(sizes) == [3] + [500] * 5
    assert_is_lloyd(X, X[::450], source=chunks)


def test_small_far_clusters_at_many_scales_are_found():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    X[:10] += np.repeat(10.0 ** np.arange(3, 13, 2), 2)[:, None]
    assert sorted(np.bincount(StreamingKMeans(6, random_state=0).fit(X).labels_))[:5] == [2] * 5


def test_empty_clusters():
    X = blobs(np.random.default_rng(0), 300, 2)
    assert len(set(assert_is_lloyd(X, [[0, 0], [1e3, 1e3], [2e3, 0]]).labels_)) == 3
    for init in ("k-means||", "random", np.arange(10.0).reshape(5, 2)):
        with pytest.warns(ConvergenceWarning, match="2 of the 5"):
            model = StreamingKMeans(5, init=init, random_state=0).fit(np.tile(X[:3], (50, 1)))
        assert np.isfinite(model.cluster_centers_).all()
        assert model.inertia_ < 1e-20
        assert model.n_iter_ < 20


def test_results_are_not_stale():
    X = blobs(np.random.default_rng(0), 9000, 4)
    model = StreamingKMeans(30, max_iter=1, random_state=0).fit(X)
    distances = cdist(X, model.cluster_centers_)
    assert np.array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == -model.score(X) == pytest.approx((distances.min(axis=1) ** 2).sum())
    np.testing.assert_allclose(model.transform(X), distances, rtol=1e-12)


def test_restarts_share_passes_and_keep_the_best():
    X = blobs(np.random.default_rng(0), 2000, 2)
    one, many = (
        StreamingKMeans(12, init="random", n_init=n, max_iter=5, random_state=0).fit(X)
        for n in (1, 8)
    )
    assert many.n_passes_ == one.n_passes_ == 7
    assert many.inertia_ < one.inertia_


def test_the_reservoir_is_uniform(small_blocks):
    from snn_fast.api.base import open_context
    from snn_fast.data.files import open_source
    from snn_fast.data.reader import Reader
    from snn_fast.metrics.vectors import Coordinates
    from snn_fast.streaming.reservoir import draw_samples, seed_for

    reader = Reader(open_source(lambda: iter(np.array_split(np.zeros((600, 1)), 7))), Coordinates())
    with (
        open_context(StreamingKMeans()) as context,
        passes.open_stream(reader, context) as stream,
    ):
        rows = np.array(
            [s.rows for s in draw_samples(stream, [(5, seed_for(0, i)) for i in range(4000)])]
        )
    assert chisquare(np.bincount(rows.ravel(), minlength=600)).pvalue > 0.01
    assert chisquare(np.bincount(rows[:, 0] // 60 * 10 + rows[:, 1] // 60)).pvalue > 0.01
    assert all(len(set(sample)) == 5 for sample in rows)


def test_errors():
    X = np.zeros((4, 2))
    for model, options, message in [
        (StreamingKMeans(5), {}, "5 is more than the 4"),
        (StreamingKMeans(2, init=np.zeros((2, 3))), {}, "shape"),
        (StreamingKMeans(2, init="k-means++"), {}, "init"),
        (StreamingKMeans(2), {"sample_weight": [1, 1]}, "2 values, for 4 rows"),
        (StreamingKMeans(2), {"sample_weight": [1, -1, 1, 1]}, "negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, **options)
    with pytest.raises(ValueError, match="scale them up"):
        StreamingKMeans(2).fit(np.arange(8).reshape(4, 2) * 1e-200)

"""Data that break neighbouring libraries."""

import tracemalloc

import numpy as np
import pytest
import reference
from cases import grid, lists_of
from scipy.spatial import cKDTree

from snn_fast import (
    SNN,
    ClusteringWarning,
    MVPTree,
    SampledSNN,
    StreamingKMeans,
    StreamingKMedians,
    neighbor_table,
)
from snn_fast.datasets import make_string_families, make_three_discs, make_typos

ROUTES = [{"algorithm": "tree"}, {"algorithm": "scan"}, {"memory_limit": "300kB"}]


@pytest.mark.parametrize("options", [*ROUTES, {"min_shared": 2}, {"min_links": 3}])
def test_repeats(options):
    assert set(SNN(5, **options).fit_predict(np.ones((30, 2)))) == {0}
    X = np.tile([[0.0, 0], [5, 5]], (100_000, 1))
    assert (
        SNN(5, **options).fit_predict(X).tolist()
        == [0, 0 if "min_links" in options else 1] * 100_000
    )


def test_repeats_under_the_papers_rule_and_in_a_tree():
    labels = SNN(5, 2, ties="first", min_cluster_size=1).fit_predict(np.ones((30, 2)))
    assert labels.tolist() == [0] * 6 + list(range(1, 25))
    X = np.tile([[0.0, 0], [5, 5]], (100_000, 1))
    assert MVPTree(X).query(X, 3)[1][-1].tolist() == [1, 3, 5]
    assert neighbor_table(X, 3, ties="first").indices[-3:].tolist() == [1, 3, 5]


@pytest.mark.parametrize("width", [1, 8])
def test_a_geometric_sequence(width):
    X = np.tile(1.02 ** np.arange(-15_000, 15_000)[:, None], width)
    assert np.array_equal(neighbor_table(X, 1).indices[1:], np.arange(len(X) - 1))


@pytest.mark.parametrize("metric", ["euclidean", "jaccard", "hamming"])
def test_equidistant_items_are_one_cluster(metric):
    n = 5000 if metric == "jaccard" else 600
    assert set(SNN(10, 3, metric=metric).fit_predict(np.eye(n, dtype=bool))) == {0}


def test_empty_fingerprints_are_one_point():
    prints = np.zeros((3000, 16), np.uint8)
    prints[::100] = np.random.default_rng(0).integers(1, 256, (30, 16))
    points = neighbor_table(prints, 5, metric="tanimoto").point_of_row
    assert np.array_equal(points == points[1], ~prints.any(axis=1))
    assert len(set(points[::100])) == 30


@pytest.mark.parametrize("n", [1, 2, 10])
@pytest.mark.parametrize(
    "model", [SNN(), SNN(10, 3), SNN(10, min_links=1), SNN(memory_limit=1), SampledSNN()]
)
def test_tiny_input(model, n):
    assert model.fit_predict(np.arange(2.0 * n).reshape(n, 2)).shape == (n,)
    assert set(model.labels_) - {-1} == set(range(model.n_clusters_))


def test_a_wide_radius_takes_no_more_memory():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    tables, peaks = [], []
    for radius in (None, 100):
        tracemalloc.start()
        tables.append(neighbor_table(X, 10, max_distance=radius, n_jobs=1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert np.array_equal(tables[0].indices, tables[1].indices)
    assert peaks[1] < 1.25 * peaks[0]


def test_impossible_sizes_are_refused_at_once():
    X = np.random.default_rng(0).random((1_000_000, 1))
    for job in (
        lambda: neighbor_table(X, 900_000),
        lambda: SNN(900_000, 3).fit(X),
        lambda: SNN(900_000, 3, memory_limit="64MB").fit(X),
        lambda: SampledSNN(900_000, partition_size=10**6).fit(X),
        lambda: MVPTree(X[:9]).query(X, 10**6),
        lambda: MVPTree(X[:200_000]).query_radius(X[:200_000], 1),
        lambda: StreamingKMedians(500_000).fit(X),
        lambda: neighbor_table(np.broadcast_to(X[:1], (10**12, 1)), 1),
        lambda: MVPTree(np.broadcast_to(X[:1], (10**12, 1))),
    ):
        with pytest.raises((MemoryError, OSError), match=r"\d [GTM]B"):
            job()


@pytest.mark.parametrize("options", ROUTES[:2])
def test_an_offset_cancels_nothing(options, variant):
    X = grid(np.random.default_rng(0), 2500, 64, 4).astype("f4")
    plain, moved = (neighbor_table(rows, 5, ties="first", **options) for rows in (X, X + 1e6))
    assert lists_of(plain) == lists_of(moved)
    halves = np.vstack([X, X + 1e6])
    assert np.array_equal(
        neighbor_table(halves, 5, ties="first", **options).distances, np.tile(plain.distances, 2)
    )


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize("scale", [2.0**-660, 2.0**-1030, 2.0**480])
def test_extreme_scales(scale, width, variant):
    X = grid(np.random.default_rng(0), 500, width, 1000).astype(float)
    plain = neighbor_table(X, 4, ties="first")
    for options in ROUTES[:2]:
        assert lists_of(neighbor_table(X * scale, 4, ties="first", **options)) == lists_of(plain)
    far = MVPTree(X * scale).query(np.full((1, width), -1e150), 2)[0]
    assert np.isfinite(far).all()


def test_queries_far_outside_the_data(variant):
    rng = np.random.default_rng(0)
    X, Q = (
        rng.normal(size=(900, 9)),
        rng.normal(size=(60, 9)) * 10.0 ** rng.integers(25, size=(60, 1)),
    )
    np.testing.assert_allclose(MVPTree(X).query(Q, 3)[0], cKDTree(X).query(Q, 3)[0], rtol=1e-14)


def test_a_hub_and_its_variants_are_one_cluster():
    hub = make_string_families(1, 1, 40)[0][0]
    variants = list({hub[:i] + letter + hub[i + 1 :] for i in range(40) for letter in "bjouxz12"})[
        :300
    ]
    assert set(SNN(5, 0, max_distance=1, metric="levenshtein").fit_predict([hub, *variants])) == {0}


@pytest.mark.parametrize("options", [{"min_shared": 1}, {}, {"min_shared": 1, "memory_limit": 1}])
def test_decimals(options):
    X = np.indices((30, 30)).reshape(2, -1).T
    assert np.array_equal(SNN(6, **options).fit_predict(X * 0.1), SNN(6, **options).fit_predict(X))
    pair = np.array([[1, 1, 1, 1, 0], [1, 1, 1, 1, 1]], bool)
    assert SNN(max_distance=1 - 0.8, metric="tanimoto").fit_predict(pair).tolist() == [0, 0]


def test_offsets_beyond_two_to_the_31(tmp_path):
    shape = (2**31 // 2048 + 40, 2048)
    rows = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, shape)  # a sparse file
    rows[-30:] = 255
    rows.flush()
    labels = SNN(metric="tanimoto", memory_limit="200MB").fit_predict(tmp_path / "x.npy")
    (tmp_path / "x.npy").unlink()
    assert np.array_equal(np.flatnonzero(labels), np.arange(shape[0] - 30, shape[0]))


# The automatic rule


@pytest.mark.parametrize("n", [2000, 100_000])
def test_three_discs_in_noise(n):
    X, truth = make_three_discs(n)
    model = SNN().fit(X)
    outside = cKDTree(X[truth >= 0]).query(X)[0] > 20 / n**0.5
    assert model.n_clusters_ == 3
    assert np.mean(model.labels_[outside] < 0) > 0.7
    assert np.mean(model.labels_[truth >= 0] >= 0) > 0.99


@pytest.mark.parametrize("n", [1000, 20_000])
def test_featureless_data_are_one_cluster(n):
    rng = np.random.default_rng(0)
    for X in (rng.random((n, 2)), rng.normal(size=(n, 2)), rng.normal(size=(n, 10))):
        assert SNN().fit(X).n_clusters_ == 1


def test_repeats_count_toward_density():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 2)) + np.array([[0, 0], [7, 0], [3, 6]])[rng.integers(3, size=9000)]
    assert SNN().fit((2 * X).round() / 2).n_clusters_ == 3
    six = np.tile(np.arange(6), 1000)
    assert np.array_equal(SNN().fit_predict(100.0 * six[:, None]), six)


def test_the_unit_does_not_matter():
    X = make_three_discs(5000)[0]
    assert all(
        np.array_equal(SNN().fit_predict(X * unit), SNN().fit_predict(X)) for unit in (1e-9, 1852)
    )


def test_a_larger_min_cluster_size_merges():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) + [5.5, 0] * rng.integers(6, size=(3000, 1))
    fine, coarse = (SNN(min_cluster_size=size).fit(X) for size in (50, 800))
    assert fine.n_clusters_ == 6 > coarse.n_clusters_ > 0
    assert np.mean(coarse.labels_ < 0) < 0.1


def test_families_of_strings_and_near_duplicates():
    strings, truth = make_string_families()
    assert reference.same_partition(
        (labels := SNN(metric="levenshtein").fit_predict(strings))[labels >= 0], truth[labels >= 0]
    )
    assert np.mean(labels >= 0) > 0.98
    names, truth = make_typos(make_string_families(900, 900, 12)[0], 2000)
    labels = SNN(max_distance=2, metric="levenshtein").fit_predict(names)
    assert reference.same_partition(labels, np.where(np.bincount(truth)[truth] > 1, truth, -1))


@pytest.mark.parametrize("memory_limit", [None, "2MB"])
def test_short_names_do_not_chain_into_one_group(memory_limit):
    rng = np.random.default_rng(0)
    names = ["".join(letters) for letters in rng.choice(list("abcdefghijkl"), (2500, 4))]
    model = SNN(max_distance=2, metric="levenshtein", memory_limit=memory_limit).fit(names)
    assert np.bincount(model.labels_).max() < len(names) / 10
    with pytest.warns(ClusteringWarning, match="max_distance"):
        SNN(metric="levenshtein").fit(names)


@pytest.mark.parametrize("name", ["atom", "chainlink", "hepta", "lsun", "target"])
def test_the_fcps_sets(name, data_dir):
    from sklearn.metrics import adjusted_rand_score

    with np.load(data_dir / f"shapes/fcps_{name}.npz") as archive:
        assert adjusted_rand_score(archive["y"], SNN().fit_predict(archive["X"])) >= 0.95


def test_k_means_gives_far_queries_their_nearest_centres():
    model = StreamingKMeans(3, random_state=0).fit(make_three_discs(500)[0])
    queries = np.array([[1e100, 0], [0, -1e30], [1e9, 0], [6, 6]])
    squares = ((queries[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
    assert np.array_equal(model.predict(queries), squares.argmin(axis=1))

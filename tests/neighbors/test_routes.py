"""Neighbour tables and MVPTree against brute force, on both routes."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from cases import CASES, all_distances, blobs, case, lists_of, rows_of
from scipy.spatial import cKDTree

from snn_fast import SNN, MVPTree, neighbor_table
from snn_fast.metrics.vectors import VectorSpace


def assert_table(table, D, k, delta=None, ties="keep"):
    firsts, point_of_row = reference.merge_repeats(D, ties)
    D = D[np.ix_(firsts, firsts)]
    lists, _ = reference.neighbor_lists(D, k, delta, ties, table._ranks)
    assert np.array_equal(table.point_of_row, point_of_row)
    assert lists_of(table) == lists
    assert np.array_equal(
        table.distances, D[np.repeat(range(len(D)), np.diff(table.indptr)), table.indices]
    )


@pytest.mark.parametrize("ties", ["keep", "first"])
@pytest.mark.parametrize("name", CASES)
def test_both_routes_give_the_reference_lists(name, ties, variant):
    X, metric, D = case(name)
    for k, delta in [(1, None), (7, None), (40, np.quantile(D, 0.1)), (299, None)][
        : 3 + (name == "grid")
    ]:
        options = {"metric": metric, "max_distance": delta, "ties": ties}
        tree = neighbor_table(X, k, algorithm="tree", **options)
        assert_table(tree, D, k, delta, ties)
        scan = neighbor_table(X, k, algorithm="scan", n_jobs=3, **options)
        assert (scan.algorithm, lists_of(scan)) == ("scan", lists_of(tree))


@pytest.mark.parametrize("name", ["plane", "wide", "cube", "fingerprints", "words", "table"])
def test_larger_data_through_the_probe(name):
    X, metric, D = case(name, 2300)
    assert_table(neighbor_table(X, 12, metric=metric), D, 12)
    assert_table(neighbor_table(X, 600, metric=metric, ties="first"), D, 600, ties="first")


@pytest.mark.parametrize(
    ("width", "rank", "noise", "n_rest"), [(24, 4, 0.3, 0), (400, 4, 0.03, 1), (300, 8, 4, 300)]
)
def test_principal_components_lose_nothing(width, rank, noise, n_rest, variant):
    rng = np.random.default_rng(0)
    X = blobs(rng, 2100, rank) @ rng.normal(size=(rank, width))
    X += noise * rng.normal(size=X.shape)
    assert VectorSpace("euclidean", X, may_rotate=True).axes.n_rest == n_rest
    for outlier in (0, 1e20):
        X[7] += outlier
        expected = np.sort(all_distances(X, "euclidean"))[:, 1:6]
        for algorithm in ("tree", "scan"):
            table = neighbor_table(X, 5, ties="first", algorithm=algorithm)
            assert np.array_equal(table.distances.reshape(-1, 5), expected)
        assert np.array_equal(MVPTree(X).query(X[9:10], 6)[0][0, 1:], expected[9])


@pytest.mark.parametrize("n", [1, 2, 3, 5, 6, 16, 17, 32, 33, 64, 65, 257])
def test_every_small_size(n):
    X, _, D = case("plane", n)
    for algorithm in ("tree", "scan"):
        assert_table(neighbor_table(X, 5, algorithm=algorithm), D, 5)


def test_the_cap_orders_by_hash_and_is_reported():
    X = np.eye(200)
    table = neighbor_table(X, 3)
    assert_table(table, all_distances(X, "euclidean"), 3)
    assert table.capped_share == 1
    assert neighbor_table(X[:65], 3).capped_share == 0


@pytest.mark.parametrize("name", CASES)
def test_tree_queries(name, variant):
    X, metric, D = case(name)
    fitted = np.arange(300 if metric == "gower" else 230)  # Gower's ranges come from the data
    tree, Q, D = (
        MVPTree(rows_of(X, fitted), metric),
        rows_of(X, np.arange(200, 300)),
        D[200:, fitted],
    )
    order = np.argsort(D, axis=1, kind="stable")
    nearest = np.take_along_axis(D, order, 1)
    distances, indices = tree.query(Q, 9)
    assert np.array_equal(indices, order[:, :9])
    assert np.array_equal(distances, nearest[:, :9])
    radius = np.quantile(D, 0.35)
    inside = nearest <= radius * reference.WITHIN
    distances, indices = tree.query(Q, 400, max_distance=radius)
    assert np.array_equal(indices[:, : len(fitted)], np.where(inside, order, -1))
    assert np.array_equal(np.isinf(distances), indices == -1)
    distances, indices = tree.query_radius(Q, radius)
    assert all(np.array_equal(indices[i], order[i, inside[i]]) for i in range(100))
    assert all(np.array_equal(distances[i], nearest[i, inside[i]]) for i in range(100))


@pytest.mark.parametrize("name", CASES)
def test_queries_a_few_at_a_time(name, variant):
    X, metric, _ = case(name)
    tree, rng = MVPTree(rows_of(X, np.arange(230)), metric), np.random.default_rng(0)
    distances, indices = tree.query(X, 7)
    radius = np.median(distances[:, -1])
    within = tree.query_radius(X, radius)[1]
    for size in (1, 1, 5, 32, 2, 1):
        rows = rng.integers(300, size=size)
        assert np.array_equal(tree.query(rows_of(X, rows), 7), (distances[rows], indices[rows]))
    for row in range(220, 240):
        assert np.array_equal(tree.query_radius(rows_of(X, [row]), radius)[1][0], within[row])


def test_one_tree_serves_several_threads():
    X = blobs(np.random.default_rng(0), 3000, 6)
    tree = MVPTree(X)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda row: tree.query(row[None], 3)[1][0], X))
    assert np.array_equal(found, tree.query(X, 3)[1])


def test_many_queries_and_long_ranges():
    rng = np.random.default_rng(0)
    X, Q = blobs(rng, 30_000, 6), blobs(rng, 9000, 6)
    tree, peer = MVPTree(X), cKDTree(X)
    assert np.array_equal(tree.query(Q, 3)[1], peer.query(Q, 3)[1])
    assert np.array_equal(tree.query_radius(Q[:1], 1e9)[1][0], peer.query(Q[0], len(X))[1])
    flat, few = X[:, :2], Q[:100, :2]
    assert np.array_equal(MVPTree(flat).query(few, 9)[1], cKDTree(flat).query(few, 9)[1])
    assert tree.query(Q[:0], 3)[0].shape == (0, 3)


@pytest.mark.parametrize("name", ["grid", "wide", "table", "sets", "words", "objects"])
def test_a_tree_pickles(name):
    X, metric, _ = case(name)
    tree = MVPTree(X, metric)
    assert b"avx" not in (blob := pickle.dumps(tree))
    assert np.array_equal(pickle.loads(blob).query(X, 4), tree.query(X, 4))


@pytest.mark.parametrize("name", ["grid", "table", "sets", "words", "fingerprints"])
def test_a_doctored_tree_is_an_error(name):
    X, metric, _ = case(name)
    state = MVPTree(X, metric).__getstate__()
    values, offsets = state["items"]
    doctored = [
        {"items": (np.ones_like(values, np.uint8), offsets)},
        {"point_of_row": np.array([10**6])},
    ]
    if offsets is None:
        doctored += [{"items": (values[:, 1:], None)}, {"items": (values.ravel(), None)}]
    else:
        doctored += [{"items": (values, offsets * 2)}, {"items": (values, offsets[::-1])}]

    def load_and_query(change):
        tree = MVPTree.__new__(MVPTree)
        tree.__setstate__(state | change)
        tree.query(X, 2)

    for change in doctored:
        with pytest.raises((ValueError, IndexError, TypeError)):
            load_and_query(change)


class Counted:
    def __init__(self, function=math.dist, fail_at=None, failure=None):
        self.function, self.calls, self.fail_at, self.failure = function, 0, fail_at, failure

    def __call__(self, a, b):
        self.calls += 1
        if self.calls == self.fail_at:
            return self.failure()
        return self.function(a, b)


def test_a_callable_is_called_sparingly():
    X, metric = np.random.default_rng(0).random((10_000, 2)), Counted()
    table = neighbor_table(X.tolist(), 10, metric=metric, algorithm="tree")
    assert metric.calls <= 80 * len(X)
    assert np.array_equal(table.indices.reshape(-1, 10), cKDTree(X).query(X, 11)[1][:, 1:])


@pytest.mark.parametrize("fail_at", [1, 500, 5000])
@pytest.mark.parametrize(
    ("failure", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: math.nan, ValueError), (lambda: -1, ValueError)],
)
@pytest.mark.parametrize("algorithm", ["auto", "tree"])
def test_a_callable_that_misbehaves(fail_at, failure, error, algorithm):
    with pytest.raises(error):
        SNN(metric=Counted(fail_at=fail_at, failure=failure), algorithm=algorithm).fit(
            case("plane")[0]
        )


def test_a_callable_that_is_no_metric_gets_a_full_scan():
    X, _, D = case("plane")
    squared = lambda a, b: math.dist(a, b) ** 2  # noqa: E731
    with pytest.warns(UserWarning, match="triangle"):
        table = neighbor_table(X, 5, metric=squared, algorithm="tree")
    assert lists_of(table) == lists_of(neighbor_table(X, 5))
    assert lists_of(table) == lists_of(neighbor_table(X, 5, metric=squared, algorithm="scan"))
    with pytest.warns(UserWarning, match="triangle"):
        assert np.array_equal(MVPTree(X, squared).query(X, 4)[1], np.argsort(D)[:, :4])


def test_objects_that_cannot_be_hashed_are_each_a_point():
    table = neighbor_table(
        [{"v": 1}, {"v": 1}, {"v": 5}],
        1,
        metric=lambda a, b, scale: scale * abs(a["v"] - b["v"]),
        metric_params={"scale": 2},
    )
    assert (lists_of(table), table.distances.tolist()) == ([[1], [0], [1, 0]], [0, 0, 8, 8])

"""SNN's fixed rules against the definitions and against R, and what must not matter."""

import numpy as np
import pandas as pd
import pytest
import reference
from cases import CASES, case, random_rule, rows_of, two_blobs
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from snn_fast import SNN, ClusteringWarning, _core, neighbor_table
from snn_fast.datasets import make_three_discs


@pytest.mark.parametrize("name", CASES)
def test_labels_equal_the_reference(name):
    X, metric, D = case(name)
    rng, hashes = np.random.default_rng(len(name)), neighbor_table(X, 1, metric=metric)._ranks
    for _ in range(10):
        k, t, rule = random_rule(rng, D)
        expected = reference.snn(D, k, t, hashes=hashes if rule["ties"] == "keep" else None, **rule)
        model = SNN(k, t, metric=metric, **rule).fit(X)
        assert np.array_equal(model.labels_, expected), (k, t, rule)
        assert model.n_clusters_ == expected.max() + 1
        table = neighbor_table(X, 16, metric=metric, ties=rule["ties"])
        assert np.array_equal(SNN(k, t, **rule).fit_predict(table), expected), (k, t, rule)


def test_capped_lists_in_few_dimensions():
    cube = np.indices((3,) * 4).reshape(4, -1).T
    X = np.vstack([cube, cube + 10])
    hashes = (table := neighbor_table(X, 2, metric="chebyshev"))._ranks
    assert table.capped.any()
    D = np.abs(X[:, None] - X).max(axis=2).astype(float)
    for t in (0, 14, 30):
        assert np.array_equal(
            SNN(2, t, metric="chebyshev").fit_predict(X), reference.snn(D, 2, t, hashes=hashes)
        )


@pytest.mark.parametrize("name", ["chameleon_t4_8k", "chameleon_t7_10k"])
def test_labels_equal_rs(name, data_dir):
    X, r = (
        np.load(data_dir / f"shapes/{name}.npz")["X"],
        pd.read_csv(data_dir / f"reference/{name}.csv"),
    )
    assert reference.same_partition(
        SNN(20, 11, min_cluster_size=1).fit_predict(X), r.jpclust_k20_kt12
    )
    assert reference.same_partition(
        SNN(10, 3, min_cluster_size=1).fit_predict(X), r.jpclust_k10_kt4
    )
    core = r.snnclust_k20_eps7_minpts16_core.to_numpy()
    labels = SNN(20, 6, min_links=15, min_cluster_size=1).fit_predict(X)
    assert reference.same_partition(labels[core > 0], core[core > 0])
    links = neighbor_table(X, 20).graph("number", 8).multiply(mutual(neighbor_table(X, 20)))
    assert np.array_equal((links > 0).sum(axis=1).A1 >= 15, core > 0)


def mutual(table):
    from scipy.sparse import csr_matrix

    lists = csr_matrix((np.ones(len(table.indices)), table.indices, table.indptr))
    return lists.multiply(lists.T)


def test_min_links_finds_dbscans_hot_spots(data_dir):
    places = np.load(data_dir / "geo/cities500.npz")["X"][:30_000]
    places = np.vstack([places, np.repeat(places[::1000], 9, axis=0)])
    peer = DBSCAN(eps=5 / 6371.0088, min_samples=8, metric="haversine").fit(np.radians(places))
    labels = SNN(500, 0, max_distance=5, min_links=7, metric="great_circle").fit_predict(places)
    core = peer.core_sample_indices_
    assert reference.same_partition(labels[core], peer.labels_[core])
    assert np.array_equal(labels < 0, peer.labels_ < 0)


def test_mushrooms_fall_into_23_pure_clusters(data_dir):
    table = pd.read_csv(data_dir / "tables/mushroom.csv", header=None)
    model = SNN(20, 6, metric="hamming").fit(table.iloc[:, 1:])
    assert model.n_clusters_ == 23
    assert model.labels_.min() == 0
    assert table[0].groupby(model.labels_).nunique().max() == 1


@pytest.mark.parametrize("rule", [{"min_shared": 3}, {"min_links": 8}, {}])
def test_threads_and_variants_change_nothing(rule, variant):
    X = make_three_discs(30_000)[0].round(2)
    found = [SNN(10, n_jobs=n_jobs, **rule).fit_predict(X) for n_jobs in (1, 2, 7)]
    _core.use_variant("baseline")
    expected = SNN(10, n_jobs=1, **rule).fit_predict(X)
    assert all(np.array_equal(labels, expected) for labels in found)


@pytest.mark.parametrize("rule", [{"min_shared": 2}, {"min_links": 5, "min_shared": 2}, {}])
@pytest.mark.parametrize("name", ["grid", "cube", "kings", "sparse", "words", "table"])
def test_row_order_changes_nothing(name, rule):
    X, metric, _ = case(name)
    model, rng = SNN(5, metric=metric, **rule), np.random.default_rng(0)
    expected = model.fit_predict(X)
    for _ in range(20):
        order = rng.permutation(len(expected))
        assert reference.same_partition(model.fit_predict(rows_of(X, order)), expected[order])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"n_neighbors": 10, "min_shared": 9, "min_cluster_size": 5}, "lower min_shared from 9"),
        ({"max_distance": 1e-4, "method": "hierarchy"}, "raise max_distance"),
        ({"n_neighbors": 10, "min_shared": 1}, "raise min_shared from 1"),
    ],
)
def test_useless_results_get_advice(options, advice):
    with pytest.warns(ClusteringWarning, match=advice):
        SNN(**options).fit(np.random.default_rng(0).random((1000, 2)))


@pytest.mark.filterwarnings("error")
def test_a_good_result_gets_none():
    X, y = make_three_discs(20_000)
    labels = SNN(10, 3, max_distance=0.19, min_cluster_size=20).fit_predict(X)
    assert adjusted_rand_score(y[y >= 0], labels[y >= 0]) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"min_shared": -1},
        {"min_shared": 10, "n_neighbors": 10},
        {"min_shared": 10, "n_neighbors": 10, "ties": "first"},
        {"max_distance": float("nan")},
        {"min_overlap": 1.5},
        {"min_cluster_size": 0},
        {"ties": "last"},
        {"algorithm": "kd_tree"},
        {"n_jobs": 0},
        {"memory_limit": "lots"},
        {"progress": "yes"},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SNN(**options).fit(two_blobs())

"""Leiden, on the graph that `NeighborTable.graph` gives."""

import numpy as np
import pytest
from reference import same_partition
from scipy.sparse.csgraph import connected_components

from snn_fast import SNN, neighbor_table


def cloud(seed, n=600):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 6)) + 1.5 * rng.normal(size=(7, 6))[rng.integers(7, size=n)]


@pytest.mark.parametrize("resolution", [0.2, 0.8, 5])
@pytest.mark.parametrize("seed", range(3))
def test_communities_are_connected_and_no_merge_or_move_gains_much(resolution, seed):
    table = neighbor_table(cloud(seed), 20)
    labels = SNN(resolution=resolution).fit_predict(table)
    graph = table.graph(prune=1 / 15, pairs="all").toarray()
    assert labels.min() == 0
    assert connected_components(graph * (labels[:, None] == labels))[0] == labels.max() + 1

    degrees, members = graph.sum(axis=1), np.eye(labels.max() + 1)[labels]
    gains = (graph - resolution * np.outer(degrees, degrees) / degrees.sum()) / degrees.sum()
    np.fill_diagonal(gains, 0)
    between = members.T @ gains @ members
    assert np.triu(between, 1).max() < 1e-6
    toward = gains @ members
    assert (toward.max(axis=1) - toward[np.arange(len(labels)), labels]).sum() < 1e-3


def test_a_higher_resolution_gives_more():
    counts = [SNN(resolution=value).fit(cloud(0)).n_clusters_ for value in (0.05, 0.8, 4, 20)]
    assert np.all(np.diff(counts) > 0)


@pytest.mark.parametrize("X", [cloud(0, 5000), cloud(1, 3000).round()])
def test_threads_and_row_order_change_nothing(X):
    labels = SNN(resolution=1, n_jobs=1).fit_predict(X)
    rows = np.random.default_rng(0).permutation(len(X))
    assert same_partition(SNN(resolution=1, n_jobs=3).fit_predict(X[rows]), labels[rows])


def test_a_graph_that_cannot_fit_is_refused_before_any_search():
    def distance(a, b):
        raise AssertionError("the search began")

    X = cloud(0, 50_000)
    for options in ({}, {"metric": distance}):
        with pytest.raises(MemoryError, match=r"in memory.*raise memory_limit"):
            SNN(resolution=1, memory_limit="20MB", **options).fit(X)


def test_small_communities_are_noise_only_if_asked():
    X = np.vstack([cloud(0), 100 + cloud(1, 25)])
    assert SNN(resolution=0.5).fit_predict(X).min() == 0
    assert set(SNN(resolution=0.5, min_cluster_size=26).fit_predict(X)[-25:]) == {-1}

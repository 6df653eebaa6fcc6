"""Distances that the user brings, as matrices and graphs."""

import numpy as np
import pytest
import reference
from cases import case, lists_of
from scipy.sparse import csr_matrix, tril, triu
from scipy.spatial.distance import squareform
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from snn_fast import SNN, MVPTree, neighbor_table


def labels_of(D, *rule, **options):
    return SNN(*rule, metric="precomputed", **options).fit_predict(D).tolist()


@pytest.mark.parametrize("ties", ["keep", "first"])
def test_precomputed_matrices_and_graphs(ties):
    D = case("grid")[2].copy()
    expected, _ = reference.neighbor_lists(D, 6, None, ties)
    np.fill_diagonal(D, np.nan)
    assert lists_of(neighbor_table(D, 6, metric="precomputed", ties=ties)) == expected
    rows, columns = np.nonzero(~(D > 6))
    graph = csr_matrix((D[rows, columns], (rows, columns)))
    assert lists_of(neighbor_table(graph, 6, metric="precomputed", ties=ties)) == expected


def test_a_graph_with_an_empty_row_stored_zeros_and_unsorted_rows():
    graph = csr_matrix(([1.0, 0.0, 0.0, 2.0], [0, 2, 1, 0], [0, 0, 2, 4]), shape=(3, 3))
    labels = SNN(2, 0, metric="precomputed").fit_predict(graph)
    assert labels.tolist() == [-1, 0, 0]
    assert (graph.indices.tolist(), graph.data.tolist()) == ([0, 2, 1, 0], [1, 0, 0, 2])


def test_bad_precomputed_input():
    doctored = csr_matrix(np.ones((3, 3)))
    doctored.indices[4] = 10**6
    for X in (np.ones((3, 4)), -np.ones((3, 3)), csr_matrix(-np.ones((3, 3))), doctored):
        with pytest.raises(ValueError, match=r"square|row 0|ind"):
            neighbor_table(X, 1, metric="precomputed")
    with pytest.raises(ValueError, match="precomputed"):
        MVPTree(np.eye(3), "precomputed")


@pytest.mark.parametrize("include_self", [False, True])
def test_a_graph_shorter_than_k(include_self):
    X = case("plane")[0]
    graph = kneighbors_graph(X, 10 + include_self, mode="distance", include_self=include_self)
    for given in (graph, graph.maximum(graph.T)):
        with pytest.raises(ValueError, match="lower n_neighbors to 10"):
            labels_of(given, 20, 8)
        assert labels_of(given, 10, 4) == SNN(10, 4).fit_predict(X).tolist()
        model = SNN(metric="precomputed").fit(given)
        assert model.n_neighbors_ == 10
        assert np.array_equal(model.labels_, SNN(10).fit_predict(X))
    with pytest.raises(ValueError, match="lower n_neighbors to 10"):
        labels_of(graph, 20, 8, max_distance=5)
    assert (
        labels_of(graph, 20, 0, max_distance=0.1)
        == SNN(20, 0, max_distance=0.1).fit_predict(X).tolist()
    )


def test_a_graph_within_a_radius_serves_any_k():
    X = case("plane")[0]
    expected = SNN(100, 0, max_distance=0.4, min_links=3).fit_predict(X).tolist()
    graph = radius_neighbors_graph(X, 0.4, mode="distance")
    assert labels_of(graph, 100, 0, min_links=3) == expected
    groups = np.arange(40.0)[:, None] + np.arange(40)[:, None] // 4 * 100
    graph = radius_neighbors_graph(groups, 5, mode="distance")
    assert labels_of(graph, 100, 0, max_distance=5) == (np.arange(40) // 4).tolist()


@pytest.mark.parametrize("n", [2, 3, 400])
def test_a_condensed_vector(n):
    D = case("plane", n)[2]
    tables = [
        neighbor_table(X, 5, metric="precomputed")
        for X in (D, squareform(D), squareform(D).tolist())
    ]
    assert lists_of(tables[0]) == lists_of(tables[1]) == lists_of(tables[2])
    assert np.array_equal(tables[0].distances, tables[1].distances)
    with pytest.raises(ValueError, match="condensed"):
        labels_of(np.ones(7))


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
def test_infinity_means_unconnected(form):
    D = case("plane")[2]
    cut = form(np.where(D > 0.5, np.inf, D))
    assert labels_of(cut, 8, 2) == labels_of(D, 8, 2, max_distance=0.5)
    assert np.isfinite(neighbor_table(cut, 8, metric="precomputed").distances).all()
    assert len(set(labels_of(cut))) > 2


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
def test_rounding(form):
    D = np.float32([[0, 0.3, 1, 1], [0.3, 0, 1, 1], [1, 1, 0, -1e-7], [1, 1, -1e-7, 0]])
    assert labels_of(form(D), 3, 0, max_distance=0.3) == [0, 0, 1, 1]
    assert labels_of(form(D), 3, 0, max_distance=0.2999) == [-1, -1, 0, 0]
    assert neighbor_table(form(D), 1, metric="precomputed").distances.min() == 0
    for bad in (-0.01, np.nan, -np.inf):
        D[2, 3] = bad
        with pytest.raises(ValueError, match="row 2"):
            labels_of(form(D), 3, 0)


def test_one_triangle_is_an_error():
    D = case("plane", 600)[2]
    graph = radius_neighbors_graph(case("plane")[0], 1, mode="distance")
    blanks = [np.where(np.tri(600, dtype=bool), D, blank) for blank in (np.inf, np.nan)]
    for half in (np.triu(D), np.tril(D), *blanks, triu(graph), tril(graph)):
        with pytest.raises(ValueError, match="one triangle"):
            labels_of(half)
    assert labels_of(np.triu(D) + np.triu(D).T) == labels_of(D)
    apart = np.pad(D, (1, 0), constant_values=np.inf)  # whose first row holds nothing
    assert labels_of(apart, 8, 2) == [-1, *labels_of(D, 8, 2)]

"""Which route a function takes, and what a long search says."""

import math
import time

import numpy as np
import pytest
from cases import all_distances, case, lists_of, words
from rapidfuzz.distance import OSA

from snn_fast import SNN, MVPTree, SampledSNN, neighbor_table
from snn_fast.neighbors import planner


def divergence(p, q):
    return max(sum(a * math.log(a / b) for a, b in zip(p, q, strict=True)), 0)


@pytest.mark.parametrize("limit", [None, 20_000])
@pytest.mark.parametrize("rule", [{}, {"n_neighbors": 6, "min_shared": 3}, {"min_links": 14}])
def test_an_asymmetric_function_gives_the_labels_of_its_matrix(rule, limit):
    X = list(map(tuple, np.random.default_rng(0).dirichlet([0.3] * 3, 200) + 1e-9))
    D = all_distances(X, divergence)
    expected = SNN(metric="precomputed", **rule).fit_predict(D)
    assert not np.array_equal(D.argsort()[:, :6], D.T.argsort()[:, :6])
    assert np.array_equal(
        SNN(metric=divergence, memory_limit=limit, **rule).fit_predict(X), expected
    )
    assert np.array_equal(
        SNN(**rule).fit_predict(neighbor_table(X, 20, metric=divergence)), expected
    )


def test_a_function_that_is_nearly_a_metric_loses_no_neighbour():
    X = sorted(set(words(np.random.default_rng(0), 400, 5, "abc")))[:150]
    table = neighbor_table(X, 4, metric=OSA.distance)
    D = np.array([[OSA.distance(a, b) for b in X] for a in X])
    assert table.algorithm == "scan"
    assert lists_of(table) == lists_of(neighbor_table(D, 4, metric="precomputed"))


@pytest.mark.parametrize("limit", [None, 20_000])
def test_a_metric_that_fails_only_for_new_items(limit):
    def distance(a, b):
        return math.dist(a[:2], b[:2]) ** max(a[2], b[2])

    X = np.c_[case("plane")[0], np.ones(300)]
    queries = np.c_[X[::5, :2] + 0.05, np.full(60, 3)]
    expected = SNN(8, 3, metric=distance).fit(X).predict(queries)
    model = SNN(8, 3, metric=distance, algorithm="tree", memory_limit=limit).fit(X)
    with pytest.warns(UserWarning, match="triangle"):
        assert np.array_equal(model.predict(queries), expected)
    assert np.array_equal(model.predict(queries), expected)
    tree = MVPTree(X, distance)
    with pytest.warns(UserWarning, match="triangle"):
        found = tree.query(queries, 3)
    assert np.array_equal(found, MVPTree(X, distance, algorithm="scan").query(queries, 3))


@pytest.mark.parametrize(
    "run",
    [
        lambda X, metric: SNN(metric=metric).fit(X),
        lambda X, metric: SNN(metric=metric, memory_limit="2MB").fit(X),
        lambda X, metric: SampledSNN(metric=metric, partition_size=100, n_jobs=1).fit(X),
        lambda X, metric: neighbor_table(X, 5, metric=metric),
    ],
)
def test_a_long_search_says_so_before_it_starts(run):
    calls = []

    def slow(a, b):
        calls.append(time.sleep(0.001))
        return abs(a - b)

    with pytest.raises(UserWarning, match=r"about [\d.,]+ (minutes|hours).*algorithm='tree'"):
        run(list(range(3000)), slow)  # warnings are errors here
    assert len(calls) < 1000


def test_a_long_search_under_a_built_in_metric_names_an_option(monkeypatch):
    monkeypatch.setattr(planner, "LONG_SECONDS", 0)
    with pytest.warns(UserWarning, match="max_distance"):
        neighbor_table(np.random.default_rng(0).normal(size=(3000, 30)), 5)

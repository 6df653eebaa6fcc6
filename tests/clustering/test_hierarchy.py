"""The hierarchy: what it finds, its levels, and that one input has one answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from reference import same_partition
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from sklearn.metrics import adjusted_rand_score

from snn_fast import SNN, ClusteringWarning, load, neighbor_table
from snn_fast.clustering.trees import Tree
from snn_fast.datasets import make_three_discs


def groups(sizes, width, spread, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centers = spread * rng.normal(size=(len(sizes), width))
    return centers[truth] + rng.normal(size=(len(truth), width)), truth


def topics(n_topics=8, size=150, spread=0.65):
    """Unit vectors in groups that touch, as embeddings of texts do."""
    X, truth = groups([size] * n_topics, 64, spread)
    return X / np.linalg.norm(X, axis=1, keepdims=True), truth


def agreement(truth, labels):
    return adjusted_rand_score(truth, np.where(labels < 0, -1 - np.arange(len(labels)), labels))


def test_topics_that_touch_are_found_at_any_k():
    X, truth = topics()
    for k in ("auto", 30, 29, 25, 20):
        model = SNN(k, metric="cosine").fit(X)
        assert model.method_ == "hierarchy"
        assert agreement(truth, model.labels_) > 0.9


@pytest.mark.parametrize("width", [2, 3, 5, 8, 16, 64])
def test_unequal_groups_in_any_dimension(width):
    rng = np.random.default_rng(width)
    truth = np.repeat(np.arange(4), [2000, 600, 200, 60])
    X = rng.normal(size=(len(truth), width))
    X[:, :2] += 9 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[truth]
    model = SNN().fit(X)
    assert model.n_clusters_ == 4
    assert agreement(truth, model.labels_) > 0.9


@pytest.mark.parametrize("width", [2, 8, 32])
def test_long_thin_shapes_mostly_stay_whole(width):
    """Chance leaves a gap in one of ten or so."""
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(10):
        X = rng.normal(size=(1500, width))
        X[:, 0] = rng.uniform(0, 60, 1500)
        counts.append(SNN().fit(X).n_clusters_)
    assert counts.count(1) >= 8


@pytest.mark.parametrize(("n_groups", "size"), [(100, 20), (10, 8)])
@pytest.mark.parametrize("width", [2, 10, 50])
def test_groups_smaller_than_k(n_groups, size, width):
    X, truth = groups([size] * n_groups, width, 0)
    X[:, :2] += 40 * np.c_[truth // 10, truth % 10]
    assert same_partition(SNN().fit_predict(X), truth)


def test_series_of_compounds():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(100), 15)
    cores = rng.random((100, 1024)) < 0.04
    bits = cores[truth] & (rng.random((1500, 1024)) < 0.85) | (rng.random((1500, 1024)) < 0.01)
    assert same_partition(SNN(metric="tanimoto").fit_predict(bits), truth)


@pytest.mark.parametrize("width", [1, 2, 4, 7, 20, 400])
@pytest.mark.parametrize("n", [100, 3000])
def test_featureless_data_have_one_level(width, n):
    rng = np.random.default_rng(n)
    for X in (rng.random((n, width)), rng.normal(size=(n, width))):
        assert SNN().fit(X).n_clusters_ == 1


@pytest.mark.parametrize("n", [10_000, 60_000])
def test_a_step_is_no_gap(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n)
    ages = np.array([28, 45, 66])[truth] + 3.5 * rng.normal(size=n)
    incomes = np.array([30e3, 90e3, 45e3])[truth] + 7e3 * rng.normal(size=n)
    people = pd.DataFrame({"age": ages.round(), "income": incomes})
    model = SNN(metric="gower").fit(people)
    assert model.n_clusters_ == 3
    assert np.mean(model.predict(people[:500]) == model.labels_[:500]) > 0.9
    people = pd.DataFrame({"age": rng.integers(18, 70, n), "income": rng.random(n)})
    assert SNN(metric="gower").fit(people).n_clusters_ == 1


@pytest.mark.parametrize("n_copies", [3, 20, 50])
@pytest.mark.parametrize("width", [2, 20])
def test_near_copies_count_as_copies(n_copies, width):
    X, truth = groups([100] * 3, width, 0)
    X[:, 0] += 12 * truth
    X = X.repeat(n_copies, axis=0)
    blurred = X + 1e-9 * np.random.default_rng(1).normal(size=X.shape)
    model = SNN().fit(blurred)
    assert model.n_clusters_ == 3
    assert np.array_equal(model.labels_, SNN().fit_predict(X))
    assert np.array_equal(model.labels_, SNN(memory_limit="1MB").fit_predict(blurred))


def test_a_set_with_nothing_in_common_is_noise():
    rng = np.random.default_rng(0)
    sets = [set(100 * (i % 3) + rng.choice(20, 10, replace=False)) for i in range(300)]
    model = SNN(metric="jaccard").fit([*sets, {1000, 1001}])
    assert model.labels_.tolist() == [0, 1, 2] * 100 + [-1]
    assert model.predict([{2000}, sets[1]]).tolist() == [-1, 1]
    assert SNN(metric="jaccard", assign_noise=True).fit([*sets, {1000}]).labels_[-1] == 3


def test_unit_vectors_have_one_geometry():
    X = topics(12, 80)[0]
    assert np.array_equal(SNN().fit_predict(X), SNN(metric="cosine").fit_predict(X))


@pytest.mark.parametrize("options", [{}, {"resolution": 0.8}])
def test_predict_knows_new_members_from_strangers(options):
    X = topics(size=200, spread=1.2)[0]
    model = SNN(metric="cosine", **options).fit(X[::2])
    assert np.mean(model.predict(X[1::2]) >= 0) > 0.95
    assert np.mean(model.predict(np.random.default_rng(1).normal(size=(500, 64))) >= 0) < 0.02


def nested():
    X, truth = groups([120] * 12, 10, 0)
    X[np.arange(len(X)), truth % 3] += 5.5
    X[:, 9] += 40 * (truth // 3)
    return X, truth


def test_levels_show_nested_groups():
    X, truth = nested()
    model = SNN().fit(X)
    assert {4, 12} <= set(model.levels_)
    assert len(model.levels_) <= 8
    assert np.all(np.diff(model.levels_) > 0)
    assert agreement(truth // 3, model.cut(4)) > 0.99
    assert agreement(truth, model.cut(12)) > 0.95


@pytest.mark.parametrize("memory_limit", [None, "1MB"])
def test_groups_that_no_list_joins_merge_by_distance(memory_limit):
    X, truth = groups(np.tile([60, 200, 90], 4), 10, 0)
    X[np.arange(len(X)), truth % 3] += 30
    X[:, 9] += 300 * (truth // 3)
    model = SNN(memory_limit=memory_limit).fit(X)
    assert {4, 12} <= set(model.levels_)
    assert same_partition(model.cut(4), truth // 3)


@pytest.mark.parametrize("X", [nested()[0], make_three_discs(7000)[0]])
def test_cuts_nest_and_follow_the_linkage(X):
    model = SNN().fit(X)
    n_finest = len(model.hierarchy_) + 1
    assert is_valid_linkage(model.hierarchy_)
    assert is_monotonic(model.hierarchy_)
    assert np.array_equal(model.cut(model.n_clusters_), model.labels_)
    finest = finer = model.cut(n_finest)
    kept = model.labels_ >= 0
    for n in (n_finest, 30, 13, 5, 2, 1):
        labels = model.cut(n)
        assert np.array_equal(labels >= 0, kept)
        assert pd.unique(labels[kept]).tolist() == list(range(n))
        assert len(set(zip(finer, labels, strict=True))) == len(set(finer))
        assert same_partition(labels[kept], fcluster(model.hierarchy_, n, "maxclust")[finest[kept]])
        finer = labels
    fitted = SNN(n_clusters=5).fit(X)
    assert np.array_equal(fitted.labels_, model.cut(5))
    assert fitted.labels_[fitted.representative_indices_].tolist() == list(range(5))
    for ask in (lambda n: model.cut(n), lambda n: SNN(n_clusters=n).fit(X)):
        with pytest.raises(ValueError, match=f"has {n_finest} clusters"):
            ask(n_finest + 1)


@pytest.mark.parametrize("size", [30, 200])
def test_no_cluster_at_any_level_is_too_small(size):
    model = SNN(min_cluster_size=size).fit(nested()[0])
    finest = model.cut(len(model.hierarchy_) + 1)
    assert np.bincount(finest[finest >= 0]).min() >= size


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (topics(6, 100)[0], "cosine"),
        (np.round(2 * groups([300] * 4, 5, 2)[0]), "euclidean"),
        (make_three_discs(6000)[0], "euclidean"),
    ],
)
def test_one_input_has_one_answer(X, metric):
    def results(rows, **options):
        model = SNN(metric=metric, **options).fit(X[rows])
        back = np.argsort(rows)
        cuts = [model.cut(n)[back] for n in (*model.levels_, len(model.hierarchy_) + 1)]
        return cuts, model.probabilities_[back], model.outlier_scores_[back]

    rows = np.arange(len(X))
    expected = results(rows, n_jobs=1)
    shuffled = np.random.default_rng(0).permutation(rows)
    for found in (results(shuffled, n_jobs=3), results(rows, memory_limit="1500kB")):
        for ours, theirs in zip(found[0], expected[0], strict=True):
            assert same_partition(ours, theirs)
        np.testing.assert_allclose(found[1:], expected[1:], atol=1e-6)
    table = neighbor_table(X, 30, metric=metric)
    assert np.array_equal(SNN().fit_predict(table), SNN(metric=metric).fit_predict(X))


def test_the_hierarchy_is_saved_and_checked(tmp_path):
    model = SNN().fit(nested()[0])
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for name in ("levels_", "hierarchy_", "probabilities_", "outlier_scores_", "method_"):
            assert np.array_equal(getattr(copy, name), getattr(model, name))
        assert np.array_equal(copy.cut(20), model.cut(20))
    model.hierarchy_[0, 0] = 10**6
    with pytest.raises(ValueError, match="not a tree"):
        model.cut(2)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="not a tree"):
        load(tmp_path / "model")


def test_parameters_choose_the_method():
    X = nested()[0]
    assert SNN(resolution=1).fit(X).method_ == SNN(method="leiden").fit(X).method_ == "leiden"
    assert SNN(method="hierarchy", max_distance=1).fit(X).method_ == "hierarchy"
    with pytest.warns(ClusteringWarning, match="ignores n_clusters"):
        model = SNN(10, 3, n_clusters=2).fit(X)
    assert model.method_ == "threshold"
    with pytest.raises(ValueError, match="no hierarchy"):
        model.cut(2)
    for options, problem in [
        ({"method": "leiden", "n_clusters": 3}, "n_clusters belongs"),
        ({"method": "hierarchy", "min_shared": 3}, "min_shared belongs"),
        ({"method": "threshold"}, "needs min_shared"),
        ({"method": "best"}, "method"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"resolution": 0}, "resolution"),
        ({"assign_noise": "yes"}, "assign_noise"),
    ]:
        with pytest.raises(ValueError, match=problem):
            SNN(**options).fit(X)


@pytest.mark.parametrize("seed", range(5))
def test_merges_are_those_of_the_definition(seed):
    rng, n = np.random.default_rng(seed), 25
    pairs = np.argwhere(np.triu(rng.random((n, n)) < 0.12, 1))
    strengths, volumes = rng.integers(1, 10**6, len(pairs)), rng.integers(10**6, 10**7, n)
    tree = Tree.grow(pairs, strengths, volumes)
    members = {leaf: {leaf} for leaf in range(n)}

    def score(a, b):
        joint = sum(
            strength
            for (p, q), strength in zip(pairs, strengths, strict=True)
            if {p, q} & members[a] and {p, q} & members[b]
        )
        first, second = (float(volumes[list(members[node])].sum()) for node in (a, b))
        return joint / (first * second) * (first + second) ** 0.5

    for number, children in enumerate(tree.children):
        best = max((score(a, b), a, b) for a in members for b in members if a < b)
        assert tuple(children) == best[1:]
        members[n + number] = members.pop(best[1]) | members.pop(best[2])
    assert not any(score(a, b) for a in members for b in members if a < b)

"""The rules that go by a radius, against their definitions, their promises and their peers."""

import tracemalloc
import warnings
from collections import Counter

import numpy as np
import pytest
import reference
from cases import CASES, all_distances, case, mutated, near_copies, rows_of
from rdkit.ML.Cluster import Butina
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist
from sklearn.cluster import DBSCAN
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import snn_fast
from snn_fast import SNN, neighbor_table
from snn_fast.neighbors import balls

RULES = {
    "duplicates": {},
    "butina": {"method": "butina"},
    "directional": {"method": "directional"},
    "dbscan": {"min_links": 3},
}
EDITS = {"metric": "levenshtein", "max_distance": 1}


def radii(D):
    return np.quantile(D[D > 0], [0.002, 0.02, 0.15], method="lower")


def is_within(D, delta):
    return delta * (1 + 1e-9) >= D


@pytest.mark.parametrize("name", CASES)
def test_duplicates_keeps_its_promises(name):
    X, metric, D = case(name)
    copies = (D == 0).sum(axis=1)
    for delta in radii(D):
        model = SNN(max_distance=delta, metric=metric).fit(X)
        labels, near = model.labels_, is_within(D, delta)
        assert model.method_ == "duplicates"
        assert np.array_equal(labels >= 0, near.sum(axis=1) > 1)
        components = connected_components(near)[1]
        sizes = np.bincount(components)
        for hub in np.flatnonzero(near.sum(axis=1) == sizes[components]):
            assert len(set(labels[near[hub]])) == 1
        members = np.flatnonzero(labels >= 0)
        leaders = model.representative_indices_[labels[members]]
        assert np.array_equal(labels[leaders], labels[members])
        # Twice the angle is up to four times the cosine distance.
        assert is_within(D[members, leaders], (4 if metric == "cosine" else 2) * delta).all()
        assert metric == "cosine" or (copies[leaders] >= copies[members]).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ["grid", "wide", "fingerprints", "words", "sets", "objects"])
def test_one_input_one_answer(name, rule, tmp_path, monkeypatch):
    X, metric, D = case(name, 700)
    for delta in radii(D)[:2]:
        options = {"max_distance": delta, "metric": metric, **RULES[rule]}
        model = SNN(**options).fit(X)
        for change in (
            {"algorithm": "scan", "n_jobs": 3},
            {"algorithm": "tree", "n_jobs": 1},
            {"algorithm": "join"},
            {"algorithm": "join", "memory_limit": "300kB", "scratch_dir": tmp_path},
            {"algorithm": "tree", "memory_limit": "300kB", "scratch_dir": tmp_path},
        ):
            other = SNN(**options, **change).fit(X)
            assert np.array_equal(other.labels_, model.labels_), change
            assert np.array_equal(other.representative_indices_, model.representative_indices_)
            assert np.array_equal(other.outlier_scores_, model.outlier_scores_)
        order = np.random.default_rng(0).permutation(len(D))
        shuffled = SNN(**options).fit_predict(rows_of(X, order))
        # Objects have no hash that lasts, so their ties go to the earlier row.
        assert callable(metric) or reference.same_partition(shuffled, model.labels_[order])
        with monkeypatch.context() as patch:  # no ball is stored
            patch.setattr(balls, "is_worth_storing", lambda *_: False)
            patch.setattr("snn_fast.partitions.balls.is_worth_storing", lambda *_: False)
            assert np.array_equal(SNN(**options).fit_predict(X), model.labels_)
            on_disk = SNN(**options, algorithm="scan", memory_limit="300kB", scratch_dir=tmp_path)
            assert np.array_equal(on_disk.fit_predict(X), model.labels_)


def test_a_star_is_one_group():
    names = ["Johnson", "Jonson", "Johnsen", "Yohnson", "Johnsonn", "Johson", "Miller"]
    model = SNN(**EDITS).fit(names)
    assert model.labels_.tolist() == [0] * 6 + [-1]
    assert model.representative_indices_.tolist() == [0]


def test_a_typo_joins_a_repeated_name():
    assert SNN(**EDITS).fit_predict(["Lisboa"] + ["Lisbon"] * 5).tolist() == [0] * 6
    names = ["Lisbon", "Oslo", "Lisboa", "Osl0", "Quito"] * 3
    assert SNN(**EDITS).fit_predict(names).tolist() == [0, 1, 0, 1, 2] * 3


def test_a_typo_that_is_commoner_than_its_original_does_not_split_it():
    names = ["Jonson"] * 4 + ["Johnsen"] * 2 + ["Johnson", "Yohnson", "Johnsonn"]
    model = SNN(**EDITS).fit(names)
    assert model.labels_.tolist() == [0] * 9
    assert model.representative_indices_.tolist() == [0]


def test_names_within_the_radius_of_each_other_keep_their_own_typos():
    first, second = ["Baden", "Badden", "Bade", "aden", "Badens"], ["Baron", "Barron", "Barok"]
    model = SNN(max_distance=2, metric="levenshtein").fit([*first, *second, "Varon", "Barton"])
    assert model.labels_.tolist() == [0] * 5 + [1] * 5
    assert model.representative_indices_.tolist() == [0, 5]


def test_a_radius_that_will_take_long_says_so(monkeypatch):
    monkeypatch.setattr(balls, "PAIR_SECONDS", 1e-5)
    with pytest.warns(UserWarning, match="will take about .* method='hierarchy'"):
        SNN(max_distance=100).fit(np.random.default_rng(0).normal(size=(3000, 2)))


@pytest.mark.parametrize("delta", [0.05, 0.1, 0.2, 0.4])
def test_a_crowd_is_cut_into_pieces_of_about_the_radius(delta):
    X = np.random.default_rng(0).random((3000, 2))
    model, butina = (SNN(max_distance=delta, method=name).fit(X) for name in ("auto", "butina"))
    assert pdist(X[model.representative_indices_]).min() > 0.9 * delta
    assert model.n_clusters_ <= 2 * butina.n_clusters_


def test_batches_do_not_change_who_leads_among_counted_rows(monkeypatch):
    rng = np.random.default_rng(0)
    X, counts = rng.random((5000, 2)), rng.zipf(2, 5000).clip(max=1000)
    model = SNN(max_distance=0.05)
    expected = model.fit_predict(X, sample_weight=counts)
    monkeypatch.setattr(balls, "is_worth_storing", lambda *_: False)
    for most in (100, 10_000):
        monkeypatch.setattr(balls, "MOST_IN_A_BATCH", most)
        assert np.array_equal(model.fit_predict(X, sample_weight=counts), expected)


def test_no_warning_where_nearly_all_is_alone():
    X = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (500, 20))]
    with warnings.catch_warnings(action="error"):
        assert (SNN(**EDITS).fit_predict(X) == -1).all()


@pytest.mark.parametrize("seed", range(4))
def test_butina_equals_rdkit(seed):
    bits = near_copies(np.random.default_rng(seed), 300, 200, 0.1, 0.02)
    D = all_distances(bits, "jaccard")
    model = SNN(method="butina", max_distance=0.35, metric="jaccard").fit(bits)
    # RDKit gives a tie to the later row, so the centroids that we chose go last.
    is_centroid = np.isin(np.arange(len(D)), model.representative_indices_)
    firsts = np.array([model.representative_indices_[label] for label in model.labels_])
    ranks = neighbor_table(bits, 1, metric="jaccard")
    order = np.lexsort((is_centroid, ~ranks._ranks[ranks.point_of_row]))
    triangle = D[np.ix_(order, order)][np.tril_indices(len(D), -1)]
    expected = np.empty(len(D), int)
    for cluster in Butina.ClusterData(triangle, len(D), 0.35, isDistData=True):
        expected[order[list(cluster)]] = order[cluster[0]]
    assert 5 < model.n_clusters_ < 290
    assert np.array_equal(firsts, expected)


def directional(counts, near, ranks):
    """From the paper: a breadth-first search from each item, the most abundant first."""
    leaders = {}
    for start in np.lexsort((ranks, -counts)):
        queue = [] if start in leaders else [start]
        seen = set(queue)
        for item in queue:
            leaders.setdefault(item, start)
            reached = set(np.flatnonzero(near[item] & (counts[item] >= 2 * counts - 1))) - seen
            seen |= reached
            queue += reached
    return np.array([leaders[item] for item in range(len(counts))])


@pytest.mark.parametrize("seed", range(4))
def test_directional_equals_the_published_rule(seed):
    rng = np.random.default_rng(seed)
    umis = sorted({"".join(row) for row in rng.choice(list("ACGT"), (250, 5))})
    counts = rng.zipf(1.8, len(umis)).clip(max=500)
    options = {"method": "directional", "metric": "hamming", "max_distance": 1 / 5}
    model = SNN(**options).fit(umis, sample_weight=counts)
    table = neighbor_table(umis, 1, metric="hamming")
    near = np.array([[sum(map(str.__ne__, a, b)) <= 1 for b in umis] for a in umis])
    expected = directional(counts, near, table._ranks[table.point_of_row])
    assert np.array_equal(model.representative_indices_[model.labels_], expected)


@pytest.mark.parametrize("name", ["plane", "grid", "wide", "places", "words", "fingerprints"])
def test_min_links_beside_a_radius_is_dbscan(name):
    X, metric, D = case(name)
    for delta in radii(D):
        for min_links in (1, 4, 30):
            labels = SNN(max_distance=delta, min_links=min_links, metric=metric).fit_predict(X)
            peer = DBSCAN(delta * (1 + 1e-9), min_samples=min_links + 1, metric="precomputed").fit(
                D
            )
            core = peer.core_sample_indices_
            assert reference.same_partition(labels[core], peer.labels_[core])
            assert np.array_equal(labels < 0, peer.labels_ < 0)
            for row in np.flatnonzero(labels >= 0):
                assert labels[row] in labels[core[D[row, core] == D[row, core].min()]]


@pytest.mark.parametrize("rule", RULES)
def test_memory_does_not_grow_with_the_radius(rule):
    X = np.random.default_rng(0).normal(size=(6000, 2))
    tracemalloc.start()
    model = SNN(max_distance=100, memory_limit="40MB", **RULES[rule]).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.n_clusters_ == 1
    assert peak < 40e6  # all pairs would take 430 MB


@pytest.mark.parametrize("rule", RULES)
def test_given_distances(rule):
    X, _, D = case("plane")
    options = {"max_distance": radii(D)[1], **RULES[rule]}
    from_table = SNN(**options).fit_predict(neighbor_table(X, 60))
    assert np.array_equal(from_table, SNN(**options).fit_predict(X))
    graph = radius_neighbors_graph(X, 2 * options["max_distance"], mode="distance")
    precomputed = SNN(metric="precomputed", **options)
    assert np.array_equal(precomputed.fit_predict(graph), precomputed.fit_predict(D))
    assert np.array_equal(precomputed.labels_ < 0, from_table < 0)
    with pytest.raises(ValueError, match="needs all points within max_distance"):
        SNN(**options).fit(neighbor_table(X, 3))
    with pytest.raises(ValueError, match="make a larger one"):
        SNN(**options).fit(neighbor_table(X, 60, max_distance=options["max_distance"] / 2))
    with pytest.raises(ValueError, match="radius_neighbors_graph"):
        precomputed.fit(kneighbors_graph(X, 3, mode="distance"))


@pytest.mark.parametrize("rule", RULES)
def test_a_distance_that_differs_by_direction(rule):
    D = np.random.default_rng(0).random((200, 200))
    np.fill_diagonal(D, 0)
    model = SNN(metric="precomputed", max_distance=0.006, **RULES[rule]).fit(D)
    assert np.array_equal(model.labels_[model.representative_indices_], range(model.n_clusters_))
    if rule == "duplicates":
        assert (model.labels_[(D <= 0.006).sum(axis=1) > 1] >= 0).all()


def test_sizes_noise_and_new_items(tmp_path):
    names = ["Lisbon", "Lisboa", "Lisbom", "Oslo", "Osl0", "Quito"]
    assert SNN(min_cluster_size=3, **EDITS).fit_predict(names).tolist() == [0, 0, 0, -1, -1, -1]
    assert SNN(assign_noise=True, **EDITS).fit_predict(names).tolist() == [0, 0, 0, 1, 1, 2]
    model = SNN(**EDITS).fit(names)
    assert model.probabilities_.tolist() == [1, 1, 1, 1, 1, 0]
    assert np.allclose(model.outlier_scores_, [1 / 3] * 3 + [1 / 2] * 2 + [1])
    model.save(tmp_path / "model")
    for each in (model, snn_fast.load(tmp_path / "model")):
        assert each.predict(["Osl", "Lisb", "Quit", "Lisbons"]).tolist() == [1, -1, -1, 0]


def test_the_parameters_choose_the_rule():
    X = case("plane")[0]
    assert SNN(8, max_distance=0.5).fit(X).method_ == "duplicates"
    assert SNN(max_distance=5, n_clusters=2).fit(X).method_ == "hierarchy"
    assert SNN(max_distance=5, method="hierarchy").fit(X).method_ == "hierarchy"
    with pytest.raises(ValueError, match="method='butina' needs max_distance"):
        SNN(method="butina").fit(X)


WEIGHED = {name: {"max_distance": 1} | options for name, options in RULES.items()} | {
    "hierarchy": {},
    "leiden": {"resolution": 1},
    "threshold": {"n_neighbors": 6, "min_shared": 3, "min_links": 5, "min_cluster_size": 9},
}


@pytest.mark.filterwarnings("ignore::snn_fast.ClusteringWarning")
@pytest.mark.parametrize("rule", WEIGHED)
@pytest.mark.parametrize("metric", ["levenshtein", "euclidean"])
def test_counts_equal_repeated_rows(metric, rule, tmp_path):
    rng = np.random.default_rng(0)
    X = (
        np.array(mutated(rng, 900, 9, "ACGT", 2))
        if metric == "levenshtein"
        else case("grid", 900)[0]
    )
    counts = rng.zipf(2, len(X)).clip(max=40) * (rng.random(len(X)) > 0.1)
    repeated = SNN(metric=metric, **WEIGHED[rule]).fit(X.repeat(counts, axis=0))
    on_disk = {"memory_limit": "1MB", "scratch_dir": tmp_path}
    for change in [{}] if rule == "leiden" else [{}, on_disk]:
        model = SNN(metric=metric, **WEIGHED[rule], **change).fit(X, sample_weight=counts)
        assert np.array_equal(model.labels_.repeat(counts), repeated.labels_)
        assert np.array_equal(model.outlier_scores_.repeat(counts), repeated.outlier_scores_)
        assert (model.labels_[counts == 0] == -1).all()
        chosen = X.repeat(counts, axis=0)[repeated.representative_indices_]
        assert np.array_equal(X[model.representative_indices_], chosen)


def test_counts_beside_a_table():
    reads = Counter({"ACGT": 9, "ACGA": 2, "TTTT": 2, "GGGG": 1})
    table = neighbor_table(list(reads), 3, **EDITS)
    assert SNN().fit_predict(table, sample_weight=[*reads.values()]).tolist() == [0, 0, 1, -1]


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([1, 2], {}, "has 2 values, for 3 rows"),
        ([1, 2.5, 1], {}, "whole numbers; row 1 has 2.5"),
        ([1, -1, 1], {}, "not negative"),
        ([1, 1e13, 1], {}, "more than the limit"),
        ([1, 2, 1], {"ties": "first"}, "needs ties='keep'"),
        ([1, 0, 1], {"metric": "precomputed"}, "is 0 at row 1"),
    ],
)
def test_bad_counts(counts, options, message):
    with pytest.raises(ValueError, match=message):
        SNN(**options).fit(1 - np.eye(3), sample_weight=counts)

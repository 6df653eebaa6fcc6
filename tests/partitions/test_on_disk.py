"""The exact route on disk gives the labels that memory gives."""

import pickle

import numpy as np
import pytest
from cases import CASES, case, random_rule

from snn_fast import SNN
from snn_fast.datasets import make_three_discs
from snn_fast.partitions import index


@pytest.fixture
def indexes(monkeypatch):
    """The indexes that were built, to show that a job really went to disk."""
    built, build = [], index.build_index
    monkeypatch.setattr(index, "build_index", lambda *args: built.append(build(*args)) or built[-1])
    return built


def assert_same_on_disk(X, indexes, scratch, limit=2000, least_partitions=2, **options):
    expected = SNN(**options).fit(X)
    found = SNN(memory_limit=limit, scratch_dir=scratch, **options).fit(X)
    assert len(indexes.pop().leaves) >= least_partitions
    assert np.array_equal(found.labels_, expected.labels_), options
    assert not list(scratch.iterdir())
    return expected, found


@pytest.mark.parametrize("name", CASES)
def test_every_metric_and_rule(name, indexes, tmp_path):
    X, metric, D = case(name)
    rng = np.random.default_rng(len(name))
    for _ in range(5):
        k, t, rule = random_rule(rng, D)
        assert_same_on_disk(
            X, indexes, tmp_path, n_neighbors=k, min_shared=t, metric=metric, **rule
        )
    for rule in ({"ties": "first"}, {"max_distance": np.quantile(D, 0.01)}, {}):
        expected, found = assert_same_on_disk(X, indexes, tmp_path, metric=metric, **rule)
    assert np.array_equal(found.representative_indices_, expected.representative_indices_)
    Q = case(name, 100, seed=1)[0]
    assert np.array_equal(found.predict(Q), expected.predict(Q))


def layouts():
    X = make_three_discs(12_000)[0]
    yield "shuffled", X
    yield "sorted", X[np.argsort(X[:, 0])]
    yield "skewed", np.exp(X)
    yield "rounded", X.round(1)
    yield "repeats", np.where(np.arange(len(X))[:, None] % 3, X[:2].repeat(len(X) // 2, axis=0), X)
    yield "far apart", np.c_[X, X, X] + 1e9 * (X[:, :1] > 10)


@pytest.mark.parametrize(
    "options", [{}, {"min_shared": 4, "ties": "first", "min_cluster_size": 1}, {"min_links": 14}]
)
@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in layouts()])
def test_awkward_files(X, options, indexes, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "points.npy"
    np.save(path, X)
    before = path.read_bytes()
    assert_same_on_disk(path, indexes, tmp_path_factory.mktemp("scratch"), "2MB", 4, **options)
    assert path.read_bytes() == before


def test_what_distance_cannot_split(indexes, tmp_path):
    assert_same_on_disk(
        np.eye(500), indexes, tmp_path, n_neighbors=3, min_shared=2, least_partitions=8
    )


def test_forks_within_forks(indexes, tmp_path):
    assert_same_on_disk(make_three_discs(6000)[0], indexes, tmp_path, least_partitions=90)


def test_mapped_labels_outlive_the_model_and_its_scratch(tmp_path):
    X = make_three_discs(50_000)[0]
    labels = SNN(memory_limit="3MB", scratch_dir=tmp_path).fit_predict(X)
    assert isinstance(labels, np.memmap)
    assert not list(tmp_path.iterdir())
    assert np.array_equal(labels, SNN().fit_predict(X))


def test_a_function_that_is_no_metric(indexes, tmp_path):
    options = {"metric": lambda a, b: ((a - b) ** 2).sum(), "algorithm": "tree"}
    with pytest.warns(UserWarning, match="triangle"):
        assert_same_on_disk(case("plane")[0], indexes, tmp_path, **options)


def test_a_function_on_the_tree(indexes, tmp_path):
    X, metric, _ = case("objects")
    expected, found = assert_same_on_disk(X, indexes, tmp_path, metric=metric, algorithm="tree")
    assert np.array_equal(found.labels_, SNN(metric=metric).fit_predict(X))
    Q = case("objects", 100, seed=1)[0]
    assert np.array_equal(found.predict(Q), expected.predict(Q))


class TwoHashes:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return self.value == other.value

    def __hash__(self):
        return self.value % 2 * 1000


@pytest.mark.parametrize("algorithm", ["auto", "tree"])
def test_objects_that_no_hash_can_split(algorithm, indexes, tmp_path):
    items = [TwoHashes(value % 250 + value % 250 // 50 * 100) for value in range(300)]
    options = {"metric": lambda a, b: abs(a.value - b.value), "algorithm": algorithm}
    expected, _ = assert_same_on_disk(
        items, indexes, tmp_path, least_partitions=1, n_neighbors=4, min_shared=1, **options
    )
    assert expected.n_clusters_ == 5


def test_a_model_with_mapped_labels_predicts_after_pickling():
    X = make_three_discs(30_000)[0]
    model = SNN(10, 3, memory_limit="3MB").fit(X)
    assert isinstance(model.labels_, np.memmap)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X[:20]), model.labels_[:20])

"""The hard cases that every estimator can meet, each through all of them and several sources."""

import math

import numpy as np
import pytest
from cases import grid, words
from reference import edit_distance
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from snn_fast import SNN, MVPTree, SampledSNN, StreamingKMeans, StreamingKMedians, neighbor_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ANY_METRIC = {
    "automatic": lambda **options: SNN(**options),
    "fixed": lambda **options: SNN(6, 2, **options),
    "on disk": lambda **options: SNN(6, 2, memory_limit=100_000, **options),
    "sampled": lambda **options: SampledSNN(6, 2, partition_size=200, random_state=0, **options),
    "kmedians": lambda **options: StreamingKMedians(3, random_state=0, **options),
}
ESTIMATORS = ANY_METRIC | {"kmeans": lambda: StreamingKMeans(3, random_state=0)}
every_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
every_metric_estimator = pytest.mark.parametrize("make", ANY_METRIC.values(), ids=ANY_METRIC)


def three_groups(width, n=600):
    rng = np.random.default_rng(0)
    return grid(rng, n, width, 8) + 50.0 * rng.integers(3, size=(n, 1))


@pytest.fixture(params=["array", "npy", "csv", "iterator"])
def as_source(request, tmp_path):
    def convert(X):
        if request.param == "npy":
            np.save(tmp_path / "x.npy", X)
        elif request.param == "csv":
            np.savetxt(tmp_path / "x.csv", X, delimiter=",")
        elif request.param == "iterator":
            return iter(np.array_split(X, 7))
        return X if request.param == "array" else tmp_path / f"x.{request.param}"

    return convert


@every_estimator
def test_equal_rows_get_one_label(make, as_source):
    X = np.tile([[0.0, 0], [5, 5]], (1000, 1))
    labels = make().fit_predict(as_source(X))
    assert np.array_equal(labels, np.tile(labels[:2], 1000))


@every_estimator
@pytest.mark.parametrize("n", [0, 1, 2, 6])
def test_tiny_input_gives_labels_or_quotes_the_numbers(make, n, as_source):
    model, source = make(), as_source(three_groups(2, n))
    if n < (getattr(model, "n_clusters", None) or 1):
        with pytest.raises(ValueError, match=f"{n} rows"):
            model.fit(source)
    else:
        labels = model.fit_predict(source)
        assert len(labels) == n
        assert np.array_equal(labels, make().fit_predict(three_groups(2, n)))
        n_clusters = getattr(model, "n_clusters", None) or model.n_clusters_
        assert set(labels) - {-1} == set(range(n_clusters))


@every_estimator
@pytest.mark.parametrize("width", [2, 12])
def test_extreme_values_give_the_same_labels_or_an_error(make, width, as_source):
    X, model = three_groups(width), make()
    expected = model.fit_predict(X)
    assert np.array_equal(model.fit_predict(as_source(X * 2.0**400)), expected)
    with pytest.raises(ValueError, match="scale the data down"):
        model.fit(as_source(X * 1e200))
    if isinstance(model, StreamingKMeans):
        with pytest.raises(ValueError, match="scale them up"):
            model.fit(as_source(X * 2.0**-660))
    else:
        assert np.array_equal(model.fit_predict(as_source(X * 2.0**-660)), expected)


@every_estimator
def test_an_offset_cancels_nothing(make):
    X = three_groups(64).astype(np.float32)
    plain, moved = make().fit(X), make().fit(X + 1e6)
    assert np.array_equal(plain.labels_, moved.labels_)
    if hasattr(plain, "predict"):
        assert np.array_equal(plain.predict(X[:50] + 1), moved.predict(X[:50] + 1e6 + 1))


@every_estimator
def test_degenerate_geometry_gives_the_nearest_centres_or_the_scans_labels(make):
    for X in (1.5 ** np.arange(-300, 300)[:, None], np.eye(300), np.zeros((300, 9))):
        model = make().fit(X)
        if hasattr(model, "cluster_centers_"):
            distances = cdist(X, model.cluster_centers_)
            assert np.isfinite(distances).all()
            own = distances[np.arange(len(X)), model.labels_]
            np.testing.assert_allclose(own, distances.min(axis=1), rtol=1e-12)
        else:
            assert np.array_equal(model.labels_, make(algorithm="scan").fit_predict(X))
            assert set(model.labels_) - {-1} == set(range(model.n_clusters_))


@every_estimator
def test_predict_invents_no_labels(make):
    X = three_groups(3)
    if hasattr(model := make().fit(X), "predict"):
        queries = np.vstack([X[:40] + 0.1, X[:40] * 1e3, X[:40] * -1e140])
        assert set(model.predict(queries)) <= {-1, *model.labels_}
        assert np.array_equal(model.predict(X), model.labels_)
    else:
        assert isinstance(model, SampledSNN)


@every_metric_estimator
def test_strings_of_mixed_lengths_cluster_as_under_the_plain_algorithm(make):
    rng = np.random.default_rng(0)
    strings = [*words(rng, 24, 3), *words(rng, 12, 17), *("é" * n for n in (63, 64, 65, 300))]
    table = {(a, b): edit_distance(a, b) for a in strings for b in strings}
    plain = make(metric=lambda a, b: table[a, b])
    if isinstance(plain, StreamingKMedians):
        model = make(metric="levenshtein").fit(strings)
        nearest = [min(table[a, b] for b in model.cluster_centers_) for a in strings]
        assert model.inertia_ == sum(nearest)
    else:
        labels = make(metric="levenshtein").fit_predict(strings)
        assert np.array_equal(labels, plain.fit_predict(strings))


@every_metric_estimator
@pytest.mark.parametrize("failure", [KeyError("mine"), math.nan, -1.0, None])
def test_a_callable_that_misbehaves(make, failure):
    calls = iter(range(1, 10**9))

    def distance(a, b):
        if next(calls) != 500:
            return math.dist(a, b)
        if isinstance(failure, Exception):
            raise failure
        return failure

    with pytest.raises(KeyError if isinstance(failure, KeyError) else ValueError):
        make(metric=distance).fit(three_groups(2))


@every_metric_estimator
@pytest.mark.filterwarnings("ignore:the metric breaks")
def test_a_callable_that_is_no_metric(make):
    X = three_groups(2, 300) + np.random.default_rng(0).random((300, 2))
    model = make(metric=lambda a, b: math.dist(a, b) ** 2).fit(X)
    if isinstance(model, StreamingKMedians):
        squares = ((X[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
        assert np.array_equal(model.labels_, squares.argmin(axis=1))
        assert len(set(model.cluster_centers_[:, 0] // 50)) == 3
    else:
        scan = make(metric=model.metric, algorithm="scan")
        assert np.array_equal(model.labels_, scan.fit_predict(X))


@every_metric_estimator
@pytest.mark.parametrize("metric", ["jaccard", "hamming", "manhattan"])
def test_a_hub_of_empty_rows_gets_one_label(make, metric):
    X = np.random.default_rng(0).random((1000, 40)) < 0.1
    X[::2] = False
    assert len(set(make(metric=metric).fit_predict(X)[:200:2])) == 1


def test_items_past_the_limit_are_refused_at_once():
    wide = np.broadcast_to(np.float32(1), (3, 10**7 + 1))
    jobs = [make().fit for make in ESTIMATORS.values()]
    jobs += [MVPTree, lambda X: neighbor_table(X, 1), SNN(metric="hamming").fit]
    for job in jobs:
        with pytest.raises(ValueError, match="limit is 10,000,000"):
            job(wide)
    with pytest.raises(ValueError, match="limit is 10,000,000"):
        SNN(metric="jaccard").fit(csr_matrix(np.ones((1, 10**7 + 1), bool)))


def test_a_million_columns():
    X = np.zeros((4, 2**20 + 1), np.float32)
    X[:, -1] = [0, 1, 10, 12]
    assert neighbor_table(X, 1).distances.tolist() == [1, 1, 2, 2]
    assert StreamingKMeans(2, init=X[:2]).fit_predict(X).tolist() == [0, 0, 1, 1]

"""A fitted model: its predictions and representatives, and that it stands alone."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from cases import CASES, case, two_blobs
from sklearn.compose import ColumnTransformer

from snn_fast import SNN, MVPTree, StreamingKMeans, StreamingKMedians, _core, neighbor_table

IN_MEMORY_AND_ON_DISK = pytest.mark.parametrize("limit", [None, 20_000])


@pytest.mark.parametrize(
    "options", [{}, {"min_shared": 3}, {"ties": "first"}, {"memory_limit": 40_000}]
)
def test_predict_and_representatives(options):
    X = two_blobs()
    model = SNN(**options).fit(X)
    assert np.array_equal(model.predict(X), model.labels_)
    assert model.predict([[0.1, 0.1], [30.1, 30.1], [15, 15], [1e9, 0]]).tolist() == [0, 1, -1, -1]
    chosen = model.representative_indices_
    assert model.labels_[chosen].tolist() == [0, 1]
    assert np.abs(X[chosen] - [[0], [30]]).max() < 1
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict(X + 0.01), model.predict(X + 0.01)
    )


def test_the_most_repeated_spelling_represents_its_group():
    names = ["Lisbn", "Lisbon", "Lisboa", "Lisbon", "Osl0", "Oslo", "Osloo"]
    model = SNN(max_distance=1, metric="levenshtein").fit(names)
    assert model.representative_indices_.tolist() == [1, 5]
    assert model.predict(["Lisbom", "Paris"]).tolist() == [0, -1]


def test_a_table_gives_representatives_and_no_predictions():
    X = two_blobs()
    model = SNN().fit(neighbor_table(X, 30))
    assert np.array_equal(model.representative_indices_, SNN().fit(X).representative_indices_)
    with pytest.raises(ValueError, match="fit on the items"):
        model.predict(X)


@pytest.mark.parametrize("name", ["plane", "wide", "angles"])
@pytest.mark.parametrize("n_fitted", [3, 120])
@pytest.mark.parametrize("share_within", [0.05, 1, None])
def test_predict_follows_its_definition(name, n_fitted, share_within):
    X, metric, D = case(name)
    delta = share_within and np.quantile(D, share_within) * 1.0001
    model = SNN(3, 0, metric=metric, max_distance=delta).fit(X[:n_fitted])
    reaches = np.sort(D[:n_fitted, :n_fitted])[:, min(3, n_fitted - 1)]
    nearest = D[:, :n_fitted].argmin(axis=1)
    is_near = D[:, :n_fitted].min(axis=1) <= np.minimum(2 * reaches[nearest], delta or np.inf)
    assert np.array_equal(model.predict(X), np.where(is_near, model.labels_[nearest], -1))


@IN_MEMORY_AND_ON_DISK
@pytest.mark.parametrize("ties", ["keep", "first"])
@pytest.mark.parametrize("name", ["plane", "grid", "words"])
def test_representatives_follow_their_definition(name, ties, limit):
    X, metric, D = case(name)
    delta = np.quantile(D, 0.05)
    options = {"metric": metric, "max_distance": delta, "ties": ties}
    model = SNN(4, 2, min_cluster_size=1, memory_limit=limit, **options).fit(X)
    firsts, point_of_row = reference.merge_repeats(D, ties)
    D, weights = D[np.ix_(firsts, firsts)], np.bincount(point_of_row)
    lists, _ = reference.neighbor_lists(D, 4, delta, ties, neighbor_table(X, 4, **options)._ranks)
    looseness = np.array(
        [
            (weights[listed] @ D[point, listed] + 2 * delta * max(4 - len(listed), 0))
            / (weights[point] + weights[listed].sum() + max(4 - len(listed), 0))
            for point, listed in enumerate(lists)
        ]
    )[point_of_row]
    for label, row in enumerate(model.representative_indices_):
        assert model.labels_[row] == label
        assert looseness[row] == pytest.approx(looseness[model.labels_ == label].min())


@IN_MEMORY_AND_ON_DISK
def test_showing_a_model_starts_no_search(limit, monkeypatch):
    model = SNN(memory_limit=limit).fit(two_blobs())
    monkeypatch.setattr(_core, "Search", None)
    assert len(model.representative_indices_) == 2
    assert "SNN" in model._repr_html_()


def test_predict_measures_each_item_once_against_each_point():
    calls = []
    model = SNN(metric=lambda a, b: calls.append(1) or math.dist(a, b)).fit(two_blobs()[::4])
    calls.clear()
    assert model.predict([[0, 0], [30, 30]]).tolist() == [0, 1]
    assert len(calls) <= 2 * len(model.labels_)


def answer(model, queries):
    return model.query(queries, 3) if isinstance(model, MVPTree) else model.predict(queries)


def fitted_to(X, metric):
    yield SNN(metric=metric).fit(X)
    yield SNN(5, 1, metric=metric, memory_limit=20_000).fit(X)
    yield StreamingKMedians(4, metric=metric, random_state=0).fit(X)
    yield MVPTree(X, metric)


def spoil(X):
    if isinstance(X, pd.DataFrame):
        X["cluster"] = 0
        X.iloc[:, 0] = 1e6
    elif isinstance(X, list):
        for item in X:
            if isinstance(item, set | list):
                item.clear()
        X.reverse()
    else:
        (X.indices if hasattr(X, "indices") else X)[64:] = 1


@pytest.mark.parametrize("name", CASES)
def test_nothing_done_to_the_data_changes_an_answer(name):
    metric, make, _ = CASES[name]
    X, queries = make(np.random.default_rng(0), 150), make(np.random.default_rng(1), 40)
    if name == "objects":
        X = list(map(list, X))
    expected = [answer(model, queries) for model in fitted_to(X, metric)]
    models = list(fitted_to(X, metric))
    centers = pickle.dumps(models[2].cluster_centers_)
    spoil(X)
    for model, before in zip(models, expected, strict=True):
        assert np.array_equal(answer(model, queries), before)
    kept, before = models[2].cluster_centers_, pickle.loads(centers)
    assert kept == before if name == "sets" else repr(kept) == repr(before)


@IN_MEMORY_AND_ON_DISK
def test_a_model_outlives_its_file_and_its_stream(limit, tmp_path):
    X, path = two_blobs(), tmp_path / "points.npy"
    np.save(path, X)
    chunks = np.split(X.copy(), 5)
    models = [SNN(memory_limit=limit).fit(source) for source in (path, lambda: iter(chunks))]
    np.save(path, X[::-1])
    chunks.clear()
    for model in models:
        assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("estimator", [StreamingKMeans, StreamingKMedians])
def test_a_transform_keeps_the_frames_index(estimator):
    frame = pd.DataFrame(two_blobs(), columns=["x", "y"]).sample(frac=1, random_state=0)
    model = estimator(2, random_state=0).set_output(transform="pandas")
    found = model.fit_transform(frame)
    pd.testing.assert_frame_equal(found, model.transform(frame))
    assert found.index.equals(frame.index)
    both = ColumnTransformer([("near", model, ["x", "y"]), ("same", "passthrough", ["x"])])
    joined = both.set_output(transform="pandas").fit_transform(frame)
    assert np.array_equal(joined, np.c_[found, frame["x"]])

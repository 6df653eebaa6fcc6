"""Columns are read as they are named, and a column of vectors as a matrix, at every entry point."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import all_distances, blobs, lists_of, mixed_table, places, words

from snn_fast import SNN, MVPTree, SampledSNN, StreamingKMeans, StreamingKMedians, neighbor_table
from snn_fast.metrics import make_metric

TABLES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
every_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
PLACES = places(np.random.default_rng(0), 200)
VECTORS = blobs(np.random.default_rng(0), 200, 6).astype("f4")


def answers(X, Q, metric="euclidean", **options):
    """What every entry point makes of these rows and queries."""
    options["metric"] = metric
    snn = SNN(6, 2, **options).fit(X)
    kmedians = StreamingKMedians(3, random_state=0, **options).fit(X)
    found = [
        snn.labels_,
        snn.predict(Q),
        SNN(6, 2, memory_limit=30_000, **options).fit_predict(X),
        SampledSNN(6, 2, partition_size=90, random_state=0, **options).fit_predict(X),
        kmedians.predict(Q),
        kmedians.transform(Q),
        kmedians.transform(kmedians.cluster_centers_),
        kmedians.score(Q),
        *MVPTree(X, **options).query(Q, 3),
    ]
    if metric == "euclidean":
        kmeans = StreamingKMeans(3, random_state=0).fit(X)
        found += [kmeans.labels_, kmeans.predict(Q), kmeans.transform(Q), kmeans.score(Q)]
    lists = lists_of(neighbor_table(X, 3, **options))
    return [*(np.asarray(part).tolist() for part in found), lists]


@every_table
@pytest.mark.parametrize("metric", ["great_circle", "haversine"])
def test_longitude_may_come_first(table, metric):
    X = PLACES if metric == "great_circle" else np.radians(PLACES)
    expected = answers(X, X[:20], metric)
    swapped = table({"longitude": X[:, 1], "latitude": X[:, 0]})
    in_order = table({"latitude": X[:20, 0], "longitude": X[:20, 1]})
    assert answers(swapped, in_order, metric) == expected
    assert answers(swapped, X[:20, ::-1], metric) == expected  # unnamed, so in the fitted order
    assert answers(X, swapped[:20], metric) == expected


@pytest.mark.parametrize(
    "columns",
    [("LON", "LAT"), ("lng", "y"), ("decimalLongitude", "decimalLatitude"),
     ("pickup_longitude", "pickup_latitude"), ("Long (deg)", "Lat (deg)")],
)  # fmt: skip
def test_the_ways_to_name_a_place(columns):
    frame = pd.DataFrame(PLACES[:, ::-1], columns=columns)
    expected = all_distances(PLACES, "great_circle")
    assert np.array_equal(all_distances(frame, "great_circle"), expected)
    points, titles = make_metric("great_circle", None).plane(frame)
    assert (points.tolist(), titles) == (frame.to_numpy().tolist(), ["longitude", "latitude"])


@every_table
def test_places_are_found_among_other_columns(table):
    X = table({"long_name": ["x"] * 200, "lat": PLACES[:, 0], "lon": PLACES[:, 1]})
    assert answers(X, PLACES[:9], "great_circle") == answers(PLACES, PLACES[:9], "great_circle")
    trips = table({name: [1.0] for name in ("from_lat", "from_lon", "to_lat", "to_lon")})
    with pytest.raises(ValueError, match="cannot tell which"):
        MVPTree(trips, "great_circle")


@every_table
@pytest.mark.parametrize(
    "metric", ["euclidean", "gower", lambda a, b: abs(a[0] - b[0]) + abs(a[1] - b[1])]
)
def test_new_rows_may_have_other_columns_and_another_order(table, metric):
    columns = dict(zip("abc", VECTORS[:100].T, strict=False))
    X = table(columns)
    new = table({"c": columns["c"], "note": ["x"] * 100, "a": columns["a"], "b": columns["b"]})
    assert answers(X, new, metric) == answers(X, X, metric)
    tree = MVPTree(X, metric)
    assert np.array_equal(tree.query(iter([X[:50], new[50:]]))[1], tree.query(X)[1])
    lacking = table({"c": columns["c"], "a": columns["a"], "z": columns["b"]})
    for ask in (tree.query, StreamingKMedians(2, metric=metric).fit(X).predict):
        with pytest.raises(ValueError, match="lack columns that were fitted: 'b'"):
            ask(lacking)


def test_columns_that_names_cannot_settle():
    frame = pd.DataFrame(VECTORS[:, :2], columns=["a", "b"])
    with pytest.raises(ValueError, match="several columns are named 'a'"):
        MVPTree(frame).query(frame[["b", "a", "a"]])
    with pytest.raises(ValueError, match="6 columns"):
        MVPTree(pd.DataFrame(VECTORS[:, :2])).query(pd.DataFrame(VECTORS))
    with pytest.raises(ValueError, match="3 columns"):
        MVPTree(iter([frame, frame.assign(c=1)]))


def test_the_fields_of_a_structured_array_are_columns():
    records = mixed_table(np.random.default_rng(0), 50)[["size", "weight"]].to_records(index=False)
    tree = MVPTree(records, "gower")
    assert not tree.query(records[["weight", "size"]])[0].any()


@pytest.mark.parametrize(
    "categorical",
    ["code", ["code"], 1, [1], [-2], np.array([1]), [False, True, False], np.arange(3) == 1,
     pd.Series({"code": True, "x": False, "y": False})],
)  # fmt: skip
def test_categorical_columns_by_name_position_or_mask(categorical):
    frame = pd.DataFrame({"x": [0, 1, 4], "code": [1, 2, 9], "y": [0, 2, 4]})
    tree = MVPTree(frame, "gower", metric_params={"categorical": categorical})
    assert tree.query(frame[:1], 2)[0][0, 1] == pytest.approx((1 / 4 + 1 + 2 / 4) / 3)


def test_a_mask_on_an_array_and_masks_that_do_not_fit():
    X = np.array([[0, 1, 0], [1, 2, 2], [4, 9, 4]])
    tree = MVPTree(X, "gower", metric_params={"categorical": [False, False, True]})
    assert tree.query(X[:1], 2)[0][0, 1] == pytest.approx((1 / 4 + 1 / 8 + 1) / 3)
    for categorical, message in [([True, False], "2 values, for 3"), ([3], r"lack: \[3\]")]:
        with pytest.raises(ValueError, match=message):
            MVPTree(X, "gower", metric_params={"categorical": categorical})


def test_a_series_of_weights_is_read_by_its_index():
    frame = pd.DataFrame({"a": [0, 1], "b": [0, 0]})
    tree = MVPTree(frame, "hamming", metric_params={"weights": pd.Series({"b": 3, "a": 1})})
    assert tree.query(frame[:1], 2)[0].tolist() == [[0, 0.25]]


@pytest.mark.parametrize(
    "table", [*TABLES.values(), lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_times_of_day_are_numeric(table):
    X = table({"at": [None, datetime.time(8), datetime.time(8, 30), datetime.time(18)]})
    distances, rows = MVPTree(X, "gower").query(table({"at": [datetime.time(9)]}), 4)
    assert rows.tolist() == [[2, 1, 3, 0]]
    np.testing.assert_allclose(distances, [[0.05, 0.1, 0.9, 1]])


VECTOR_COLUMNS = {
    "series of arrays": lambda X: pd.Series(list(X), index=range(900, 900 + len(X))),
    "series of lists": lambda X: pd.Series(X.tolist()),
    "series from arrow": lambda X: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(list(X)))),
    "frame": lambda X: pd.DataFrame({"vector": list(X)}),
    "object array": lambda X: np.fromiter(X, object),
    "polars list": lambda X: pl.Series(X.tolist()),
    "polars array": pl.Series,
    "polars frame of lists": lambda X: pl.DataFrame({"vector": X.tolist()}),
    "polars frame of arrays": lambda X: pl.DataFrame({"vector": X}),
    "arrow list": lambda X: pa.array(list(X)),
    "arrow chunks": lambda X: pa.chunked_array([list(X[:7]), list(X[7:])]),
    "arrow fixed": lambda X: pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1]),
    "arrow table": lambda X: pa.table({"vector": list(X)}),
}


@pytest.mark.parametrize("column", VECTOR_COLUMNS.values(), ids=VECTOR_COLUMNS)
@pytest.mark.parametrize("metric", ["euclidean", "gower", "jaccard"])
def test_a_column_of_vectors_is_a_matrix(column, metric):
    X = VECTORS > 0 if metric == "jaccard" else VECTORS
    assert answers(column(X), column(X[:20]), metric) == answers(X, X[:20], metric)


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("odd", [None, [1.0]])
def test_a_missing_or_short_vector_is_named(column, odd):
    with pytest.raises(ValueError, match="row 2"):
        SNN().fit(column([[0.0, 1.0], [1.0, 1.0], odd]))


@pytest.mark.parametrize(
    "column", [pa.array, lambda X: pa.chunked_array([X[:9], X[9:]]), pl.Series]
)
def test_a_column_of_strings(column):
    X = words(np.random.default_rng(0), 100, 6)
    assert answers(column(X), column(X[:20]), "levenshtein") == answers(X, X[:20], "levenshtein")

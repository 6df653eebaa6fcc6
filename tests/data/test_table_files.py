"""Tables with awkward columns, in memory and in files."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snn_fast import SNN, MVPTree, StreamingKMeans, open_file
from snn_fast.cli import main

DAYS = pd.Series(pd.date_range("2020-01-01", periods=5))


@pytest.fixture
def csv(tmp_path):
    def write(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return write


def whole(source):
    return pd.concat(source.chunks())


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.astype(object),
        DAYS.dt.to_period("D"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").astype(object),
        DAYS.astype(pd.ArrowDtype(pa.date32())),
        DAYS.dt.tz_localize("UTC").astype(pd.ArrowDtype(pa.timestamp("us", "UTC"))),
    ],
    ids=range(7),
)
def test_every_kind_of_time_is_the_same_number(times):
    table = pd.DataFrame({"when": times, "what": "a"})
    distances, _ = MVPTree(table, "gower").query(table[:1], 5)
    np.testing.assert_allclose(distances[0], np.arange(5) / 8)
    for metric in ("gower", "hamming"):
        assert not MVPTree(table.assign(when=DAYS), metric).query(table.to_numpy())[0].any()


def test_times_in_a_text_file(csv):
    zoned = whole(open_file(csv("t\n2020-01-01T00:00:00Z\n2020-01-01T03:00:00+02:00\n")))
    assert zoned.t.diff().iloc[1] == pd.Timedelta(hours=1)
    late = whole(open_file(csv("t\n" + "2020-01-01\n" * 30_000 + "2020-01-01 23:59:00\n")))
    assert late.t.iloc[-1].minute == 59


def test_a_column_that_begins_blank(csv):
    start = "x,n,word,\n" + "1,,,\n" * 30_000
    rows = whole(open_file(csv(start + "2,-2.5,New\xa0York,\n")))
    assert rows.iloc[-1].tolist() == [2, -2.5, "New York"]
    with pytest.raises(ValueError, match="'oops'"):
        whole(open_file(csv(start + "2,1,a,\n2,3,a,\n2,oops,a,\n")))


def test_a_blank_column_with_a_name_is_kept_for_predict(csv):
    model = SNN(1, 0, metric="gower").fit(csv("x,y\n1,1.5\n1.1,1.5\n9,\n9.1,\n"))
    assert model.predict(csv("x,y\n9,\n", "b.csv")).tolist() == [1]


def test_words_with_a_header_and_trailing_separators(csv):
    rows = whole(open_file(csv("name,city,\nann,oslo,\nbob,rome,\nann,rome,\nbob,oslo,\n")))
    assert (list(rows), len(rows)) == (["name", "city"], 4)


@pytest.mark.parametrize(
    ("ids", "options"),
    [
        (["NA", "NO", "null"], []),
        (["a\rb", "c", "d\ne"], []),
        (["1", "100000000000000001", "100000000000000002"], ["--columns", "id,x"]),
        (["NA", "NO", "NZ"], ["--columns", "id,x"]),
    ],
)
@pytest.mark.filterwarnings("ignore:column")
def test_ids_come_out_as_they_went_in(ids, options, csv, tmp_path):
    path = csv("id,x\n" + "".join(f'"{name}",{x}.5\n' for x, name in enumerate(ids)))
    assert not main(["cluster", str(path), "--id", "id", "-o", str(tmp_path / "o.csv"), *options])
    assert pd.read_csv(tmp_path / "o.csv", dtype=str, na_filter=False).id.tolist() == ids


def test_lists_in_parquet(tmp_path):
    vectors = [[1.0, 2.0], [5.0, None], [1.0, 3.0]]
    pq.write_table(pa.table({"v": vectors, "w": [1.5, 2, 3]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="row 1 has a NaN"):
        StreamingKMeans(2).fit(open_file(tmp_path / "a.parquet", columns=["v"]))
    for metric in ("gower", "hamming"):
        with pytest.raises(ValueError, match="column 'v'"):
            SNN(metric=metric).fit(tmp_path / "a.parquet")


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_other_libraries_tables(make):
    numbers = make({"a": [2**60 + 1, 2**60 + 2, None]})
    assert MVPTree(numbers, "hamming").query(numbers[:1], 3)[0].tolist() == [[0, 1, 1]]
    X = np.random.default_rng(0).normal(size=(70_000, 2))
    table = make({"x": X[:, 0], "y": X[:, 1]})
    model = StreamingKMeans(3, max_iter=2, random_state=0)
    assert np.array_equal(model.fit_predict(X), model.fit(table).predict(table))
    assert np.array_equal(*(SNN(metric="gower").fit_predict(rows[:300]) for rows in (X, table)))


def test_a_dask_dataframe_gets_advice():
    with pytest.raises(TypeError, match="to_dask_array"):
        SNN().fit(dd.from_pandas(pd.DataFrame(np.eye(4)), 2))

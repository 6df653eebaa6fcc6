"""`describe`, against pandas' own medians and shares."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import snn_fast
from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians

rng = np.random.default_rng(0)
GROUPS = rng.integers(3, size=400)
TABLE = pd.DataFrame(
    {
        "noise": rng.normal(size=400),
        "age": np.where(rng.random(400) < 0.03, np.nan, rng.normal(20 * GROUPS, 2)),
        "job": np.array(["cook", "nurse", None, "pilot"])[
            np.where(rng.random(400) < 0.1, 3, GROUPS)
        ],
        "joined": pd.to_datetime(300 * GROUPS + rng.integers(50, size=400), unit="D"),
    }
)
POINTS = rng.normal(size=(400, 3)) + np.outer(GROUPS, [0, 30, 0])


def check(records, table, labels):
    assert [record["size"] for record in records] == np.bincount(labels[labels >= 0]).tolist()
    for record in records:
        members = table[labels == record["label"]]
        assert labels[record["representative"]] == record["label"]
        assert record["share"] == len(members) / len(table)
        assert record["columns"]
        for trait in record["columns"]:
            own, whole = members[trait["column"]], table[trait["column"]]
            if "median" in trait:
                assert (trait["median"], trait["overall_median"]) == (own.median(), whole.median())
                continue
            own, whole, value = own.fillna(""), whole.fillna(""), trait["commonest"] or ""
            assert trait["share"] == (own == value).mean() == own.value_counts(True).max()
            assert trait["overall_share"] == (whole == value).mean()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    "model", [SNN(metric="gower"), StreamingKMedians(3, metric="gower", random_state=0)]
)
def test_a_mixed_table(model, make):
    records = model.fit(make(TABLE)).describe()
    check(records, TABLE, model.labels_)
    largest = max(records, key=lambda record: record["size"])
    assert {trait["column"] for trait in largest["columns"]} == {"age", "job", "joined"}


@pytest.mark.parametrize("model", [SNN(), SampledSNN(), StreamingKMeans(3, random_state=0)])
def test_numbers(model):
    records = model.fit(POINTS).describe()
    check(records, pd.DataFrame(POINTS), model.labels_)
    assert max(records, key=lambda record: record["size"])["columns"][0]["column"] == 1


def test_it_stands_alone(tmp_path):
    table = TABLE.copy()
    model = SNN(metric="gower").fit(table)
    expected = model.describe()
    table.loc[:, "age"] = 0
    model.save(tmp_path / "model")
    assert model.describe() == pickle.loads(pickle.dumps(model)).describe() == expected
    assert snn_fast.load(tmp_path / "model").describe() == expected


def test_a_stream_is_described_once_it_is_given_again():
    model = StreamingKMeans(3, random_state=0).fit(iter(np.array_split(POINTS, 4)))
    assert [record["columns"] for record in model.describe()] == [[]] * 3
    check(model.describe(iter([POINTS])), pd.DataFrame(POINTS), model.labels_)
    with pytest.raises(ValueError, match="9 rows, and 400"):
        model.describe(POINTS[:9])


def test_a_sample_of_many_rows_is_close(tmp_path):
    X = np.sort(np.tile(POINTS, (200, 1)), axis=0)
    np.save(tmp_path / "x.npy", X)
    for source in (X, tmp_path / "x.npy"):
        model = StreamingKMeans(3, random_state=0).fit(source)
        for record in model.describe():
            trait = record["columns"][0]
            median = np.median(X[model.labels_ == record["label"], trait["column"]])
            assert trait["median"] == pytest.approx(median, abs=0.2)


def test_counts_are_rows():
    counts = rng.integers(1, 5, size=400)
    model = StreamingKMeans(3, random_state=0).fit(POINTS, sample_weight=counts)
    records = model.describe(sample_weight=counts)
    for record in records:
        record["representative"] = counts[: record["representative"]].sum()
    check(records, pd.DataFrame(POINTS.repeat(counts, axis=0)), model.labels_.repeat(counts))


def test_strings_have_no_columns():
    model = SNN(max_distance=1, metric="levenshtein").fit(["Quito", "Oslo", "Osl0", "Oslo"])
    assert model.describe() == [
        {"label": 0, "size": 3, "share": 0.75, "representative": 1, "columns": []}
    ]

"""Each column's type and role, which are the same for a file and for a frame."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snn_fast import SNN, MVPTree, StreamingKMeans, StreamingKMedians, open_file
from snn_fast.metrics.ranges import Extremes

rng = np.random.default_rng(0)
GROUPS = np.arange(120) % 3
PEOPLE = pd.DataFrame(
    {
        "age": rng.normal(20 * GROUPS + 25, 2).round(1),
        "income": rng.normal(30_000 * GROUPS + 20_000, 3000).round(),
        "town": np.array(["Paris", "Oslo"])[GROUPS // 2],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(cells, **options):
        table = pd.DataFrame({"x": np.arange(len(cells)) / 2, "cell": cells})
        table.to_csv(tmp_path / "a.csv", index=False)
        source = open_file(tmp_path / "a.csv", columns=["x", "cell"], header=True, **options)
        return pd.concat(source.chunks()).cell.tolist()

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+0.5", "02.022", "3 ", "1e3", ".5"], [0.5, 2.022, 3, 1000, 0.5]),
        (["1,050", "950", "12,34,567"], [1050, 950, 1234567]),
        (["1.050", "2.125"], [1.05, 2.125]),
        (["1.050,5", "1.050", "7"], [1050.5, 1050, 7]),
        (["1 050,5", "1\u202f000", "2'000"], [1050.5, 1000, 2000]),
        (["20 kg", "1.5kg", "3"], [20, 1.5, 3]),
        (["CHF 20", "CHF -1.5"], [20, -1.5]),
        (["($1,200.50)", "-$3", "$4-"], [-1200.5, -3, -4]),
        (["12%", "1.5 %"], [12, 1.5]),
        (["1 year", "2 years"], [1, 2]),
        (["1", "?", "-", "#DIV/0!", "None", "2"], [1, np.nan, np.nan, np.nan, np.nan, 2]),
    ],
)
def test_numbers(read, cells, expected):
    np.testing.assert_array_equal(read(cells), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["25/04/21", "01/05/21"], ["2021-04-25", "2021-05-01"]),
        (["25/04/55", "13/05/01"], ["1955-04-25", "2001-05-13"]),
        (["1/13/2020 9:05", "2/1/2020"], ["2020-01-13 09:05", "2020-02-01"]),
        (
            ["1/13/2020 12:05 AM", "1/2/2020 1:00:30 PM"],
            ["2020-01-13 00:05", "2020-01-02 13:00:30"],
        ),
        (["4-Mar-21", "15-Apr-21"], ["2021-03-04", "2021-04-15"]),
        (["Jan 1 2000", "Feb 12 2001"], ["2000-01-01", "2001-02-12"]),
        (["Monday, May 1st, 2000", "June 2, 2001"], ["2000-05-01", "2001-06-02"]),
        (["02/01/2020", "03/01/2020", "01/01/2021"], ["2020-02-01", "2020-03-01", "2021-01-01"]),
        (["01.02.2020", "03.04.2020"], ["2020-02-01", "2020-04-03"]),
        (["13/03/2020", "2020-04-03"], ["2020-03-13", "2020-04-03"]),
        (["01MAR2020", "15APR2020"], ["2020-03-01", "2020-04-15"]),
        (["Tue Sept 1 10:00:00 2020"] * 2, ["2020-09-01 10:00"] * 2),
        (["2020-01", "2020-02"], ["2020-01-01", "2020-02-01"]),
    ],
)
def test_dates(read, cells, expected):
    assert read(cells) == list(map(pd.Timestamp, expected))


def test_times_of_day(read):
    assert read(["09:15:00", "1:05 pm"]) == list(pd.to_timedelta(["9:15:00", "13:05:00"]))


def test_the_order_of_day_and_month_may_show_only_late(read):
    cells = ["01/02/2020"] * 3000 + ["01/13/2020"] * 3000
    assert read(cells)[0] == pd.Timestamp("2020-01-02")


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "10115", "01234"],
        ["1234567890123456789", "1234567890123456788"],
        ["113803", "373450", "PC 17599", "330877", "A/5 21171", "17463"],
        ["0", "1", "2", "3+", "1", "3+"],
        ["Room 1", "Room 2"],
        ["1.2.10", "1.3.11"],
    ],
)
def test_codes_stay_as_they_are(read, cells):
    assert read(cells) == cells


def test_roles_by_name(tmp_path):
    numbers = rng.permutation(900_000)[:40]
    names = ["CUSTOMERID", "order no", "amount_paid", "phone_minutes"]
    table = pd.DataFrame(dict.fromkeys(names, numbers) | {"zip": 10_000 + numbers % 3})
    table.to_csv(tmp_path / "a.csv", index=False)
    rows = next(open_file(tmp_path / "a.csv").chunks())
    assert (list(rows), type(rows.zip[0])) == (["amount_paid", "phone_minutes", "zip"], str)


def test_options_override_each_type(read):
    assert read(["01", "02"], numeric=["cell"]) == [1, 2]
    assert read(["1", "2", "3", "X"], categorical=["cell"]) == ["1", "2", "3", "X"]
    assert read(["1", "-999", "2"], missing=["-999"])[1] != -999
    assert read(["20200131"], date_format={"cell": "%Y%m%d"}) == [pd.Timestamp("2020-01-31")]
    assert read(["21/04/25"], date_format="%y/%m/%d") == [pd.Timestamp("2021-04-25")]
    towns = ["Paris", "paris", "Paris ", "Oslo"]
    assert read(towns) == ["Paris"] * 3 + ["Oslo"]
    assert read(towns, merge_categories=False) == ["Paris", "paris", "Paris", "Oslo"]


def test_a_late_cell_that_is_not_plain(read):
    assert read(["1.5"] * 70_000 + ["1,050.5", "−2"])[-3:] == [1.5, 1050.5, -2]


def test_the_metric_has_a_say(tmp_path):
    (path := tmp_path / "a.csv").write_text("phone\n5550100\n5550101\n9998887\n")
    assert SNN(max_distance=1, metric="levenshtein").fit_predict(path).tolist() == [0, 0, -1]
    path.write_text("a,b,c\nTRUE,TRUE,no\nTRUE,TRUE,yes\nFALSE,FALSE,yes\n")
    assert MVPTree(path, "jaccard").query([[1, 1, 0]], 3)[0].round(2).tolist() == [[0, 0.33, 1]]
    path.write_text("ticket,x\n1,1.5\n2,1.5\n3,1.5\nLINE,1.5\n")
    tree = MVPTree(path, "gower", metric_params={"categorical": ["ticket"]})
    assert tree.query(path, 2)[0].tolist() == [[0, 0.5]] * 4


def test_parquets_own_ways(tmp_path):
    path = tmp_path / "a.parquet"
    PEOPLE.set_axis(rng.permutation(500)[:120]).to_parquet(path)
    assert SNN(metric="gower").fit(path).feature_names_in_.tolist() == list(PEOPLE)
    pq.write_table(
        pa.table({"x": [1.5, 2], "X": [3.5, 4], "town": ["Köln".encode(), b"Oslo"]}), path
    )
    assert next(open_file(path).chunks()).to_dict("list") == {
        "x": [1.5, 2],
        "X": [3.5, 4],
        "town": ["Köln", "Oslo"],
    }


def test_codes_of_19_digits_in_typed_files_stay_apart(tmp_path):
    codes = [10**18 + 1, 10**18 + 2] * 10
    pd.DataFrame({"code": codes, "x": 1.5}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text(
        "".join(f'{{"code": {c + 85 * 10**17}, "x": 1.5}}\n' for c in codes)
    )
    for path in (tmp_path / "a.parquet", tmp_path / "a.jsonl"):
        assert MVPTree(path, "gower").query(path, 11)[0][0, -2:].tolist() == [0, 0.5]


def spoiled():
    towns = PEOPLE.town.mask(PEOPLE.index % 5 == 0, PEOPLE.town.str.lower() + " ")
    ages = PEOPLE.age.astype(str).mask(PEOPLE.index == 7, "?")
    extra = {"Unnamed: 0": np.arange(120), "customer_id": rng.integers(50, size=120)}
    return PEOPLE.assign(town=towns, age=ages, **extra)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frame_goes_through_the_same_rule(make):
    clean = PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index == 7))
    frame = make(spoiled())
    expected, found = (MVPTree(X, "gower").query(X, 9)[0] for X in (clean, frame))
    np.testing.assert_array_equal(found, expected)
    model = pickle.loads(pickle.dumps(SNN(metric="gower").fit(frame)))
    assert model.feature_names_in_.tolist() == list(PEOPLE)
    assert model.predict(clean).tolist() == model.labels_.tolist()
    assert model.predict(make(spoiled()[5:6])).tolist() == [model.labels_[5]]


def test_the_caller_has_the_last_word_on_a_frame():
    frame = spoiled()
    weighted = SNN(metric="gower", metric_params={"weights": {"customer_id": 1}}).fit(frame)
    assert "customer_id" in weighted.feature_names_in_
    assert SNN(metric="gower", metric_params={"weights": [1] * 5}).fit(frame).n_features_in_ == 5
    alleles = pd.DataFrame({"gene": pd.Categorical(["AA", "Aa", "aa"])})
    assert MVPTree(alleles, "hamming").query(alleles[:1], 3)[0].tolist() == [[0, 1, 1]]
    numbers = PEOPLE[["age"]].assign(t=np.arange(120))
    assert StreamingKMeans(2).fit(numbers).n_features_in_ == 2
    assert StreamingKMeans(2).fit(numbers.assign(id=np.arange(120))).n_features_in_ == 2
    model = StreamingKMedians(3, metric="gower").fit(frame)
    assert model.cluster_centers_.income.equals(frame.income[model.medoid_indices_])


def test_a_late_question_mark_in_a_frame():
    cells = pd.DataFrame({"x": pd.Series([*np.arange(3000) / 2, "?"], dtype=object)})
    assert MVPTree(cells, "gower").query(cells[:1], 2)[0][0, 1] == pytest.approx(1 / 2999)


def test_new_rows_take_the_fitted_spelling_and_padding():
    padded = pd.DataFrame({"job": [" Cook", " ?", " Nurse"] * 4})
    new = pd.DataFrame({"job": ["cook", None, "pilot"]})
    assert MVPTree(padded, "hamming").query(new, 1)[0].ravel().tolist() == [0, 0, 1]


def test_a_word_among_a_frames_numbers_is_an_error():
    frame = PEOPLE.assign(age=PEOPLE.age.astype(object).mask(PEOPLE.index == 7, "old"))
    with pytest.raises(ValueError, match=r"row 7 has 'old' in column 'age'.*'category'"):
        SNN(metric="gower").fit(frame)
    SNN(metric="gower").fit(frame.astype({"age": "category"}))


def test_a_wild_cell_does_not_flatten_a_gower_column():
    wild = PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index == 119, 999_999))
    expected, found = (MVPTree(X, "gower").query(X[:1], 9)[0] for X in (PEOPLE, wild))
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("seed", range(20))
def test_a_range_leaves_out_just_the_wild_cells_however_it_is_chunked(seed):
    rng = np.random.default_rng(seed)
    tame = rng.normal(size=rng.integers(300, 3000)).round(rng.integers(3))
    cells = rng.permutation(np.append(tame, rng.choice([-9999, 999, 1e6], rng.integers(4))))
    extremes = Extremes()
    for chunk in np.array_split(cells, rng.integers(1, 9)):
        extremes.add(chunk)
    assert extremes.tame() == (tame.min(), tame.max())
    assert extremes.whole() == (cells.min(), cells.max())

"""What the command hands back, and what it checks before it starts."""

import json
import resource
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
from commands import CLEAN, CUSTOMERS, GROUPS, POINTS, labels_in, table_in

import snn_fast
from snn_fast import SNN, StreamingKMeans

SHOPPERS = CUSTOMERS.assign(
    town=np.array(["Oslo", "Rome", "Bern"])[GROUPS],
    joined=np.array(["25/04/21", "03/05/22", "13/06/23"])[GROUPS],
)


def test_kept_columns_are_as_they_were_written(run):
    notes = ["=1+1", "@x", " =2", "007", "-1.5e-3", "NA", 'a "b",\nc', "a;=1", *["ok"] * 142]
    table = pd.DataFrame(
        {"label": notes, "=x": POINTS[:, 0], "y": [f"{y:+.4f}" for y in POINTS[:, 1]]}
    )
    options = ["--exclude", "label", "--keep"]
    found = table_in(run("cluster", "a.csv", table.to_csv(index=False), *options, "all")[1])
    assert list(found) == ["input_label", "'=x", "y", "label"]
    assert found.input_label.tolist() == ["'=1+1", "'@x", "' =2", *notes[3:]]
    assert found.y.tolist() == table.y.tolist()
    assert list(table_in(run("cluster", "a.csv", None, *options, "Y")[1])) == ["y", "label"]
    run("cluster", "a.csv", None, *options, "all", "-o", "b.parquet")
    written = pd.read_parquet("b.parquet")
    assert (written.input_label.tolist(), written.y.tolist()) == (notes, POINTS[:, 1].tolist())


def test_parquet_keeps_its_types(run):
    days = pd.date_range("2020-01-01", periods=150, freq="61min")
    CUSTOMERS.assign(n=2**62 + GROUPS, when=days, ok=GROUPS == 1, label=GROUPS).to_parquet(
        "a.parquet"
    )
    run("cluster", "a.parquet", None, "--keep", "all", "-o", "b.parquet")
    before, after = (duckdb.read_parquet(name) for name in ("a.parquet", "b.parquet"))
    assert [row[:-1] for row in after.fetchall()] == before.fetchall()


def test_strings_come_with_their_representative(run):
    options = ["--max-distance", "1", "--keep", "all", "--with-size", "--with-representative"]
    assert run("cluster", "a.txt", "Oslo\nOsl0\nQuito\nOslo\n", *options)[1].splitlines() == [
        "text,label,cluster_size,representative",
        "Oslo,0,3,Oslo",
        "Osl0,0,3,Oslo",
        "Quito,-1,0,",
        "Oslo,0,3,Oslo",
    ]


@pytest.mark.parametrize(
    "command", ["cluster", "cluster --sampled", "kmeans -k 3", "kmedians -k 3"]
)
def test_a_representative_is_a_member(run, command):
    table = CUSTOMERS.set_axis([f"c{i}" for i in range(150)]).to_csv(index_label="id")
    found = table_in(run(command, "a.csv", table, "--with-representative")[1]).set_index("id")
    found = found[found.label != "-1"]
    assert found.label[found.representative].tolist() == found.label.tolist() != []


def test_the_summaries_are_in_the_files_own_units(run):
    err = run("cluster", "a.csv", CUSTOMERS.to_csv(index=False), "--summary", "s.json")[2]
    median = CUSTOMERS.age[GROUPS == 0].median()
    assert f"age {median:.4g} ({CUSTOMERS.age.median():.4g})" in err
    with open("s.json") as file:
        first = json.load(file)[0]
    medians = {trait["column"]: trait["median"] for trait in first["columns"]}
    assert (first["size"], medians["age"]) == (50, median)
    run("cluster", "a.csv", SHOPPERS[["town", "income"]].to_csv(index=False), "--summary", "s.csv")
    summary = pd.read_csv("s.csv")
    assert summary[["size", "column_1", "value_1", "share_1"]].values.tolist() == [
        [50, "town", town, 1] for town in ("Oslo", "Rome", "Bern")
    ]


@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("cluster", CUSTOMERS),
        ("cluster", SHOPPERS),
        ("kmeans -k 3", CUSTOMERS),
        ("kmedians -k 3", SHOPPERS),
    ],
)
def test_predict_reads_and_scales_as_the_fit_did(run, command, table):
    labels = labels_in(run(command, "a.csv", table.to_csv(), "--save", "model")[1])
    # By themselves, these rows have other ranges, and a date that could be read in two ways.
    new = table[1:8:3].iloc[:, ::-1].assign(extra="x").rename(columns=str.upper)
    new = new.replace("Rome", "ROME ")
    _, out, err = run("predict model", "b.csv", new.to_csv(index=False, sep=";"), "--keep", "age")
    assert labels_in(out) == labels[1:8:3], err
    assert labels_in(run("predict model", "b.csv", new[:1].to_csv(index=False))[1]) == labels[1:2]
    model = snn_fast.load("model")
    assert model.predict("a.csv").tolist() == model.predict(table).tolist() == labels
    assert "no column 'age'" in run("predict model", "b.csv", new.drop(columns="AGE").to_csv())[2]


def test_predict_keeps_a_row_that_has_a_blank(run):
    run("cluster", "a.csv", CLEAN, "--save", "model")
    assert labels_in(run("predict model", "b.csv", "x,y\n1,\n0,0\n")[1])[0] == -1


def test_predict_takes_a_model_from_python_and_no_pickle(run):
    SNN(max_distance=1, metric="levenshtein").fit(["Oslo", "Osl0", "Quito"]).save("model")
    assert run("predict model", "a.txt", "Lima\nOslo\n")[1] == "label\n-1\n0\n"
    pd.to_pickle(SNN(), "model")
    assert run("predict model", "a.txt")[0] == 1


def test_counts_are_weights(run):
    table = pd.DataFrame(POINTS, columns=["x", "y"]).assign(n=GROUPS * 9 + 1)
    options = ["--count", "n", "--with-size"]
    _, out, err = run("kmeans -k 5", "a.csv", table.to_csv(index=False), *options)
    labels = StreamingKMeans(5, random_state=0).fit(POINTS, sample_weight=table.n).labels_
    assert (labels_in(out), "1,500 rows" in err) == (labels.tolist(), True)
    assert table_in(out).cluster_size[0] == str(table.n[labels == labels[0]].sum())
    assert "line 3 of" in run("kmeans", "a.csv", "x,n\n1.5,1\n2.5,1.5\n", *options)[2]


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(SNN, "fit", lambda *_, **__: pytest.fail("the work began"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scratch-dir", "nowhere"], "scratch"),
        (["--plot", "nowhere/a.png"], "folder is missing"),
        (["--plot", "a.gif"], ".png"),
        (["--summary", "a.csv"], "is the input"),
        (["--save", "nowhere/model"], "folder is missing"),
        (["--summary", "o.csv", "-o", "o.csv"], "give each its own"),
        (["--plot-hierarchy", "h.png", "-t", "3"], "no hierarchy"),
        (["--sampled", "--with-probability"], "does not go with"),
        (["--keep", "z"], "no column 'z'"),
        (["--keep", "all", "-o", "o.npy"], "only labels"),
    ],
)
def test_a_mistake_is_found_before_the_fit(run, no_fit, options, message):
    code, _, err = run("cluster", "a.csv", CLEAN, *options)
    assert (code, message in err) == (1, True), err


def test_a_plot_that_cannot_be_drawn_is_found_before_the_fit(run, no_fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "openTSNE", None)
    assert ".[plot]" in run("cluster", "a.txt", "Oslo\nRome\n", "--plot", "a.png")[2]


def test_too_little_room_is_found_before_the_fit(run, no_fit):
    np.save("a.npy", np.zeros((5000, 2)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        err = run("cluster", "a.npy", None, "-o", "o.csv")[2]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write o.csv, which needs at least 10 kB" in err


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", SNN()),
        ("--n-clusters 2 --assign-noise -k 12", SNN(12, n_clusters=2, assign_noise=True)),
        ("--resolution 2", SNN(resolution=2)),
        ("--method leiden", SNN(method="leiden")),
        ("-k 8 -t 4", SNN(8, 4)),
    ],
)
def test_each_rule_with_its_scores(run, options, model):
    model.fit(POINTS)
    scores = ["--with-probability", "--with-outlier-score"]
    _, out, err = run(f"cluster {options}", "a.csv", CLEAN, *scores)
    found = table_in(out).astype(np.float32)
    assert found.label.tolist() == model.labels_.tolist()
    assert found.probability.tolist() == model.probabilities_.tolist()
    assert found.outlier_score.tolist() == model.outlier_scores_.tolist()
    assert f"method: {model.method_}" in err
    if model.method_ == "hierarchy":
        assert f"levels for --n-clusters: {', '.join(map(str, model.levels_))}\n" in err


def test_a_dendrogram(run):
    assert "wrote h.svg" in run("cluster", "a.csv", CLEAN, "--plot-hierarchy", "h.svg")[2]


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ("--ignore-case --max-distance 0", "ADA LOVELACE"),
        ("--ignore-accents --max-distance 0", "Adà Lovelace"),
        ("--ignore-word-order --max-distance 0", "Lovelace, Ada"),
        ("--transpositions --max-distance 1", "Ada Lvoelace"),
        ("--relative --max-distance 0.1", "Ada Lovelacy"),
        ("--ngrams 3 --max-distance 0.3", "Ada Lovelaces"),
        ("--shingles 1 --max-distance 0.1", "Lovelace Ada"),
        ("--metric hamming --max-distance 0.1", "Ada Lovelacy"),
    ],
)
def test_options_for_strings(run, options, same):
    names = ["Ada Lovelace", "Grace Hopper", same]
    table = pd.DataFrame({"id": [7, 8, 9], "name": names}).to_csv(index=False)
    for name, content in (("a.txt", "\n".join(names)), ("a.csv", table)):
        _, out, err = run(f"cluster {options} --save model", name, content)
        assert labels_in(out) == [0, -1, 0], err
        assert labels_in(run("predict model", name)[1]) == [0, -1, 0]


@pytest.mark.parametrize("method", ["duplicates", "butina", "directional"])
def test_counts_under_a_radius(run, method):
    table = pd.DataFrame(
        {"umi": ["AAAA", "AAAT", "AATT", "CCCC", "GGGG"], "reads": [2, 90, 80, 5, 1]}
    )
    model = SNN(method=method, max_distance=1, metric="levenshtein")
    labels = model.fit(table.umi.tolist(), sample_weight=table.reads).labels_
    options = f"cluster --method {method} --max-distance 1 --count reads --with-representative"
    _, out, err = run(options, "a.csv", table.to_csv(index=False))
    assert (labels_in(out), "178 rows" in err) == (labels.tolist(), True)
    assert table_in(out).representative[0] == "AAAT"


def test_diverse_picks(run):
    model = snn_fast.StreamingKMedians(5, method="maxmin", random_state=0)
    out = run("kmedians -k 5 --method maxmin", "a.csv", CLEAN)[1]
    assert labels_in(out) == model.fit_predict(POINTS).tolist()


def test_a_join_and_count_fingerprints(run):
    options = ["--max-distance", "1", "--algorithm", "join"]
    assert labels_in(run("cluster", "a.txt", "Oslo\nOsl0\nQuito", *options)[1]) == [0, 0, -1]
    # As counts the first two are at 0.02, and as packed bits they have none in common.
    np.save("a.npy", np.array([[128, 0], [127, 0], [0, 9]], np.uint8))
    out = run("cluster", "a.npy", None, "--tanimoto-counts", "--max-distance", "0.1")[1]
    assert labels_in(out) == [0, 0, -1]


def test_hamming_on_strings_that_look_like_numbers(run):
    for name, top in (("a.txt", ""), ("a.csv", "barcode\n")):
        options = ["--metric", "hamming", "--max-distance", "0.25"]
        assert labels_in(run("cluster", name, top + "1011\n1010\n2222\n", *options)[1]) == [
            0,
            0,
            -1,
        ]

"""From files, as people save them, to labels."""

import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
from cases import case
from commands import CLEAN, LABELS, POINTS, ROWS, labels_in, with_row

from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians, open_file
from snn_fast.cli import main


def test_ids_that_need_quotes_get_them(run):
    names = [f'a,"{number}"' if number == 9 else f"n{number}" for number in range(150)]
    pd.DataFrame(POINTS, names, ["x", "y"]).to_csv("a.csv", index_label="name")
    assert not run("cluster", "a.csv", None, "--id", "name", "-o", "b.csv")[0]
    assert pd.read_csv("b.csv").to_dict("list") == {"name": names, "label": LABELS}


def test_a_late_decimal_is_not_rounded(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1,2\n" * 30_000 + "1.5,2\n")
    assert open_file(tmp_path / "a.csv").rows(np.array([30_000])).x.item() == 1.5


def test_missing_values_are_records_and_many_mean_gower(run):
    code, out, err = run("cluster", "a.csv", with_row(3, "NA,1\n" * 9 + "NA,NA\n,"))
    assert (code, len(labels_in(out)), "metric: gower" in err) == (0, 160, True)


def test_a_table_of_words_with_no_header_keeps_its_first_row(run):
    rows = [",".join("abc"[cell] for cell in row) for row in case("answers")[0]]
    expected = SNN(metric="hamming").fit_predict([row.split(",") for row in rows]).tolist()
    assert labels_in(run("cluster", "a.csv", "\n".join(rows))[1]) == expected
    assert labels_in(run("cluster", "a.csv", "\n".join(["p,q,r,s,t,u,v", *rows]))[1]) == expected


def test_ids_are_carried_as_text_to_every_output(run):
    ids = ["=1+1", "007", "-5", "a,b", *(f"p{i}" for i in range(146))]
    frame = pd.DataFrame({"Name": ids, "x": POINTS[:, 0], "y": POINTS[:, 1]})
    frame.to_csv("a.csv", index=False)
    duckdb.from_df(frame).write_parquet("a.parquet")
    for source in ("a.csv", "a.parquet"):
        for output in ("o.csv", "o.parquet", "o.npy"):
            assert run("cluster", source, None, "--id", "name", "-o", output)[:2] == (0, "")
        assert pd.read_csv("o.csv").to_dict("list") == {
            "Name": ["'=1+1", *ids[1:]],
            "label": LABELS,
        }
        assert duckdb.read_parquet("o.parquet").fetchall() == list(zip(ids, LABELS, strict=True))
        assert np.load("o.npy").tolist() == LABELS


def test_places_are_found_by_their_columns_names(run):
    table = "name,Longitude,LAT\n" + "\n".join(f"p{i},{row}" for i, row in enumerate(ROWS))
    _, out, err = run("cluster", "a.csv", table, "--plot", "a.png")
    assert "great_circle\ncolumns: LAT, Longitude" in err
    assert labels_in(out) == SNN(metric="great_circle").fit_predict(POINTS[:, ::-1]).tolist()


def test_strings_sequences_and_fingerprints(run):
    assert (
        run("cluster", "a.txt", "\ufeffOslo\r\n\r\nOsl0\r\nQuito", "--max-distance", "1")[1]
        == "label\n0\n0\n-1\n"
    )
    fasta = ">a first\nACGT\nAC\n\n>b\nacgtac\n>c\nTTTTTT\n"
    assert run("cluster", "a.fa", fasta, "--max-distance", "1")[1] == "id,label\na,0\nb,0\nc,-1\n"
    fps = "#FPS1\n#num_bits=12\nff01\tm 1\textra\nFF03\tm2\n000c\tm3\n"
    assert (
        run("cluster", "a.fps", fps, "--max-distance", "0.2")[1] == "id,label\nm 1,0\nm2,0\nm3,-1\n"
    )
    for name, content in [
        ("a.fa", "ACGT\n"),
        ("a.fps", fps + "00f0\tm\n"),
        ("a.fps", fps + "00\tm\n"),
        ("a.fps", "zz\tm"),
    ]:
        assert "line" in run("cluster", name, content)[2]


def test_the_other_commands_are_the_api(run):
    np.save("a.npy", POINTS)
    for arguments, model in [
        (["cluster", "-k", "8", "-t", "3", "--memory-limit", "9kB"], SNN(8, 3)),
        (
            ["cluster", "--sampled", "--partition-size", "80"],
            SampledSNN(partition_size=80, random_state=0),
        ),
        (["kmeans", "-k", "5", "--seed", "3"], StreamingKMeans(5, random_state=3)),
        (
            ["kmedians", "-k", "4", "--metric", "cosine", "--plot", "b.svg"],
            StreamingKMedians(4, metric="cosine", random_state=0),
        ),
    ]:
        assert (
            labels_in(run(arguments[0], "a.npy", None, *arguments[1:])[1])
            == model.fit_predict(POINTS).tolist()
        )
    out = run("sweep", "a.npy", None, "-k", "5", "--plot", "s.png")[1]
    assert out.splitlines()[0] == "min_shared,n_clusters,noise_share,largest_share"
    assert len(out.splitlines()) == 6


def test_a_path_is_a_source_and_is_parsed_once(tmp_path):
    (path := tmp_path / "a.csv").write_text(CLEAN)
    model = SNN().fit(path)
    path.unlink()
    assert model.labels_.tolist() == model.predict(POINTS).tolist() == LABELS


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "a.csv"],
        ["-o", "link.csv"],
        ["-o", "no/o.csv"],
        ["-o", "o.xls"],
        ["--columns", "z"],
        ["-t", "50", "-k", "5", "-o", "old.csv"],
        ["--partition-size", "9"],
        ["--sampled", "--min-links", "3"],
    ],
)
def test_a_mistake_loses_nothing(run, tmp_path, options):
    (tmp_path / "link.csv").symlink_to("a.csv")
    (tmp_path / "old.csv").write_text("old")
    code, out, err = run("cluster", "a.csv", CLEAN, *options)
    assert (code, out, err.count("error")) == (1, "", 1)
    assert [(tmp_path / name).read_text() for name in ("a.csv", "old.csv")] == [CLEAN, "old"]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert ".[cli]" in run("cluster", "a.csv", CLEAN)[2]


def test_help_and_bad_options_import_nothing_heavy():
    for option, code in (("--help", 0), ("--nonsense", 2)):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "snn_fast", option],
            capture_output=True,
            text=True,
        )
        assert (done.returncode, "numpy" in done.stderr) == (code, False)


def test_the_demo(capsys, tmp_path):
    assert main(["demo", "--plot", str(tmp_path / "demo.png")]) == 0
    assert "4 clusters" in capsys.readouterr().out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "n_records"),
    [
        ("tables/mushroom.csv", 8124),
        ("tables/house_votes_84.csv", 435),
        ("tables/adult_test.csv", 16_281),
        ("strings/cdr3_mira.txt.gz", 24_892),
        ("molecules/chemfp_targets.fps", 100),
        ("molecules/chemfp_chebi_rdmaccs.fps", 2000),
    ],
)
def test_public_files(run, data_dir, name, n_records):
    code, out, _ = run("cluster", data_dir / name)
    assert (code, len(labels_in(out))) == (0, n_records)


def test_packed_fingerprints_are_told_from_counts_and_pixels(run):
    rng = np.random.default_rng(0)
    for metric, rows in [
        ("tanimoto", case("fingerprints")[0]),
        ("euclidean", rng.poisson(0.5, (200, 64))),
        ("euclidean", rng.integers(256, size=(200, 64)) * (rng.random((200, 64)) < 0.3)),
    ]:
        np.save("a.npy", rows.astype(np.uint8))
        assert f"metric: {metric}" in run("cluster", "a.npy")[2]


@pytest.mark.filterwarnings("default")
def test_a_column_that_drowns_the_others_under_a_given_distance_is_named(run):
    content = "age,income\n" + "\n".join(f"{x},{1000 * y}" for x, y in POINTS)
    assert "'income' varies" in run("cluster", "a.csv", content, "--max-distance", "900")[2]
    assert "warning" not in run("cluster", "a.csv", None, "--max-distance", ".1", "--scale")[2]
    assert "warning" not in run("cluster", "a.csv", CLEAN, "--max-distance", "2")[2]

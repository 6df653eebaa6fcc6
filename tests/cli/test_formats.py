"""The inputs other than text tables, and the metric and the scale that the command gives them."""

import gzip
import sys

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse
from commands import CUSTOMERS, GROUPS, LABELS, POINTS, labels_in, table_in
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

from snn_fast import SNN, open_file

TABLE = pd.DataFrame(POINTS, columns=["x", "y"])
SMILES = [
    core + "C" * length + end
    for length in range(3, 7)
    for core, end in [("c1ccccc1", "O"), ("C1CCNCC1", "C(=O)N"), ("FC(F)(F)c1ccncc1", "Cl")]
]
NEAR = ["--max-distance", "0.5"]


def test_workbooks(run):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["", "Survey"], [], ["", "x", "y"], *(["", *point] for point in POINTS.tolist())]:
        sheet.append(row)
    other = book.create_sheet("Few")
    for row in [["x", "y"], *POINTS[:20].tolist()]:
        other.append(row)
    book.save("a.xlsx")
    _, out, err = run("cluster", "a.xlsx")
    assert (labels_in(out), "sheet: Data, of" in err, "on line 3" in err) == (LABELS, True, True)
    assert len(labels_in(run("cluster", "a.xlsx", None, "--sheet", "few")[1])) == 20
    assert "Sheet, Data, Few" in run("cluster", "a.xlsx", None, "--sheet", "Nope")[2]
    assert "not a whole workbook" in run("cluster", "b.xlsx", "x,y")[2]


def test_json_lines(run):
    lines = [f'{{"id": {i}, "at": {{"x": {x}, "y": {y}}}}}\n' for i, (x, y) in enumerate(POINTS)]
    _, out, err = run("cluster", "a.jsonl", "\n".join(lines))
    assert (labels_in(out), "columns: at.x, at.y" in err) == (LABELS, True)
    assert labels_in(run("cluster", "a.json", f"[{','.join(lines)}]")[1]) == LABELS
    assert "line 299 of a.jsonl" in run("cluster", "a.jsonl", "\n".join(lines)[:-9])[2]
    embedded = (
        f'{{"text": "t{i}", "n": {i % 2}, "v": {p}}}\n' for i, p in enumerate(POINTS.tolist())
    )
    assert labels_in(run("cluster", "a.jsonl", "".join(embedded))[1]) == LABELS


def test_a_folder_of_parquet_files(run, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    for part in range(15):
        TABLE[10 * part : 10 * part + 10].to_parquet(f"parts/part.{part}.parquet", index=False)
    assert labels_in(run("cluster", "parts")[1]) == SNN().fit_predict("parts").tolist() == LABELS
    assert "is the input" in run("cluster", "parts", None, "-o", "parts/labels.parquet")[2]


def test_npz(run):
    np.savez("a.npz", points=POINTS, y=np.arange(150))
    assert labels_in(run("cluster", "a.npz")[1]) == SNN().fit_predict("a.npz").tolist() == LABELS
    np.savez("a.npz", first=POINTS[:9], second=POINTS)
    assert "--key" in run("cluster", "a.npz")[2]
    assert labels_in(run("cluster", "a.npz", None, "--key", "second")[1]) == LABELS
    np.savez("a.npz", X=np.array([{}]))
    assert "plain values" in run("cluster", "a.npz")[2]
    scipy.sparse.save_npz("a.npz", scipy.sparse.csr_array(np.eye(3)[GROUPS]))
    assert labels_in(run("cluster", "a.npz", None, *NEAR)[1]) == GROUPS.tolist()


def test_anndata(run):
    names = [f"cell{i}" for i in range(150)]
    obs = pd.DataFrame({"batch": GROUPS}, names)
    cells = anndata.AnnData(scipy.sparse.csr_matrix(POINTS[::-1]), obs)
    cells.obsm["X_pca"] = POINTS
    for table in (cells.obs, cells.var):  # not every anndata can write pandas' own strings
        table.index = table.index.astype(object)
    cells.write_h5ad("a.h5ad")
    assert SNN().fit_predict(cells).tolist() == SNN().fit_predict("a.h5ad").tolist() == LABELS
    found = table_in(run("cluster", "a.h5ad", None, "--keep", "batch")[1])
    assert found.astype({"batch": int, "label": int}).to_dict("list") == {
        "id": names,
        "batch": GROUPS.tolist(),
        "label": LABELS,
    }
    reversed_labels = SNN().fit_predict(POINTS[::-1]).tolist()
    assert labels_in(run("cluster", "a.h5ad", None, "--key", "X")[1]) == reversed_labels
    assert "X, X_pca" in run("cluster", "a.h5ad", None, "--key", "X_umap")[2]


def test_fasta_comments_and_joined_files(run):
    content = ";old style\n# new\n>a\nACGT\n;note\nAC>b\nacgtac\n>c\nTTTTTT"
    _, out, err = run("cluster", "a.fa", content, "--max-distance", "1")
    assert (out, "3 as comments" in err) == ("id,label\na,0\nb,0\nc,-1\n", True)
    assert "cut short" in run("cluster", "a.fa", content + "\n>d")[2]


def test_sequences_saved_as_txt(run):
    for content in (">a\nACGT\n>b\nACGT\n", "@a\nACGT\n+\nIIII\n@b\nACGT\n+\nIIII\n"):
        assert run("cluster", "a.txt", content, "--max-distance", "1")[1] == "id,label\na,0\nb,0\n"


def test_fastq(run):
    content = "@a x\nACGTAC\n+\n@IIIII\n@b\nACG\nTAC\n+b\n+II\nIII\n@c\nTTTTTT\n+\nIIIIII\n"
    out = run("cluster", "a.fq.gz", gzip.compress(content.encode()), "--max-distance", "1")[1]
    assert out == "id,label\na,0\nb,0\nc,-1\n"
    for cut in (3, 8, 12):
        assert "cut short, in the record at line 11" in run("cluster", "a.fq", content[:-cut])[2]


def test_lines_that_are_strings_stay_strings(run):
    for lines in (
        ["Smith, John", "Smith, Jon", "Doe, Jane"],
        ["555 0100", "555 0101", "999 8887"],
        ["5550100", "5550101", "9998887"],
        ["12 Main St, Leeds", "12 Main St, Leedz", "7 Elm Rd, York"],
        ["Jose\u0301e\u0301", "Joséé", "Quito"],
    ):
        _, out, err = run("cluster", "a.txt", "\n".join(lines), "--max-distance", "1")
        assert (out, "levenshtein" in err) == ("label\n0\n0\n-1\n", True)
    for option in (["--format", "lines"], ["--metric", "levenshtein"]):
        assert "levenshtein" in run("cluster", "a.txt", "a,1\nb,2\nc,3", *option)[2]


def sdf(smiles):
    molecules = map(Chem.MolFromSmiles, smiles)
    blocks = (
        f"m{i}{Chem.MolToMolBlock(m)}> <pIC50>\n{i}\n\n$$$$\n" for i, m in enumerate(molecules)
    )
    return "".join(blocks)


def test_molecules_are_rdkits_morgan_fingerprints(run):
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    bits = np.array([morgan.GetFingerprintAsNumPy(Chem.MolFromSmiles(text)) for text in SMILES])
    files = {
        "a.smi": "SMILES Name\n" + "".join(f"{text} m{i}\n" for i, text in enumerate(SMILES)),
        "a.txt": "".join(f"{text}\tm{i}\n" for i, text in enumerate(SMILES)),
        "a.csv": "id,structure,x\n" + "".join(f"m{i},{s},1.{i}\n" for i, s in enumerate(SMILES)),
        "a.sdf": sdf(SMILES),
    }
    for name, content in files.items():
        _, out, err = run("cluster", name, content, *NEAR)
        assert out == "id,label\n" + "".join(f"m{i},{i % 3}\n" for i in range(12)), err
        rows = np.concatenate(list(open_file(name).chunks()))
        assert np.array_equal(np.unpackbits(rows, axis=1, bitorder="little"), bits)
    assert table_in(run("cluster", "a.sdf", None, "--keep", "all")[1]).pIC50[11] == "11"
    assert (
        "levenshtein"
        in run("cluster", "a.csv", None, "--columns", "1", "--metric", "levenshtein")[2]
    )
    assert "cut short" in run("cluster", "a.sdf", sdf(SMILES)[:-40])[2]


@pytest.mark.parametrize("name", ["a.smi", "a.csv", "a.sdf"])
def test_a_bad_molecule_is_an_error_or_noise_and_no_row_shifts(run, name):
    texts = [*SMILES[:2], "C1CC(", *SMILES[2:]]
    content, line = "smiles\n" + "\n".join(texts), 4
    if name == "a.sdf":
        content = sdf(SMILES[:2]) + "broken\n$$$$\n" + sdf(SMILES[2:])
        line = sdf(SMILES[:2]).count("\n") + 1
    err = run("cluster", name, content)[2]
    assert (f"line {line} of {name}" in err, "--skip-invalid" in err) == (True, True)
    expected = [0, 1, -1, 2, *[0, 1, 2] * 3]
    options = [*NEAR, "--skip-invalid"]
    found = table_in(run("cluster", name, None, *options, "--with-representative")[1])
    assert found.label.astype(int).tolist() == expected
    if name != "a.sdf":
        assert [expected[int(row or 2)] for row in found.representative] == expected
    run("cluster", name, None, *options, "-o", "a.npy")
    assert np.load("a.npy").tolist() == expected


@pytest.mark.parametrize(
    ("module", "name", "extra"),
    [
        ("rdkit.Chem", "a.smi", "chem"),
        ("anndata.io", "a.h5ad", "cells"),
        ("python_calamine", "a.xlsx", "cli"),
    ],
)
def test_a_missing_extra_names_the_install_command(run, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in run("cluster", name, "CCO\n")[2]


def test_places(run):
    trips = TABLE.set_axis(["pickup_longitude", "pickup_latitude"], axis=1).assign(fare=GROUPS)
    expected = SNN(metric="great_circle").fit_predict(POINTS[:, ::-1]).tolist()
    assert labels_in(run("cluster", "a.csv", trips.to_csv(index=False))[1]) == expected
    assert SNN(metric="great_circle").fit_predict("a.csv").tolist() == expected
    gappy = pd.concat([pd.DataFrame({"fare": [1]}), trips])
    assert labels_in(run("cluster", "a.csv", gappy.to_csv(index=False))[1]) == [-1, *expected]
    both = trips.assign(dropoff_latitude=POINTS[:, 0], dropoff_longitude=1.5).to_csv(index=False)
    remedy = run("cluster", "a.csv", both, "--max-distance", "500")[2].split()[-2:]
    assert "great_circle" in run("cluster", "a.csv", None, "--max-distance", "500", *remedy)[2]


def test_rows_of_zeros_and_ones_are_sets(run):
    np.save("a.npy", np.eye(3, 64, dtype=np.uint8)[GROUPS])
    assert "metric: jaccard" in run("cluster", "a.npy")[2]


@pytest.mark.parametrize("command", ["cluster", "kmeans -k 3 --n-init 5", "kmedians -k 3"])
@pytest.mark.parametrize("cell", ["clean", "blank", "wild"])
def test_columns_in_different_units(run, command, cell):
    table = CUSTOMERS.copy()
    table.loc[149, "age"] = {"clean": table.age[149], "blank": np.nan, "wild": 999_999}[cell]
    np.save("a.npy", table.to_numpy())
    for name, content in (("a.csv", table.to_csv(index=False)), ("a.npy", None)):
        _, out, err = run(command, name, content)
        n_same = 149 if cell == "wild" else 150
        assert (
            pd.factorize(np.array(labels_in(out)))[0][:n_same].tolist() == GROUPS[:n_same].tolist()
        )
        assert "scaled by their ranges" in err


def test_one_blank_in_a_mixed_table_changes_nothing(run):
    table = CUSTOMERS.assign(town=np.array(["Oslo", "Rome", "Bern"])[GROUPS])
    for column in ("age", "town"):
        gappy = table.assign(**{column: table[column].mask(table.index == 9)})
        assert labels_in(run("cluster", "a.csv", gappy.to_csv(index=False))[1]) == GROUPS.tolist()


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["x", "y", "z"], []),
        (["PC1", "PC2", "PC3"], []),
        (["age", "income", "spending"], ["--metric", "euclidean"]),
        (["age", "income", "spending"], ["--no-scale"]),
    ],
)
def test_what_is_left_unscaled(run, names, options):
    _, out, err = run("cluster", "a.csv", CUSTOMERS.to_csv(index=False, header=names), *options)
    assert (labels_in(out), "scaled" in err) == (SNN().fit_predict(CUSTOMERS).tolist(), False)

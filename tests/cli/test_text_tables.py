"""Text tables as people save them: each gives the clean file's labels, or says what to do."""

import bz2
import csv
import gzip
import io
import lzma
import re
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from commands import CLEAN, LABELS, POINTS, ROWS, labels_in, with_row

from snn_fast import SNN, open_file

zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

BARE = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
TOTALS = ",".join(map(str, POINTS.sum(axis=0).round(3)))
MEANS = ",".join(map(str, POINTS.mean(axis=0).round(2)))


def numbered(header, form="{}", separator=",", step=1):
    rows = (f"{form.format(step * i)},{row}" for i, row in enumerate(ROWS, 1))
    return "\n".join([header, *rows, ""]).replace(",", separator)


SAME = {
    "clean": ("a.csv", CLEAN),
    "semicolons": ("A [1]'s.CSV", CLEAN.replace(",", ";")),
    "tabs": ("a.tsv", CLEAN.replace(",", "\t")),
    "a table as .txt": ("a.txt", CLEAN.replace(",", "\t")),
    "spaces": ("a.dat", CLEAN.replace(",", " ")),
    "aligned": ("a.txt", "".join(f"{x:9.3f}{y:9.3f}\n" for x, y in POINTS)),
    "padding": ("a.csv", CLEAN.replace(",", " , ").replace("\n", " \n")),
    "Windows": ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
    "old Mac": ("a.csv", CLEAN.replace("\n", "\r")),
    "mixed endings": ("a.csv", CLEAN.replace("\n", "\r\n", 40).replace("\r\n", "\r", 9)),
    "blank rows": ("a.csv", CLEAN.replace("\n", "\n\n,\n  \n", 9)),
    "no header": ("a.csv", BARE),
    "pandas' numbers": ("a.csv", "0,1\n" + BARE),
    "years": ("a.csv", "2019,2020\n" + BARE),
    "NumPy's header": ("a.csv", "# " + CLEAN),
    "a title": ("a.csv", "Survey of 2026\n\n" + CLEAN),
    "a padded title": ("a.csv", "Survey,\n" + CLEAN),
    "a title with a year": ("a.csv", "Survey,2026\n" + CLEAN),
    "rows above a wider header": ("a.csv", "By,Ann\nOn,Monday\n" + numbered("n,x,y")),
    "a separator's line": ("a.csv", "sep=;\n" + EUROPEAN),
    "units": ("a.csv", "x,y\ncm,kg\n" + BARE),
    "a total": ("a.csv", numbered("n,x,y", "p{}") + f"Total,{TOTALS}\n"),
    "a total with no label": ("a.csv", CLEAN + TOTALS),
    "a total and a mean": (
        "a.csv",
        numbered("n,x,y", "p{}") + f"Total,{TOTALS}\nMean,{MEANS}\n" + ",,\n" * 50,
    ),
    "a database's listing": ("a.txt", "x|y\n--+--\n" + BARE.replace(",", " | ") + "(150 rows)\n"),
    "decimal commas between spaces": ("a.txt", EUROPEAN.partition("\n")[2].replace(";", " ")),
    "falling serials": ("a.csv", numbered("n,x,y", step=-3)),
    "an inch mark first": ("a.csv", numbered("n,x,y", "p{}").replace("p7,", '"p7,')),
    "a footer": ("a.csv", CLEAN + "\nSource: the survey\n"),
    "joined files": ("a.csv", with_row(70, "\ufeffx,y")),
    "many comments": ("a.csv", "# a, setting\n" * 400 + CLEAN),
    "comments": ("a.csv", "# made today\n" + with_row(70, "# second half")),
    "trailing separators": ("a.csv", CLEAN.replace("\n", ",\n")),
    "but not in the header": ("a.csv", "x,y\n" + BARE.replace("\n", ",\n")),
    "an empty column": ("a.csv", CLEAN.replace("\n", ",\n").replace("y,", "y,Notes")),
    "a constant column": ("a.csv", CLEAN.replace("\n", ",web\n").replace("y,web", "y,from")),
    "decimal commas": ("a.csv", EUROPEAN),
    "decimal commas and no header": ("a.csv", EUROPEAN.partition("\n")[2]),
    "quoted decimal commas": ("a.csv", re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN)),
    "plus signs": ("a.csv", re.sub(r"(?<![-\d.])(\d)", r"+\1", CLEAN)),
    "leading zeros": ("a.csv", re.sub(r"(\d+\.)", r"0\1", CLEAN)),
    "typeset minus signs": ("a.csv", CLEAN.replace("-", "−")),
    "R's write.table": ("a.txt", numbered('"x","y"', '"{}"', " ")),
    "R's, with tabs": ("a.tsv", numbered("x,y", "gene{}", "\t")),
    "pandas' index": ("a.csv", numbered(",x,y")),
    "pandas' index, twice": ("a.csv", numbered("Unnamed: 0,x,y")),
    "an index and a header of numbers": ("a.csv", numbered(",0,1")),
    "serials with gaps": ("a.csv", numbered("n,x,y", step=37)),
    "an id that repeats": ("a.csv", numbered("customer_id,x,y", "{:.0e}")),
    "ids of 19 digits": ("a.csv", numbered("n,x,y", "1{:018}")),
    "bare quotes": (
        "a.tsv",
        numbered("n,x,y", "p{}", "\t").replace("p7\t", '"p7\t').replace("p9\t", 'p9"\t'),
    ),
    "a quote that never ends": ("a.tsv", numbered("n,x,y", "p{}", "\t").replace("p7\t", '"p7\t')),
    "escaped quotes": ("a.csv", numbered("n,x,y", '"a \\"b\\"; c {}"')),
    "line breaks in cells": ("a.csv", numbered("n,x,y", '"p\n\nno. {}"')),
    "gz": ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    "xz": ("a.csv.xz", lzma.compress(CLEAN.encode())),
    "bz2": ("a.tsv.bz2", bz2.compress(CLEAN.encode())),
    "zst": ("a.csv.zst", zstd.compress(CLEAN.encode())),
}


@pytest.mark.parametrize("case", SAME)
def test_the_clean_files_labels(run, case):
    name, content = SAME[case]
    code, out, err = run("cluster", name, content)
    assert (code, "metric: euclidean\n" in err) == (0, True), err
    assert labels_in(out) == LABELS
    if "column" not in case:  # only the command leaves out an idle column that has a name
        assert SNN().fit_predict(name).tolist() == LABELS


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", EUROPEAN, ["--decimal", ","]),
        ("a.dat", CLEAN.replace(",", " "), ["--delimiter", " "]),
        ("a.dat", CLEAN.replace(",", "::"), ["--delimiter", "::"]),
        ("a.csv", "Survey,\n" + CLEAN, ["--skip-rows", "1"]),
        ("a.csv", CLEAN, ["--encoding", "utf8"]),
        ("a.csv", CLEAN.replace("x", "é").encode("latin-1"), ["--encoding", "latin-1"]),
        ("a.csv", CLEAN.replace("\n", ",7\n").replace("y,7", 'y,"a ""b"""'), ["--columns", "X,1"]),
        ("a.csv", numbered("X,x,y", "{}.5"), ["--columns", "x,y"]),
    ],
    ids=range(8),
)
def test_options(run, name, content, options):
    code, out, err = run("cluster", name, content, *options)
    assert (code, labels_in(out)) == (0, LABELS), err


def dated(*days):
    return "day,x\n" + "".join(f"{days[i % len(days)]},{x}\n" for i, x in enumerate(POINTS[:, 0]))


SMALL = "".join(f"{i % 3},{i % 4},{i % 5}\n" for i in range(150))
# The file, what its message says, and the remedy that it names.
REMEDIED = {
    "Windows-1252": (
        CLEAN.replace("x", "Ann\u2019s €").encode("cp1252"),
        "line 1",
        "--encoding cp1252",
    ),
    "UTF-16": (CLEAN.replace(",", "\t").encode("utf-16"), "line 1", "--encoding utf-16"),
    "a word": (with_row(40, "oops,1"), "line 42 of a.csv has 'oops'", "--missing oops"),
    "a word, as a code": (with_row(40, "oops,1"), "'oops'", "--categorical x"),
    "a word, left out": (with_row(40, "oops,1"), "'oops'", "--exclude x"),
    "a word in the first record": ("oops,1\n" + BARE, "line 1 of a.csv has", "--missing oops"),
    "infinity": (with_row(40, "inf,1"), "line 42", "--missing inf"),
    "two units": (re.sub(r"(?<=\d)\n", " kg\n", CLEAN) + "1,5 g", "in kg", "--exclude y"),
    "records above the header": ("1\n2,3\n" + numbered("n,x,y"), "line 2 of", "--skip-rows 2"),
    "two headers": ("By,Ann\n" + CLEAN, "line 2 of a.csv has 'x'", "--skip-rows 1"),
    "a narrow first record": ("1,2\n" + SMALL, "line 1 of a.csv has 2", "--skip-rows 1"),
    "a header like the records": (
        "0,1,2\n" + SMALL.replace("0,1,2", "1,1,1"),
        "line 1",
        "--header",
    ),
    "a record like a header": (
        "0,1,2\n" + SMALL.replace("0,1,2", "1,1,1"),
        "line 1",
        "--no-header",
    ),
    "thousands or decimals": (
        "a;b\n" + "".join(f"{i % 7 + 1}.{i + 100};{i % 5}\n" for i in range(150)),
        "line 2 of a.csv has '1.100'",
        "--decimal ,",
    ),
    "a short year first or last": (
        dated("21-03-02", "21-04-28"),
        "line 2",
        "--date-format %y-%m-%d",
    ),
    "two columns of text": (
        "name,town\n" + "".join(f"{'n' * i}a,{'uv'[i % 2]}\n" for i in range(150)),
        "'name' or 'town'",
        "--columns name",
    ),
    "day or month": (
        dated("01/01/2020", "03/04/2020", "05/02/2021"),
        "line 3 of a.csv has '03/04/2020'",
        "--date-format %d/%m/%Y",
    ),
}


@pytest.mark.parametrize("case", REMEDIED)
def test_a_message_names_the_line_and_a_remedy_that_works(run, case):
    content, message, remedy = REMEDIED[case]
    code, out, err = run("cluster", "a.csv", content)
    assert (code, out) == (1, "")
    assert message in err.splitlines()[-1]
    assert remedy.split()[0] in err.splitlines()[-1]
    code, out, err = run("cluster", "a.csv", None, *remedy.split())
    assert code == 0, err
    assert len(labels_in(out)) in (150, 151)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + "\n".join(ROWS * 200) + "\noops,1", "line 30152"),
        ("a.csv", with_row(40, "1,2,3"), "line 42 of a.csv has 3 columns"),
        ("a.csv", with_row(40, "\n1,2,3,4,5"), "line 43 of a.csv has 5 columns"),
        ("a.csv", with_row(40, "1"), "line 42 of a.csv has 1 column,"),
        ("a.csv", CLEAN + "1.2", "cut short"),
        ("a.csv", numbered("n,x,y", '"p, {}"') + '"p, 1', "cut short"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-30], "cut short"),
        ("a.csv.zst", zstd.compress(CLEAN.encode() * 200)[:-9], "cut short"),
        ("a.csv.zst", CLEAN, "cannot read"),
        ("a.csv", "", "no records"),
        ("a.csv", "x,y\n", "no records"),
    ],
    ids=range(11),
)
def test_a_broken_file_is_an_error(run, name, content, message):
    code, out, err = run("cluster", name, content)
    assert (code, out) == (1, "")
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("country,2019,2020", lambda i: f"c{i},{i * 97 % 9000},{i * 61 % 9000}"),
        ("0,1,2", lambda i: f"{i * 7 % 90},{i * 11 % 90},{i * 13 % 90}"),
        ("0,1,2", lambda i: f"{i % 5},{'uv'[i % 2]},{i % 3}"),
        (",a,b", lambda i: f"{i},{'uv'[i % 2]},{'pqr'[i % 3]}"),
        ("a,b", lambda i: f"{i},{'uv'[i % 2]},{'pqr'[i % 3]}"),
        ("a,b,note", lambda i: f"{i % 7}.5,{i % 5}" + ",late" * (i % 4 == 0)),
        ("x", lambda i: f"{i % 7},{i:02}"),
        (None, lambda i: f"{i % 7},{i:02}"),
        (None, lambda i: f"{2000 + i % 9},{2010 + i % 7}"),
        (None, lambda i: f"ann{i}@example.org"),
        (None, lambda i: "c1ccccc1" + "C" * i),
    ],
    ids=range(11),
)
def test_no_record_is_gained_or_lost_at_the_top(tmp_path, header, row):
    (tmp_path / "a.csv").write_text("\n".join([header] * bool(header) + list(map(row, range(60)))))
    found = f": 60 records, with {'the' if header else 'no'} header"
    assert found in str(open_file(tmp_path / "a.csv"))


def test_a_firm_called_total_is_a_record(run):
    out = run("cluster", "a.csv", numbered("n,x,y", "p{}") + "Total,0.1,0.2\n")[1]
    assert out.splitlines()[-1].startswith("Total,")


def lines_accounted_for(err):
    found = re.search(r": ([\d,]+) records, with (the|no) header(?:.*; ([\d,]+) lines? skip)?", err)
    return sum(int((n or "0").replace(",", "")) for n in found.group(1, 3)) + (found[2] == "the")


def test_every_line_is_accounted_for(run):
    body = numbered("n,x,y", '"p\n{}"').replace('\n"p\n7"', '\n\n,,\n \n"p\n7"')
    content = f"Skip me\nSurvey\n\n{body}Total,{TOTALS}\n\nSource: us\n"
    err = run("cluster", "a.csv", content, "--skip-rows", "1")[2]
    assert err.splitlines()[0] == (
        "a.csv: 150 records, with the header on line 4; 9 lines skipped: 1 by --skip-rows,"
        " 1 above the records, 5 blank, 1 below the records, 1 as a total"
    )


def random_table(rng):
    groups = rng.integers(3, size=(n := rng.integers(60, 120)))
    days = np.datetime64("2019-01-01") + 300 * groups + rng.integers(40, size=n)
    columns = {
        "amount": (rng.normal(4000 * groups - 3000, 400)).round(2),
        "ratio": rng.normal(groups, 0.1).round(4),
        "visits": 10 * groups + rng.integers(5, size=n),
        "day": pd.to_datetime(days),
        "town": np.array(["São Paulo", "Zürich, CH", 'the "Hague"'])[groups],
        "member": groups == 1,
    }
    return pd.DataFrame({name: columns[name] for name in rng.permutation(list(columns))[:4]})


def in_random_dialect(table, rng):
    """The file's bytes, its number of lines, and the options that it needs."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    delimiter, point = pick(",", ";", "\t", "|"), pick(".", ",")
    group = pick("", "", " ", "'", {".": ",", ",": "."}[point])
    money = pick("{}", "{}", "CHF {}", "{} €", "{} kg", "{}%")
    date_format = pick("%Y-%m-%d", "%d/%m/%y", "%m/%d/%Y 0:00", "%d.%m.%Y", "%d-%b-%y", "%b %d %Y")
    case, truths = pick(str, str.upper), pick(("False", "True"), ("FALSE", "TRUE"))

    def number(value):
        return f"{value:_}".replace(".", point).replace("_", group)

    spell = {
        "amount": lambda value: money.format(number(value)),
        "ratio": number,
        "visits": pick(str, "{} ".format),
        "day": lambda day: day.strftime(date_format),
        "town": lambda town: unicodedata.normalize(pick("NFC", "NFD"), town) + pick("", " "),
        "member": lambda is_member: truths[is_member],
    }
    rows = [[spell[name](cell) for name, cell in row.items()] for row in table.to_dict("records")]
    rows.insert(0, list(map(case, table)))
    if pick(True, False):
        rows = [[str(i - 1) * bool(i), *row] for i, row in enumerate(rows)]
    if pick(True, False):
        rows.insert(rng.integers(1, len(rows)), pick([], [""] * len(rows[0])))
    rows = pick([], [["Visitors of 2020"], []], [["Exported by", "Ann"]]) + rows + pick([], [[]])
    text = io.StringIO()
    quoting, ending = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick("\n", "\r\n", "\r")
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(rows)
    encoding = pick("utf-8", "utf-8", "utf-8-sig", "utf-16")
    return (
        text.getvalue().encode(encoding),
        len(rows),
        ["--encoding", "utf-16"] * ("16" in encoding),
    )


@pytest.mark.parametrize("seed", range(12))
def test_one_table_in_many_dialects(run, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    expected = labels_in(run("cluster", "a.csv", table.to_csv(index=False))[1])
    assert len(set(expected)) > 1
    for _ in range(6):
        content, n_lines, options = in_random_dialect(table, rng)
        code, out, err = run("cluster", "b.csv", content, *options)
        assert code == 0, (err, content[:300])
        assert labels_in(out) == expected, (err, content[:300])
        assert lines_accounted_for(err) == n_lines
    table.to_excel("c.xlsx", index=False)
    table.to_parquet("c.parquet")
    table.to_json("c.jsonl", orient="records", lines=True, date_format="iso")
    for name in ("c.xlsx", "c.parquet", "c.jsonl"):
        assert labels_in(run("cluster", name)[1]) == expected


def test_standard_input(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "snn_fast", "cluster", "-", "--keep", "all"],
        input=numbered("name,x,y", "é{}").encode(),
        capture_output=True,
        env={
            "LC_ALL": "C",
            "PYTHONUTF8": "0",
            "PYTHONCOERCECLOCALE": "0",
            "PYTHONPATH": ":".join(sys.path),
        },
        check=True,
    )
    assert labels_in(done.stdout.decode()) == LABELS
    assert done.stdout.decode().splitlines()[1].startswith("é1,")


def test_a_printed_source_shows_how_it_was_read(tmp_path):
    (tmp_path / "a.csv").write_text("id;day;price;town\n1;25/04/21;1,5 €;Oslo\n2;3/5/21;2 €;OSLO\n")
    lines = str(open_file(tmp_path / "a.csv")).splitlines()[1:]
    assert [" ".join(line.split()) for line in lines] == [
        "day date feature %d/%m/%y",
        "price number feature decimal comma; in €",
        "town category feature merged 'Oslo' into 'OSLO'",
        "id number id",
    ]

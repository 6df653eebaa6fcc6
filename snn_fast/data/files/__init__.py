"""Files as sources.

Python's codecs turn bytes into text (`text`), DuckDB splits it into cells (`delimited`, `typed`),
and one rule gives each column its type and role (`data.columns`).
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...runtime.scratch import PathLike, private_folder, scratch_root
from ..columns import Choice
from ..forms import are_smiles
from ..reading import Reading
from ..sources import NpyFile, Source, source_of
from . import arrays, dialect, lines, molecules, text
from .delimited import LEAST_HEAD_LINES, Hints, TextTable, peek
from .formats import FORMATS, TABLES, format_of
from .records import Options, Records
from .tables import read_table
from .text import Batch
from .typed import JsonTable, ParquetTable
from .workbook import read_sheet

LINE_READERS = {
    "lines": (lines.read_strings, "strings"),
    "fasta": (lines.read_fasta, "strings"),
    "fastq": (lines.read_fastq, "strings"),
    "fps": (lines.read_fps, "fingerprints"),
}
STARTS = {
    "fasta": r">.*\n[A-Za-z*-]+(\n|$)",
    "fastq": r"@.*\n[A-Za-z]+\n\+",
    "fps": r"#FPS",
    "jsonl": r'\{\s*"',
}


def open_file(
    path: PathLike,
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    id: str | None = None,
    count: str | None = None,
    place: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    date_format: str | Mapping[str, str] | Sequence[str] = (),
    merge_categories: bool = True,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    missing: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | int | None = None,
    key: str | None = None,
    prefer_places: bool = False,
    drop_empty: bool = False,
    scratch_dir: PathLike | None = None,
) -> Source:
    """Open a file as a source, with more say than passing its path gives.

    Columns are given by their names, in any letter case, or by their positions from 0. Printing
    the source reads it, and shows each column's type and role and the lines that were skipped.

    Parameters
    ----------
    path : path
        A file, a folder of Parquet files, or ``"-"`` for standard input.
    format : str, optional
        If the name's ending does not give it: ``"csv"``, ``"lines"``, ``"jsonl"``, ``"parquet"``,
        ``"xlsx"``, ``"fasta"``, ``"fastq"``, ``"fps"``, ``"smiles"``, ``"sdf"``, ``"h5ad"``,
        ``"npy"`` or ``"npz"``.
    columns, exclude : sequence of str, optional
        A table's columns to use, or to leave out.
    id : str, optional
        The column that names the records. It is not clustered.
    count : str, optional
        The column that says how many equal rows each record stands for. It is not clustered, and
        the source's ``counts`` can be passed to `fit` as `sample_weight`.
    place : pair of str, optional
        The latitude's and the longitude's columns, which are then the only ones used.
    categorical, numeric : sequence of str, optional
        Columns to read as categories, or as numbers, whatever their cells look like.
    date_format : str or dict, optional
        A :meth:`~datetime.datetime.strptime` format for the dates, or one for each of some columns.
    merge_categories : bool, default=True
        Whether categories that differ only in letter case or spaces are one.
    delimiter : str, optional
        The separator of a text table. With it, any text file is read as a table.
    decimal : {".", ","}, optional
    skip_rows : int, optional
        Lines to pass over before anything is read.
    header : bool, optional
        Whether a text table has a line that names its columns.
    missing : sequence of str, optional
        What else means a missing value, beside nothing, NA, N/A, NaN, NULL and ``?``.
    encoding : str, optional
        Any that Python knows. The default is UTF-8.
    sheet : str or int, optional
        A workbook's sheet. The default is the one with the most rows.
    key : str, optional
        The array of a ``.npz`` file, or ``"X"`` or an entry of ``obsm`` in a ``.h5ad`` file.
    prefer_places : bool, default=False
        If columns are named as latitude and longitude, use those two, in that order.
    drop_empty : bool, default=False
        Leave out a text table's columns that hold nothing. One that the header does not name, as
        when each line ends in a separator, is always left out.
    scratch_dir : path, optional
        Where the parsed rows are kept.
    """
    path = Path(path)
    if path != text.STANDARD_INPUT and not path.exists():
        raise FileNotFoundError(
            f"there is no file {path}" + " (a str is taken for a path)" * (not path.suffix)
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}")
    if place and len(place) != 2:
        raise ValueError(f"--place takes two columns, latitude and longitude; got {place!r}")
    if isinstance(date_format, Mapping):
        date_format = [f"{name}={form}" for name, form in date_format.items()]
    choice = Choice(
        columns=_several(columns),
        exclude=_several(exclude),
        id=id,
        count=count,
        place=place,
        categorical=_several(categorical),
        numeric=_several(numeric),
        date_format=_several(date_format),
        decimal=decimal,
        missing=_several(missing),
        merge_categories=merge_categories,
        prefer_places=prefer_places,
        drop_empty=drop_empty,
    )
    names_columns = bool(columns or exclude or place) or id is not None or count is not None
    format = format_of(path, format, delimiter is not None, names_columns or header is not None)
    if format is not None and format not in TABLES and names_columns:
        raise ValueError(f"{path} is not a table, so it has no columns to choose by name")
    if format == "npy":
        return NpyFile(path)
    options = Options(delimiter, header, skip_rows, encoding, sheet, key)
    read = partial(_read, path, format)
    return Records(read, text.named(path), options, Reading(choice), scratch_dir)


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | int) else list(() if given is None else given)


def _read(path: Path, format: str | None, records: Records) -> Iterator[Batch]:
    """The file's batches. This also says what kind of rows the records have."""
    account, title, options = records.account, records.title, records.options
    if format == "npz":
        yield arrays.read_npz(path, options.key, account)
        return
    if format == "h5ad":
        records.kind = "coordinates"
        yield from arrays.read_h5ad(path, options.key, account, bool(records.keep))
        return
    if format == "parquet":
        yield from read_table(ParquetTable(path), records)
        return
    choice = records.reading.choice
    hints = Hints(options.delimiter, choice.decimal, options.header, choice.missing)
    skip_rows = options.skip_rows or 0
    if format == "xlsx":
        blocks = read_sheet(path, options.sheet, skip_rows, account)
        hints = hints._replace(delimiter=",")
    else:
        blocks = text.read_blocks(
            path, options.encoding or "utf-8", skip_rows, account, format == "csv"
        )
    _, head, blocks = peek(blocks)
    if not any(map(str.strip, head)) and len(head) < LEAST_HEAD_LINES:
        return
    if format in (None, "text"):
        format = _format_by_content(head, path, format == "text", records.reading)
    if format in LINE_READERS:
        read, records.kind = LINE_READERS[format]
        yield from read(blocks, title, account)
    elif format in ("smiles", "sdf"):
        records.kind = "fingerprints"
        parse = molecules.read_sdf if format == "sdf" else molecules.read_smiles
        yield from parse(blocks, title, account, records.reading.skips_molecules)
    else:
        with private_folder(scratch_root(records.scratch_dir)) as folder:
            if format == "jsonl":
                yield from read_table(JsonTable(blocks, title, account, folder), records)
            else:
                yield from read_table(TextTable(blocks, title, hints, account, folder), records)


def _format_by_content(head: list[str], path: Path, is_txt: bool, reading: Reading) -> str:
    """Of a ``.txt`` file, standard input, or a name that tells nothing."""
    metric = reading.choice.metric
    filled = [line.strip() for line in head if line.strip()]
    for format, start in STARTS.items():
        is_text_wanted = format == "jsonl" and metric == "levenshtein" and is_txt
        if re.match(start, "\n".join(filled[:3])) and not is_text_wanted:
            return format
    if metric in ("levenshtein", "callable") or not filled:
        return "lines"
    if metric in (None, "tanimoto", "jaccard") and are_smiles([line.split()[0] for line in filled]):
        return "smiles"
    needs_table = metric not in (None, "hamming", "jaccard", "tanimoto")
    if needs_table or dialect.is_table(head, reading.choice.decimal):
        return "csv"
    if not is_txt and path != text.STANDARD_INPUT:
        raise ValueError(
            f"cannot tell the format of {path}; give --format, one of {', '.join(FORMATS)}"
        )
    return "lines"


def open_source(X: Any, scratch_dir: PathLike | None = None, read_once: bool = False) -> Source:
    """Any form of `X`. With `read_once`, the caller promises one pass, so nothing is spooled."""
    if isinstance(X, str | os.PathLike):
        return open_file(X, scratch_dir=scratch_dir)
    if hasattr(X, "obsm") and hasattr(X, "obs"):  # AnnData
        key = arrays.embedding_key(list(X.obsm), None, "the AnnData")
        X = X.X if key == "X" else X.obsm[key]
    return source_of(X, scratch_dir, read_once)

"""Files as sources. A text file is parsed once, and its rows are spooled for later passes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...runtime.scratch import PathLike
from ...runtime.spool import Spool
from ..sources import NpyFile, Source, Spooled, source_of
from . import lines, tables
from .columns import Choice
from .delimited import Dialect

LINE_FORMATS = {
    ".txt": lines.read_strings,
    **dict.fromkeys((".fasta", ".fa", ".faa", ".fna"), lines.read_fasta),
    ".fps": lines.read_fps,
}
TABLE_FORMATS = (".csv", ".tsv", ".tab", ".parquet", ".pq")


class Records(Spooled):
    """A parsed file. `ids` fills up, chunk by chunk, as the rows are first read."""

    def __init__(
        self, chunks: Iterator[tuple[Any, Any]], kind: str, scratch_dir: PathLike | None
    ) -> None:
        self.kind, self.ids = kind, Spool(scratch_dir)
        self.id_name: str | None = None
        super().__init__(self._without_ids(chunks), scratch_dir)

    def _without_ids(self, chunks: Iterator[tuple[Any, Any]]) -> Iterator[Any]:
        for rows, ids in chunks:
            if ids is not None:
                self.id_name = getattr(ids, "name", "id")
                self.ids.append(ids)
            yield rows


def open_file(
    path: PathLike,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    id: str | None = None,
    delimiter: str | None = None,
    decimal: str = ".",
    skip_rows: int | None = None,
    header: bool | None = None,
    missing: Sequence[str] = (),
    encoding: str = "utf-8",
    prefer_places: bool = False,
    drop_empty: bool = False,
    scratch_dir: PathLike | None = None,
) -> Source:
    """Open a file as a source, with more say than passing its path gives.

    The name's ending gives the format: ``.npy``, ``.csv``, ``.tsv``, ``.parquet``, ``.txt``,
    ``.fasta`` or ``.fps``. A text file may also end in ``.gz``.

    Parameters
    ----------
    path : path
    columns, exclude : sequence of str, optional
        A table's columns to use, or to leave out: names in any letter case, or positions from 0.
    id : str, optional
        The column that names the records. It is not clustered.
    delimiter : str, optional
        The separator of a text table, if it is not found by itself. With it, any text file is
        read as a table.
    decimal : {".", ","}, default="."
    skip_rows : int, optional
        Lines above the header, or above the first record.
    header : bool, optional
        Whether a text table's first line names its columns.
    missing : sequence of str, optional
        What else means a missing value, beside nothing, NA, N/A, NaN and NULL.
    encoding : str, default="utf-8"
    prefer_places : bool, default=False
        If columns are named as latitude and longitude, use those two, in that order.
    drop_empty : bool, default=False
        Leave out a text table's columns that hold nothing. One that the header does not name, as
        when each line ends in a separator, is always left out.
    scratch_dir : path, optional
        Where the parsed rows are kept.
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no file {path}" + " (a str is taken for a path)" * (not path.suffix)
        )
    name = Path(path.name.lower())
    ending = (name.with_suffix("") if name.suffix in (*lines.OPENERS, ".zst") else name).suffix
    if ending in TABLE_FORMATS and name.suffix in (".bz2", ".xz"):
        raise ValueError(f"cannot read {path}: a table may be compressed as .gz or .zst only")
    if ending in TABLE_FORMATS or (delimiter is not None and ending != ".npy"):
        choice = Choice(columns, exclude, id, prefer_places, drop_empty)
        text = Dialect(delimiter, decimal, skip_rows, header, missing, encoding)
        chunks = tables.read_table(path, None if ending in (".parquet", ".pq") else text, choice)
        return Records(chunks, "table", scratch_dir)
    if columns or exclude or id:
        raise ValueError(f"{path} is not a table, so it has no columns to choose by name")
    if name.suffix == ".npy":
        return NpyFile(path)
    if ending not in LINE_FORMATS or name.suffix == ".zst":
        known = ", ".join([".npy", *TABLE_FORMATS, *LINE_FORMATS])
        raise ValueError(
            f"cannot tell the format of {path}: its name should end in one of {known}. For a text"
            " table of another name, give --delimiter"
        )
    records = LINE_FORMATS[ending](lines.numbered_lines(path, encoding, skip_rows or 0), path)
    return Records(records, "fingerprints" if ending == ".fps" else "strings", scratch_dir)


def open_source(X: Any, scratch_dir: PathLike | None = None, read_once: bool = False) -> Source:
    """Any form of `X`. With `read_once`, the caller promises one pass, so nothing is spooled."""
    if isinstance(X, str | os.PathLike):
        return open_file(X, scratch_dir=scratch_dir)
    return source_of(X, scratch_dir, read_once)

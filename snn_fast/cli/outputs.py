"""Results to files: whole or not at all, and never over the input."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..data.files.database import connect, quoted
from ..data.files.tables import MISSING
from ..runtime.arrays import Array
from ..runtime.extras import need
from ..runtime.scratch import private_folder, replacing, scratch_root
from ..runtime.spill import release
from ..runtime.threads import ranges
from . import say

Columns = dict[str, Any]
SQL_TYPES = {"i": "BIGINT", "f": "DOUBLE", "O": "VARCHAR"}
# A spreadsheet would run such a cell as a formula. A plain number is safe.
FORMULA = re.compile(r"(?! *[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%? *\Z|-+\Z)(?: *[=+\-@]|[\t\r])")
NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')  # some spreadsheets split at a semicolon


def as_text(cell: Any) -> str:
    text = "" if not isinstance(cell, str) else "'" + cell if FORMULA.match(cell) else cell
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def spelled_out(numbers: Array) -> list[str]:
    """Labels repeat, so each distinct one is turned into text once."""
    distinct = np.unique(numbers)
    spelled = distinct.astype(str) if distinct.dtype == np.float32 else map(str, distinct.tolist())
    texts = np.array([text * (text != "nan") for text in map(str, spelled)], object)
    return texts[np.searchsorted(distinct, numbers)].tolist()


def is_plain(cells: list[Any]) -> bool:
    """Whether all are text that needs neither quotes nor a guard."""
    if set(map(type, cells)) != {str}:
        return False
    text = "\n" + "\n".join(cells)
    marks = (",", ";", "\n ", '"', "\t", "\r", "\n=", "\n+", "\n-", "\n@")
    return text.count("\n") == len(cells) and not any(mark in text for mark in marks)


def as_texts(cells: Any) -> Iterable[str]:
    if isinstance(cells, np.ndarray):
        if cells.dtype != object:
            return spelled_out(cells)
        cells = cells.tolist()
    return cells if is_plain(cells) else map(as_text, cells)


def write_csv(file: TextIO, chunks: Iterable[Columns], delimiter: str) -> None:
    """The csv module would take longer than the clustering, and leave a lone CR unquoted."""
    for number, chunk in enumerate(chunks):
        if not number:
            file.write(delimiter.join(map(as_text, chunk)) + "\n")
        first, *others = map(as_texts, chunk.values())
        lines = map(delimiter.join, zip(first, *others, strict=True)) if others else first
        if text := "\n".join(lines):
            file.write(text + "\n")


def write_parquet(
    path: Path, chunks: Iterable[Columns], scratch_dir: str | None, types: Mapping[str, str]
) -> None:
    """Through a table on disk, since the rows need not fit in memory.

    A column of text gets its entry in `types`, if that loses none of its cells.
    """
    pandas = need("pandas", "cli")
    with private_folder(scratch_root(scratch_dir)) as folder, connect(folder / "rows.db") as db:
        try:
            for number, chunk in enumerate(chunks):
                if not number:
                    names = list(chunk)
                    kinds = (
                        getattr(cells, "dtype", np.dtype("O")).kind for cells in chunk.values()
                    )
                    fields = (f"c{i} {SQL_TYPES[kind]}" for i, kind in enumerate(kinds))
                    db.execute(f"CREATE TABLE result ({', '.join(fields)})")
                db.append("result", pandas.DataFrame(dict(enumerate(chunk.values()))))
            select = (
                f"{_typed(db, f'c{place}', types.get(name, 'VARCHAR'))} AS {quoted(name)}"
                for place, name in enumerate(names)
            )
            db.sql(f"SELECT {', '.join(select)} FROM result").write_parquet(str(path))
        except need("duckdb", "cli").Error as error:
            raise OSError(f"cannot write {path.name}: {error}") from None


def _typed(db: Any, cell: str, kind: str) -> str:
    if kind == "VARCHAR":
        return cell
    cast = f"try_cast({cell} AS {kind})"
    lost = f"SELECT count(*) FROM result WHERE {cast} IS NULL AND trim({cell}) NOT IN ({MISSING})"
    return cell if db.execute(lost).fetchall()[0][0] else cast


def write_npy(path: Path, array: Array) -> None:
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        for start, stop in ranges(len(array), 1 << 20):
            file.write(array[start:stop].tobytes())
            release(array)


def write(
    output: str | None,
    chunks: Iterable[Columns],
    array: Array | None = None,
    scratch_dir: str | None = None,
    types: Mapping[str, str] | None = None,
) -> None:
    """A .npy file gets the array, and any other the chunks."""
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_csv(sys.stdout, chunks, ",")
        return
    with replacing(output) as draft:
        ending = Path(output).suffix.lower()
        if ending == ".npy":
            assert array is not None
            write_npy(draft, array)
        elif ending == ".parquet":
            write_parquet(draft, chunks, scratch_dir, types or {})
        else:
            with open(draft, "w", encoding="utf-8", newline="") as file:
                write_csv(file, chunks, "\t" if ending == ".tsv" else ",")
    say(f"wrote {output}")


@contextmanager
def figure(path: str, n_panels: int = 1) -> Iterator[Any]:
    """Axes to draw on, which are then saved. No window or display is involved."""
    size = (7.5 if n_panels == 1 else 11, 5.5 if n_panels == 1 else 4.5)
    drawing = need("matplotlib.figure", "plot").Figure(size, layout="constrained")
    yield drawing.subplots(1, n_panels, squeeze=False)[0]
    with replacing(path) as draft:
        drawing.savefig(draft, dpi=120, format=Path(path).suffix[1:].lower())
    say(f"wrote {path}")

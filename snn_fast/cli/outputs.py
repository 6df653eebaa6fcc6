"""Results to files: whole or not at all, and never over the input."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..data.files.database import connect, quoted
from ..data.sources import Source
from ..runtime.arrays import Array
from ..runtime.extras import need
from ..runtime.scratch import private_folder, replacing, scratch_root
from ..runtime.spill import release
from ..runtime.threads import ranges
from . import say

Columns = dict[str, Any]
RESULTS, PICTURES = (".csv", ".tsv", ".parquet", ".npy"), (".png", ".svg", ".pdf")
# A spreadsheet would run such a cell as a formula. A plain number is safe.
FORMULA = re.compile(r"(?![-+]?\d+\.?\d*$)[=+\-@\t\r]")
NEEDS_QUOTES = re.compile(r'[,"\t\r\n]')


def check_paths(source: str | None, output: str | None, picture: str | None) -> None:
    """Before the work starts, so that a slip costs nothing."""
    for name, endings in ((output, RESULTS), (picture, PICTURES)):
        if name is None:
            continue
        path = Path(name)
        if source and path.exists() and os.path.exists(source) and path.samefile(source):
            raise ValueError(f"{name} is the input, which is never written to; choose another name")
        if path.suffix.lower() not in endings or path.is_dir():
            raise ValueError(
                f"cannot write {name}: it must be a file that ends in {', '.join(endings)}"
            )
        if not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"cannot write {name}: its folder is missing or read-only")
        if path.suffix.lower() == ".parquet":
            need("duckdb", "cli")
    if picture is not None:
        need("matplotlib", "plot")


def as_text(cell: Any) -> str:
    text = "" if not isinstance(cell, str) else "'" + cell if FORMULA.match(cell) else cell
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def spelled_out(numbers: Array) -> list[str]:
    """Labels repeat, so each distinct one is turned into text once."""
    distinct = np.unique(numbers)
    texts = np.array(list(map(str, distinct.tolist())), object)
    return texts[np.searchsorted(distinct, numbers)].tolist()


def is_plain(cells: list[Any]) -> bool:
    """Whether all are text that needs neither quotes nor a guard."""
    if set(map(type, cells)) != {str}:
        return False
    text = "\n" + "\n".join(cells)
    marks = (",", '"', "\t", "\r", "\n=", "\n+", "\n-", "\n@")
    return text.count("\n") == len(cells) and not any(mark in text for mark in marks)


def as_texts(cells: Any) -> Iterable[str]:
    if isinstance(cells, np.ndarray):
        return spelled_out(cells)
    return cells if is_plain(cells) else map(as_text, cells)


def write_csv(file: TextIO, chunks: Iterable[Columns], delimiter: str) -> None:
    """The csv module would take longer than the clustering, and leave a lone CR unquoted."""
    for number, chunk in enumerate(chunks):
        if not number:
            file.write(delimiter.join(map(as_text, chunk)) + "\n")
        first, *others = map(as_texts, chunk.values())
        lines = map(delimiter.join, zip(first, *others, strict=True)) if others else first
        file.write("\n".join(lines) + "\n")


def write_parquet(path: Path, chunks: Iterable[Columns], scratch_dir: str | None) -> None:
    """Through a table on disk, since the rows need not fit in memory."""
    pandas = need("pandas", "cli")
    with private_folder(scratch_root(scratch_dir)) as folder, connect(folder / "rows.db") as db:
        try:
            for number, chunk in enumerate(chunks):
                if not number:
                    kinds = {"i": "BIGINT", "f": "DOUBLE"}
                    types = [
                        kinds[c.dtype.kind] if isinstance(c, np.ndarray) else "VARCHAR"
                        for c in chunk.values()
                    ]
                    fields = (
                        f"{quoted(name)} {kind}" for name, kind in zip(chunk, types, strict=True)
                    )
                    db.execute(f"CREATE TABLE result ({', '.join(fields)})")
                db.append("result", pandas.DataFrame(chunk))
            db.table("result").write_parquet(str(path))
        except need("duckdb", "cli").Error as error:
            raise OSError(f"cannot write {path.name}: {error}") from None


def write_npy(path: Path, array: Array) -> None:
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        for start, stop in ranges(len(array), 1 << 20):
            file.write(array[start:stop].tobytes())
            release(array)


def write(
    output: str | None, array: Array, chunks: Iterable[Columns], scratch_dir: str | None
) -> None:
    """A .npy file gets the array, and any other the chunks."""
    if output is None:
        write_csv(sys.stdout, chunks, ",")
        return
    with replacing(output) as draft:
        ending = Path(output).suffix.lower()
        if ending == ".npy":
            write_npy(draft, array)
        elif ending == ".parquet":
            write_parquet(draft, chunks, scratch_dir)
        else:
            with open(draft, "w", encoding="utf-8", newline="") as file:
                write_csv(file, chunks, "\t" if ending == ".tsv" else ",")
    say(f"wrote {output}")


def write_labels(
    output: str | None, labels: Array, source: Source, scratch_dir: str | None
) -> None:
    def chunks() -> Iterator[Columns]:
        name, start = getattr(source, "id_name", None), 0
        if name is None:
            for start, stop in ranges(len(labels), 1 << 16):
                yield {"label": np.array(labels[start:stop])}
                release(labels)
            return
        for ids in source.ids:  # type: ignore[attr-defined]
            cells = ids.tolist() if hasattr(ids, "tolist") else ids
            yield {
                "id" if name.lower() == "label" else name: cells,
                "label": np.array(labels[start : start + len(ids)]),
            }
            start += len(ids)
            release(labels)

    write(output, labels, chunks(), scratch_dir)


@contextmanager
def figure(path: str, n_panels: int = 1) -> Iterator[Any]:
    """Axes to draw on, which are then saved. No window or display is involved."""
    size = (7.5 if n_panels == 1 else 11, 5.5 if n_panels == 1 else 4.5)
    drawing = need("matplotlib.figure", "plot").Figure(size, layout="constrained")
    yield drawing.subplots(1, n_panels, squeeze=False)[0]
    with replacing(path) as draft:
        drawing.savefig(draft, dpi=120, format=Path(path).suffix[1:].lower())
    say(f"wrote {path}")

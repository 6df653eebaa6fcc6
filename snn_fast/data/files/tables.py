"""CSV, TSV and Parquet. DuckDB parses them, and this module checks what it hands back."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...runtime.extras import need
from . import csv_checks
from .columns import UNNAMED, Choice, chosen_columns
from .database import connect, quoted
from .delimited import CHECKED_VECTORS, CsvQuery, Dialect

CHUNK_CELLS = 1 << 17

Chunks = Iterator[tuple[Any, Any]]


def with_vectors_spread(rows: Any) -> Any:
    """A lone Parquet column of lists, such as embeddings, stands for a matrix."""
    if rows.shape[1] == 1 and len(rows) and hasattr(rows.iloc[0, 0], "__array_interface__"):
        column = rows.iloc[:, 0]
        if column.dtype == object:
            return column.tolist()
    return rows


def read_table(path: Path, dialect: Dialect | None, choice: Choice) -> Chunks:
    """Chunks of the chosen columns, each with its ids or None. Parquet has no dialect."""
    need("pandas", "cli")
    if not path.stat().st_size:
        return
    with connect() as connection:
        try:
            if dialect is None:
                chunks = _read_parquet(connection, path, choice)
            else:
                chunks = _read_text(CsvQuery(connection, path, dialect), path, dialect, choice)
            yield from ((rows, ids) for rows, ids in chunks if len(rows))
        except need("duckdb", "cli").Error as error:
            raise ValueError(csv_checks.explain(path, str(error))) from None


def _frames(result: Any, used: list[str], id_name: str | None) -> Iterator[tuple[Any, Any, Any]]:
    """Each chunk as it came, its used columns and its ids, all indexed by row."""
    size, start = CHECKED_VECTORS, 0
    while len(frame := result.fetch_df_chunk(size)):
        frame.index += start
        ids = None if id_name is None else frame["id"].rename(id_name)
        yield frame, frame.iloc[:, : len(used)].set_axis(used, axis=1), ids
        size, start = max(1, CHUNK_CELLS // (2048 * len(used))), start + len(frame)


def _read_parquet(connection: Any, path: Path, choice: Choice) -> Chunks:
    whole = connection.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
    whole.create_view("whole")
    used, id_name, on_purpose = chosen_columns(choice, whole.columns)
    select = [f"{quoted(name)} AS c{number}" for number, name in enumerate(used)]
    select += [f"CAST({quoted(id_name)} AS VARCHAR) AS id"] if id_name is not None else []
    result = connection.execute(f"SELECT {', '.join(select)} FROM whole")
    for frame, rows, ids in _frames(result, used, id_name):
        if not frame.index[0] and not on_purpose:
            csv_checks.check_for_ids(rows)
        yield with_vectors_spread(rows), ids


def _read_text(csv: CsvQuery, path: Path, dialect: Dialect, choice: Choice) -> Chunks:
    used, id_name, on_purpose = chosen_columns(choice, list(csv.types))
    empty = [] if on_purpose else csv.empty_columns
    if not choice.drop_empty:
        empty = [name for name in empty if csv.options["header"] and UNNAMED.fullmatch(name)]
    used, words = [name for name in used if name not in empty] or used, None
    for frame, rows, ids in _frames(csv.read(used, id_name), used, id_name):
        if ids is not None and ids.hasnans:
            words = csv.missing_words(ids.name) if words is None else words
            ids = ids.astype(object).fillna(words.astype(object))
        if (frame["blank"] & rows.isna().all(axis=1)).any():
            kept = ~frame.index.isin(csv.empty_rows)
            rows, ids = rows[kept], None if ids is None else ids[kept]
        if not frame.index[0]:
            csv_checks.check_columns(path, rows, len(csv.types) == 1 and not dialect.delimiter)
            if not on_purpose:
                csv_checks.check_for_ids(rows)
        yield rows, ids

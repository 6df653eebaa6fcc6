"""CSV, TSV and Parquet. DuckDB parses them, and this module checks what it hands back."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..extras import need
from . import suspicions
from .columns import UNNAMED, Choice, chosen_columns
from .database import connect, quoted
from .delimited import CHECKED_VECTORS, CsvQuery, Dialect

CHUNK_CELLS = 1 << 17


def with_vectors_spread(rows: Any) -> Any:
    """A lone Parquet column of lists, such as embeddings, stands for a matrix."""
    if rows.shape[1] == 1 and len(rows) and hasattr(rows.iloc[0, 0], "__array_interface__"):
        column = rows.iloc[:, 0]
        if column.dtype == object:
            return column.tolist()
    return rows


def read_table(path: Path, dialect: Dialect | None, choice: Choice) -> Iterator[tuple[Any, Any]]:
    """Chunks of the chosen columns, each with its ids or None. Parquet has no dialect."""
    need("pandas", "cli")
    with connect() as connection:
        try:
            yield from _read(connection, path, dialect, choice)
        except need("duckdb", "cli").Error as error:
            raise ValueError(suspicions.explain(path, str(error))) from None


def _read(
    connection: Any, path: Path, dialect: Dialect | None, choice: Choice
) -> Iterator[tuple[Any, Any]]:
    if not path.stat().st_size:
        return
    csv = None if dialect is None else CsvQuery(connection, path, dialect)
    if csv is None:
        whole = connection.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
    names = whole.columns if csv is None else list(csv.types)
    used, id_name, on_purpose = chosen_columns(choice, names)
    if csv is None:
        whole.create_view("whole")
        select = [f"{quoted(name)} AS c{number}" for number, name in enumerate(used)]
        select += [f"CAST({quoted(id_name)} AS VARCHAR) AS id"] if id_name is not None else []
        result = connection.execute(f"SELECT {', '.join(select)} FROM whole")
    else:
        empty = [] if on_purpose else csv.empty_columns
        if not choice.drop_empty:
            empty = [name for name in empty if csv.options["header"] and UNNAMED.fullmatch(name)]
        used = [name for name in used if name not in empty] or used
        result = csv.read(used, id_name)
    size, start, words = CHECKED_VECTORS, 0, None
    while len(frame := result.fetch_df_chunk(size)):
        rows = frame.iloc[:, : len(used)].set_axis(used, axis=1)
        ids = None if id_name is None else frame["id"].rename(id_name)
        if csv is not None and ids is not None and ids.hasnans:
            words = csv.missing_words(ids.name) if words is None else words
            ids = ids.astype(object).fillna(words.set_axis(words.index - start).astype(object))
        if csv is not None and (frame["blank"] & rows.isna().all(axis=1)).any():
            kept = ~np.isin(np.arange(start, start + len(frame)), csv.empty_rows)
            rows, ids = rows[kept], None if ids is None else ids[kept]
        if not start and dialect is not None:
            suspicions.check_columns(path, rows, len(names) == 1 and not dialect.delimiter)
        if not start and not on_purpose and len(used) > 1:
            suspicions.check_for_ids(rows)
        rows = with_vectors_spread(rows)
        if len(rows):
            yield rows, ids
        size, start = max(1, CHUNK_CELLS // (2048 * len(used))), start + len(frame)

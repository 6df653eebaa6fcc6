"""CSV, TSV and Parquet. DuckDB parses them, and this module checks what it hands back."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..extras import need
from . import suspicions
from .columns import Choice, chosen_columns

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
CHECKED_VECTORS = 10  # of 2,048 rows: as many as DuckDB looks at to choose the types
CHUNK_CELLS = 1 << 17


class Dialect(NamedTuple):
    delimiter: str | None
    decimal: str
    skip_rows: int | None
    header: bool | None
    missing: Sequence[str]
    encoding: str


@contextmanager
def connect(database: Path | str = ":memory:") -> Iterator[Any]:
    """A connection that fetches no extensions and prints nothing.

    With more threads than one, DuckDB's memory grows with the file even when its rows are streamed.
    """
    settings = {"autoinstall_known_extensions": False, "threads": 1}
    try:
        with need("duckdb", "cli").connect(database, config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except RuntimeError as error:
        if "interrupted" in str(error):  # which is how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def cleaned(name: str) -> str:
    """Padding, the kind of space and the way that an accent is stored are not content."""
    return f"nullif(nfc_normalize(trim(replace({quoted(name)}, chr(160), ' '))), '')"


def with_vectors_spread(rows: Any) -> Any:
    """A lone Parquet column of lists, such as embeddings, stands for a matrix."""
    if rows.shape[1] == 1 and len(rows) and hasattr(rows.iloc[0, 0], "__array_interface__"):
        column = rows.iloc[:, 0]
        if column.dtype == object:
            return column.tolist()
    return rows


class CsvQuery:
    """A call of DuckDB's read_csv, with the dialect and the types that its sniffer found."""

    def __init__(self, connection: Any, path: Path, dialect: Dialect) -> None:
        if dialect.decimal not in (".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {dialect.decimal!r}")
        self.connection, self.pattern = connection, glob.escape(str(path.absolute()))
        missing = [*MISSING, *dialect.missing]
        given = {
            "delim": {"\\t": "\t", "tab": "\t", "space": " "}.get(
                dialect.delimiter or "", dialect.delimiter
            ),
            "skip": dialect.skip_rows,
            "header": dialect.header,
            "decimal_separator": dialect.decimal,
            "encoding": dialect.encoding,
            "comment": "",
            "quote": '"',
            "nullstr": missing
            + [f" {word}" for word in missing if dialect.delimiter not in (" ", "space")],
            "hive_partitioning": False,
            "buffer_size": 1 << 22,
            # With no integers among these, a late decimal is never rounded to fit its column.
            "auto_type_candidates": ["DOUBLE", "DATE", "TIMESTAMP", "VARCHAR"],
        }
        self.options = {name: value for name, value in given.items() if value is not None}
        found = self._sniff()
        if (
            dialect.decimal == found["Delimiter"]
            and found["SkipRows"]
            and dialect.delimiter is None
        ):
            self.options["delim"] = ";"  # the commas that DuckDB split on are decimal marks
            found = self._sniff()
        if dialect.header is None and found["HasHeader"] and self._header_is_a_record():
            self.options["header"] = False
            found = self._sniff()
        self.types = {column["name"]: column["type"] for column in found["Columns"]}
        suspicions.check_layout(
            path, dialect, found["SkipRows"], found["HasHeader"], list(self.types)
        )
        self.options |= {
            "delim": found["Delimiter"],
            "skip": int(found["SkipRows"]),
            "header": bool(found["HasHeader"]),
        }

    def run(
        self,
        select: str,
        function: str = "read_csv",
        rest: str = "",
        outer: str = "*",
        **changed: Any,
    ) -> Any:
        options = self.options | changed
        arguments = "".join(f", {name} = ${name}" for name in options)
        query = f"SELECT {outer} FROM (SELECT {select} FROM {function}($pattern{arguments}) {rest})"
        return self.connection.cursor().execute(query, options | {"pattern": self.pattern})

    def _sniff(self) -> Any:
        self.found = self.run("*", "sniff_csv").df().iloc[0]
        return self.found

    def _header_is_a_record(self) -> bool:
        """Where every column is text, DuckDB takes the first line for a header, whatever it is."""
        if any(column["type"] != "VARCHAR" for column in self.found["Columns"]):
            return False
        changed: dict[str, Any] = {
            "header": False,
            "all_varchar": True,
            "skip": int(self.found["SkipRows"]),
        }
        lines = self.run("*", rest="LIMIT 20000", **changed).df()
        return 2 * (lines.iloc[1:] == lines.iloc[0]).any().sum() > lines.shape[1]

    def empty_columns(self) -> list[str]:
        """Those with nothing in any row, such as a separator at the end of each line makes."""
        names = [name for name, kind in self.types.items() if kind == "VARCHAR"]
        for limit in ("LIMIT 2048", ""):  # the first rows clear nearly every column
            if names:
                cells = ", ".join(f"{cleaned(name)} AS c{i}" for i, name in enumerate(names))
                counts = self.run(cells, rest=limit, outer="count(COLUMNS(*))").fetchone()
                names = [name for name, count in zip(names, counts, strict=True) if not count]
        return names

    def empty_rows(self) -> Any:
        """The numbers of the rows that hold nothing, not even a word for a missing value."""
        cells = " || ".join(f"coalesce(trim({quoted(name)}), '')" for name in self.types)
        found = self.run(f"({cells}) = '' AS empty", all_varchar=True, nullstr="")
        rows, start = [], 0
        while len(chunk := found.fetch_df_chunk(64)["empty"]):
            rows.append(start + np.flatnonzero(chunk))
            start += len(chunk)
        return np.concatenate(rows)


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
        whole.create_view("whole")
        types = dict(zip(whole.columns, map(str, whole.types), strict=True))
    else:
        types = csv.types
    used, id_name, on_purpose = chosen_columns(choice, list(types))
    if csv is not None and not on_purpose:
        empty = csv.empty_columns()
        used = [name for name in used if name not in empty] or used
    select = [cleaned(name) if csv and types[name] == "VARCHAR" else quoted(name) for name in used]
    select = [f"{cell} AS c{number}" for number, cell in enumerate(select)]
    if id_name is not None:
        select.append(f"CAST({quoted(id_name)} AS VARCHAR) AS id")
    if csv is None:
        result = connection.execute(f"SELECT {', '.join(select)} FROM whole")
    else:
        others = [name for name in types if name not in used]
        blank = " AND ".join(f"nullif(trim({quoted(name)}), '') IS NULL" for name in others)
        select.append(f"{blank or 'true'} AS blank")
        result = csv.run(", ".join(select), types=types | dict.fromkeys(others, "VARCHAR"))
    size, start, empty_rows = CHECKED_VECTORS, 0, None
    while len(frame := result.fetch_df_chunk(size)):
        rows = frame.iloc[:, : len(used)].set_axis(used, axis=1)
        ids = None if id_name is None else frame["id"].rename(id_name)
        if csv is not None and (frame["blank"] & rows.isna().all(axis=1)).any():
            empty_rows = csv.empty_rows() if empty_rows is None else empty_rows
            kept = ~np.isin(np.arange(start, start + len(frame)), empty_rows)
            rows, ids = rows[kept], None if ids is None else ids[kept]
        if not start and dialect is not None:
            suspicions.check_columns(path, rows, len(types) == 1 and not dialect.delimiter)
        if not start and not on_purpose and len(used) > 1:
            suspicions.check_for_ids(rows)
        rows = with_vectors_spread(rows)
        if len(rows):
            yield rows, ids
        size, start = max(1, CHUNK_CELLS // (2048 * len(used))), start + len(frame)

"""Queries on a CSV or TSV file."""

import glob
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.extras import need
from . import csv_checks
from .database import quoted

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
CHECKED_VECTORS = 10  # of 2,048 rows: as many as DuckDB looks at to choose the types


class Dialect(NamedTuple):
    delimiter: str | None
    decimal: str
    skip_rows: int | None
    header: bool | None
    missing: Sequence[str]
    encoding: str


def cleaned(cell: str) -> str:
    """Padding, the kind of space and the way that an accent is stored are not content."""
    return f"nullif(nfc_normalize(trim(replace({cell}, chr(160), ' '))), '')"


class CsvQuery:
    """A call of DuckDB's read_csv, with the dialect and the types that its sniffer found."""

    def __init__(self, connection: Any, path: Path, dialect: Dialect) -> None:
        if dialect.decimal not in (".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {dialect.decimal!r}")
        self.connection, self.pattern = connection, glob.escape(str(path.absolute()))
        missing = [*MISSING, *dialect.missing]
        given: dict[str, Any] = {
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
            "auto_type_candidates": ["DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR"],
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
        if dialect.header is None and (header := self._has_header()) != found["HasHeader"]:
            self.options["header"] = header
            found = self._sniff()
        self.types = {column["name"]: column["type"] for column in found["Columns"]}
        csv_checks.check_layout(
            path, dialect, found["SkipRows"], found["HasHeader"], list(self.types)
        )
        self.options |= {
            "delim": found["Delimiter"],
            "skip": int(found["SkipRows"]),
            "header": bool(found["HasHeader"]),
        }
        if found["DateFormat"] == "%Y-%m-%d":  # or a later row's time of day would be cut off
            self.types |= dict.fromkeys(self._of_type("DATE"), "TIMESTAMP")
        self.empty_columns = self._settle_blank_columns()

    def _of_type(self, kind: str) -> list[str]:
        return [name for name in self.types if self.types[name] == kind]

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

    def _has_header(self) -> bool:
        """Where every column is text, DuckDB only looks at whether the first line has a gap."""
        if any(column["type"] != "VARCHAR" for column in self.found["Columns"]):
            return bool(self.found["HasHeader"])
        changed: dict[str, Any] = {"header": False, "skip": int(self.found["SkipRows"])}
        lines = self.run("*", rest="LIMIT 20000", all_varchar=True, **changed).df()
        lines = lines.dropna(axis=1, how="all")
        if lines.empty or (lines.iloc[0].hasnans and not self.found["HasHeader"]):
            return False
        return bool(2 * (lines.iloc[1:] == lines.iloc[0]).any().sum() <= lines.shape[1])

    def _settle_blank_columns(self) -> list[str]:
        """Columns that begin blank were taken for text. Returns those that stay blank."""

        def count(names: list[str], cell: str, rest: str = "") -> dict[str, int]:
            if not names:
                return {}
            cells = [
                cell.format(cleaned(quoted(name))) + f" AS c{i}" for i, name in enumerate(names)
            ]
            found = self.run(
                ", ".join(cells), rest=rest, outer="count(COLUMNS(*))", all_varchar=True
            )
            return dict(zip(names, found.fetchone(), strict=True))

        names = self._of_type("VARCHAR")
        for n_rows in (100, 2048 * CHECKED_VECTORS - 1):  # the first few clear nearly every column
            names = [name for name, n in count(names, "{}", f"LIMIT {n_rows}").items() if not n]
        filled = count(names, "{}")
        late = [name for name in names if filled[name]]
        for name, n_numbers in count(late, "try_cast(replace({}, ',', '.') AS DOUBLE)").items():
            if n_numbers > csv_checks.MOSTLY * filled[name]:
                self.types[name] = "DOUBLE"
        return [name for name in names if not filled[name]]

    def read(self, used: list[str], id_name: str | None) -> Any:
        """The used columns, the id as it was written, and whether all the others are blank."""
        others = [name for name in self.types if name not in used]
        options: dict[str, Any] = {"types": self.types | dict.fromkeys(others, "VARCHAR")}
        cells = {name: quoted(name) for name in used}
        if id_name is not None:
            options["types"][id_name] = "VARCHAR"
        if id_name in cells:
            text, kind = cells[id_name], self.types[id_name]
            text = f"replace({text}, $decimal_separator, '.')" if kind == "DOUBLE" else text
            cells[id_name] = f"CAST({text} AS {kind})"
        select = [
            f"{cleaned(cell) if self.types[name] == 'VARCHAR' else cell} AS c{number}"
            for number, (name, cell) in enumerate(cells.items())
        ]
        blank = " AND ".join(f"nullif(trim({quoted(name)}), '') IS NULL" for name in others)
        select += [f"{quoted(id_name)} AS id"] if id_name is not None else []
        return self.run(", ".join([*select, f"{blank or 'true'} AS blank"]), **options)

    @cached_property
    def empty_rows(self) -> Any:
        """The numbers of the rows that hold nothing, not even a word for a missing value."""
        cells = " || ".join(f"coalesce(trim({quoted(name)}), '')" for name in self.types)
        return self._as_written(f"nullif(({cells}) = '', false)").index

    def missing_words(self, name: str) -> Any:
        """By row, the words such as NA that the column holds. As ids, they mean what they say."""
        words = ", ".join("'" + word.replace("'", "''") + "'" for word in self.options["nullstr"])
        return self._as_written(f"CASE WHEN {quoted(name)} IN ({words}) THEN {quoted(name)} END")

    def _as_written(self, cell: str) -> Any:
        """The values that are not null, by row, where no word stands for a missing value."""
        found, pieces, start = self.run(cell, all_varchar=True, nullstr=""), [], 0
        while len(chunk := found.fetch_df_chunk(64).iloc[:, 0]):
            pieces.append(chunk.set_axis(range(start, start + len(chunk))).dropna())
            start += len(chunk)
        return need("pandas", "cli").concat(pieces)

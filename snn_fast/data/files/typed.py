"""Tables whose columns have types of their own: Parquet and JSON Lines."""

import glob
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ...runtime.scratch import writing_to
from .database import Table, literal, quoted
from .delimited import column_names
from .text import FENCE, Account, Blocks, lines_of

AS_TEXT = {"JSON": "{} ->> '$'", "UUID": "{}::VARCHAR", "TIME": "{}::VARCHAR"}
AS_TEXT["HUGEINT"] = "{}::VARCHAR"  # which pandas would round
AS_TEXT["BLOB"] = "coalesce(try(decode({0})), {0}::VARCHAR)"


class TypedTable(Table):
    def describe(self, connection: Any, scan: str) -> None:
        """A nested record's fields are columns, and types that hold text come as text."""
        relation = connection.sql(f"SELECT * FROM {scan}")
        fields = zip(relation.columns, relation.types, strict=True)
        leaves = [leaf for name, kind in fields for leaf in _leaves(name, quoted(name), kind)]
        names = [name for name, _, _ in leaves]
        self.names = column_names([self.true_name(name, names) for name in names], len(names))
        self.types = ["VARCHAR" if kind in AS_TEXT else kind for _, _, kind in leaves]
        cells = (
            f"{AS_TEXT.get(kind, '{}').format(cell)} AS c{place}"
            for place, (_, cell, kind) in enumerate(leaves)
        )
        self.source = f"(SELECT {', '.join(cells)}, NULL::VARCHAR AS skipped FROM {scan})"

    def true_name(self, name: str, names: list[str]) -> str:
        """DuckDB calls the second of the columns x and X by the name X_1."""
        stem = re.sub(r"_\d+$", "", name)
        is_twin = stem not in names and stem.casefold() in map(str.casefold, names)
        return stem if is_twin else name


def _leaves(name: str, cell: str, kind: Any) -> Iterator[tuple[str, str, str]]:
    if kind.id != "struct":
        yield name, cell, str(kind)
        return
    for field, inner in kind.children:
        yield from _leaves(f"{name}.{field}", f"{cell}.{quoted(field)}", inner)


def parquet_files(folder: Path) -> list[Path]:
    """In the order of their names, where part 2 comes before part 10."""

    def key(path: Path) -> list[Any]:
        return [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", str(path))]

    def is_data(path: Path) -> bool:
        is_hidden = any(part[0] in "._" for part in path.relative_to(folder).parts)
        return path.suffix.lower() in (".parquet", ".pq") and path.is_file() and not is_hidden

    return sorted(filter(is_data, folder.rglob("*")), key=key)


class ParquetTable(TypedTable):
    """One file, or a folder of them."""

    def __init__(self, path: Path) -> None:
        self.title, self.path = str(path), path.absolute()

    def open(self, connection: Any) -> None:
        files, options = [self.path], "hive_partitioning = false"
        if self.path.is_dir():
            files = parquet_files(self.path)
            if not files:
                raise ValueError(f"{self.title} is a folder with no .parquet files in it")
            has_keys = "=" in str(files[0].parent.relative_to(self.path))
            options = f"union_by_name = true, hive_partitioning = {has_keys}"
        patterns = ", ".join(literal(glob.escape(str(file))) for file in files)
        self.describe(connection, f"read_parquet([{patterns}], {options})")


class JsonTable(TypedTable):
    def __init__(self, blocks: Blocks, title: str, account: Account, folder: Path) -> None:
        self.title, self.path, self.first_line = title, folder / "records.jsonl", 0
        with writing_to(folder), open(self.path, "w", encoding="utf-8") as file:
            for number, text in blocks:
                self.first_line = self.first_line or number
                lines = list(map(str.strip, lines_of(text)))
                account.skipped["blank"] += lines.count("")
                for place, line in enumerate(lines):
                    if line.startswith((FENCE, "#", "//")):
                        lines[place] = ""
                        account.skipped["as comments"] += 1
                file.write("\n".join(lines) + "\n")

    def open(self, connection: Any) -> None:
        with open(self.path, encoding="utf-8") as file:
            start = "".join(islice(filter(str.strip, file), 2))
        if not start:
            raise ValueError(f"{self.title} has no records")
        self.is_array = bool(re.match(r"\[\s*(\{|\[|\n)", start))  # of all the records
        layout = "array" if self.is_array else "newline_delimited"
        # No date has these formats, so dates stay text until the columns' rule reads them.
        self.describe(
            connection,
            f"read_json({literal(glob.escape(str(self.path)))}, format = '{layout}',"
            " sample_size = -1, dateformat = '%Y@', timestampformat = '%Y@',"
            " hive_partitioning = false, map_inference_threshold = -1,"
            " field_appearance_threshold = 0)",
        )

    def _record_lines(self) -> Iterator[int]:
        with open(self.path, encoding="utf-8", newline="\n") as file:
            yield from (n for n, line in enumerate(file, self.first_line) if line != "\n")

    def where(self, row: int) -> str:
        if self.is_array:
            return super().where(row)
        return f"line {next(islice(self._record_lines(), row, None))} of {self.title}"

    def explain(self, message: str) -> str:
        """DuckDB's own line numbers leave out blank lines, and are sometimes one too high."""
        with open(self.path, encoding="utf-8", newline="\n") as file:
            for number, line in enumerate(() if self.is_array else file, self.first_line):
                try:
                    json.loads(line.strip() or "0")
                except ValueError as error:
                    cause = getattr(error, "msg", error)
                    return f"line {number} of {self.title} is not a whole JSON record: {cause}"
        return super().explain(message.replace(str(self.path), self.title))

"""A connection to DuckDB, and a table as it sees one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...runtime.extras import need


@contextmanager
def connect(database: Path | str = ":memory:", n_threads: int = 1) -> Iterator[Any]:
    """A connection that fetches no extensions and prints nothing.

    With more threads than one, DuckDB's memory grows with the file even when its rows are streamed.
    """
    settings = {"autoinstall_known_extensions": False, "threads": n_threads}
    try:
        with need("duckdb", "cli").connect(database, config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            if n_threads > 1:  # so that they parse on while Python takes a chunk
                connection.execute("SET streaming_buffer_size = '64MB'")
            yield connection
    except RuntimeError as error:
        if "interrupted" in str(error):  # which is how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Table:
    """`source` is a query with the columns c0, c1 and so on, and `skipped`.

    That is null for a record, and otherwise says why the row is none.
    """

    title: str
    names: list[str]
    types: list[str]  # DuckDB's
    source: str
    delimiter: str | None = None

    def open(self, connection: Any) -> None:
        """Find the columns, if that takes DuckDB."""

    def where(self, row: int) -> str:
        return f"record {row + 1} of {self.title}"

    def refuse_uneven(self, row: int) -> None:
        raise NotImplementedError

    def explain(self, message: str) -> str:
        """One line from DuckDB's account of an error."""
        return f"cannot read {self.title}: {message.splitlines()[0]}"

    def finish(self, n_rows: int) -> None:
        """Account for the lines that were not among the source's rows."""

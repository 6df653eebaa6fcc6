"""A connection to DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...runtime.extras import need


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

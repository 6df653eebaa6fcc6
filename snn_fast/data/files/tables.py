"""Any table that DuckDB can scan, through the columns' rule, to batches of values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...runtime.extras import need
from .. import cells
from ..columns import TABLE_METRICS, USED, Ambiguous, Column, Sample
from ..conversion import Misfit
from ..reading import Reading
from .database import Table, connect, literal
from .records import Records, chosen_to_keep
from .text import Account, Batch

VECTOR_ROWS = 2048  # DuckDB hands over whole vectors
CHUNK_CELLS = 1 << 17
SAMPLED_CELLS, LEAST_SAMPLED_ROWS = 1 << 16, 64
MISSING = ", ".join(map(literal, cells.MISSING))
REASONS = ("blank", "as comments", "as the header again", "uneven")  # to skip a row


def read_table(table: Table, records: Records) -> Iterator[Batch]:
    need("pandas", "cli")
    reading, account = records.reading, records.account
    try:
        with connect(n_threads=records.n_threads) as connection:
            table.open(connection)
            _settle(connection, table, reading)
            is_molecules = [column.type for column in reading.used] == ["smiles"]
            is_molecules &= reading.choice.metric not in TABLE_METRICS
            records.kind = "fingerprints" if is_molecules else "table"
            kept = chosen_to_keep(records.keep, table.names)
            types = dict(zip(table.names, table.types, strict=True))
            records.kept_types = {name: types[name] for name in kept}
            query, n_rows = Query(table, reading, kept), 0
            for frame in query.frames(connection):
                n_rows += len(frame)
                if len(frame := _records_of(frame, table, account)):
                    yield query.batch(frame)
            table.finish(n_rows)
    except need("duckdb", "cli").Error as error:
        raise ValueError(table.explain(str(error))) from None


def _settle(connection: Any, table: Table, reading: Reading) -> None:
    n_rows = min(max(SAMPLED_CELLS // len(table.names), LEAST_SAMPLED_ROWS), VECTOR_ROWS)
    records = f"{table.source} WHERE skipped IS NULL"
    head = connection.execute(f"SELECT * FROM {records} LIMIT {n_rows}").df()
    first = {name: head[f"c{place}"] for place, name in enumerate(table.names)}

    def spread(names: list[str]) -> dict[str, Any]:
        """Filled cells from rows that their numbers' hashes pick, in one pass."""
        places = {name: table.names.index(name) for name in names}
        places = {name: p for name, p in places.items() if table.types[p] == "VARCHAR"}
        if len(head) < n_rows or not places:
            return {}
        picks = (
            f"arg_min(c{place}, hash(number), {n_rows}) FILTER (trim(c{place}) NOT IN ({MISSING}))"
            for place in places.values()
        )
        numbered = f"(SELECT *, row_number() OVER () AS number FROM {records})"
        found = connection.execute(f"SELECT {', '.join(picks)} FROM {numbered}").fetchall()[0]
        series = need("pandas", "cli").Series
        return {
            name: series([*first[name].dropna(), *(more or ())], dtype=object)
            for name, more in zip(places, found, strict=True)
        }

    try:
        reading.settle(Sample(first, spread, table.delimiter), table.title)
    except Ambiguous as error:
        numbered = f"(SELECT *, row_number() OVER () - 1 AS number FROM {table.source})"
        cell = f"c{table.names.index(error.column.name)}"
        found = connection.execute(
            f"SELECT number FROM {numbered} WHERE contains({cell}, ?) LIMIT 1",
            [error.column.example],
        ).fetchall()
        raise ValueError(f"{table.where(found[0][0]) if found else table.title} {error}") from None


def _records_of(frame: Any, table: Table, account: Account) -> Any:
    is_skipped = frame["skipped"].to_numpy() >= 0
    if not is_skipped.any():
        return frame
    reasons = [REASONS[code] for code in frame["skipped"][is_skipped]]
    if "uneven" in reasons:
        table.refuse_uneven(frame.index[is_skipped][reasons.index("uneven")])
    account.skipped.update(reasons)
    return frame[~is_skipped]


class Query:
    """DuckDB reads plain numbers itself. Any other text is left to the `Converter`."""

    def __init__(self, table: Table, reading: Reading, kept: list[str]) -> None:
        self.table, self.reading = table, reading
        self.places = {name: place for place, name in enumerate(table.names)}
        self.kept = {name: f"k{self.places[name]}" for name in kept}
        self.id = reading.id_name
        self.columns = [c for c in reading.columns if c.role in (*USED, "count")]
        self.plain = {
            column.name
            for column in self.columns
            if column.type == "number" and not column.unit and self._type(column) == "VARCHAR"
        }

    def _type(self, column: Column) -> str:
        return self.table.types[self.places[column.name]]

    def _value(self, column: Column) -> str:
        cell = f"c{self.places[column.name]}"
        if column.name not in self.plain:
            is_given_format = column.type == "date" and column.form and "INT" in self._type(column)
            return f"{cell}::VARCHAR" if column.type == "text" or is_given_format else cell
        digits = f"translate({cell}, ',.', '.,')" if column.form == "," else cell
        words = ", ".join(map(literal, sorted(self.reading.converter.missing)))
        # Infinity marks a cell that needs a closer look.
        other = f"CASE WHEN coalesce(trim({cell}), '') IN ({words}) THEN 'nan' ELSE 'inf' END"
        return f"coalesce(try_cast({digits} AS DOUBLE), ({other})::DOUBLE)"

    def _sql(self, n_done: int) -> str:
        select = [f"{self._value(c)} AS v{self.places[c.name]}" for c in self.columns]
        written = dict.fromkeys([*self.kept, *[self.id] * (self.id is not None)])
        select += [f"c{self.places[name]}::VARCHAR AS k{self.places[name]}" for name in written]
        codes = " ".join(f"WHEN {literal(r)} THEN {code}" for code, r in enumerate(REASONS))
        select.append(f"(CASE skipped {codes} ELSE -1 END)::TINYINT AS skipped")
        return f"SELECT {', '.join(select)} FROM {self.table.source}" + f" OFFSET {n_done}" * bool(
            n_done
        )

    def frames(self, connection: Any) -> Iterator[Any]:
        """Indexed by the source's rows."""
        n_done, n_starts = 0, 0
        size = max(1, CHUNK_CELLS // (VECTOR_ROWS * max(len(self.columns), 1)))
        result = connection.execute(self._sql(0))
        while len(frame := result.fetch_df_chunk(size)):
            is_record = frame["skipped"].to_numpy() < 0
            odd = {
                name
                for name in self.plain
                if (np.isinf(frame[f"v{self.places[name]}"].to_numpy()) & is_record).any()
            }
            if odd:  # start again from here, with those columns as text
                n_starts += 1
                self.plain -= odd if n_starts < 4 else set(self.plain)
                result = connection.execute(self._sql(n_done))
                continue
            frame.index += n_done
            n_done += len(frame)
            yield frame

    def batch(self, frame: Any) -> Batch:
        given = {column.name: frame[f"v{self.places[column.name]}"] for column in self.columns}
        if not self.reading.converter.missing_numbers:
            self.reading.untouched = self.plain
        try:
            rows, counts, is_clustered = self.reading.convert(given)
        except Misfit as error:
            row = frame.index[error.row]
            is_near_top = row < 5 and self.table.delimiter is not None
            advice = "; if the header is there or below, see --skip-rows" * is_near_top
            raise ValueError(f"{self.table.where(row)} {error}{advice}") from None
        ids = None if self.id is None else frame[f"k{self.places[self.id]}"].array
        kept = {name: frame[field].array for name, field in self.kept.items()}
        return Batch(rows, ids, kept, counts, is_clustered)

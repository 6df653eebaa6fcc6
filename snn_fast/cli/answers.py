"""The output's columns: the input's own, the label, and what else was asked for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..api.describing import sizes_of
from ..data.files.records import Records
from ..data.files.text import Batch
from ..data.sources import Source
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import ranges
from .arguments import Options

Columns = dict[str, Any]
OWN_COLUMNS = (
    *("label", "cluster_size", "representative", "representative_text"),
    *("probability", "outlier_score"),
)
BATCH_ROWS = 1 << 16


def batches_of(source: Source) -> Iterator[tuple[Batch, slice]]:
    """Each has its number of records in place of rows. The slice is of the fitted rows."""
    batches: Any = getattr(source, "carried", None)
    if batches is None:
        batches = (Batch(stop - start) for start, stop in ranges(source.n_rows or 0, BATCH_ROWS))
    start = 0
    for batch in batches:
        stop = start + (batch.rows if batch.is_clustered is None else int(batch.is_clustered.sum()))
        yield batch, slice(start, stop)
        start = stop


def records_at(source: Source, rows: Array) -> tuple[Array, list[str] | None]:
    """For some fitted rows: their places among the file's records, and their ids if it has any."""
    places, ids = np.array(rows), np.full(len(rows), "", object)
    has_ids = isinstance(source, Records) and source.has_ids
    n_before = 0
    for batch, run in batches_of(source) if isinstance(source, Records) else ():
        here = np.flatnonzero((run.start <= rows) & (rows < run.stop))
        within = rows[here] - run.start
        if batch.is_clustered is not None:
            within = np.flatnonzero(batch.is_clustered)[within]
        places[here] = n_before + within
        if has_ids:
            ids[here] = [cell if isinstance(cell := batch.ids[i], str) else "" for i in within]
        n_before += batch.rows
    return places, ids.tolist() if has_ids else None


def strings_at(source: Source, rows: Array) -> list[str] | None:
    """The items themselves, if they are strings."""
    items = source.rows(rows) if len(rows) else next(source.chunks())
    if hasattr(items, "columns"):
        is_text = isinstance(source, Records) and [c.type for c in source.reading.used] == ["text"]
        items = items[source.reading.used[0].name].tolist() if is_text else [None]  # type: ignore[attr-defined]
    return list(map(str, items[: len(rows)])) if isinstance(items[0], str) else None


def representative_columns(source: Source, rows: Array) -> dict[str, list[str]]:
    """For each cluster: its representative's id, or else its string, or else its place."""
    is_known = rows >= 0
    places, ids = records_at(source, rows[is_known])
    strings = strings_at(source, rows[is_known])
    found = {"representative": ids or strings or list(map(str, places.tolist()))}
    if ids and strings and source.kind == "table":
        found["representative_text"] = strings
    for name, known in found.items():
        column = np.full(len(rows), "", object)
        column[is_known] = known
        found[name] = column.tolist()
    return found


def answers(
    options: Options,
    source: Source,
    labels: Array,
    of_rows: dict[str, Array],
    representatives: Array | None = None,
    counts: Array | None = None,
) -> Iterator[Columns]:
    """Chunks of the output, with a row for each record. `of_rows` has a value for each label."""
    of_clusters: dict[str, Any] = {}  # with one more value, for noise
    if options.with_size:
        of_clusters["cluster_size"] = np.append(sizes_of(labels, int(labels.max()) + 1, counts), 0)
    if representatives is not None and options.with_representative:
        for name, cells in representative_columns(source, representatives).items():
            of_clusters[name] = np.array([*cells, ""], object)
    for batch, run in batches_of(source):
        label = in_place(np.array(labels[run]), batch, -1)
        own = {"label": label} | {name: values[label] for name, values in of_clusters.items()}
        own |= {name: in_place(np.array(v[run]), batch, np.nan) for name, v in of_rows.items()}
        yield carried_columns(source, batch) | own
        for values in (labels, *of_rows.values()):
            release(values)


def in_place(values: Array, batch: Batch, filler: float) -> Array:
    """With the filler for each record that was left out of the fit, so that rows never shift."""
    if batch.is_clustered is None:
        return values
    whole = np.full(batch.rows, filler, values.dtype)
    whole[batch.is_clustered] = values
    return whole


def carried_columns(source: Source, batch: Batch) -> Columns:
    """An input's column that has the name of one of ours gives way, and gets a prefix."""
    if not isinstance(source, Records):
        return {}
    kept = {name: (batch.kept or {}).get(name, [None] * batch.rows) for name in source.kept_types}
    if (id_name := source.id_name) is not None and id_name not in kept:
        kept = {"id" if id_name.lower() == "label" else id_name: batch.ids} | kept
    columns: Columns = {}
    for name, cells in kept.items():
        while name.lower() in OWN_COLUMNS or name in columns:
            name = f"input_{name}"
        columns[name] = cells.tolist() if hasattr(cells, "tolist") else cells
    return columns

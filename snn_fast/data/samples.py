"""Private copies of some rows, before any scaling, from which clusters are described."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ..metrics import Metric
from ..metrics.columns import is_table, vector_length, vectors_in
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import ranges
from .files.records import Records
from .frames import Frame
from .scaling import Scaled
from .sources import NpyFile, Source, join_chunks

FULL_CELLS = 1 << 22  # in a sample that is taken cluster by cluster
FEWEST_OF_CLUSTER = 50  # rows in that
FILE_RUNS = 64


class Sample(NamedTuple):
    places: Array  # ascending
    rows: Any  # or None, where the items have no columns
    # Which rows make a uniform sample by themselves, or None if all do.
    is_uniform: Array | None = None


def take_sample(source: Source, metric: Metric, n_cells: int) -> Sample | None:
    """A uniform sample. A stream, or an array that is slow to read, gives none."""
    source = source.raw if isinstance(source, Scaled) else source
    data = getattr(source, "data", None)
    is_quick = isinstance(data, np.ndarray | list) or is_table(data) or isinstance(source, Records)
    if not is_quick or not _has_columns(metric):
        return None
    n_rows = source.n_rows or 0
    places = _spread(n_rows, max(n_cells // (metric.n_columns or 1), 1))
    if isinstance(source, NpyFile) and len(places) < n_rows:
        length = len(places) // FILE_RUNS + 1
        starts = _spread(n_rows // length, FILE_RUNS) * length
        rows = join_chunks([source.read(start, start + length) for start in starts.tolist()])
        return Sample((starts[:, None] + np.arange(length)).ravel(), rows)
    return Sample(places, _rows_at(source, places, metric))


def sample_by_cluster(source: Source, metric: Metric, labels: Array, sizes: Array) -> Sample:
    """Small clusters whole, and large ones in part."""
    source = source.raw if isinstance(source, Scaled) else source
    if source.n_rows is None:
        deque(source.chunks(), maxlen=0)
    if source.n_rows != len(labels):
        raise ValueError(f"X has {source.n_rows:,} rows, and {len(labels):,} were fitted")
    n_wanted = FULL_CELLS / (metric.n_columns or 1)
    uniform = n_wanted / len(labels)
    most = max(n_wanted / (len(sizes) + 1), FEWEST_OF_CLUSTER)
    chances = np.append(np.maximum(most / np.maximum(sizes, 1), uniform), uniform)  # noise's last
    rng, places, is_uniform = np.random.default_rng(0), [], []
    for start, stop in ranges(len(labels), 1 << 18):
        draws = rng.random(stop - start)
        found = np.flatnonzero(draws < chances[labels[start:stop]])
        places.append(start + found)
        is_uniform.append(draws[found] < uniform)
        release(labels)
    chosen = np.concatenate(places)
    rows = _rows_at(source, chosen, metric) if _has_columns(metric) else None
    return Sample(chosen, rows, np.concatenate(is_uniform))


def _spread(n_rows: int, n_chosen: int) -> Array:
    """A row from each of that many equal runs."""
    if n_chosen >= n_rows:
        return np.arange(n_rows)
    edges = np.arange(n_chosen + 1) * n_rows // n_chosen
    return edges[:-1] + (np.random.default_rng(0).random(n_chosen) * np.diff(edges)).astype(int)


def _has_columns(metric: Metric) -> bool:
    is_opaque = metric.takes_packed_bits or metric.name == "callable"
    return metric.n_columns is not None and not is_opaque


def _rows_at(source: Source, places: Array, metric: Metric) -> Any:
    data: Any = getattr(source, "data", None)
    if type(data) is np.ndarray and data.ndim == 2:
        return data.take(places, axis=0)
    if hasattr(data, "iloc"):
        rows = data.iloc[places] if len(places) < len(data) else data
        rows = source.converted(rows) if isinstance(source, Frame) else rows
    else:
        rows = source.rows(places)
    return _copied(metric.fitted_columns(rows))


def _copied(rows: Any) -> Any:
    """None for rows that have no columns to speak of."""
    if vector_length(rows) is not None:
        rows = vectors_in(rows, 0)
    if is_table(rows):
        return rows.copy() if hasattr(rows, "iloc") else rows.clone()
    if isinstance(rows, list) and isinstance(rows[0], list | tuple):
        return list(map(list, rows))
    if isinstance(rows, list) and isinstance(rows[0], np.ndarray):
        return np.array(rows)
    is_array = isinstance(rows, np.ndarray) and (rows.ndim == 2 or rows.dtype.names)
    return rows.copy() if is_array else None

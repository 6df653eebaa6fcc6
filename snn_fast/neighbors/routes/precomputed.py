"""Neighbour lists from distances that the user brings: a square matrix or a sparse graph."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ...data.sources import Sliced, Source, join_chunks
from ...metrics.validation import numeric_rows, refuse_rows
from ...runtime.arrays import Array
from ...runtime.threads import Workers
from ..lists import Lists, ListSpec, choose, collect
from ..repeats import Neighborhood, SpecFor, check_count

BAD_DISTANCE = "has a distance that is negative, NaN or inf. Negative values in data are refused"


def read_precomputed(source: Source, spec_for: SpecFor, workers: Workers) -> Neighborhood:
    if not isinstance(source, Sliced):
        source = Sliced(join_chunks(list(source.chunks()) or [[]]))
    n = source.n_rows
    if not n:
        raise ValueError("X has 0 rows (0 samples), and at least 1 is needed")
    check_count(n)
    spec = spec_for(n)
    head = source.read(0, 1)
    width = (head if issparse(head) else numeric_rows(head, "precomputed")).shape[1]
    if width != n:
        raise ValueError(f"metric='precomputed' needs a square matrix, and this is {n} x {width}")
    rows = np.arange(n)
    ranks = rows.view(np.uint64)
    own_ranks = ranks if spec.keep_ties else None
    if issparse(head):
        lists = choose(graph_candidates(source.data), spec, ranks, own_ranks, workers)
    else:
        lists = matrix_lists(source, spec.among(n), ranks, own_ranks, workers)
    return Neighborhood(spec, lists, ranks, rows.astype(np.int32), symmetric=False)


def graph_candidates(matrix: Any) -> Lists:
    """Stored zeros are neighbours."""
    graph = csr_array(matrix, dtype=np.float64, copy=True)
    counts = np.diff(graph.indptr)
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    graph.sort_indices()
    off_diagonal = graph.indices != owners
    twice = (np.diff(graph.indices) == 0) & (np.diff(owners) == 0)
    if twice.any():
        raise ValueError(f"row {owners[twice.argmax()]} of the graph lists a neighbour twice")
    bad = off_diagonal & ~((graph.data >= 0) & (graph.data < np.inf))
    if bad.any():
        raise ValueError(f"row {owners[bad.argmax()]} {BAD_DISTANCE}")
    points = np.where(off_diagonal, graph.indices, -1).astype(np.int32)
    starts, capped = graph.indptr[:-1].astype(np.int64), np.zeros(len(counts), bool)
    return Lists(starts, counts.astype(np.int32), points, graph.data + 0.0, capped)


def matrix_lists(
    source: Sliced, spec: ListSpec, ranks: Array, own_ranks: Array | None, workers: Workers
) -> Lists:
    n = source.n_rows

    def fill(start: int, stop: int, output: Any) -> None:
        rows = np.add(
            numeric_rows(source.read(start, stop), "precomputed"), 0.0, dtype=float, order="C"
        )
        np.fill_diagonal(rows[:, start:], 0)
        if not (rows.min() >= 0 and rows.max() < np.inf):
            refuse_rows(~((rows >= 0) & (rows < np.inf)), start, BAD_DISTANCE)
        spec.selection(1, ranks, own_ranks).choose_from_rows(rows, start, output)

    size = max(1, (1 << 17) // n)
    return collect(fill, workers.blocks(n, size, size), spec, workers, "finding neighbours")

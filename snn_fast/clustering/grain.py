"""Data whose recording shows in their lists: columns in coarse steps, and near-copies of rows.

Either keeps every list inside one step or one set of copies, and then no rule can see past it.
The first search shows the grain, and the hierarchy then searches the data again without it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.reader import Reader
from ..graph.exemplars import items_of
from ..graph.links import Linker, Links
from ..graph.parts import Graph
from ..graph.strengths import Geometry
from ..metrics import Metric
from ..metrics.items import Items
from ..metrics.mixed import TableSpace
from ..metrics.value_codes import MISSING
from ..metrics.vectors import VectorSpace
from ..neighbors.lists import ListSpec
from ..neighbors.neighborhood import find_neighborhood
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import Workers
from .densities import Summary, quantile
from .hierarchy import FEW_IF_ALL_REPEAT
from .label_map import Clustering
from .thresholds import Thresholds

COPY_RATIO = 1e5  # a near-copy is this many times nearer than any other row
COPY_SLACK = 300  # times the usual distance to the nearest copy: how far apart two may be
COPIES_K = 20
LEAST_STEPS = 5  # distinct values; a column with fewer is a set of categories
STEP_TOLERANCE = 0.01


class Grain(NamedTuple):
    copy_distance: float | None  # within which rows are near-copies
    steps: dict[int, float]  # of each stepped column


def find_grain(
    reader: Reader, graph: Graph, clustering: Clustering, workers: Workers
) -> Grain | None:
    """Only the hierarchy heeds it, and not where the user has said what counts as near or equal."""
    spec, exemplars = graph.spec, clustering.exemplars
    if exemplars is None or spec.max_distance < np.inf or not spec.keep_ties:
        return None
    if length := _copy_length(graph, exemplars, reader.metric, workers):
        return Grain(Geometry.of(reader.metric.name).distances(length), {})
    steps = _coarse_steps(reader, graph)
    return Grain(None, steps) if steps else None


# Near-copies


@dataclass(frozen=True)
class Copies(Thresholds):
    """The components of all listed pairs, mutual or not."""

    min_shared: int = 0
    min_overlap: float = 0
    min_links: int = 0
    min_size: int = 2

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker:
        return Linker(spec, one_way=True, symmetric=symmetric)

    def linked(self, links: Links, counts: Array) -> Links:
        return links


def _copy_length(graph: Graph, exemplars: Array, metric: Metric, workers: Workers) -> float | None:
    """The length within which rows are near-copies, if most rows have one.

    `exemplars` has the rank of one point in each cluster.
    """
    summary = Summary.of(graph)
    nearest = quantile(summary.nearest, 0.5)
    apart = quantile(summary.spreads, 0.5)
    # With more copies than a list holds, each set of them has become a cluster.
    if apart < COPY_RATIO * nearest and len(exemplars) > FEW_IF_ALL_REPEAT:
        apart = _spacing(graph, exemplars, metric, workers)
    return COPY_SLACK * nearest if apart >= COPY_RATIO * nearest else None


def _spacing(graph: Graph, ranks: Array, metric: Metric, workers: Workers) -> float:
    """The usual length from one of these points to the nearest other."""
    spec = ListSpec(1, keep_ties=True)
    lists = find_neighborhood(metric, items_of(graph, ranks), lambda _: spec, "auto", workers).lists
    distance = float(np.median(lists.distances[lists.starts]))
    return float(Geometry.of(metric.name).lengths(distance))


def with_exact_copies(reader: Reader, groups: Array, leaders: Array) -> Reader:
    """Each row of a group replaced by its leader, which is a row. -1 is no group."""
    order = np.argsort(leaders)
    rows, places = leaders[order], np.argsort(order)
    pieces = []
    for start, items in reader.small_blocks():
        low, high = np.searchsorted(rows, [start, start + len(items)])
        pieces.append(items.take(rows[low:high] - start))
    originals = Items.join(pieces)

    def replace(items: Items, start: int) -> Items:
        own = np.array(groups[start : start + len(items)])
        release(groups)
        copies = np.flatnonzero(own >= 0)
        chosen = np.arange(len(items))
        chosen[copies] = len(items) + np.arange(len(copies))
        return Items.join([items, originals.take(places[own[copies]])]).take(chosen)

    return reader.changed(replace)


# Stepped columns


def _coarse_steps(reader: Reader, graph: Graph) -> dict[int, float]:
    """The columns whose values lie in even steps that many lists do not cross, with those steps."""
    assert reader.head is not None
    summary = Summary.of(graph)
    rates = _lengths_per_unit(reader.metric, reader.head)
    near = quantile(summary.near, 0.25)
    seen = {int(column): np.empty(0) for column in np.flatnonzero(rates)}

    def look_at(items: Items) -> None:
        for column in list(seen):
            values = np.union1d(seen[column], items.values[:, column])
            seen[column] = values[values != MISSING]
            if np.diff(seen[column]).min(initial=np.inf) * rates[column] <= near:
                del seen[column]

    if summary.n_points <= FEW_IF_ALL_REPEAT or not seen:
        return {}
    # The first rows rule out most columns, and most data need no more reading.
    gaps = np.diff(np.sort(reader.head.values, axis=0), axis=0)
    is_fine = gaps.min(axis=0, where=gaps > 0, initial=np.inf) <= near / np.maximum(rates, 1e-300)
    seen = {column: values for column, values in seen.items() if not is_fine[column]}
    for _, items in reader.small_blocks() if seen else ():
        look_at(items)
        if not seen:
            break
    steps = {column: _step_of(values) for column, values in seen.items()}
    return {column: step for column, step in steps.items() if step}


def _lengths_per_unit(metric: Metric, head: Items) -> Array:
    """How far a change of 1 in each column moves an item, or 0 where columns are not numbers."""
    if head.offsets is not None or head.values.dtype.kind != "f":
        return np.empty(0)
    space = metric.space(head, alike_everywhere=True)
    if isinstance(space, TableSpace):
        assert space.scales is not None
        return np.where(space.numeric, space.scales, 0) * space.weights / space.unit
    if isinstance(space, VectorSpace) and space.kind not in ("cosine", "arc"):
        return np.ones(head.values.shape[1])
    return np.empty(0)


def _step_of(values: Array) -> float:
    """The least gap between ascending values if most gaps are that, or else 0."""
    if len(values) < LEAST_STEPS:
        return 0
    gaps = np.diff(values)
    return float(gaps.min()) if np.median(gaps) <= (1 + STEP_TOLERANCE) * gaps.min() else 0


def with_steps_filled(reader: Reader, steps: dict[int, float]) -> Reader:
    """Each value moved to somewhere within its step, which its row's hash picks."""

    def fill(items: Items, start: int) -> Items:
        values, hashes = items.values.copy(), reader.metric.scatter(items, None, Workers())
        for column, step in steps.items():
            hashes = (hashes ^ hashes >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
            shifts = step * (hashes / 2.0**64 - 0.5)
            values[:, column] += np.where(values[:, column] == MISSING, 0, shifts)
        return Items(values)

    return reader.changed(fill)

"""From rows to points: rows of equal content are merged, and their neighbours found."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from ..metrics import Metric
from ..metrics.items import Items
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .lists import Lists, ListSpec
from .planner import plan_search, warn_not_a_metric

SpecFor = Callable[[int], ListSpec]  # an automatic k depends on the number of points
MAX_POINTS = 2**31 - 65  # point numbers are int32, with room for a tile's overhang


def check_count(n_points: int) -> None:
    if n_points > MAX_POINTS:
        raise memory.TooLargeError(f"{n_points:,} points are more than the limit of {MAX_POINTS:,}")


@dataclass
class Neighborhood:
    """Points in the index's order, with their lists.

    Under ties="first", the copies of an item after its first k + 1 are on nobody's list.
    They stay out of the index, and `point_of_row` gives them the last copy that is in it.
    """

    spec: ListSpec
    lists: Lists
    ranks: Array  # what orders ties: hashes, or under ties="first" rows
    point_of_row: Array
    weights: Array | None = None  # each point's number of rows; None if that is always 1
    surplus: Array | None = None  # the rows of those later copies
    symmetric: bool = True
    route: str = "scan"


def group_copies(firsts: Array, most: int) -> tuple[Array, Array]:
    """The rows that are among the first `most` of their equals, and one of them for each row."""
    rows = np.arange(len(firsts), dtype=np.int32)
    stand_ins = firsts
    if most > 1:
        stand_ins = rows.copy()
        crowded = np.flatnonzero(np.bincount(firsts)[firsts] > most)
        crowded = crowded[np.argsort(firsts[crowded], kind="stable")]
        last = np.searchsorted(firsts[crowded], firsts[crowded]) + most - 1
        stand_ins[crowded] = crowded[np.minimum(np.arange(len(crowded)), last)]
    kept = stand_ins == rows
    return np.flatnonzero(kept), (np.cumsum(kept, dtype=np.int32) - 1)[stand_ins]


@dataclass
class Points:
    """The items that are searched, in the order of their first rows."""

    items: Items
    ranks: Array
    kept: Array | None = None  # their positions among the rows, unless those are all points
    point_of_row: Array | None = None


def merge_repeats(
    metric: Metric, items: Items, spec: ListSpec, workers: Workers, rows: Array | None = None
) -> Points:
    """`rows`, ascending, has the items' row numbers where those are not their positions."""
    check_count(len(items))
    ranks, firsts = metric.identify(items, rows, workers)
    if not spec.keep_ties:
        ranks = (np.arange(len(items)) if rows is None else rows).view(np.uint64)
    if firsts is not None:
        kept, point_of_row = group_copies(
            firsts, 1 if spec.keep_ties else min(spec.k, len(items)) + 1
        )
        if len(kept) < len(items):
            return Points(items.take(kept, workers), ranks[kept], kept, point_of_row)
    return Points(items, ranks)


def find_neighborhood(
    metric: Metric,
    items: Items,
    spec_for: SpecFor,
    algorithm: str,
    workers: Workers,
    has_room: Callable[[float], bool] = memory.fits,
) -> Neighborhood:
    spec = spec_for(len(items))
    points = merge_repeats(metric, items, spec, workers)
    if spec.keep_ties:
        spec = spec_for(len(points.items))
    space = metric.space(points.items)
    if space.route != "tree" or space.properties.expensive:
        spec = replace(spec, with_distances=True)  # they cost little here, and caps are common
    job, route = plan_search(space, points.items, spec, points.ranks, algorithm, workers)
    try:
        lists = job.run(route, workers, has_room)
    except _core.NotAMetric:
        warn_not_a_metric()
        job, route = plan_search(space, points.items, spec, points.ranks, "scan", workers)
        lists = job.run(route, workers, has_room)
    if not spec.with_distances and lists.capped.any():  # a capped list's links depend on them
        lists = replace(job, spec=replace(job.spec, with_distances=True)).run(route, workers)
    found = Neighborhood(spec, lists, job.ranks, job.index.positions, route=route)
    if points.kept is not None and points.point_of_row is not None:
        found.point_of_row = found.point_of_row[points.point_of_row]
        if spec.keep_ties:
            found.weights = np.bincount(found.point_of_row)
        else:
            found.surplus = np.flatnonzero(
                points.kept[points.point_of_row] != np.arange(len(items))
            )
    return found

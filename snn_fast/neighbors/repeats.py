"""From rows to points: the one place where rows of equal content are merged."""

from dataclasses import dataclass

import numpy as np

from ..metrics import Metric
from ..metrics.items import Items
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .lists import ListSpec

MAX_POINTS = 2**31 - 65  # ids are int32, with room for a tile's overhang
DISTINCT = ListSpec(1, keep_ties=True)  # under which every repeat is merged


def check_count(n_points: int) -> None:
    if n_points > MAX_POINTS:
        raise memory.TooLargeError(f"{n_points:,} points are more than the limit of {MAX_POINTS:,}")


@dataclass
class Points:
    """The items that are searched, in the order of their first rows.

    Under ties="first", the copies of an item after its first k + 1 are on nobody's list. They are
    surplus: they stay out, and `point_of_row` gives them the last copy that is in.
    """

    items: Items
    ranks: Array  # what orders ties: hashes, or under ties="first" rows
    first_rows: Array | None = None  # these two are None where every row is a point
    point_of_row: Array | None = None
    weights: Array | None = None  # each point's number of rows, under ties="keep"
    is_surplus: Array | None = None  # for each row, under ties="first"

    def __len__(self) -> int:
        return len(self.items)


def merge_repeats(
    metric: Metric,
    items: Items,
    spec: ListSpec,
    workers: Workers,
    rows: Array | None = None,
    counts: Array | None = None,
) -> Points:
    """`rows`, ascending, has the items' row numbers where those are not their positions.

    `counts` has the rows that each item stands for, where that is not always 1.
    """
    n = len(items)
    check_count(n)
    ranks, firsts = metric.identify(items, rows, workers)
    if not spec.keep_ties:
        ranks = (np.arange(n) if rows is None else rows).view(np.uint64)
    if firsts is None:
        return Points(items, ranks, weights=counts)
    stand_ins = firsts if spec.keep_ties else _last_copies(firsts, min(spec.k, n) + 1)
    is_kept = stand_ins == np.arange(n, dtype=np.int32)
    kept = np.flatnonzero(is_kept)
    if len(kept) == n:
        return Points(items, ranks, weights=counts)
    point_of_row = (np.cumsum(is_kept, dtype=np.int32) - 1)[stand_ins]
    points = Points(items.take(kept, workers), ranks[kept], kept, point_of_row)
    if spec.keep_ties:
        points.weights = np.bincount(point_of_row, counts).astype(np.int64, copy=False)
    else:
        points.is_surplus = ~is_kept
    return points


def _last_copies(firsts: Array, most: int) -> Array:
    """Each row itself, if it is among the first `most` of its equals, or else the last of those."""
    stand_ins = np.arange(len(firsts), dtype=np.int32)
    crowded = np.flatnonzero(np.bincount(firsts)[firsts] > most)
    crowded = crowded[np.argsort(firsts[crowded], kind="stable")]
    last = np.searchsorted(firsts[crowded], firsts[crowded]) + most - 1
    stand_ins[crowded] = crowded[np.minimum(np.arange(len(crowded)), last)]
    return stand_ins

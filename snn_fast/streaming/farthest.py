"""Farthest-first picks (Gonzalez, 1985), which chemists call MaxMin, many to a pass.

A pass measures each row against the newest picks, and keeps a pool of the rows that are farthest
from all picks. Those distances only ever fall. So picking can go on within the pool, exactly, until
its farthest row is no farther than the nearest that the pool began with.
"""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._core.centers import swaps
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.index import measures
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .folding import Rows
from .passes import Stream
from .reservoir import check_enough
from .subsample import Choices, Medoids, nearest, pool_rows

LABELS, GAPS, KEYS = range(3)  # what each block keeps of its rows
STATE_BYTES = 20
ROWS_FOR_EACH_POOLED, SMALLEST_POOL = 32, 256  # a pick costs this much more a row in the pool
PICKED = -1.0  # in place of a gap


class Pool(NamedTuple):
    """By descending gap, which is the distance to the nearest pick, and then by ascending key."""

    size: int
    gaps: Array
    keys: Array
    rows: Array
    items: Items
    inertia: float  # of all the rows that it was drawn from

    def best(self) -> "Pool":
        cut = len(self.gaps) - self.size
        some = np.flatnonzero(
            self.gaps >= (np.partition(self.gaps, cut)[cut] if cut > 0 else PICKED)
        )
        order = some[np.lexsort((self.keys[some], -self.gaps[some]))[: self.size]]
        columns = (self.gaps[order], self.keys[order], self.rows[order], self.items.take(order))
        return Pool(self.size, *columns, self.inertia)

    def merged(self, other: "Pool") -> "Pool":
        gaps, keys, rows = map(np.concatenate, zip(self[1:4], other[1:4], strict=True))
        items = Items.join([self.items, other.items])
        return Pool(self.size, gaps, keys, rows, items, self.inertia + other.inertia).best()


class Picks(NamedTuple):
    rows: Array
    items: Items | None  # of the last of those rows, which no pass has seen yet


def _update(
    block: Rows, workers: Workers, metric: Metric, picks: Picks, pool_size: int, seed: int
) -> Pool:
    state, n = block.state, len(block.items)
    rows = np.arange(block.start, block.start + n)
    if picks.items is None:
        state[LABELS], state[GAPS] = np.zeros(n, np.int32), np.full(n, np.inf)
        state[KEYS] = _keys(metric.scatter(block.items, rows, workers), seed)
    else:
        choices = Choices(metric, picks.items, len(picks.items))
        labels, gaps = next(nearest(choices, block.items, workers))
        labels += len(picks.rows) - len(picks.items)
        state[LABELS] = np.where(gaps < state[GAPS], labels, state[LABELS])
        state[GAPS] = np.minimum(gaps, state[GAPS])
    gaps = state[GAPS].copy()
    gaps[picks.rows[(rows[0] <= picks.rows) & (picks.rows <= rows[-1])] - block.start] = PICKED
    return Pool(pool_size, gaps, state[KEYS], rows, block.items, swaps.add_up(state[GAPS])).best()


def _keys(hashes: Array, seed: int) -> Array:
    """A random order of items, which settles the first pick and ties."""
    salt, factor = np.random.default_rng(seed).integers(2**64, size=2, dtype=np.uint64)
    return (hashes ^ salt) * (factor | np.uint64(1))


def _pick_within(pool: Pool, most: int, metric: Metric, workers: Workers) -> Array:
    """Places in the pool. Its rows are put in the order of their keys, so the first wins a tie."""
    places = np.argsort(pool.keys, kind="stable")
    space = metric.space(pool.items, alike_everywhere=True)
    prepared = space.prepare(pool.items.take(places), workers)
    gaps, keys = pool.gaps[places], pool.keys[places]
    # A row stays in the running while it beats every row outside the pool.
    floor = pool.gaps[-1] if len(places) == pool.size else PICKED
    floors = np.where(keys <= pool.keys[-1], floor, np.nextafter(floor, np.inf)).clip(0)
    picked: list[int] = []
    while len(picked) < most and (is_running := gaps >= floors).any():
        if not picked or 2 * np.count_nonzero(is_running) < len(places):
            kept = np.flatnonzero(is_running)
            places, gaps, floors = places[kept], gaps[kept], floors[kept]
            prepared = prepared.take(kept)
            measure = measures(space, prepared, prepared, workers)()
            found = np.zeros(len(kept), np.int32), np.empty(len(kept))
        best = int(gaps.argmax())
        picked.append(places[best])
        _core.find_nearest(measure, best, best + 1, *found, 0, len(places))
        np.minimum(gaps, found[1], out=gaps)
        gaps[best] = PICKED
    return np.array(picked)


def pick_farthest(stream: Stream, k: int, seed: int) -> Medoids:
    """They come in the order of picking."""
    reader, workers = stream.reader, stream.context.workers
    assert reader.head is not None
    size = pool_rows(1, reader.head, reader.metric.properties.expensive)
    size = min(size, max((reader.source.n_rows or 0) // ROWS_FOR_EACH_POOLED, SMALLEST_POOL))
    picks, items = Picks(np.empty(0, np.int64), None), []
    while True:
        pool = stream.fold(_update, Pool.merged, reader.metric, picks, size, seed, keeps_state=True)
        check_enough(k, stream.n_rows)
        if len(picks.rows) == k:
            break
        places = _pick_within(pool, k - len(picks.rows), reader.metric, workers)
        items.append(pool.items.take(places))
        picks = Picks(np.append(picks.rows, pool.rows[places]), items[-1])
    labels = stream.collect(LABELS)
    n_empty = k - len(np.unique(labels[picks.rows]))
    return Medoids(picks.rows, Items.join(items), labels, float(pool.inertia), n_empty)

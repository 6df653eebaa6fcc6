"""Algorithm 5.1, streaming Lloyd's: the result of batch k-means, from passes over a stream.

The paper keeps a running mean. Here each cluster keeps float64 sums, to which a pass adds only
the rows that changed cluster, so that rows which the bounds settle are never read.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .folding import Rows
from .passes import Stream
from .reservoir import Sample

WEIGHT, MAGNITUDE, COUNT = -3, -2, -1  # the columns that follow a cluster's sums
# Sums that have shrunk this far from their peak have lost digits, and are taken afresh.
CANCELLED = 2.0**-16
# Centres times columns, up to which meeting every centre is quicker than keeping groups.
UNBOUNDED = {"avx512": 4000, "avx2": 1200, "baseline": 200}
WIDEST_UNBOUNDED = 96  # columns; wider rows take too long to lay across the lanes
ROUNDING = 1e-11  # of its magnitude: a row this near to its centre is on it
SMALLEST_EXTENT = 1e-140  # of the centres; squares of less would underflow


def count_groups(n_clusters: int, width: int) -> tuple[int, int]:
    """The groups of centres, and the packs in each. A row's bounds stay about its own size."""
    n_packs = -(-n_clusters // _core.PACK_SIZE)
    if n_clusters * (width + 2) <= UNBOUNDED[_core.variant] and width <= WIDEST_UNBOUNDED:
        return 0, n_packs
    group_packs = -(-n_packs // max(width // 2, 8))
    return -(-n_packs // group_packs), group_packs


@dataclass
class Frame:
    """How one run's centres are laid out for the kernel. It affects the speed alone."""

    origin: Array
    zoom: float
    slots: Array
    n_groups: int
    group_packs: int

    @staticmethod
    def around(centers: Array) -> "Frame":
        k, pack = len(centers), _core.PACK_SIZE
        origin = np.sort(centers, axis=0)[k // 2]
        moved = centers - origin
        extents = np.sort(np.abs(moved).max(axis=1))
        if 0 < extents[-1] < SMALLEST_EXTENT:
            raise ValueError("the rows differ by so little that squares underflow; scale them up")
        zoom = 2.0 ** -math.frexp(max(extents[k // 2], extents[-1] * 1e-12) or 1.0)[1]
        n_groups, group_packs = count_groups(k, centers.shape[1])
        slots = np.full(-(-k // pack) * pack, -1, np.int32)
        slots[:k] = _bisected(moved * zoom, np.arange(k), group_packs * pack)
        return Frame(origin, zoom, slots, n_groups, group_packs)

    def lay_out(self, centers: Array, previous: Array) -> tuple[Array, ...]:
        return _core.lay_out_centers(
            centers, previous, self.origin, self.zoom, self.slots, self.group_packs
        )


def _bisected(centers: Array, chosen: Array, size: int) -> Array:
    """An order in which each run of `size` centres lies close together."""
    if len(chosen) <= size:
        return chosen
    own = centers[chosen] - centers[chosen].mean(axis=0)
    axis = own[np.einsum("ij,ij->i", own, own).argmax()]
    for _ in range(3):  # power iteration
        axis = np.einsum("ij,i->j", own, np.einsum("ij,j->i", own, axis / (abs(axis).max() or 1)))
    order = chosen[np.argsort(np.einsum("ij,j->i", own, axis))]
    half = -(-len(chosen) // size) // 2 * size
    return np.concatenate([_bisected(centers, part, size) for part in np.split(order, [half])])


class Order(NamedTuple):
    """What one set of centres asks of a pass."""

    key: Any  # under which the blocks keep labels and bounds; None to keep nothing
    centers: Array
    frame: Frame
    layout: tuple[Array, ...]
    fresh: bool = False
    adds: bool = True
    measures: bool = False
    draws: tuple[int, int | None] | None = None  # a size and a seed; no seed for the farthest
    without: Array | None = None  # rows to leave out of the sums

    @staticmethod
    def once(centers: Array, **options: Any) -> "Order":
        frame = Frame.around(centers)
        return Order(None, centers, frame, frame.lay_out(centers, centers), True, **options)


class Tally(NamedTuple):
    n_changed: int
    sums: Array | None
    inertia: float
    sample: Sample | None

    def plus(self, other: "Tally") -> "Tally":
        return Tally(
            self.n_changed + other.n_changed,
            None if self.sums is None else self.sums + other.sums,
            self.inertia + other.inertia,
            self.sample and other.sample and self.sample.merged(other.sample),
        )


def carry_out(rows: Rows, order: Order) -> Tally:
    values = rows.items.values
    state = rows.state
    if order.fresh:
        state[order.key] = np.empty(len(values), np.int32)
        state[order.key, "bounds"] = np.empty((1 + order.frame.n_groups, len(values)), np.float32)
    frame, labels = order.frame, state[order.key]
    work = (_core.LloydPass if frame.n_groups else _core.HamerlyPass)(
        order.centers, frame.origin, frame.zoom, frame.slots, frame.group_packs,
        order.layout, labels, state[order.key, "bounds"],
    )  # fmt: skip
    sums = np.zeros((len(order.centers), values.shape[1] + 3)) if order.adds else None
    weights = rows.weights
    if order.without is not None:
        kept = ~np.isin(np.arange(rows.start, rows.start + len(values)), order.without)
        weights = kept * (1.0 if weights is None else weights)
    n_changed = work.assign(values, order.fresh, weights, sums)
    inertia = 0.0
    sample = None
    if order.measures or order.draws:
        squares = np.empty(len(values))
        inertia = _core.measure_rows(values, order.centers, labels, rows.weights, squares)
    if order.draws:
        size, seed = order.draws
        if seed is not None:
            masses = squares if rows.weights is None else squares * rows.weights
            sample = Sample.of(rows, size, seed, masses)
        else:
            far = np.flatnonzero(squares * (1 if rows.weights is None else rows.weights > 0))
            sample = Sample.lowest(size, -squares[far], far + rows.start, rows.items, rows.start)
    return Tally(n_changed, sums, inertia, sample)


def _step(rows: Rows, workers: Workers, orders: list[Order]) -> list[Tally]:
    return [carry_out(rows, order) for order in orders]


def _fold(a: list[Tally], b: list[Tally]) -> list[Tally]:
    return list(map(Tally.plus, a, b))


def run_pass(stream: Stream, orders: list[Order]) -> list[Tally]:
    return stream.fold(_step, _fold, orders, keeps_state=orders[0].key is not None)


def label(rows: Rows, order: Order) -> Array:
    carry_out(rows, order)
    return rows.state[order.key]


@dataclass
class Run:
    """One start's way to its fixed point. It gives an order for each pass, and takes the tally.

    Most passes update the sums. One that finds empty clusters is followed by a pass that finds the
    farthest rows, and one that takes the sums without those rows.
    """

    key: int
    centers: Array
    max_iter: int
    tol: float
    n_iter: int = 0
    inertia: float | None = None  # known once the run is over
    n_empty: int = 0

    def __post_init__(self) -> None:
        self._frame = Frame.around(self.centers)
        self._previous = self.centers
        self._asked: dict[str, Any] = {"fresh": True, "measures": self.tol > 0}
        self.take: Callable[[Tally], None] = self._update

    def order(self) -> Order:
        layout = self._frame.lay_out(self.centers, self._previous)
        self._previous = self.centers
        return Order(self.key, self.centers, self._frame, layout, **self._asked)

    def _ask(self, take: Callable[[Tally], None], **asked: Any) -> None:
        self.take = take
        self._asked = asked

    def _add(self, tally: Tally) -> Array:
        assert tally.sums is not None
        if self._asked.get("fresh"):
            self._sums = tally.sums
            self._peaks = tally.sums[:, WEIGHT:COUNT].copy()
        else:
            self._sums += tally.sums
        self.n_empty = len(self._sums) - int(np.count_nonzero(self._sums[:, COUNT]))
        return self._sums

    def _update(self, tally: Tally) -> None:
        sums = self._add(tally)
        if self._asked.get("measures"):
            self.tol *= self._mean_variance(tally.inertia)
        self._settled = not tally.n_changed
        if self.n_empty:
            is_empty = sums[:, COUNT] == 0
            sums[is_empty] = 0
            self._peaks[is_empty] = 0
        np.maximum(self._peaks, sums[:, WEIGHT:COUNT], out=self._peaks)
        if (sums[:, WEIGHT:COUNT] < CANCELLED * self._peaks).any():
            self._ask(self._update, fresh=True)
        elif self.n_empty:
            self._ask(self._take_farthest, draws=(self.n_empty, None))
        else:
            self._move(sums)

    def _take_farthest(self, tally: Tally) -> None:
        assert tally.sample is not None
        values = tally.sample.items.values
        off_center = np.sqrt(-tally.sample.priorities) > ROUNDING * np.abs(values).max(axis=1)
        if off_center.any():
            self._farthest = values[off_center]
            self._empty = np.flatnonzero(self._sums[:, COUNT] == 0)
            self._ask(self._refill, fresh=True, without=tally.sample.rows[off_center])
        else:
            self._move(self._sums)

    def _refill(self, tally: Tally) -> None:
        sums = self._add(tally)
        taken = self._empty[: len(self._farthest)]
        sums[taken, :WEIGHT] = self._farthest
        sums[taken, WEIGHT:] = 1
        self._settled = False
        self._move(sums, fresh=True)

    def _finish(self, tally: Tally) -> None:
        self._add(tally)
        self.inertia = tally.inertia

    def _mean_variance(self, inertia: float) -> float:
        """Of the columns, from the first pass: the inertia, with the mean in the centres' place."""
        totals, weights = self._sums[:, :WEIGHT], self._sums[:, WEIGHT:MAGNITUDE]
        shifts = self.centers - totals.sum(axis=0) / weights.sum()
        moved = 2 * shifts * (totals - weights * self.centers) + weights * shifts**2
        return (inertia + moved.sum()) / weights.sum() / totals.shape[1]

    def _move(self, sums: Array, fresh: bool = False) -> None:
        weights, old = sums[:, WEIGHT:MAGNITUDE], self.centers
        if self.n_empty:
            self.centers = np.divide(
                sums[:, :WEIGHT], weights, out=old.copy(), where=sums[:, COUNT:] > 0
            )
        else:
            self.centers = sums[:, :WEIGHT] / weights
        self.n_iter += 1
        small = self.tol > 0 and ((self.centers - old) ** 2).sum() <= self.tol
        if self._settled or small or self.n_iter == self.max_iter:
            self._ask(self._finish, fresh=fresh, measures=True)
        else:
            self._ask(self._update, fresh=fresh)


def converge(stream: Stream, starts: list[Array], max_iter: int, tol: float) -> Run:
    """Run every start in the same passes, and return the best."""
    runs = [Run(key, centers, max_iter, tol) for key, centers in enumerate(starts)]
    with stream.context.workers.bar("Lloyd's passes", None) as report:
        while going := [run for run in runs if run.inertia is None]:
            tallies = run_pass(stream, [run.order() for run in going])
            for run, tally in zip(going, tallies, strict=True):
                run.take(tally)
            report(stream.n_passes)
    return min(runs, key=lambda run: run.inertia or 0.0)

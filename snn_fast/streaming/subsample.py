"""Algorithm 3.1, Multipass Subsample, and the swaps that follow it."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.centers import swaps
from ..metrics import Metric, Prepared, Space
from ..metrics.items import Items
from ..neighbors.index import TILE, measures, threads_for
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .folding import Rows
from .passes import Stream
from .reservoir import Sample, check_enough, draw_samples, seed_for
from .swapping import Swapper

SAMPLED_ITEMS = 1500  # in all automatic samplings together; a pass costs this many distances a row
EXPENSIVE_DIVISOR = 10  # of that, under an expensive metric
# The reservoir among which swaps are tried. Its size must not hang on the memory limit.
POOL_ROWS = 1 << 15
POOL_VALUES = 1 << 20
POOL_COSTS = 1 << 20
EXPENSIVE_POOL_ROWS = 1000  # where each distance is a Python call
RAGGED_WIDTH = 32  # what items that differ in length are taken to have

BLOCK_DISTANCES = 1 << 17  # fewer are not worth a thread
COPIES_IN_A_FOLD = 24  # of each sample, that are in memory at once
MOST_ROUNDS = 20  # of judging all candidates and swapping among the best


class Medoids(NamedTuple):
    rows: Array
    items: Items
    labels: Array  # of all the rows
    inertia: float
    n_empty: int  # that attract no row


class Choices(NamedTuple):
    """Sets of centres, end to end, that are costed in the same pass."""

    metric: Metric
    items: Items
    size: int

    def fitted(self, workers: Workers) -> tuple[Space, Prepared]:
        space = self.metric.space(self.items, alike_everywhere=True)
        return space, space.prepare(self.items, workers)


def nearest(choices: Choices, items: Items, workers: Workers) -> Any:
    """For each set in turn: each item's nearest centre in it, and the distance."""
    space, centers = choices.fitted(workers)
    workers = threads_for(space, workers)
    measure = measures(space, space.prepare(items, workers), centers, workers)
    blocks = workers.blocks(len(items), BLOCK_DISTANCES // choices.size + 1, len(items), TILE)

    def among(first: int) -> tuple[Array, Array]:
        found = np.zeros(len(items), np.int32), np.empty(len(items))
        last = first + choices.size
        workers.map(
            lambda block: _core.find_nearest(measure(), first, last, *found, *block), blocks
        )
        return found

    return map(among, range(0, len(choices.items), choices.size))


def _cost(rows: Rows, workers: Workers, choices: Choices, keeps_labels: bool) -> Array:
    out = np.empty((len(choices.items) // choices.size, choices.size + 1))
    for number, (labels, distances) in enumerate(nearest(choices, rows.items, workers)):
        out[number, :-1] = np.bincount(labels, minlength=choices.size)
        out[number, -1] = swaps.add_up(distances)
        if keeps_labels:
            rows.state[number] = labels
    return out


def cost(stream: Stream, sets: list[Items], keeps_labels: bool = False) -> tuple[Array, Array]:
    """One pass: each set's cost Φ, and the rows that each of its centres attracts."""
    choices = Choices(stream.reader.metric, Items.join(sets), len(sets[0]))
    totals = stream.fold(_cost, np.add, choices, keeps_labels, keeps_state=keeps_labels)
    return totals[:, -1], totals[:, :-1]


def find_medians(
    stream: Stream, k: int, size: int | None, n_samplings: int | None, refines: bool, seed: int
) -> Medoids:
    """A size or a number of samplings that is None is automatic."""
    reader, metric = stream.reader, stream.reader.metric
    assert reader.head is not None
    expensive = metric.properties.expensive
    effort = SAMPLED_ITEMS // (EXPENSIVE_DIVISOR if expensive else 1)
    size = size or max(min(50 * k, effort), effort // 2 + 1, 4 * k)
    size = min(size, reader.source.n_rows or size)
    memory.require(size * (4 * reader.row_bytes + 8 * k), f"a sample of {size:,}", "ask for less")
    if size == reader.source.n_rows:
        n_samplings = 1  # every sample is the whole
    pool_size = pool_rows(k, reader.head, expensive) if refines else 0
    drawn = best_sample(stream, k, size, n_samplings or max(effort // size, 1), pool_size, seed)
    sets = candidates_for_last_pass(metric, k, *drawn, stream.context.workers)
    costs, attracted = cost(stream, [items for _, items in sets], keeps_labels=True)
    best = int(costs.argmin())
    n_empty = k - int(np.count_nonzero(attracted[best]))
    return Medoids(*sets[best], stream.collect(best), float(costs[best]), n_empty)


def best_sample(
    stream: Stream, k: int, size: int, n_samplings: int, pool_size: int, seed: int
) -> tuple[Sample, Array, Sample | None]:
    """The sample of least cost and the rows that its items attract, and a pool if one is wanted.

    As many samples as fit are drawn in one pass and costed in the next.
    """
    context = stream.context
    each = size * (3 * stream.reader.row_bytes + 32)  # a sample's bytes
    at_once = n_samplings
    if not context.fits(COPIES_IN_A_FOLD * each * n_samplings):
        at_once = max(1, int(context.budget / COPIES_IN_A_FOLD / each))
    best: tuple[float, Sample, Array] | None = None
    pool = None
    for first in range(0, n_samplings, at_once):
        numbers = range(first, min(first + at_once, n_samplings))
        wanted = [(size, seed_for(seed, 1 + number)) for number in numbers]
        with_pool = pool_size > 0 and not first
        if with_pool:
            wanted.append((pool_size, seed_for(seed, 0)))
        samples = draw_samples(stream, wanted)
        check_enough(k, stream.n_rows)
        if with_pool:
            pool = samples.pop()
        costs, attracted = cost(stream, [sample.items for sample in samples])
        if best is None or costs.min() < best[0]:
            best = (costs.min(), samples[costs.argmin()], attracted[costs.argmin()])
    assert best is not None
    return best[1], best[2], pool


def pool_rows(k: int, head: Items, expensive: bool) -> int:
    width = head.values.shape[1] if head.values.ndim == 2 else RAGGED_WIDTH
    most = EXPENSIVE_POOL_ROWS if expensive else POOL_ROWS
    return max(min(most, POOL_VALUES // width, POOL_COSTS // k), 2 * k)


def candidates_for_last_pass(
    metric: Metric, k: int, sample: Sample, attracted: Array, pool: Sample | None, workers: Workers
) -> list[tuple[Array, Items]]:
    """The rows and items of the sample's k medoids and, given a pool, of the refined ones."""
    size = len(sample.rows)
    rows, items = sample.rows, sample.items
    if pool is not None:
        rows, items = np.concatenate([rows, pool.rows]), Items.join([items, pool.items])
    found = [np.arange(k)]
    if size > k or pool is not None:
        space = metric.space(items, alike_everywhere=True)
        everything = space.prepare(items, workers)
        own = np.arange(size)
        swapper = Swapper(space, everything, np.arange(k), workers)
        clients = everything.take(own)
        if size > k:
            swapper.improve(clients, attracted, own, MOST_ROUNDS)
            found = [swapper.medoids.copy()]
        if pool is not None:
            found.append(refine(swapper, clients, attracted, np.arange(size, len(rows))))
    in_row_order = [medoids[np.argsort(rows[medoids])] for medoids in found]
    return [(rows[medoids], items.take(medoids)) for medoids in in_row_order]


def refine(swapper: Swapper, clients: Prepared, weights: Array, pool: Array) -> Array:
    """A weighted summary judges every item of the pool. The whole pool judges the shortlist."""
    k = len(swapper.medoids)
    everyone = swapper.pool.take(pool)
    ones = np.ones(len(pool))
    if len(pool) <= 2 * max(len(weights), 20 * k) or len(weights) < 10 * k:
        swapper.improve(everyone, ones, pool[: max(2 * len(weights), 100 * k)], MOST_ROUNDS)
        return swapper.medoids

    def best(candidates: Array, size: int) -> Array:
        assignment = swapper.swap(clients, weights, pool[:0])
        return swapper.shortlist(clients, weights, assignment, candidates, size)

    promising = best(pool, 60)
    swapper.improve(clients, weights, promising, most_rounds=6)
    swapper.improve(everyone, ones, best(promising, 16), most_rounds=2, shortlist=2)
    return swapper.medoids

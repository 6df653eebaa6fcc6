"""Better medoids by swaps, for weighted clients that are in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._core.centers import swaps
from ..metrics import Prepared, Space
from ..neighbors.index import measures, threads_for
from ..neighbors.pairwise import distances_between
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import Workers, ranges

HELD_COSTS = 1 << 19  # entries of the cost matrix that are in memory at once
MOST_HELD_TURNS = 100  # over the candidates, where their costs are all in memory
FEWEST_JUDGED = 128  # candidates in a thread's block
JUDGED_CHANGES = 1 << 15  # candidates times medoids in such a block
SHORTLIST = 5  # candidates for each medoid's place
WORTH_A_ROUND = 3e-4  # of the cost


def swap_until_stable(
    costs_of: Callable[[Array], Array],
    candidates: Array,
    medoids: Array,
    weights: Array,
    ceiling: float,
    workers: Workers,
    most_turns: int = 4,
) -> Any:
    """Try each candidate in each medoid's place. `medoids` are changed in place.

    `costs_of` gives a row for each of some candidates, with its cost to each client.
    """
    what = f"swapping {len(medoids):,} medoids among {len(weights):,} items"
    memory.require(8 * len(medoids) * len(weights), what, "ask for fewer clusters")
    assignment = swaps.Medoids(costs_of(medoids), weights, medoids, ceiling)
    pieces = [candidates[a:b] for a, b in ranges(len(candidates), HELD_COSTS // len(weights) + 1)]
    held = costs_of(candidates) if len(pieces) == 1 else None
    for _ in range(most_turns if held is None else MOST_HELD_TURNS):
        n_swaps = 0
        for piece in pieces:
            workers.checkpoint()
            n_swaps += assignment.try_swaps(costs_of(piece) if held is None else held, piece)
        if not n_swaps:
            break
    return assignment


class Swapper:
    """Medoids among a pool of items, which are known by their places in it."""

    def __init__(self, space: Space, pool: Prepared, medoids: Array, workers: Workers) -> None:
        self.space = space
        self.pool = pool
        self.medoids = medoids
        self.workers = threads_for(space, workers)
        # By the triangle inequality, no two items are farther apart than this.
        radius = distances_between(space, pool.take(medoids[:1]), pool, workers).max()
        self.ceiling = 4 * radius or 1.0

    def swap(self, clients: Prepared, weights: Array, candidates: Array, turns: int = 2) -> Any:
        def costs_of(chosen: Array) -> Array:
            return distances_between(self.space, self.pool.take(chosen), clients, self.workers)

        arguments = (candidates, self.medoids, weights, self.ceiling, self.workers, turns)
        return swap_until_stable(costs_of, *arguments)

    def shortlist(
        self, clients: Prepared, weights: Array, assignment: Any, candidates: Array, size: int
    ) -> Array:
        """For each medoid, the few candidates that would do best in its place."""
        order = np.argsort(assignment.labels[0], kind="stable")  # near clients share a tile
        arrays = (
            assignment.labels[0, order],
            assignment.nearest.take(order, axis=1),
            weights[order],
        )
        measure = measures(
            self.space, clients.take(order), self.pool.take(candidates), self.workers
        )

        def judge(block: tuple[int, int]) -> tuple[Array, Array]:
            changes = np.tile(np.append(assignment.removal, 0), (block[1] - block[0], 1))
            _core.add_swap_costs(measure(), *arrays, block[0], changes)
            return changes[:, :-1].argmin(axis=1), changes[:, :-1].min(axis=1) + changes[:, -1]

        most = max(FEWEST_JUDGED, JUDGED_CHANGES // len(self.medoids))
        blocks = self.workers.blocks(len(candidates), FEWEST_JUDGED, most)
        places, changes = map(np.concatenate, zip(*self.workers.map(judge, blocks), strict=True))
        order = np.lexsort((changes, places))
        ranks = np.arange(len(order)) - np.searchsorted(places[order], places[order])
        chosen = order[ranks < size]
        return candidates[chosen[np.argsort(changes[chosen], kind="stable")]]

    def improve(
        self,
        clients: Prepared,
        weights: Array,
        candidates: Array,
        most_rounds: int,
        shortlist: int = SHORTLIST,
    ) -> None:
        """Judge every candidate at once, swap among the best, and repeat while that pays."""
        if len(candidates) * len(weights) <= HELD_COSTS:
            self.swap(clients, weights, candidates)
            return
        assignment = self.swap(clients, weights, candidates[:0])
        for _ in range(most_rounds):
            before = assignment.total
            promising = self.shortlist(clients, weights, assignment, candidates, shortlist)
            assignment = self.swap(clients, weights, promising)
            if assignment.total >= before * (1 - WORTH_A_ROUND):
                break

"""A blocked scan, in which every query meets every point."""

import threading
import time
from contextlib import nullcontext

import numpy as np

from ...runtime.threads import Workers
from ..collecting import Fill, collect
from ..index import TILE
from ..jobs import Job, Problem, Searches
from ..lists import ENTRY_BYTES, Lists
from .base import PHASE, Estimate, HasRoom, Route

# A scan that serves both ends of each pair, against one that serves the query alone: half the time,
# plus these seconds for each neighbour, since its lists are filled one offer at a time.
TWO_WAY_SHARE, OFFER_SECONDS = 0.5, 1.2e-7
TIMED_SECONDS = 0.005  # of calls, from which an expensive distance's cost is judged


class Scan(Route):
    name = "scan"

    def applies(self, problem: Problem) -> bool:
        return True

    def job(self, problem: Problem) -> Job:
        return problem.in_scan_order

    def estimate(self, job: Job, workers: Workers, to_beat: float) -> Estimate:
        if job.index.space.properties.expensive:  # even one tile might take hours
            each = _seconds_per_distance(job) * len(job.index)
        else:
            searches = job.searches(workers)
            each = job.probe(self.filler(job, searches), searches, workers, to_beat)[0]
        if _serves_both_ends(job):
            each = TWO_WAY_SHARE * each + OFFER_SECONDS * job.spec.k
        return Estimate(each * len(job))

    def filler(self, job: Job, searches: Searches) -> Fill:
        return lambda start, stop, output: searches().scan(len(job.index), start, stop, output)

    def run(self, job: Job, workers: Workers, has_room: HasRoom) -> Lists:
        open_lists = len(job) * (job.spec.cap + job.spec.k) * ENTRY_BYTES
        if _serves_both_ends(job) and has_room(open_lists):
            return _scan_both_ways(job, workers)
        return super().run(job, workers, has_room)


def _serves_both_ends(job: Job) -> bool:
    return job.is_own and job.index.space.properties.symmetric


def _seconds_per_distance(job: Job) -> float:
    """From ever longer runs of one query's distances. The first may include a compiler's time."""
    measure = job.index.space.measure(job.queries, job.index.points)
    count = 1
    while True:
        out = np.empty((1, count))
        began = time.perf_counter()
        measure.pairwise(out)
        seconds = time.perf_counter() - began
        if 2 * count > len(job.index) or (count > 2 and seconds > TIMED_SECONDS):
            return seconds / count
        count *= 2


def _scan_both_ways(job: Job, workers: Workers) -> Lists:
    """Meet each pair of blocks once, those that are near in order first."""
    n = len(job)
    selection = job.selection(n)
    selection.open_all()
    searches = job.searches(workers, selection, np.arange(n, dtype=np.int32))
    size = min(max(n // (12 * workers.n_threads), 256), max(2048, n // 256))
    blocks = workers.blocks(n, size, size, TILE)
    locks = [threading.Lock() for _ in blocks]
    # In this order, neighbouring pairs seldom want the same block.
    pairs = [
        (first, first + step)
        for step in range(len(blocks))
        for first in sorted(range(len(blocks) - step), key=lambda b: b // max(step, 1) % 2)
    ]

    def meet(pair: tuple[int, int]) -> None:
        first, second = pair
        with locks[first], nullcontext() if second == first else locks[second]:
            searches().scan_blocks(*blocks[first], *blocks[second])

    workers.map(meet, pairs, PHASE)
    most = selection.counts()
    return collect(selection.close_all, blocks, job.spec, workers, most=most, weights=job.weights)

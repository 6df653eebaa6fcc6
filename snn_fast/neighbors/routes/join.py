"""An exact join: only items that have signatures in common are measured.

It needs a radius, and a metric whose signatures can miss nothing within it.
"""

import math

import numpy as np

from ... import _core
from ...metrics.items import Items
from ...runtime import memory
from ...runtime.threads import Workers, per_thread, ranges
from ..collecting import Block, Fill
from ..index import TILE
from ..jobs import Job, Problem, Searches
from ..postings import POSTED_BYTES, Forecast, Postings, Sifter, best_signer, sample_of, sample_size
from .base import Estimate, Route

MOST_SLOTS, BYTES_FOR_A_SLOT = 1 << 26, 64  # of a survey; more would fall out of cache
PROBED_AT_ONCE = 1 << 17  # signatures, which then stay in cache
QUICKEST_PAIR_SECONDS = 5e-11  # no scan is faster than this, however much its filters skip
POSTED_ITEM_SHARE = 3  # postings may always take this many times the items' own memory


def count_slots(n_bytes: float) -> int:
    """Of a survey of items that take this much memory."""
    return min(1 << max(int(n_bytes / BYTES_FOR_A_SLOT), 1024).bit_length(), MOST_SLOTS)


class Join(Route):
    name = "join"

    def applies(self, problem: Problem) -> bool:
        radius = problem.spec.max_distance
        return radius < math.inf and problem.space.joining(radius) is not None

    def job(self, problem: Problem) -> Job:
        # Sorting copies the items, which is not worth it for long sets.
        joining = problem.space.joining(problem.spec.max_distance)
        assert joining is not None
        return problem.in_scan_order if joining.wants_size_order else problem.in_any_order

    def suited_to(self, job: Job, workers: Workers) -> Route | None:
        joining, points = job.index.space.joining(job.spec.max_distance), job.index.points.items
        assert joining is not None
        survey = joining.survey(points, count_slots(points.nbytes))
        sample = sample_of(points, sample_size(len(points)))
        signers = joining.signers(survey, sample, job.is_own)
        queries = None if job.is_own else sample_of(job.queries.items, sample_size(len(job)), 1)
        room = max(POSTED_ITEM_SHARE * points.nbytes, memory.SURELY_FREE)
        found = best_signer(signers, sample, len(points), queries, len(job), room / POSTED_BYTES)
        return found and SignedJoin(found, points, workers)


class SignedJoin(Join):
    """With its scheme chosen. The postings are built on first use, and serve later jobs too."""

    def __init__(self, forecast: Forecast, points: Items, workers: Workers) -> None:
        self.forecast = forecast
        self._points = points
        self._workers = workers
        self._postings: Postings | None = None

    def estimate(self, job: Job, workers: Workers, to_beat: float) -> Estimate:
        seconds = self.forecast.seconds
        return Estimate(seconds, seconds < QUICKEST_PAIR_SECONDS * len(job) * len(job.index))

    def blocks(self, job: Job, workers: Workers) -> list[Block]:
        return workers.blocks(len(job), 4 * TILE, 1 << 14, TILE)

    def filler(self, job: Job, searches: Searches) -> Fill:
        signer, queries = self.forecast.signer, job.queries.items
        if self._postings is None:
            self._postings = Postings.of(signer, self._points, self._workers)
        postings = self._postings
        sifter = per_thread(lambda: Sifter(postings, len(self._points)))
        step = max(int(PROBED_AT_ONCE * len(self._points) / (self.forecast.n_probes + 1)), 2 * TILE)

        def fill(start: int, stop: int, output: _core.Output | None) -> None:
            for low, high in ranges(stop - start, step):
                first = start + low
                probes = signer.sign_probes(queries.run(first, start + high), job.only_lower)
                batches = sifter().candidates(probes, first if job.only_lower else -1)
                for done, candidates, offsets in batches:
                    ids = np.arange(first + done, first + done + len(offsets) - 1, dtype=np.int32)
                    if output is None:  # where no list is written, a query with none can be left
                        has_some = np.diff(offsets) > 0
                        ids, offsets = ids[has_some], np.append(offsets[:-1][has_some], offsets[-1])
                    searches().meet_each(ids, candidates, offsets, output=output)

        return fill

"""What every route provides."""

from collections.abc import Callable
from typing import NamedTuple

from ...runtime.threads import Workers
from ..collecting import Block, Fill, collect
from ..jobs import Job, Problem, Searches
from ..lists import Lists

HasRoom = Callable[[float], bool]  # for so many more bytes
PHASE = "finding neighbours"


class Estimate(NamedTuple):
    seconds: float  # of one thread, for the whole job
    is_unrivalled: bool = False  # so quick that the routes after it need no probe


class Route:
    name: str

    def applies(self, problem: Problem) -> bool:
        """Whether the route would give the right lists."""
        raise NotImplementedError

    def job(self, problem: Problem) -> Job:
        """The problem, on the layout that the route needs."""
        raise NotImplementedError

    def suited_to(self, job: Job, workers: Workers) -> "Route | None":
        """The route with whatever it must first learn of the job, or None if it then declines."""
        return self

    def estimate(self, job: Job, workers: Workers, to_beat: float) -> Estimate:
        """It may be rough where it is far above the seconds that another route would take."""
        raise NotImplementedError

    def blocks(self, job: Job, workers: Workers) -> list[Block]:
        return job.blocks(workers)

    def filler(self, job: Job, searches: Searches) -> Fill:
        """What finds the lists of a block of the job's queries."""
        raise NotImplementedError

    def run(self, job: Job, workers: Workers, has_room: HasRoom) -> Lists:
        fill = self.filler(job, job.searches(workers))
        return collect(
            fill, self.blocks(job, workers), job.spec, workers, PHASE, weights=job.weights
        )

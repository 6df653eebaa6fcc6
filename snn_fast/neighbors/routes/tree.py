"""A walk of the mvp-tree, once for each tile of queries."""

from ...runtime.threads import Workers
from ..collecting import Fill
from ..jobs import Job, Problem, Searches, walks_singly
from .base import Estimate, Route

CLEARLY_PRUNED = 0.03  # a walk that visits no more of the points than this needs no rival


class Tree(Route):
    name = "tree"

    def applies(self, problem: Problem) -> bool:
        return problem.may_have_tree

    def job(self, problem: Problem) -> Job:
        return problem.on_tree

    def estimate(self, job: Job, workers: Workers, to_beat: float) -> Estimate:
        searches = job.searches(workers)
        seconds, visited = job.probe(self.filler(job, searches), searches, workers, to_beat)
        return Estimate(seconds * len(job), visited <= CLEARLY_PRUNED)

    def filler(self, job: Job, searches: Searches) -> Fill:
        nodes = job.index.nodes()
        singly = walks_singly(job.index, len(job))
        return lambda start, stop, output: searches().walk(nodes, start, stop, output, singly)

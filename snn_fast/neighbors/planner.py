"""The one place where a route is chosen, and where a function that is no metric is dealt with."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from .. import _core
from ..metrics import Metric
from ..runtime import checks, memory
from ..runtime.threads import Workers
from .index import threads_for
from .jobs import Job, Problem
from .lists import Lists, ListSpec
from .routes.base import HasRoom, Route
from .routes.join import Join
from .routes.scan import Scan
from .routes.tree import Tree

Result = TypeVar("Result")

# In the order in which they are probed.
ROUTES = {route.name: route for route in (Join(), Tree(), Scan())}
ALGORITHMS = ("auto", *ROUTES)
UNPROBED = 2000  # queries, below which a probe would cost more than a wrong choice
LONG_SECONDS = 60  # a search that will take longer says so


class Plan(NamedTuple):
    route: Route
    job: Job
    seconds: float = 0.0  # of one thread; 0 where nothing called for an estimate

    def run(self, workers: Workers, has_room: HasRoom = memory.fits) -> Lists:
        return self.route.run(self.job, threads_for(self.job.index.space, workers), has_room)


def heed_algorithm(algorithm: str, metric: Metric | None) -> str:
    """Check the parameter. Asking for the tree is the user's word that the metric is a true one."""
    checks.one_of("algorithm", algorithm, ALGORITHMS)
    if metric is not None and algorithm == "tree":
        metric.trust()
    return algorithm


def make_plan(problem: Problem, algorithm: str, workers: Workers) -> Plan:
    """The route that was asked for, if it applies, or else the quickest that does."""
    wanted = problem.space.route if algorithm == "auto" else algorithm
    if wanted is None and problem.n_queries < UNPROBED:
        wanted = problem.unprobed_route
    routes = [route for route in ROUTES.values() if route.applies(problem)]
    routes = [route for route in routes if route.name == wanted] or routes
    # A scan that only an untrusted function forces on us is timed, for the forecast.
    is_timed = (
        algorithm == "auto" and problem.space.properties.expensive and not problem.may_have_tree
    )
    plans: list[Plan] = []
    for candidate in routes:
        if candidate.name == "tree" and plans:  # where a join can be made, a tree prunes little
            continue
        job = candidate.job(problem)
        route = candidate.suited_to(job, workers)
        if route is None:
            continue
        if len(routes) == 1 and not is_timed:
            return Plan(route, job)
        estimate = route.estimate(
            job, workers, min((plan.seconds for plan in plans), default=math.inf)
        )
        plans.append(Plan(route, job, estimate.seconds))
        if estimate.is_unrivalled:
            break
    if not plans:
        return make_plan(problem, "scan", workers)
    return min(plans, key=lambda plan: plan.seconds)


def announce_if_long(thread_seconds: float, n_threads: int, metric: Metric, spec: ListSpec) -> None:
    if metric.properties.expensive:
        remedy = (
            "every pair is being compared, which is right for any function; if yours is a true"
            " metric (symmetric, with the triangle inequality), algorithm='tree' is far faster"
        )
    elif spec.max_distance == float("inf"):
        remedy = "a tight max_distance would shorten it"
    else:
        remedy = "SampledSNN, which is approximate, would take less"
    announce(thread_seconds / n_threads, remedy)


def announce(seconds: float, remedy: str) -> None:
    if seconds <= LONG_SECONDS:
        return
    duration = f"{seconds / 3600:,.1f} hours" if seconds > 7200 else f"{seconds / 60:.1f} minutes"
    warnings.warn(f"the search will take about {duration}: {remedy}", stacklevel=2)


def with_fallback(metric: Metric, attempt: Callable[[], Result]) -> Result:
    """If the metric turns out not to be a true one, try again, now without trusting it."""
    try:
        return attempt()
    except _core.NotAMetric:
        metric.distrust()
    warnings.warn(
        "the metric breaks symmetry or the triangle inequality, so every pair is compared;"
        " pass algorithm='scan' to do that from the start",
        stacklevel=2,
    )
    return attempt()

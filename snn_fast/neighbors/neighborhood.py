"""Every point's neighbour list, in memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..metrics import Metric
from ..metrics.items import Items
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .index import Index, threads_for
from .jobs import OwnProblem
from .lists import Lists, ListSpec, SpecFor
from .planner import Plan, announce_if_long, make_plan, with_fallback
from .repeats import Points, merge_repeats
from .routes.base import HasRoom


@dataclass
class Layout:
    """Points, in the order of their index if they have one, and their rows."""

    spec: ListSpec
    ranks: Array  # what orders ties
    point_of_row: Array
    first_rows: Array  # of each point
    weights: Array | None = None  # each point's number of rows; None if that is always 1
    is_surplus: Array | None = None  # for each row; see `Points`
    symmetric: bool = True  # a distance is the same both ways
    route: str = "scan"
    index: Index | None = None

    @staticmethod
    def of(points: Points, spec: ListSpec, plan: Plan) -> "Layout":
        route, job, _ = plan
        point_of_row, first_rows = job.index.positions, job.index.order
        if points.first_rows is not None and points.point_of_row is not None:
            point_of_row = point_of_row[points.point_of_row]
            first_rows = points.first_rows[first_rows]
        return Layout(
            spec,
            job.ranks,
            point_of_row,
            first_rows,
            job.weights,
            points.is_surplus,
            job.index.space.properties.symmetric,
            route.name,
            job.index,
        )


@dataclass
class Neighborhood(Layout):
    lists: Lists = field(kw_only=True)


def find_neighborhood(
    metric: Metric,
    items: Items,
    spec_for: SpecFor,
    algorithm: str,
    workers: Workers,
    has_room: HasRoom = memory.fits,
    n_searches: float = 1,
    counts: Array | None = None,
) -> Neighborhood:
    """`n_searches` says how many like this one the whole job takes, for the forecast."""
    spec = spec_for(len(items))
    points = merge_repeats(metric, items, spec, workers, counts=counts)
    if spec.keep_ties:
        spec = spec_for(len(points))

    def search() -> tuple[Plan, Lists]:
        space = metric.space(points.items)
        # Elsewhere distances cost little beside the search, and caps are common.
        may_drop_distances = space.route == "tree" and not space.properties.expensive
        wanted = (
            spec
            if may_drop_distances and spec.k < len(points)
            else replace(spec, keeps="distances")
        )
        problem = OwnProblem(space, points.items, wanted, points.ranks, workers, points.weights)
        plan = make_plan(problem, algorithm, workers)
        del problem  # with the layouts that lost
        n_threads = threads_for(space, workers).n_threads
        announce_if_long(plan.seconds * n_searches, n_threads, metric, spec)
        lists = plan.run(workers, has_room)
        if not wanted.with_distances and lists.capped.any():  # a capped list's links need them
            plan.job.spec = replace(plan.job.spec, keeps="distances")
            lists = plan.run(workers, has_room)
        return plan, lists

    plan, lists = with_fallback(metric, search)
    return Neighborhood(**vars(Layout.of(points, spec, plan)), lists=lists)


def first_rows_of(point_of_row: Array, n_points: int) -> Array:
    first_rows = np.empty(n_points, np.int32)
    first_rows[point_of_row[::-1]] = np.arange(len(point_of_row), dtype=np.int32)[::-1]
    return first_rows

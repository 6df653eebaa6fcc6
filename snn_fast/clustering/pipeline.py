"""The choice between memory and disk for everything that starts from neighbour lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from .. import _core
from ..data.reader import Reader
from ..graph.parts import Parts, Rule, WholeInMemory
from ..graph.parts_on_disk import Partitions
from ..metrics.items import Items
from ..neighbors.lists import ListSpec
from ..neighbors.planner import warn_not_a_metric
from ..neighbors.repeats import SpecFor, find_neighborhood
from ..partitions.budget import Costs, Plan
from ..partitions.index import PartitionedIndex
from ..runtime.context import Context

Result = TypeVar("Result")


def load_if_it_fits(reader: Reader, costs: Costs, context: Context) -> Items | None:
    if context.is_remote:
        return None
    n_rows = reader.source.n_rows
    if n_rows is not None and context.fits(n_rows * costs.in_memory):
        return reader.load_all(context.workers)
    return reader.load(context.workers, context.budget / costs.in_memory)


@contextmanager
def build_on_disk(
    reader: Reader, costs: Costs, algorithm: str, context: Context
) -> Iterator[PartitionedIndex]:
    n_rows = reader.count_rows()
    plan = Plan.of(costs, context, n_rows)
    with context.open_store(n_rows * costs.on_disk(plan.partition_rows)) as store:
        yield PartitionedIndex.grow(reader, costs.spec, algorithm, plan, store, context)


def over_neighbors(
    reader: Reader,
    spec_for: SpecFor,
    rule: Rule,
    finish: Callable[[Parts], Result],
    algorithm: str,
    context: Context,
) -> Result:
    """Find the lists, give them to the method, and finish with the parts that result."""

    def lean_spec(n_points: int) -> ListSpec:
        return replace(spec_for(n_points), with_distances=rule.needs_distances)

    costs = Costs.of(reader, lean_spec(reader.source.n_rows or 2**31), rule.keeps_links)
    items = load_if_it_fits(reader, costs, context)
    if items is not None:
        need = len(items) * costs.in_memory

        def has_room(n_bytes: float) -> bool:
            return context.fits(need + n_bytes)

        found = find_neighborhood(
            reader.metric, items, lean_spec, algorithm, context.workers, has_room
        )
        parts = WholeInMemory(found, rule, context.workers)
        del items, found
        return finish(parts)
    n_rows = reader.count_rows()
    costs = replace(costs, spec=spec_for(n_rows))
    try:
        with build_on_disk(reader, costs, algorithm, context) as forest:
            spec = spec_for(int(forest.firsts[-1]) if costs.spec.keep_ties else n_rows)
            return finish(Partitions(forest, n_rows, spec, rule, context))
    except _core.NotAMetric:
        warn_not_a_metric()
        return over_neighbors(reader, spec_for, rule, finish, "scan", context)

"""The choice between memory and disk for everything that starts from neighbour lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from .. import _core
from ..data.reader import Reader
from ..graph.parts import Method, Parts, WholeInMemory
from ..graph.parts_on_disk import Partitions
from ..metrics.items import Items
from ..neighbors.lists import Rule
from ..neighbors.planner import warn_not_a_metric
from ..neighbors.repeats import RuleFor, find_neighborhood
from ..partitions.budget import Costs, Plan
from ..partitions.index import Forest
from ..runtime.context import Runner
from ..runtime.scratch import PathLike
from ..runtime.store import open_store

Result = TypeVar("Result")


def load_if_it_fits(reader: Reader, costs: Costs, runner: Runner) -> Items | None:
    if runner.is_remote:
        return None
    n_rows = reader.source.n_rows
    if n_rows is not None and runner.fits(n_rows * costs.in_memory):
        return reader.load_all(runner.workers)
    return reader.load(runner.workers, runner.budget / costs.in_memory)


@contextmanager
def grow_forest(
    reader: Reader, costs: Costs, algorithm: str, runner: Runner, scratch_dir: PathLike | None
) -> Iterator[Forest]:
    n_rows = reader.count_rows()
    plan = Plan.of(costs, runner, n_rows)
    with open_store(scratch_dir, n_rows * costs.on_disk(plan.partition_rows), runner) as store:
        yield Forest.grow(reader, costs.rule, algorithm, plan, store, runner)


def over_neighbors(
    reader: Reader,
    rule_for: RuleFor,
    method: Method,
    finish: Callable[[Parts], Result],
    algorithm: str,
    runner: Runner,
    scratch_dir: PathLike | None,
) -> Result:
    """Find the lists, give them to the method, and finish with the parts that result."""

    def lean_rule(n_points: int) -> Rule:
        return replace(rule_for(n_points), with_distances=method.needs_distances)

    costs = Costs.of(reader, lean_rule(reader.source.n_rows or 2**31), method.keeps_links)
    items = load_if_it_fits(reader, costs, runner)
    if items is not None:
        need = len(items) * costs.in_memory

        def has_room(n_bytes: float) -> bool:
            return runner.fits(need + n_bytes)

        found = find_neighborhood(
            reader.metric, items, lean_rule, algorithm, runner.workers, has_room
        )
        parts = WholeInMemory(found, method, runner.workers)
        del items, found
        return finish(parts)
    n_rows = reader.count_rows()
    costs = replace(costs, rule=rule_for(n_rows))
    try:
        with grow_forest(reader, costs, algorithm, runner, scratch_dir) as forest:
            rule = rule_for(int(forest.firsts[-1]) if costs.rule.keep_ties else n_rows)
            return finish(Partitions(forest, n_rows, rule, method, runner))
    except _core.search.NotAMetric:
        warn_not_a_metric()
        return over_neighbors(reader, rule_for, method, finish, "scan", runner, scratch_dir)

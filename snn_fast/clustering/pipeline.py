"""A fit, from top to bottom: items, lists, the graph, labels, and the model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple, Protocol

from ..data.reader import Reader
from ..graph.parts import FirstStep, Graph, GraphInMemory
from ..graph.parts_on_disk import GraphOnDisk
from ..neighbors.lists import ListSpec, SpecFor
from ..neighbors.neighborhood import Neighborhood, find_neighborhood
from ..neighbors.planner import announce_if_long, with_fallback
from ..partitions.budget import Costs, load_if_it_fits
from ..partitions.index import index_on_disk
from ..runtime.arrays import Array
from ..runtime.context import Context
from .label_map import Clustering
from .model import Model
from .representatives import pick_representatives

UNKNOWN_ROWS = 2**31  # stands in for the length of a stream that is yet to be read


class Rule(FirstStep, Protocol):
    """A way from the graph to clusters."""

    def automatic_k(self, n_points: int) -> int: ...

    def cluster(self, graph: Graph) -> Clustering: ...


class Fit(NamedTuple):
    spec: ListSpec
    clustering: Clustering
    representatives: Array
    model: Model | None  # None where only distances were given


def fit(
    given: Reader | Neighborhood, spec_for: SpecFor, rule: Rule, algorithm: str, context: Context
) -> Fit:
    """Cluster the items that a reader gives, or the points of lists that were found before."""
    with ExitStack() as scratch:
        if isinstance(given, Reader):
            graph = graph_of_items(given, spec_for, rule, algorithm, context, scratch)
        else:
            graph = GraphInMemory(given, rule, context.workers)
        clustering = rule.cluster(graph)
        representatives = pick_representatives(graph, clustering)
        model = None
        if isinstance(given, Reader):
            model = Model.of(given.metric, graph, clustering, algorithm, context)
        return Fit(graph.spec, clustering, representatives, model)


def graph_of_items(
    reader: Reader,
    spec_for: SpecFor,
    rule: Rule,
    algorithm: str,
    context: Context,
    scratch: ExitStack,
) -> Graph:
    """In memory if it fits, and else on disk, in a folder that lasts as long as `scratch`."""
    metric, workers = reader.metric, context.workers

    def lean_spec_for(n_points: int) -> ListSpec:
        spec = spec_for(n_points)
        return spec if rule.needs_distances else replace(spec, keeps="summaries")

    spec = lean_spec_for(reader.source.n_rows or UNKNOWN_ROWS)
    costs = Costs.of(reader, spec, rule.keeps_links, workers)
    items = load_if_it_fits(reader, costs, context)
    if items is not None:
        has_room = room_beside(len(items) * costs.in_memory, context)
        found = find_neighborhood(metric, items, lean_spec_for, algorithm, workers, has_room)
        del items
        return GraphInMemory(found, rule, workers)

    n_rows = reader.count_rows()
    costs = replace(costs, spec=spec_for(n_rows))

    def on_disk() -> Graph:
        scratch.close()  # of an attempt that failed
        index = scratch.enter_context(index_on_disk(reader, costs, algorithm, context))
        spec = spec_for(index.n_points if costs.spec.keep_ties else n_rows)
        n_threads = 1 if metric.properties.needs_gil and not context.is_remote else context.n_tasks
        announce_if_long(index.seconds, n_threads, metric, spec)
        return GraphOnDisk(index, n_rows, spec, rule, context)

    return with_fallback(metric, on_disk)


def room_beside(n_taken: float, context: Context) -> Callable[[float], bool]:
    return lambda n_bytes: context.fits(n_taken + n_bytes)

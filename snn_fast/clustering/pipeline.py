"""A fit, from top to bottom: items, lists, the graph, labels, and the model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from ..data.reader import Reader
from ..graph.parts import FirstStep, Graph, GraphInMemory
from ..graph.parts_on_disk import GraphOnDisk
from ..graph.strengths import Geometry
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.lists import ListSpec, SpecFor
from ..neighbors.neighborhood import Neighborhood, find_neighborhood
from ..neighbors.planner import announce_if_long, with_fallback
from ..partitions.budget import Costs, load_if_it_fits
from ..partitions.index import index_on_disk
from ..partitions.join import join_partitions
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.memory import TooLargeError
from .communities import Communities
from .grain import COPIES_K, Copies, Grain, find_grain, with_exact_copies, with_steps_filled
from .label_map import Clustering, Rule
from .membership import Scores, score_rows
from .model import Model
from .noise import KeepingLists, assign_noise
from .representatives import pick_representatives

UNKNOWN_ROWS = 2**31  # stands in for the length of a stream that is yet to be read
FRUGAL_ROWS = 250_000  # with no more, the disk is slower
FRUGAL_BYTES, FRUGAL_ROW_BYTES = 280_000_000, 80


class Fit(NamedTuple):
    spec: ListSpec
    clustering: Clustering
    scores: Scores
    representatives: Array
    model: Model | None  # None where only distances were given


class Job(NamedTuple):
    spec_for: SpecFor
    rule: Rule
    algorithm: str
    context: Context
    geometry: Geometry = Geometry()
    assigns_noise: bool = False
    is_frugal: bool = False  # it may use the disk although memory would do
    heeds_grain: bool = True

    @property
    def first_step(self) -> FirstStep:
        return KeepingLists(self.rule) if self.assigns_noise else self.rule


def fit(given: Reader | Neighborhood, job: Job) -> Fit:
    """Cluster the items that a reader gives, or the points of lists that were found before."""
    workers = job.context.workers
    with ExitStack() as scratch:
        if isinstance(given, Neighborhood):
            graph: Graph = GraphInMemory(given, job.first_step, workers)
            return finish(graph, job.rule.cluster(graph), None, job)
        graph = graph_of_items(given, job, scratch)
        clustering = job.rule.cluster(graph)
        grain = find_grain(given, graph, clustering, workers) if job.heeds_grain else None
        if grain is None:
            return finish(graph, clustering, given.metric, job)
    del graph, clustering
    job = job._replace(heeds_grain=False)
    return fit(without_grain(given, grain, job), job)


def finish(graph: Graph, clustering: Clustering, metric: Metric | None, job: Job) -> Fit:
    scores = score_rows(graph, clustering, job.geometry)
    if job.assigns_noise:
        clustering = assign_noise(graph, clustering)
    representatives = pick_representatives(graph, clustering)
    model = None
    if metric is not None:
        model = Model.of(metric, graph, clustering, job.algorithm, job.context)
    return Fit(graph.spec, clustering, scores, representatives, model)


def without_grain(reader: Reader, grain: Grain, job: Job) -> Reader:
    if grain.copy_distance is None:
        return with_steps_filled(reader, grain.steps)
    spec = ListSpec(COPIES_K, grain.copy_distance, keep_ties=True)
    copies = fit(reader, job._replace(spec_for=lambda _: spec, rule=Copies(), assigns_noise=False))
    return with_exact_copies(reader, copies.clustering.labels.of_row, copies.representatives)


def graph_of_items(reader: Reader, job: Job, scratch: ExitStack) -> Graph:
    """In memory if it fits, and else on disk, in a folder that lasts as long as `scratch`."""
    spec_for, rule, algorithm, context = job.spec_for, job.first_step, job.algorithm, job.context
    metric, workers = reader.metric, context.workers

    def lean_spec_for(n_points: int) -> ListSpec:
        spec = spec_for(n_points)
        return spec if rule.needs_distances else replace(spec, keeps="summaries")

    spec = lean_spec_for(reader.source.n_rows or UNKNOWN_ROWS)
    costs = Costs.of(reader, spec, rule.keeps_links, workers)
    items: Items | None
    if isinstance(job.rule, Communities):
        job.rule.require_rows(reader.count_rows(), spec.k, costs.in_memory)
        searching, items = context, reader.load_all(workers)
    else:
        searching = frugal(context, reader, costs) if job.is_frugal else context
        items = load_if_it_fits(reader, costs, searching)
    if items is not None:
        has_room = room_beside(len(items) * costs.in_memory, context)
        found = find_neighborhood(
            metric, items, lean_spec_for, algorithm, workers, has_room, counts=reader.counts
        )
        del items
        return GraphInMemory(found, rule, workers, metric)

    n_rows = reader.count_rows()
    costs = replace(costs, spec=spec_for(n_rows))

    def on_disk() -> Graph:
        scratch.close()  # of an attempt that failed
        index = scratch.enter_context(index_on_disk(reader, costs, algorithm, searching))
        spec = spec_for(index.n_points if costs.spec.keep_ties else n_rows)
        n_threads = 1 if metric.properties.needs_gil and not context.is_remote else context.n_tasks
        join = join_partitions(index, spec.max_distance, algorithm, searching)
        if join is None:
            announce_if_long(index.seconds, n_threads, metric, spec)
        return GraphOnDisk(index, n_rows, spec, rule, join, context)

    try:
        return with_fallback(metric, on_disk)
    except (OSError, TooLargeError):
        if searching is context:
            raise
    scratch.close()  # the disk was only a choice
    return graph_of_items(reader, job._replace(is_frugal=False), scratch)


def frugal(context: Context, reader: Reader, costs: Costs) -> Context:
    """Narrow rows are searched as fast in small partitions, and their links then stay on disk."""
    if costs.is_wide or not costs.keeps_links or context.is_remote:
        return context
    n_rows = reader.source.n_rows
    if n_rows is not None and n_rows <= FRUGAL_ROWS:
        return context
    limit = max(FRUGAL_BYTES, FRUGAL_ROW_BYTES * (n_rows or 0))
    return Context(context.workers, limit, context.scratch_dir) if context.fits(limit) else context


def room_beside(n_taken: float, context: Context) -> Callable[[float], bool]:
    return lambda n_bytes: context.fits(n_taken + n_bytes)

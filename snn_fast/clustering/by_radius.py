"""A fit by a radius alone: items, balls, leaders, labels, and the model."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ..data.reader import Reader
from ..graph.parts import RANKS, REACHES, WEIGHTS, Field, Graph, PointsInMemory
from ..graph.parts_on_disk import PointsOnDisk
from ..neighbors.balls import Balls, BallsAround, find_balls
from ..neighbors.lists import ListSpec
from ..neighbors.planner import announce_if_long, with_fallback
from ..partitions.balls import balls_on_disk
from ..partitions.budget import Costs, load_if_it_fits
from ..partitions.index import index_on_disk
from ..partitions.join import join_partitions
from ..runtime.arrays import Array
from ..runtime.context import Context
from .label_map import Clustering, Labels, number_rows
from .leaders import Crowd, RadiusRule, adopt_noise, drop_small_groups
from .membership import Scores
from .model import Model
from .pipeline import Fit

PROBED_K = 8  # routes are timed, and memory is planned, as if for lists of this length
LEADERS, ADOPTERS = Field("leaders"), Field("adopters")  # before and after noise is assigned


def fit_by_radius(
    given: Reader | BallsAround,
    rule: RadiusRule,
    radius: float,
    assigns_noise: bool,
    algorithm: str,
    context: Context,
) -> Fit:
    spec = ListSpec(PROBED_K, radius, keep_ties=True)
    with ExitStack() as scratch:
        if isinstance(given, Reader):
            graph, balls = _search(given, rule, spec, algorithm, context, scratch)
        else:
            graph, balls = PointsInMemory(given, context.workers), given.balls
        weights, ranks = _by_id(graph, WEIGHTS, np.int64), _by_id(graph, RANKS, np.uint64)
        symmetric = isinstance(given, Reader) and given.metric.properties.symmetric
        crowd = Crowd(balls, radius, symmetric, weights, ranks, graph.spill)
        leaders = rule.leaders(crowd)
        drop_small_groups(crowd, leaders, rule.min_size)
        clustering, representatives, group_rows = _label(graph, crowd, leaders, LEADERS, rule)
        scores = _scores(graph, clustering.labels.of_row, group_rows)
        if assigns_noise:
            adopt_noise(crowd, leaders)
            clustering, representatives, _ = _label(graph, crowd, leaders, ADOPTERS, rule)
        del crowd, balls, weights, ranks
        model = None
        if isinstance(given, Reader):
            for part in graph.parts:
                part.put(REACHES, np.full(part.n_points, radius))
            model = Model.of(given.metric, graph, clustering, algorithm, context)
        return Fit(spec, clustering, scores, representatives, model)


def _search(
    reader: Reader,
    rule: RadiusRule,
    spec: ListSpec,
    algorithm: str,
    context: Context,
    scratch: ExitStack,
) -> tuple[Graph, Balls]:
    """In memory if it fits, and else on disk, in a folder that lasts as long as `scratch`."""
    metric, workers, radius = reader.metric, context.workers, spec.max_distance
    costs = replace(Costs.of(reader, spec, False, workers), n_entries=spec.k)
    items = load_if_it_fits(reader, costs, context)
    if items is not None:
        room = context.budget - len(items) * replace(costs, n_entries=0).in_memory
        found = find_balls(metric, items, reader.counts, spec, rule.asks, room, algorithm, workers)
        return PointsInMemory(found, workers), found.balls

    def on_disk() -> tuple[Graph, Balls]:
        scratch.close()  # of an attempt that failed
        index = scratch.enter_context(index_on_disk(reader, costs, algorithm, context))
        graph = PointsOnDisk(index, reader.count_rows(), spec, context)
        join = join_partitions(index, radius, algorithm, context)
        if join is None:
            announce_if_long(index.seconds, context.n_tasks, metric, spec)
        return graph, balls_on_disk(index, radius, join, graph.spill, context)

    return with_fallback(metric, on_disk)


def _by_id(graph: Graph, field: Field, dtype: type) -> Array:
    if len(graph.parts) == 1:
        return graph.parts[0].get(field)
    values = graph.spill.zeros(graph.parts[0].n_ids, dtype)
    for part in graph.parts:
        values[part.first : part.first + part.n_points] = part.get(field, mapped=True)
        graph.spill.release()
    return values


def _label(
    graph: Graph, crowd: Crowd, leaders: Array, field: Field, rule: RadiusRule
) -> tuple[Clustering, Array, Array]:
    """Also each group's leader's first row, and its rows. At -1, those have 1 for noise."""
    for part in graph.parts:
        part.put(field, np.asarray(leaders[part.first : part.first + part.n_points]))
        graph.spill.release()
    of_row, numbers, sizes = number_rows(graph, field, len(leaders))
    representatives, rows = np.empty(len(sizes), np.int64), np.ones(len(sizes) + 1, np.float32)
    by_leader = crowd.group_rows(leaders)
    for part in graph.parts:
        ids = np.arange(part.first, part.first + part.n_points)
        own = np.flatnonzero(part.get(field) == ids)
        labels = numbers[ids[own]]
        representatives[labels], rows[labels] = part.first_rows()[own], by_leader[ids[own]]
        graph.spill.release()
    clustering = Clustering(Labels.of(of_row, sizes), field, None, leaders, numbers, rule.method)
    return clustering, representatives, rows


def _scores(graph: Graph, labels: Array, group_rows: Array) -> Scores:
    """A row is in a group or it is not. The smaller its group, the more isolated it is."""
    probabilities, outliers = (graph.spill.zeros(len(labels), np.float32) for _ in range(2))
    for step in graph.spill.steps(len(labels)):
        probabilities[step] = labels[step] >= 0
        outliers[step] = 1 / group_rows[labels[step]]
    return Scores(probabilities, outliers)

"""A few of the graph's points as items again, to measure what no list says."""

import numpy as np

from ..metrics.items import Items
from ..neighbors.pairwise import distances_between
from ..runtime.arrays import Array
from .parts import RANKS, Graph

MOST_MEASURED, MOST_IF_EXPENSIVE = 1000, 200


def items_of(graph: Graph, ranks: Array) -> Items:
    """The points of these ranks, in that order."""
    pieces, found = [], []
    for part in graph.parts:
        own = part.get(RANKS, mapped=True)
        if len(points := np.flatnonzero(np.isin(own, ranks))):
            index = part.index()
            assert index is not None
            pieces.append(index.points.items.take(points))
            found.append(own[points])
    held = np.concatenate(found)
    order = np.argsort(held)
    return Items.join(pieces).take(order[np.searchsorted(held[order], ranks)])


def distances_among(graph: Graph, ranks: Array) -> Array | None:
    """Their symmetric matrix, unless only distances were given, or these are too many."""
    metric = graph.metric
    if metric is None:
        return None
    if len(ranks) > (MOST_IF_EXPENSIVE if metric.properties.expensive else MOST_MEASURED):
        return None
    items = items_of(graph, ranks)
    space = metric.space(items, alike_everywhere=True)
    points = space.prepare(items, graph.workers)
    distances = distances_between(space, points, points, graph.workers)
    return np.minimum(distances, distances.T)

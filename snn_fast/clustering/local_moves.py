"""Rounds of local moves, in which all points choose at once, so that parts change nothing.

Each point has a label, and each label belongs to a community. A point that gains modularity in
another community takes the label of its strongest neighbour there.
"""

import numpy as np

from .._core.graph import merging, moves
from ..graph.adjacency import Adjacency, within_groups
from ..graph.basins import compact, look_up
from ..graph.parts import RANKS, Field, Graph, Part
from ..graph.strengths import StrongLinks
from ..runtime.arrays import Array
from ..runtime.threads import Workers, per_thread

EDGES = Field("edges")  # the links that points may move along
DEGREES = Field("degrees")  # their weight for each point
STANDINGS = Field("standings")  # what a round needs to know of each point
STANDING = np.dtype([("label", np.int32), ("community", np.int32), ("volume", np.int64)])


def keep_edges(part: Part, workers: Workers, groups: Field) -> None:
    """From now on, points move within these groups."""
    edges = within_groups(StrongLinks(part, workers), part.around(groups), part.n_points)
    part.put(EDGES, tuple(edges))
    part.put(DEGREES, edges.totals(workers))


def move(
    graph: Graph,
    labels: Field,
    n_labels: int,
    communities: Array | None,
    resolution: float,
    n_rounds: int,
) -> Field:
    """Returns the field with the new labels. Without `communities`, each label is one."""
    n_idle = 0
    for number in range(n_rounds):
        total = _put_standings(graph, labels, n_labels, communities)
        if number:
            for part in graph.parts:
                part.discard(labels)
        labels = Field(f"{labels.partition('.')[0]}.{number}")
        settings = (labels, n_labels, resolution / max(total, 1), number % 2 == 0)
        n_moved = sum(graph.map(_move, *settings, phase="moving points"))
        for part in graph.parts:
            part.discard(STANDINGS)
        n_idle = 0 if n_moved else n_idle + 1
        if n_idle == 2:  # one round in each direction
            break
    return labels


def _put_standings(graph: Graph, labels: Field, n_labels: int, communities: Array | None) -> int:
    """Returns the volume of all."""

    def communities_of(own: Array) -> Array:
        return own if communities is None else look_up(communities, own)

    volumes = graph.spill.zeros(n_labels, np.int64)
    total = 0
    for part in graph.parts:
        degrees = part.get(DEGREES, mapped=True)
        merging.tally(communities_of(part.get(labels)), degrees, volumes)
        total += int(degrees.sum())
        graph.spill.release()
    for part in graph.parts:
        standings = np.empty(part.n_points, STANDING)
        standings["label"] = own = part.get(labels)
        standings["community"] = theirs = np.maximum(communities_of(own), 0)
        standings["volume"] = volumes.take(theirs)
        part.put(STANDINGS, standings)
        graph.spill.release()
    return total


def _move(
    part: Part, workers: Workers, moved: Field, n_labels: int, rate: float, to_larger: bool
) -> int:
    standings = part.around(STANDINGS)
    present, communities = compact(np.ascontiguousarray(standings["community"]), n_labels)
    volumes = np.zeros(len(present), np.int64)
    volumes[communities] = standings["volume"]
    edges = Adjacency(*part.get(EDGES, mapped=True))
    points = (part.get(DEGREES, mapped=True), part.around(RANKS), communities)
    leaders = np.empty(part.n_points, np.int32)
    room = per_thread(
        lambda: (np.zeros(len(volumes), np.int64), np.empty(len(volumes) + 1, np.int32))
    )

    def choose(start: int, stop: int) -> None:
        moves.choose_leaders(
            *edges, *points, volumes, rate, to_larger, *room(), leaders, start, stop
        )

    workers.cover(part.n_points, 4096, 1 << 16, choose)
    part.put(moved, standings["label"].take(leaders))
    return int(np.count_nonzero(leaders != np.arange(part.n_points)))

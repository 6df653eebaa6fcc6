"""Labels for the rows that a rule leaves as noise."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ..graph.links import Linker
from ..graph.parts import Field, FirstStep, Graph, Part
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import gather_runs, offsets_of
from ..runtime.threads import Workers
from .label_map import NOISE, Clustering, LabelMap, Labels, number_rows

LISTED = Field("listed")  # where each list starts, and the points on the lists, nearest first
ASSIGNED = Field("assigned")


@dataclass(frozen=True)
class KeepingLists:
    """A rule's first step, which also keeps the lists for `assign_noise`."""

    rule: FirstStep
    needs_distances = keeps_links = True  # the lists take about as much room as links

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker | None:
        return self.rule.linker(spec, symmetric)

    def begin(self, part: Part, lists: Lists, spec: ListSpec, linker: Any, workers: Workers) -> Any:
        offsets = offsets_of(lists.counts)
        part.put(LISTED, (offsets, gather_runs(lists.points, lists.starts, offsets)))
        return self.rule.begin(part, lists, spec, linker, workers)


def assign_noise(graph: Graph, found: Clustering) -> Clustering:
    """In rounds, noise takes the label of the nearest listed point that has one.

    A point from which no chain of lists leads to a cluster is a cluster by itself.
    """
    if found.labels.n_clustered == graph.n_rows:
        return found
    field = Field(f"{ASSIGNED}.0")
    for part in graph.parts:
        part.put(field, found.of_points(part))
    for number in count(1):
        old, field = field, Field(f"{ASSIGNED}.{number}")
        n_assigned = sum(graph.map(_spread, old, field, phase="assigning noise"))
        for part in graph.parts:
            part.discard(old)
        if not n_assigned:
            break

    n_labels = found.labels.n_clusters
    for part in graph.parts:
        labels = part.get(field).copy()
        alone = np.flatnonzero(labels == NOISE)
        labels[alone] = n_labels + np.arange(len(alone))
        n_labels += len(alone)
        part.put(ASSIGNED, labels)
    of_row, numbers, rows = number_rows(graph, ASSIGNED, n_labels)
    same = LabelMap(n_labels, graph.spill).roots
    labels = Labels.of(of_row, rows)
    return Clustering(labels, ASSIGNED, None, same, numbers, found.method, found.reaches)


def _spread(part: Part, workers: Workers, old: Field, new: Field) -> int:
    labels = part.get(old).copy()
    offsets, listed = part.get(LISTED, mapped=True)
    noise = np.flatnonzero(labels == NOISE)
    bounds = offsets_of(offsets[noise + 1] - offsets[noise])
    theirs = part.values_of(old, gather_runs(listed, offsets[noise], bounds))
    entries = np.flatnonzero(theirs != NOISE)
    owners, firsts = np.unique(np.searchsorted(bounds, entries, "right") - 1, return_index=True)
    labels[noise[owners]] = theirs[entries[firsts]]
    part.put(new, labels)
    return len(owners)

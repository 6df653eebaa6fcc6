"""How firmly each row belongs to its cluster, and how far a cluster reaches for new items.

Both hold a point's looseness, its mean distance to its listed rows, against its cluster's. Every
graph has that, so they work under any rule.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._core.graph import merging
from ..graph.parts import LOOSENESS, REACHES, WEIGHTS, Field, Graph, Part
from ..graph.strengths import NEAREST, Geometry
from ..runtime.arrays import Array
from ..runtime.threads import ranges
from .densities import dimension_of, trust_in_density
from .label_map import NOISE, REACH_ALLOWANCE, Clustering

UNIT = 1 << 16  # of the logs and shares that are summed, so that their order does not matter
HALFWAY = 3  # times the usual looseness: an outlier score of 0.5

RUN = 1 << 16  # points

SCORES = Field("scores")  # a probability and an outlier score, two float32 in one uint64
FIRM_REACHES = Field("firm_reaches")


class Scores(NamedTuple):
    """For each row."""

    probabilities: Array
    outliers: Array


class _Norms:
    """The usual looseness of each cluster, as a log length. At -1 is that of all the data."""

    def __init__(self, graph: Graph, clustering: Clustering, geometry: Geometry) -> None:
        self._power = 0.5 if geometry.squared else 1
        self.least = min(map(_least_looseness, graph.parts))
        self.least = self.least if self.least < np.inf else 1.0
        n_clusters = clustering.labels.n_clusters
        rows, totals = graph.spill.zeros((2, n_clusters + 1), np.int64)
        evenness, lock = [], threading.Lock()

        def add_up(part: Part, labels: Array, run: slice) -> None:
            looseness, reaches = (part.get(f, mapped=True)[run] for f in (LOOSENESS, REACHES))
            weights = part.get(WEIGHTS, mapped=True)[run].copy() if part.has_weights else None
            logs = (self.logs(looseness) * UNIT).astype(np.int64)
            if weights is not None:
                logs *= weights
            shares = np.divide(looseness, reaches, np.ones(len(logs)), where=reaches > looseness)
            evenness.append(int((shares * UNIT).astype(np.int64).sum()))
            with lock:
                merging.tally(labels, weights, rows)
                merging.tally(labels, logs, totals)
                rows[NOISE] += len(logs) if weights is None else weights.sum()
                totals[NOISE] += logs.sum()

        _each_run(graph, clustering, add_up)
        self.rows = rows.astype(np.float32)
        self.means = totals.astype(np.float32) / np.maximum(self.rows, 1) / UNIT
        # A point's looseness counts its own row too, at no distance.
        mean_evenness = sum(evenness) / graph.parts[0].n_ids / UNIT * (1 + 1 / graph.spec.k)
        self.dimension = dimension_of(mean_evenness) / self._power

    def logs(self, looseness: Array) -> Array:
        logs = np.log(np.maximum(looseness, self.least))
        logs -= math.log(self.least)
        return self._power * logs.astype(np.float32)

    def distances(self, logs: Array) -> Array:
        return np.exp(logs.astype(np.float64) / self._power + math.log(self.least))


def _least_looseness(part: Part) -> float:
    looseness = part.get(LOOSENESS, mapped=True)
    least = float(looseness.min())
    return least or float(looseness.min(where=looseness > 0, initial=np.inf))


def _each_run(
    graph: Graph,
    clustering: Clustering,
    work: Callable[[Part, Array, slice], Any],
    field: Field | None = None,
) -> None:
    """Call `work` on every thread, with runs of points that stay in cache, and their labels.

    What it returns for a part's runs becomes the field.
    """
    for part in graph.parts:
        labels = clustering.of_points(part)
        runs = [slice(*run) for run in ranges(part.n_points, RUN)]
        found = graph.workers.map(lambda run: work(part, labels[run], run), runs)  # noqa: B023
        if field is not None:
            part.put(field, np.concatenate(found))
        graph.spill.release()


def score_rows(graph: Graph, clustering: Clustering, geometry: Geometry) -> Scores:
    norms = _Norms(graph, clustering, geometry)
    of_all = norms.means[NOISE]
    # A cluster that is smaller than a list says little of what is usual.
    say = np.minimum(norms.rows / np.float32(graph.spec.k), 1) ** 2
    usual = of_all + say * (norms.means - of_all)
    # In many dimensions odd items gather in loose clusters of their own, and so they are held
    # against all the data.
    trust = np.float32(trust_in_density(norms.dimension))
    halfway = of_all + trust * (usual - of_all) + np.float32(math.log(HALFWAY))

    def score(part: Part, homes: Array, run: slice) -> Array:
        logs = norms.logs(part.get(LOOSENESS, mapped=True)[run])
        firmness = np.exp(2 * np.minimum(usual.take(homes) - logs, 0))
        if clustering.inside is not None:
            firmness *= part.get(clustering.inside, mapped=True)[run]
        scores = np.empty((len(logs), 2), np.float32)
        scores[:, 0], scores[:, 1] = firmness, (1 + np.tanh(logs - halfway.take(homes))) / 2
        return scores.view(np.uint64).ravel()

    _each_run(
        graph, replace(clustering, partial=clustering.homes or clustering.partial), score, SCORES
    )
    probabilities, outliers = (graph.spill.zeros(graph.n_rows, np.float32) for _ in range(2))
    labels = clustering.labels.of_row
    for rows, pairs in graph.by_row(SCORES, None):
        scores = pairs.view(np.float32).reshape(-1, 2)
        np.multiply(scores[:, 0], labels[rows] >= 0, out=probabilities[rows])
        outliers[rows] = scores[:, 1]
        graph.spill.release()
    return Scores(probabilities, outliers)


def limit_reaches(graph: Graph, clustering: Clustering, geometry: Geometry) -> Field:
    """Reaches that admit no item which is unlike all of a cluster.

    That is one farther from it than any member is from its nearest neighbour, and than members
    usually are from those they list. In many dimensions everything is within twice a reach.
    """
    norms = _Norms(graph, clustering, geometry)
    loneliest = graph.spill.zeros(clustering.labels.n_clusters + 1, np.float64)
    for part in graph.parts:
        np.maximum.at(loneliest, clustering.of_points(part), part.get(NEAREST))
        graph.spill.release()
    limits = np.maximum(geometry.distances(loneliest), norms.distances(norms.means))
    limits = np.minimum(limits, geometry.ceiling * (1 - 1e-6)) / REACH_ALLOWANCE

    def limit(part: Part, labels: Array, run: slice) -> Array:
        return np.minimum(part.get(REACHES, mapped=True)[run], limits.take(labels))

    _each_run(graph, clustering, limit, FIRM_REACHES)
    return FIRM_REACHES


def inside_shares(crossing: Array, totals: Array) -> Array:
    return (1 - crossing / np.maximum(totals, 1)).astype(np.float32)

"""How firmly each row belongs to its cluster, and how far a cluster reaches for new items.

Both hold a point's looseness, its mean distance to its listed rows, against its cluster's. Every
graph has that, so they work under any rule.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.graph import merging
from ..graph.parts import LOOSENESS, REACHES, WEIGHTS, Field, Graph, Part
from ..graph.strengths import NEAREST, Geometry
from ..runtime.arrays import Array
from .densities import dimension_of, trust_in_density
from .label_map import REACH_ALLOWANCE, Clustering

UNIT = 1 << 16  # of the logs and shares that are summed, so that their order does not matter
HALFWAY = 3  # times the usual looseness: an outlier score of 0.5

SCORES = Field("scores")
SCORE = np.dtype([("probability", np.float32), ("outlier", np.float32)])
FIRM_REACHES = Field("firm_reaches")


class Scores(NamedTuple):
    """For each row."""

    probabilities: Array
    outliers: Array


class _Norms:
    """The usual looseness of each cluster, as a log length."""

    def __init__(self, graph: Graph, clustering: Clustering, geometry: Geometry) -> None:
        self._power = 0.5 if geometry.squared else 1
        self.least = min(map(_least_looseness, graph.parts))
        self.least = self.least if self.least < np.inf else 1.0
        n_clusters = clustering.labels.n_clusters
        self._rows, self._totals = graph.spill.zeros((2, max(n_clusters, 1)), np.int64)
        total = n_rows = 0
        for part in graph.parts:
            labels = clustering.of_points(part)
            weights = part.get(WEIGHTS) if part.has_weights else None
            logs = (self.of_points(part) * UNIT).astype(np.int64)
            if weights is not None:
                logs *= weights
            merging.tally(labels, weights, self._rows)
            merging.tally(labels, logs, self._totals)
            total += int(logs.sum())
            n_rows += part.n_points if weights is None else int(weights.sum())
            graph.spill.release()
        self.of_all = total / n_rows / UNIT

    def of_points(self, part: Part) -> Array:
        logs = np.log(np.maximum(part.get(LOOSENESS), self.least)) - math.log(self.least)
        return self._power * logs.astype(np.float32)

    def rows_of(self, labels: Array) -> Array:
        return self._rows.take(labels, mode="clip").astype(np.float32)

    def of_clusters(self, labels: Array) -> Array:
        """Noise is held against all the data."""
        totals = self._totals.take(labels, mode="clip").astype(np.float32)
        means = totals / np.maximum(self.rows_of(labels), 1) / UNIT
        return np.where(labels < 0, np.float32(self.of_all), means)

    def distances(self, logs: Array) -> Array:
        return np.exp(logs.astype(np.float64) / self._power + math.log(self.least))


def _least_looseness(part: Part) -> float:
    looseness = part.get(LOOSENESS, mapped=True)
    return float(looseness.min(where=looseness > 0, initial=np.inf))


def _dimension(graph: Graph, geometry: Geometry) -> float:
    total = n_points = 0
    for part in graph.parts:
        looseness, reaches = part.get(LOOSENESS), part.get(REACHES)
        evenness = np.divide(looseness, reaches, np.ones(len(reaches)), where=reaches > looseness)
        total += int((evenness * UNIT).astype(np.int64).sum())
        n_points += part.n_points
    # A point's looseness counts its own row too, at no distance.
    dimension = dimension_of(total / n_points / UNIT * (1 + 1 / graph.spec.k))
    return 2 * dimension if geometry.squared else dimension


def score_rows(graph: Graph, clustering: Clustering, geometry: Geometry) -> Scores:
    norms = _Norms(graph, clustering, geometry)
    trust = trust_in_density(_dimension(graph, geometry))
    for part in graph.parts:
        labels = clustering.of_points(part)
        homes = labels if clustering.homes is None else clustering.of_points(part, clustering.homes)
        logs, usual = norms.of_points(part), norms.of_clusters(homes)
        # A cluster that is smaller than a list says little of what is usual.
        say = np.minimum(norms.rows_of(homes) / np.float32(graph.spec.k), 1) ** 2
        usual = norms.of_all + say * (usual - norms.of_all)
        scores = np.empty(part.n_points, SCORE)
        scores["probability"] = np.exp(2 * np.minimum(usual - logs, 0)) * (labels >= 0)
        if clustering.inside is not None:
            scores["probability"] *= part.get(clustering.inside)
        # In many dimensions odd items gather in loose clusters of their own, and so they are held
        # against all the data.
        standard = norms.of_all + trust * (usual - norms.of_all)
        scores["outlier"] = (1 + np.tanh(logs - standard - math.log(HALFWAY))) / 2
        part.put(SCORES, scores)
        graph.spill.release()
    probabilities, outliers = (graph.spill.zeros(graph.n_rows, np.float32) for _ in range(2))
    labels = clustering.labels.of_row
    for rows, scores in graph.by_row(SCORES, None):
        probabilities[rows] = scores["probability"] * (labels[rows] >= 0)  # some may be surplus
        outliers[rows] = scores["outlier"]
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
    for part in graph.parts:
        labels = clustering.of_points(part)
        usual = norms.distances(norms.of_clusters(labels))
        limits = np.maximum(geometry.distances(loneliest.take(labels)), usual)
        limits = np.minimum(limits, geometry.ceiling * (1 - 1e-6))
        part.put(FIRM_REACHES, np.minimum(part.get(REACHES), limits / REACH_ALLOWANCE))
        graph.spill.release()
    return FIRM_REACHES


def inside_shares(crossing: Array, totals: Array) -> Array:
    return (1 - crossing / np.maximum(totals, 1)).astype(np.float32)

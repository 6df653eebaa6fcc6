"""A real item for each cluster: the one whose listed rows lie closest around it."""

import numpy as np

from .._core.graph.summaries import keep_tightest
from ..graph.parts import LOOSENESS, Field, Graph, Part
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import Workers
from .label_map import Clustering

TIGHTEST = Field("tightest")  # for each partial label: its least looseness, and that row


def pick_representatives(graph: Graph, clustering: Clustering) -> Array:
    """Each cluster's row with the least looseness, and of several the first."""
    graph.map(_find_tightest, clustering.partial)
    n_clusters = clustering.labels.n_clusters
    least, chosen = np.full(n_clusters, np.inf), np.zeros(n_clusters, np.int64)
    for part in graph.parts:
        looseness, rows = part.get(TIGHTEST)
        keep_tightest(clustering.numbers_in(part)[: len(rows)], looseness, rows, least, chosen)
        graph.spill.release()
    if (is_surplus := np.isinf(least)).any():  # such a row is a cluster by itself, with no point
        labels, is_surplus = clustering.labels.of_row, np.append(is_surplus, False)
        for step in graph.spill.steps(len(labels)):
            rows = step.start + np.flatnonzero(is_surplus[labels[step]])
            chosen[labels[rows]] = rows
        release(labels)
    return chosen


def _find_tightest(part: Part, workers: Workers, partial: Field) -> None:
    labels = part.get(partial, mapped=True)
    count = int(labels.max()) + 1
    least, rows = np.full(count, np.inf), np.zeros(count, np.int64)
    keep_tightest(labels, part.get(LOOSENESS, mapped=True), part.first_rows(), least, rows)
    part.put(TIGHTEST, (least, rows))

"""A real item for each cluster: the one whose listed rows lie closest around it."""

import numpy as np

from .._core import basins as kernels
from ..arena import release
from ..items import Array
from ..neighbors.lists import Lists, Rule
from ..threads import Workers
from .parts import Part, Parts


class Representatives:
    needs_distances, keeps_links = True, False

    def linker(self, rule: Rule, symmetric: bool) -> None:
        return None

    def begin(self, part: Part, lists: Lists, rule: Rule, linker: None, workers: Workers) -> None:
        listed_weights = part.weights_of(lists.points) if part.has_repeats else None
        scores = np.empty(part.n_points)
        kernels.mean_row_distances(
            lists.starts, lists.counts, lists.distances, part.get("weights"), listed_weights,
            rule.k, rule.max_distance, scores,
        )  # fmt: skip
        part.put("scores", scores)


def pick_representatives(parts: Parts, labels: Array, n_clusters: int) -> Array:
    """Each cluster's row with the lowest score, and of several the first."""
    best, chosen = np.full(n_clusters, np.inf), np.zeros(n_clusters, np.int64)
    for rows, scores in parts.by_row("scores", np.finfo(np.float64).max):
        kernels.keep_lowest(labels[rows], scores, rows.start, best, chosen)
        release(labels)
    return chosen

"""A real item for each cluster: the one whose listed rows lie closest around it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.graph import basins as kernels
from ..graph.links import Linker
from ..graph.parts import Part, Parts, Rule, summarize_lists
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import Workers


@dataclass(frozen=True)
class Representatives:
    """Scores each point, and then hands the lists on to another method if there is one."""

    other: Rule | None = None
    needs_distances = True

    @property
    def keeps_links(self) -> bool:
        return self.other is not None and self.other.keeps_links

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker | None:
        return self.other.linker(spec, symmetric) if self.other else None

    def begin(self, part: Part, lists: Lists, spec: ListSpec, linker: Any, workers: Workers) -> Any:
        scores = np.empty(part.n_points)
        summarize_lists(kernels.mean_row_distances, part, lists, spec, scores, workers)
        part.put("scores", scores)
        return self.other and self.other.begin(part, lists, spec, linker, workers)


def pick_representatives(parts: Parts, labels: Array, n_clusters: int) -> Array:
    """Each cluster's row with the lowest score, and of several the first."""
    best, chosen = np.full(n_clusters, np.inf), np.zeros(n_clusters, np.int64)
    for rows, scores in parts.by_row("scores", np.finfo(np.float64).max):
        kernels.keep_lowest(labels[rows], scores, rows.start, best, chosen)
        release(labels)
    return chosen

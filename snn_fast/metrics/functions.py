"""What Python and compiled functions share: only the user can vouch that one is a metric."""

import math

import numpy as np

from .. import _core
from ..runtime.arrays import Array
from .base import Metric, Prepared, Properties, Space
from .items import Items

SPOT_CHECKED = 16  # items whose distances a function must first get right
RELATIVE_ERROR = 1e-6  # of a distance that was worked out in float32
# An absolute error of more than this fraction of the longer distances is not rounding.
MOST_ROUNDING = 0.1
# A margin in units of the largest error seen. A triangle has three sides, which seldom all err as
# much as they can, and a sample seldom shows the worst.
MARGIN_ERRORS = 4


def rounding_margin(distances: Array) -> float:
    """By how much rounding may break the triangle inequality, going by a square of distances.

    A function such as RMSD takes the root of a difference of large sums. The error of its square
    is then much the same at any distance, and shows where d(a, a) is not 0 or d(a, b) is not
    d(b, a). The root of that error is the most by which a distance is off, as happens near zero.
    """
    if not (longer := np.quantile(distances, 0.75)):
        return 0.0
    squares = (distances / longer) ** 2
    lopsided = squares - squares.T * (1 + 2 * RELATIVE_ERROR)
    error = math.sqrt(max(lopsided.max(), squares.diagonal().max()))
    return float(MARGIN_ERRORS * error * longer) if error <= MOST_ROUNDING else 0.0


class UserMetric(Metric):
    name = "callable"
    properties = Properties(symmetric=False, triangle=False, needs_gil=True, expensive=True)
    margin = 0.0  # the widest `rounding_margin` that a spot check has found

    def trust(self) -> None:
        self.properties = self.properties._replace(symmetric=True, triangle=True)

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return FunctionSpace(self)

    def measure_to(self, points: Array, paths: Array | None) -> _core.Measure:
        raise NotImplementedError


class FunctionSpace(Space):
    """The bound terms, once a tree is built, are each point's distances to its vantage points."""

    route = "tree"

    def __init__(self, metric: UserMetric) -> None:
        self.metric = metric
        self.properties = metric.properties

    def spot_check(self, prepared: Prepared) -> None:
        n = len(prepared.items)
        sample = prepared.take(np.arange(0, n, -(-n // SPOT_CHECKED)))
        distances = np.empty((len(sample.items), len(sample.items)))
        self.measure(sample, sample).pairwise(distances)
        margin = max(self.metric.margin, rounding_margin(distances))
        detours = (distances[:, :, None] + distances[None, :, :]).min(axis=1)
        if (np.maximum(distances, distances.T) > detours * (1 + RELATIVE_ERROR) + margin).any():
            raise _core.NotAMetric
        self.metric.margin = margin

    def measure_to(self, points: Prepared) -> _core.Measure:
        paths = None if points.bound_terms is None else points.bound_terms.values
        return self.metric.measure_to(points.items.values, paths)

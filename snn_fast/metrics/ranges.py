"""A column's range, without its wild cells, from one pass in chunks."""

import numpy as np

from ..runtime.arrays import Array

KEPT = 8  # distinct values at each end
WILD_GAP = 2  # times the range of all the other values
WILD_SHARE = 0.01  # of the cells, at most; one cell may always be wild
FEWEST_CELLS = 20  # for any to be wild


class Extremes:
    """The least and the greatest distinct values of a column, and how often each came."""

    def __init__(self) -> None:
        self.values, self.counts = np.empty(0), np.empty(0, np.int64)
        self.n_cells = 0

    def add(self, numbers: Array) -> None:
        """They must be finite."""
        self.n_cells += len(numbers)
        for piece in (numbers[:256], numbers[256:]):  # the first rules out most of the second
            if len(self.values) == 2 * KEPT:
                piece = piece[(piece <= self.values[KEPT - 1]) | (piece >= self.values[KEPT])]
            if len(piece):
                self._merge(*np.unique(piece, return_counts=True))

    def _merge(self, values: Array, counts: Array) -> None:
        values, places = np.unique(np.append(self.values, _ends(values)), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, _ends(counts))).astype(np.int64)
        self.values, self.counts = _ends(values), _ends(counts)

    def whole(self) -> tuple[float, float]:
        if not self.n_cells:
            return np.inf, -np.inf
        return float(self.values[0]), float(self.values[-1])

    def tame(self) -> tuple[float, float]:
        """The narrowest range that leaves out only a few values, each far from all that stay."""
        values, counts, n = self.values, self.counts, len(self.values)
        best = self.whole()
        if self.n_cells < FEWEST_CELLS:
            return best
        most = max(1, WILD_SHARE * self.n_cells)
        below, above = np.cumsum(counts) - counts, np.cumsum(counts[::-1])[::-1] - counts
        for first in np.flatnonzero(below[:KEPT] <= most):
            for last in n - 1 - np.flatnonzero(above[::-1][:KEPT] <= most):
                span = values[last] - values[first]
                gaps = [values[first] - values[first - 1]] if first else []
                gaps += [values[last + 1] - values[last]] if last < n - 1 else []
                if gaps and 0 < WILD_GAP * span < min(gaps) and span < best[1] - best[0]:
                    best = float(values[first]), float(values[last])
        return best


def _ends(array: Array) -> Array:
    return array if len(array) <= 2 * KEPT else np.append(array[:KEPT], array[-KEPT:])

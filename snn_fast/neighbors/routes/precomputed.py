"""Neighbour lists from distances that the user brings, with no search."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ... import _core
from ...data.sources import Sliced, Source, join_chunks
from ...metrics.validation import numeric_rows, refuse_rows
from ...runtime.arrays import Array
from ...runtime.threads import Workers, ranges
from ..balls import Balls, BallsAround, Pairs, StoredBalls, as_lists, within
from ..collecting import choose, collect
from ..lists import WITHIN, Lists, ListSpec
from ..neighborhood import Layout, Neighborhood
from ..repeats import check_count
from .base import PHASE

BAD_DISTANCE = "has a distance that is NaN, -inf or negative. Negative values in data are refused"
ONE_TRIANGLE = (
    "only one triangle of the precomputed matrix is filled in; mirror it, as D + D.T does where"
    " the other holds zeros"
)
ROUNDING = 1e-4  # of the largest distance: a value no farther below 0 than this is 0
FARTHEST = np.finfo(np.float64).max / 2  # a δ that leaves out only the infinite distances
BLOCK_CELLS = 1 << 17
# A graph in which this share of the rows are all as short as its shortest has that many nearest.
CUT_OFF_SHARE = 0.1


class Precomputed:
    n_points: int
    # The most neighbours that the distances are known to hold for every point.
    depth: float = math.inf

    def neighborhood(self, spec: ListSpec, workers: Workers) -> Neighborhood:
        if spec.k > self.depth:
            raise ValueError(
                f"the precomputed graph has {self.depth} neighbours a row, so it cannot serve"
                f" n_neighbors={spec.k}; lower n_neighbors to {self.depth}, or make a larger graph"
            )
        layout = self._layout(spec)
        lists = self._lists(spec, layout.ranks, layout.ranks if spec.keep_ties else None, workers)
        return Neighborhood(**vars(layout), lists=lists)

    def balls(self, radius: float, workers: Workers) -> BallsAround:
        if self.depth < math.inf:
            raise ValueError(
                f"the precomputed graph's rows end at {self.depth} neighbours, and this rule needs"
                f" all within max_distance={radius:g}; make it with radius_neighbors_graph, or"
                " use method='hierarchy'"
            )
        layout = self._layout(ListSpec(1, radius))
        return BallsAround(**vars(layout), balls=self._balls(radius, workers))

    def _layout(self, spec: ListSpec) -> Layout:
        rows = np.arange(self.n_points, dtype=np.int32)
        return Layout(spec, rows.astype(np.uint64), rows, rows, symmetric=False)

    def _balls(self, radius: float, workers: Workers) -> Balls:
        raise NotImplementedError

    def _lists(
        self, spec: ListSpec, ranks: Array, own_ranks: Array | None, workers: Workers
    ) -> Lists:
        raise NotImplementedError


def open_precomputed(source: Source, max_distance: float) -> Precomputed:
    if not isinstance(source, Sliced):
        source = Sliced(join_chunks(list(source.chunks()) or [[]]))
    if not source.n_rows:
        raise ValueError("X has 0 rows (0 samples), and at least 1 is needed")
    head = source.read(0, 1)
    if not issparse(head) and np.ndim(head) == 1:
        source = Sliced(Condensed(np.asarray(source.read(0, source.n_rows))))
        head = source.read(0, 1)
    check_count(source.n_rows)
    width = (head if issparse(head) else numeric_rows(head, "precomputed")).shape[1]
    if width != source.n_rows:
        raise ValueError(
            f"metric='precomputed' needs a square matrix, and this is {source.n_rows} x {width}"
        )
    return SparseGraph(source.data, max_distance) if issparse(head) else Matrix(source)


def as_distances(values: Array, max_distance: float) -> Array:
    """A float64 copy, in which a value that only its own precision puts beyond δ is δ."""
    distances = np.add(values, 0.0, dtype=np.float64, order="C")  # which also turns -0.0 into 0.0
    if values.dtype.kind == "f" and values.itemsize < 8 and max_distance < math.inf:
        rounded_up = max_distance * (1 + float(np.finfo(values.dtype).eps))
        distances[(max_distance < distances) & (distances <= rounded_up)] = max_distance
    return distances


def clear_rounding(distances: Array) -> Array:
    """Raise to 0 what rounding put just below it. Returns where the bad distances are."""
    largest = distances.max(axis=-1, where=np.isfinite(distances), initial=0, keepdims=True)
    is_bad = ~(distances >= -ROUNDING * largest)
    np.maximum(distances, 0, out=distances)
    return is_bad


class Condensed:
    """The rows of the square matrix for which a vector from SciPy's `pdist` stands."""

    def __init__(self, vector: Array) -> None:
        n = (1 + math.isqrt(1 + 8 * len(vector))) // 2
        if n * (n - 1) != 2 * len(vector):
            raise ValueError(
                f"metric='precomputed' needs a square matrix, or a condensed vector of"
                f" n(n - 1)/2 distances, and this vector has {len(vector):,}"
            )
        self.vector = vector
        self.shape = (n, n)
        self._points = np.arange(n)
        # The distance from i to a later j lies at `_bases[i] + j`.
        self._bases = self._points * (2 * n - self._points - 3) // 2 - 1

    def __getitem__(self, rows: slice) -> Array:
        own = self._points[rows, None]
        places = np.where(own < self._points, self._bases[own] + self._points, self._bases + own)
        return self.vector[places]  # with anything at all on the diagonal


class Matrix(Precomputed):
    """An infinite distance means that two points are not neighbours."""

    def __init__(self, source: Sliced) -> None:
        self.source = source
        self.n_points = source.n_rows
        self._block_rows = max(1, BLOCK_CELLS // self.n_points)
        if self._is_blank(upper=True) != self._is_blank(upper=False):
            raise ValueError(ONE_TRIANGLE)

    def _rows(self, start: int, stop: int) -> Array:
        return numeric_rows(self.source.read(start, stop), "precomputed")

    def _distances(self, start: int, stop: int, max_distance: float) -> Array:
        rows = as_distances(self._rows(start, stop), max_distance)
        np.fill_diagonal(rows[:, start:], 0)
        if not rows.min() >= 0:
            refuse_rows(clear_rounding(rows), start, BAD_DISTANCE)
        return rows

    def _balls(self, radius: float, workers: Workers) -> Balls:
        def pairs_of(block: tuple[int, int]) -> Pairs:
            rows = self._distances(*block, radius)
            np.fill_diagonal(rows[:, block[0] :], np.inf)
            queries, points = np.array(np.nonzero(rows <= radius * WITHIN), np.int32, order="C")
            return Pairs(queries + block[0], points, rows[queries, points])

        found = workers.map(pairs_of, ranges(self.n_points, self._block_rows), PHASE)
        return StoredBalls(as_lists(found, self.n_points), symmetric=False)

    def _is_blank(self, upper: bool) -> bool:
        """Whether a triangle holds no distance. Its longest row, read first, nearly always does."""
        blocks = ranges(self.n_points, self._block_rows)
        for start, stop in blocks if upper else reversed(blocks):
            rows = self._rows(start, stop)
            is_filled = np.isfinite(rows) & (rows != 0)
            if (np.triu(is_filled, start + 1) if upper else np.tril(is_filled, start - 1)).any():
                return False
        return True

    def _lists(
        self, spec: ListSpec, ranks: Array, own_ranks: Array | None, workers: Workers
    ) -> Lists:
        spec = spec.among(self.n_points)
        finite = replace(spec, max_distance=min(spec.max_distance, FARTHEST))

        def fill(start: int, stop: int, output: _core.Output) -> None:
            rows = self._distances(start, stop, spec.max_distance)
            finite.selection(1, ranks, own_ranks).choose_from_rows(rows, start, output)

        return collect(fill, ranges(self.n_points, self._block_rows), spec, workers, PHASE)


class SparseGraph(Precomputed):
    """Stored zeros are neighbours. The diagonal and infinite distances are not."""

    def __init__(self, matrix: Any, max_distance: float) -> None:
        graph = csr_array(matrix, copy=True)
        graph.sort_indices()
        self.n_points = graph.shape[0]
        counts = np.diff(graph.indptr).astype(np.int32)
        owners = np.repeat(np.arange(self.n_points, dtype=np.int32), counts)
        twice = (np.diff(graph.indices) == 0) & (np.diff(owners) == 0)
        if twice.any():
            raise ValueError(f"row {owners[twice.argmax()]} of the graph lists a neighbour twice")
        distances = as_distances(graph.data, max_distance)
        distances[graph.indices == owners] = np.inf
        if not distances.min(initial=0) >= 0 and (is_bad := clear_rounding(distances)).any():
            raise ValueError(f"row {owners[is_bad.argmax()]} {BAD_DISTANCE}")
        is_neighbor = distances < np.inf
        is_upper = graph.indices > owners
        if (is_neighbor & is_upper).any() != (is_neighbor & ~is_upper).any():
            raise ValueError(ONE_TRIANGLE)
        self._candidates = Lists(
            starts=graph.indptr[:-1].astype(np.int64),
            counts=counts,
            points=np.where(is_neighbor, graph.indices, -1).astype(np.int32),
            distances=distances,
            capped=np.zeros(self.n_points, bool),
            exact=False,
        )
        lengths = counts - np.bincount(owners[~is_neighbor], minlength=self.n_points)
        if self._is_cut_off(lengths, owners, max_distance):
            self.depth = int(lengths.min())

    def _is_cut_off(self, lengths: Array, owners: Array, max_distance: float) -> bool:
        """Whether the rows end at some number of neighbours, and not at some distance."""
        shortest = lengths.min()
        is_shortest = lengths == shortest
        if not 2 <= shortest < self.n_points - 1 or is_shortest.mean() < CUT_OFF_SHARE:
            return False
        if max_distance == math.inf:
            return True
        points, distances = self._candidates.points, self._candidates.distances
        is_shortest[owners[(max_distance < distances) & (points >= 0)]] = False  # δ ends it first
        # Within a radius, every point that is listed lists its owner in turn.
        listed_by = np.bincount(points[points >= 0], minlength=self.n_points)
        return bool(is_shortest.any() and (listed_by != lengths).any())

    def _lists(
        self, spec: ListSpec, ranks: Array, own_ranks: Array | None, workers: Workers
    ) -> Lists:
        return choose(self._candidates, spec, ranks, own_ranks, workers)

    def _balls(self, radius: float, workers: Workers) -> Balls:
        return within(self._candidates, radius, symmetric=False)

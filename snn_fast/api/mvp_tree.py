"""The public mvp-tree."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import copying
from ..data.files import open_source
from ..data.reader import Reader, encode
from ..metrics import MetricLike, make_metric
from ..metrics.items import Items
from ..neighbors.collecting import choose
from ..neighbors.index import Index, build_tree, sort_for_scan
from ..neighbors.lists import ListSpec
from ..neighbors.planner import heed_algorithm, with_fallback
from ..neighbors.queries import Finder
from ..neighbors.repeats import DISTINCT, merge_repeats
from ..runtime import checks, memory
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers
from .saving import Saveable, State, public
from .saving.states import items_state, metric_state, restore_items, restore_metric, vector

FIRST_RANGE_K = 64  # a range query asks for this many, and again for more where that was too few
SAMPLED_QUERIES = 32
RESULT_BYTES = 28  # for each row that is found: on its list, and in the answer
ALONE = Workers()

Answer = tuple[Array, Array]
Found = tuple[Array, Array, Array, Array, Array]


@public
class MVPTree(Saveable):
    """A multi-vantage-point tree for exact nearest-neighbour and range queries.

    Parameters
    ----------
    X : source
        The items, in any form that `metric` accepts. The tree keeps its own copy.
    metric : str or callable, default="euclidean"
        Any metric but ``"precomputed"``. A function is taken to be a true metric, unless
        `algorithm` is ``"scan"``.
    metric_params : dict, optional
        Options of the metric, or keywords for a callable.
    algorithm : {"auto", "tree", "scan"}, default="auto"
        How queries are answered. All give the same result. ``"auto"`` probes large batches.
    n_jobs : int, default=-1
        Threads, for building and for queries. -1 is every core that the process may use.
    progress : "auto" or bool, default="auto"
        Whether long work shows a bar. ``"auto"`` does so in a terminal or a notebook.

    Examples
    --------
    >>> tree = MVPTree(["kitten", "sitting", "mitten"], metric="levenshtein")
    >>> tree.query(["bitten"], 2)
    (array([[1., 1.]]), array([[0, 2]]))
    """

    def __init__(
        self,
        X: Any,
        metric: MetricLike = "euclidean",
        *,
        metric_params: Mapping[str, Any] | None = None,
        algorithm: str = "auto",
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_jobs = n_jobs
        self.progress = progress
        self._algorithm = heed_algorithm(algorithm, None)
        self._metric = make_metric(metric, metric_params)
        source = open_source(X, read_once=not self._metric.learns)
        with Workers(n_jobs, progress) as workers:
            items = Reader(source, self._metric).load_all(workers)
            points = merge_repeats(self._metric, items, DISTINCT, workers)
            self._point_of_row = points.point_of_row
            self._lay_out(points.items, workers)

    def _index(self, items: Items, workers: Workers) -> Index:
        space = self._metric.space(items)
        prepared = space.prepare(items, workers)
        index = None
        if self._algorithm == "scan" or not space.properties.triangle:
            index = sort_for_scan(space, prepared, workers)
        return index or build_tree(space, prepared, workers)

    def _lay_out(self, items: Items, workers: Workers) -> None:
        """The index holds each distinct item once, and ranks it by its first row."""
        if self._algorithm != "scan":
            self._metric.trust()
        index = with_fallback(self._metric, lambda: self._index(items, workers)).detached(
            self._metric
        )
        self._finder = Finder(self._metric, index, index.order.astype(np.uint64), self._algorithm)
        self._last_asked: tuple[Any, Any, ListSpec] = (1, None, ListSpec(1))
        self._rows = index.order.astype(np.int64)
        self._row_starts = None
        if self._point_of_row is not None:
            positions = index.positions[self._point_of_row]
            self._rows = np.argsort(positions, kind="stable")
            self._row_starts = offsets_of(np.bincount(positions))

    def __len__(self) -> int:
        return len(self._rows)

    def query(self, Q: Any, k: int = 1, max_distance: float | None = None) -> tuple[Array, Array]:
        """Find the `k` nearest rows to each query, optionally only within `max_distance`.

        Returns
        -------
        distances : ndarray of shape (len(Q), k)
            Nearest first, padded with infinity.
        indices : ndarray of shape (len(Q), k)
            Row numbers, padded with -1. The lower row comes first on a tie.
        """
        last_k, last_distance, spec = self._last_asked
        if k is not last_k or max_distance is not last_distance:
            radius = self._radius("max_distance", max_distance)
            spec = ListSpec(checks.whole_number("k", k, 1), radius)
            self._last_asked = k, max_distance, spec
        return self._answer(Q, spec, self._nearest)

    def query_radius(self, Q: Any, r: float) -> tuple[Array, Array]:
        """Find every row within `r` of each query.

        Returns
        -------
        distances, indices : object arrays of length len(Q)
            One array for each query, nearest first, and the lower row first on a tie.
        """
        spec = ListSpec(FIRST_RANGE_K, self._radius("r", checks.number("r", r)))
        return self._answer(Q, spec, self._within)

    def _answer(self, Q: Any, spec: ListSpec, answer: Callable[..., Answer]) -> Answer:
        n_queries = len(Q) if type(Q) is list or (type(Q) is np.ndarray and Q.ndim) else 0
        if n_queries and self._finder.is_few(n_queries, spec):
            return answer(encode(self._metric, Q, 0), n_queries, spec, ALONE)
        with Workers(self.n_jobs, self.progress) as workers:
            items = self._encode(Q, workers)
            return answer(items, len(items) if items else 0, spec, workers)

    def _nearest(self, items: Items, n_queries: int, spec: ListSpec, workers: Workers) -> Answer:
        shape = n_queries, spec.k
        if n_queries * spec.k > 1 << 20:
            memory.require(
                RESULT_BYTES * math.prod(shape), f"{n_queries:,} x {spec.k:,} results", "lower k"
            )
        distances, indices = np.empty(shape), np.empty(shape, np.int64)
        if n_queries:
            found = self._find(items, spec, workers)
            workers.cover(n_queries, 2048, 1 << 15, copying.pad, *found, indices, distances)
        return distances, indices

    def _within(self, items: Items, n_queries: int, spec: ListSpec, workers: Workers) -> Answer:
        distances, indices = np.empty(n_queries, object), np.empty(n_queries, object)
        waiting: Sequence[int] = range(n_queries)
        while waiting:
            some = items if len(waiting) == n_queries else items.take(np.array(waiting))
            longest = spec.k if spec.k >= len(self) else spec.k - 1  # a full list may lack some
            found = self._find(some, spec, workers)
            if waiting := copying.hand_out(*found, longest, waiting, indices, distances):
                spec = replace(spec, k=8 * spec.k)
                self._check_room(items, waiting, spec, workers)
        return distances, indices

    def _check_room(
        self, items: Items, waiting: Sequence[int], spec: ListSpec, workers: Workers
    ) -> None:
        """Judge by a few of the queries whether all that they will find can fit."""
        if len(waiting) > 4 * SAMPLED_QUERIES and not memory.fits(
            RESULT_BYTES * len(waiting) * len(self)
        ):
            sample = items.take(np.array(waiting[:: len(waiting) // SAMPLED_QUERIES]))
            found = self._within(sample, len(sample), spec, workers)[1]
            n_rows = len(waiting) * sum(map(len, found)) // len(found)
            memory.require(RESULT_BYTES * n_rows, f"some {n_rows:,} rows within r", "lower r")

    def _radius(self, name: str, given: float | None) -> float:
        radius = math.inf if given is None else checks.number(name, given)
        self._metric.check_radius(name, radius)
        return radius

    def _encode(self, Q: Any, workers: Workers) -> Items | None:
        if isinstance(Q, str) and self._metric.takes_strings and not os.path.isfile(Q):
            raise ValueError(f"a str is taken for a path; to look up one string, pass [{Q!r}]")
        reader = Reader(open_source(Q, read_once=True), self._metric, fitting=False)
        return None if reader.head is None else reader.load_all(workers)

    def _find(self, items: Items, spec: ListSpec, workers: Workers) -> Found:
        """The lists' arrays, and the row that each point on them stands for."""
        lists = self._finder.search(items, spec, workers)
        if self._row_starts is not None:
            lists = choose(lists, spec, self._rows.view(np.uint64), None, workers, self._row_starts)
        return lists.starts, lists.counts, lists.points, lists.distances, self._rows

    def _state(self) -> State:
        """The tree is built again on loading, to suit that machine."""
        index = self._finder.index
        return {
            "n_jobs": self.n_jobs,
            "progress": self.progress,
            "algorithm": self._algorithm if self._metric.properties.triangle else "scan",
            "metric": metric_state(self._metric),
            "items": items_state(index.points.items.take(index.positions)),
            "point_of_row": self._point_of_row,
        }

    def _restore(self, state: State) -> None:
        self.n_jobs = state["n_jobs"]
        self.progress = state["progress"]
        self._algorithm = heed_algorithm(state["algorithm"], None)
        self._metric = restore_metric(state["metric"])
        items = restore_items(state["items"], self._metric)
        self._point_of_row = state["point_of_row"]
        if self._point_of_row is not None:
            self._point_of_row = vector(self._point_of_row, "point_of_row", np.int32)
            if not np.array_equal(np.unique(self._point_of_row), np.arange(len(items))):
                raise ValueError("the tree's rows do not match its items")
        with Workers(self.n_jobs) as workers:
            self._lay_out(items, workers)

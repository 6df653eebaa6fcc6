"""The public mvp-tree."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core, checks, memory
from .._core import copying
from ..files import open_source
from ..items import Array, Items, gather_runs, offsets_of
from ..metrics import MetricLike, make_metric
from ..reading import Reader
from ..threads import Workers
from .index import build_tree, sort_for_scan
from .lists import Lists, Rule, choose
from .points import check_count, group_copies
from .search import ALGORITHMS, search_index, seems_metric, warn_not_a_metric

FIRST_RANGE_K = 64  # a range query asks for this many, and again for more where that was too few


class MVPTree:
    """A multi-vantage-point tree for exact nearest-neighbour and range queries.

    Parameters
    ----------
    X : source
        The items, in any form that `metric` accepts. The tree keeps its own copy.
    metric : str or callable, default="euclidean"
        Any metric but ``"precomputed"``.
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
        self.n_jobs, self.progress = n_jobs, progress
        self._route = checks.one_of("algorithm", algorithm, ALGORITHMS)
        self._metric = make_metric(metric, metric_params)
        with Workers(n_jobs, progress) as workers:
            items = Reader(
                open_source(X, read_once=not self._metric.learns), self._metric
            ).load_all(workers)
            check_count(len(items))
            self._point_of_row = None
            _, firsts = self._metric.identify(items, None, workers)
            if firsts is not None:
                kept, self._point_of_row = group_copies(firsts, 1)
                items = items.take(kept, workers)
            self._lay_out(items, workers)

    def _lay_out(self, items: Items, workers: Workers) -> None:
        """The index holds each distinct item once, and ranks it by its first row."""
        space = self._metric.space(items)
        prepared = space.prepare(items, workers)
        if space.costly and self._route != "scan" and not seems_metric(space, prepared):
            self._route = "scan"
        index = sort_for_scan(space, prepared, workers) if self._route == "scan" else None
        self._index = index or build_tree(space, prepared, workers)
        self._rows = self._index.order.astype(np.int64)
        self._row_starts = None
        if self._point_of_row is not None:
            positions = self._index.positions()[self._point_of_row]
            self._rows = np.argsort(positions, kind="stable")
            self._row_starts = offsets_of(np.bincount(positions))
        self._ranks = self._index.order.astype(np.uint64)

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
        rule = Rule(checks.whole_number("k", k, 1), self._radius("max_distance", max_distance))
        with Workers(self.n_jobs, self.progress) as workers:
            items = self._encode(Q, workers)
            shape = (len(items) if items else 0, rule.k)
            memory.require(28 * math.prod(shape), f"{shape[0]:,} x {k:,} results", "lower k")
            distances, indices = np.empty(shape), np.empty(shape, np.int64)
            if items:
                lists, rows = self._find(items, rule, workers)
                arrays = (lists.starts, lists.counts, lists.points, lists.distances, rows)
                workers.map(
                    lambda block: copying.pad(*arrays, indices, distances, *block),
                    workers.blocks(len(items), 2048, 1 << 15),
                )
        return distances, indices

    def query_radius(self, Q: Any, r: float) -> tuple[Array, Array]:
        """Find every row within `r` of each query.

        Returns
        -------
        distances, indices : object arrays of length len(Q)
            One array for each query, nearest first, and the lower row first on a tie.
        """
        rule = Rule(FIRST_RANGE_K, self._radius("r", checks.number("r", r)))
        with Workers(self.n_jobs, self.progress) as workers:
            items = self._encode(Q, workers)
            waiting = np.arange(len(items) if items else 0)
            distances, indices = np.empty((2, len(waiting)), object)
            while items and len(waiting):
                lists, rows = self._find(items.take(waiting), rule, workers)
                done = (lists.counts < rule.k) | (rule.k >= len(self))
                starts, offsets = lists.starts[done], offsets_of(lists.counts[done])
                runs = list(map(slice, offsets[:-1].tolist(), offsets[1:].tolist()))
                for out, found in (
                    (distances, gather_runs(lists.distances, starts, offsets)),
                    (indices, rows[gather_runs(lists.points, starts, offsets)]),
                ):
                    out[waiting[done]] = np.fromiter(
                        map(found.__getitem__, runs), object, len(runs)
                    )
                waiting, rule = waiting[~done], replace(rule, k=8 * rule.k)
        return distances, indices

    def _radius(self, name: str, given: float | None) -> float:
        radius = math.inf if given is None else checks.number(name, given)
        self._metric.check_radius(name, radius)
        return radius

    def _encode(self, Q: Any, workers: Workers) -> Items | None:
        if isinstance(Q, str) and self._metric.name == "levenshtein" and not os.path.isfile(Q):
            raise ValueError(f"a str is taken for a path; to look up one string, pass [{Q!r}]")
        reader = Reader(open_source(Q, read_once=True), self._metric, fitting=False)
        return None if reader.head is None else reader.load_all(workers)

    def _find(self, items: Items, rule: Rule, workers: Workers) -> tuple[Lists, Array]:
        """The lists, and the row that each of their entries stands for."""
        try:
            lists = search_index(self._index, items, rule, self._ranks, self._route, workers)
        except _core.search.NotAMetric:
            warn_not_a_metric()
            self._route = "scan"
            self._lay_out(self._items(), workers)
            return self._find(items, rule, workers)
        if self._row_starts is not None:
            lists = choose(lists, rule, self._rows.view(np.uint64), None, workers, self._row_starts)
        return lists, self._rows

    def _items(self) -> Items:
        return self._index.points.items.take(self._index.positions())

    def __getstate__(self) -> dict[str, Any]:
        """The items and the settings. The tree is built again on loading, to suit that machine."""
        items = self._items()
        kept = ("n_jobs", "progress", "_route", "_metric", "_point_of_row")
        return {name: getattr(self, name) for name in kept} | {
            "items": (items.values, items.offsets)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        items = Items.checked(*state.pop("items"))
        vars(self).update(state)
        points = self._point_of_row
        if points is not None and not np.array_equal(np.unique(points), np.arange(len(items))):
            raise ValueError("the pickled tree is damaged: its rows do not match its items")
        with Workers(self.n_jobs) as workers:
            self._lay_out(items, workers)

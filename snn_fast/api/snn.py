"""Shared-near-neighbour clustering, exact at any size."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import _core
from ..clustering.label_map import Labels
from ..clustering.model import Predictor
from ..clustering.peaks import Peaks, automatic_k
from ..clustering.pipeline import over_neighbors
from ..clustering.representatives import Representatives, pick_representatives
from ..clustering.thresholds import Thresholds
from ..data.files import open_source
from ..data.reader import Reader
from ..data.sources import Source
from ..graph.parts import Parts, Rule, WholeInMemory
from ..metrics import Metric, MetricLike, make_metric
from ..neighbors.lists import ListSpec
from ..neighbors.planner import ALGORITHMS, warn_not_a_metric
from ..neighbors.repeats import SpecFor
from ..neighbors.routes.precomputed import read_precomputed
from ..runtime import checks
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.scratch import PathLike
from .base import Clusterer, open_context
from .diagnostics import warn_if_useless
from .neighbor_table import NeighborTable

Result = TypeVar("Result")

THRESHOLD_K = 20  # the automatic k beside a fixed threshold


@dataclass
class Fitted:
    """What is needed to come back to the data, for `predict` and the representatives."""

    data: Source | NeighborTable
    metric: Metric | None
    algorithm: str
    spec: ListSpec = field(init=False)
    fingerprint: int | None = None
    representatives: Array | None = None
    predictor: Predictor | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"predictor": None}

    def reader(self) -> Reader:
        assert isinstance(self.data, Source)
        assert self.metric is not None
        reader = Reader(self.data, self.metric, fitting=False)
        if reader.fingerprint() != self.fingerprint:
            raise ValueError("the data have changed since they were fitted; fit again")
        return reader


class SNN(Clusterer):
    """Shared-near-neighbour clustering of anything with a distance.

    Two points are linked when each is among the other's nearest neighbours and their lists have
    enough in common. With no threshold given, clusters are the peaks of density that stand out
    on those links. The result is exact, and the same in memory, on disk and on Dask.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        The length of a neighbour list, before ties: the paper's k. ``"auto"`` is up to 30 for the
        automatic rule, and less for small data. Beside a threshold it is 20, or what `min_shared`
        or `min_links` needs.
    min_shared : int or "auto", default="auto"
        The neighbours that two lists must share: the paper's t. ``"auto"`` means the automatic
        rule or, beside `min_overlap` or `min_links`, 0.
    max_distance : float, optional
        No neighbour is farther than this: the paper's δ.
    min_cluster_size : int or "auto", default="auto"
        In rows: the paper's MinClSize. Under the automatic rule, smaller clusters merge into
        their neighbours. Beside a threshold they are noise, and ``"auto"`` is 2.
    min_overlap : float, default=0.0
        The least share of two lists, with their own points, that they must have in common.
    min_links : int, default=0
        The linked rows that make a point core. Only core points carry a cluster on.
    metric : str or callable, default="euclidean"
        ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``, ``"cosine"``, ``"great_circle"``,
        ``"haversine"``, ``"hamming"``, ``"gower"``, ``"jaccard"``, ``"tanimoto"``,
        ``"levenshtein"``, ``"precomputed"``, or a function of two items.
    metric_params : dict, optional
        ``weights`` for Hamming and Gower, ``categorical`` for Gower, or a callable's keywords.
    ties : {"keep", "first"}, default="keep"
        ``"keep"`` merges equal rows and keeps all neighbours that tie with the k-th.
        ``"first"`` is the paper's rule: exactly k rows, the lower row winning a tie.
    algorithm : {"auto", "tree", "scan"}, default="auto"
        The route of the search. Both are exact; a quick probe picks the faster.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A job that needs more goes through partitions on disk.
        The default is half of the memory that is free.
    scratch_dir : path, optional
        Where those partitions go. The default is a temporary folder that is on a disk.
    n_jobs : int, default=-1
        Threads. -1 is every core that the process may use.
    progress : "auto" or bool, default="auto"
        Whether long work shows a bar. ``"auto"`` does so in a terminal or a notebook.

    Attributes
    ----------
    labels_ : ndarray of int32
        Each row's cluster, numbered in the order of first rows, or -1 for noise.
        Memory-mapped where the job went to disk and they are large.
    n_clusters_ : int
    n_neighbors_ : int
        The k that was used.

    Examples
    --------
    >>> names = ["Lisbon", "Oslo", "Lisboa", "Osl0", "Quito"]
    >>> SNN(max_distance=1, metric="levenshtein").fit_predict(names)
    array([ 0,  1,  0,  1, -1], dtype=int32)
    """

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        min_shared: int | str = "auto",
        *,
        max_distance: float | None = None,
        min_cluster_size: int | str = "auto",
        min_overlap: float = 0.0,
        min_links: int = 0,
        metric: MetricLike = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        ties: str = "keep",
        algorithm: str = "auto",
        memory_limit: float | str | None = None,
        scratch_dir: PathLike | None = None,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.min_shared = min_shared
        self.max_distance = max_distance
        self.min_cluster_size = min_cluster_size
        self.min_overlap = min_overlap
        self.min_links = min_links
        self.metric = metric
        self.metric_params = metric_params
        self.ties = ties
        self.algorithm = algorithm
        self.memory_limit = memory_limit
        self.scratch_dir = scratch_dir
        self.n_jobs = n_jobs
        self.progress = progress

    def _rule(self) -> Thresholds | Peaks:
        shared = checks.whole_number_or_auto("min_shared", self.min_shared, 0)
        size = checks.whole_number_or_auto("min_cluster_size", self.min_cluster_size, 1)
        overlap = checks.number("min_overlap", self.min_overlap, 1)
        links = checks.whole_number("min_links", self.min_links, 0)
        if shared is None and not overlap and not links:
            return Peaks(size)
        return Thresholds(shared or 0, overlap, links, size or 2)

    def _spec_for(self, rule: Thresholds | Peaks, most: float) -> SpecFor:
        k = checks.whole_number_or_auto("n_neighbors", self.n_neighbors, 1)
        if k is None and isinstance(rule, Thresholds):
            k = int(min(max(THRESHOLD_K, 2 * rule.min_shared, rule.min_links), most))
        spec = ListSpec.checked(k or 1, self.max_distance, self.ties)
        if isinstance(rule, Thresholds) and most == math.inf:
            rule.check_reachable(spec.k, spec.cap)
        return lambda n_points: (
            spec if k else replace(spec, k=int(min(automatic_k(n_points), most)))
        )

    def fit(
        self, X: Any, y: Any = None, *, client: Any = None, with_representatives: bool = False
    ) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : source or NeighborTable
            The items. A table brings its own metric, tie rule and `max_distance`, and is not
            searched again. The estimator keeps a reference to `X`, and no copy.
        y : ignored
        client : dask.distributed.Client, optional
            Run the partitions' steps on this cluster, whose workers share `scratch_dir`.
        with_representatives : bool, default=False
            Find `representative_indices_` now, which saves a second search later.
        """
        self._forget()
        rule = self._rule()
        spec_for = self._spec_for(rule, X.n_neighbors if isinstance(X, NeighborTable) else math.inf)
        algorithm = checks.one_of("algorithm", self.algorithm, ALGORITHMS)
        reader = None
        if isinstance(X, NeighborTable):
            fitted = Fitted(X, None, algorithm)
        elif self.metric == "precomputed":
            fitted = Fitted(source := open_source(X, self.scratch_dir), None, algorithm)
        else:
            metric = make_metric(self.metric, self.metric_params)
            metric.check_radius("max_distance", spec_for(1).max_distance)
            fitted = Fitted(source := open_source(X, self.scratch_dir), metric, algorithm)

        def finish(parts: Parts) -> Labels:
            fitted.spec = replace(parts.spec, with_distances=True)
            labels = rule.finish(parts)
            if with_representatives:
                fitted.representatives = pick_representatives(
                    parts, labels.of_row, labels.n_clusters
                )
            return labels

        with open_context(self, client) as context:
            if fitted.metric is not None:
                reader = Reader(source, fitted.metric)
            begin = Representatives(rule) if with_representatives else rule
            labels = self._over_lists(fitted, reader, spec_for, begin, finish, context)
        if reader is not None:
            fitted.fingerprint = reader.fingerprint()
            self._note_columns(reader)
        elif not isinstance(X, NeighborTable):
            self.n_features_in_ = len(labels.of_row)
        self._fitted, self.n_neighbors_ = fitted, fitted.spec.k
        self.labels_, self.n_clusters_ = labels.of_row, labels.n_clusters
        warn_if_useless(labels, rule, fitted.spec, self.metric)
        return self

    def _over_lists(
        self,
        fitted: Fitted,
        reader: Reader | None,
        spec_for: SpecFor,
        rule: Rule,
        finish: Callable[[Parts], Result],
        context: Context,
    ) -> Result:
        if reader is not None:
            return over_neighbors(reader, spec_for, rule, finish, fitted.algorithm, context)
        if isinstance(fitted.data, NeighborTable):
            spec = spec_for(len(fitted.data))
            found = fitted.data._neighborhood(spec.k, spec.max_distance, context.workers)
        else:
            found = read_precomputed(fitted.data, spec_for, context.workers)
        return finish(WholeInMemory(found, rule, context.workers))

    @property
    def representative_indices_(self) -> Array:
        """A row for each cluster: the one whose neighbours lie closest around it.

        They are found on first use. That repeats the search, unless a table was fitted or `fit`
        was given ``with_representatives=True``.
        """
        check_is_fitted(self)
        fitted = self._fitted
        if fitted.representatives is None:
            with open_context(self) as context:
                fitted.representatives = self._over_lists(
                    fitted,
                    fitted.reader() if fitted.metric else None,
                    lambda _: fitted.spec,
                    Representatives(),
                    lambda parts: pick_representatives(parts, self.labels_, self.n_clusters_),
                    context,
                )
        return fitted.representatives

    def predict(self, X: Any) -> Array:
        """Give each new item the label of the nearest fitted point, or -1 if that is too far.

        Too far is beyond `max_distance`, or over twice that point's distance to its own k-th
        neighbour. The first call builds an index of the fitted data.
        """
        check_is_fitted(self)
        fitted = self._fitted
        if fitted.metric is None:
            raise ValueError(
                "predict needs the fitted items, which a neighbour table or precomputed distances"
                " do not hold; fit on the items themselves"
            )
        reader = self._read_new(X)
        with open_context(self) as context:
            try:
                if fitted.predictor is None:
                    fitted.predictor = Predictor(
                        fitted.reader(), fitted.spec, fitted.algorithm, context
                    )
                label = partial(fitted.predictor.label, self.labels_)
                working = fitted.predictor.working_bytes
                return reader.compute(label, (), np.int32, context, working)
            except _core.NotAMetric:
                warn_not_a_metric()
                fitted.algorithm, fitted.predictor = "scan", None
        return self.predict(reader.source)

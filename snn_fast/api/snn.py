"""Shared-near-neighbour clustering, exact at any size."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..clustering import pipeline
from ..clustering.by_radius import fit_by_radius
from ..clustering.communities import Communities
from ..clustering.counts import with_counts
from ..clustering.label_map import Clustering, Rule
from ..clustering.leaders import RadiusRule
from ..clustering.levels import Levels
from ..clustering.methods import METHODS, Settings, choose_method
from ..clustering.model import WORKING_BYTES, Model
from ..clustering.pipeline import Fit
from ..clustering.thresholds import Thresholds
from ..data.files import open_source
from ..data.reader import Reader
from ..graph.strengths import Geometry
from ..metrics import MetricLike, make_metric
from ..neighbors.balls import BallsAround
from ..neighbors.lists import ListSpec, SpecFor
from ..neighbors.neighborhood import Layout, Neighborhood
from ..neighbors.planner import heed_algorithm
from ..neighbors.routes.precomputed import open_precomputed
from ..runtime import checks
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.scratch import PathLike
from ..runtime.spill import SpillArrays
from .base import Clusterer, open_context
from .diagnostics import warn_if_ignored, warn_if_useless
from .neighbor_table import NeighborTable
from .saving import State, public
from .saving.states import model_state, restore_model, vector

NO_ITEMS = (
    "predict needs the fitted items, which a neighbour table or precomputed distances do not hold;"
    " fit on the items themselves"
)


@public
class SNN(Clusterer):
    """Shared-near-neighbour clustering of anything with a distance.

    Two points are linked when each is among the other's nearest neighbours and their lists have
    enough in common. With no threshold given, the links form a hierarchy, and the clusters are
    the best in it. The result is exact, and the same in memory, on disk and on Dask.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        The length of a neighbour list, before ties: the paper's k. ``"auto"`` is up to 30 for the
        hierarchy and up to 20 for Leiden. Beside a threshold it is 20, or what `min_shared` or
        `min_links` needs. The rules that go by `max_distance` alone have no use for it.
    min_shared : int or "auto", default="auto"
        The neighbours that two lists must share: the paper's t. ``"auto"`` means no threshold
        or, beside `min_overlap` or `min_links`, 0.
    method : {"auto", "hierarchy", "leiden", "threshold", "duplicates", "butina", "directional"}
        The rule. ``"auto"``, the default, is ``"threshold"`` if `min_shared`, `min_overlap` or
        `min_links` is given, ``"leiden"`` if `resolution` is, ``"duplicates"`` if `max_distance` is
        and `n_clusters` is not, and else ``"hierarchy"``. The last three need `max_distance`.
    n_clusters : int, optional
        Cut the hierarchy into this many clusters, in place of the best ones.
    resolution : float, optional
        Find modularity communities of Seurat's Jaccard graph with the Leiden algorithm. A higher
        value gives more. The graph must fit in memory. It is 0.8 if `method` alone asks for Leiden.
    assign_noise : bool, default=False
        Give every row a cluster: noise joins the one that it lies by.
    max_distance : float, optional
        No neighbour is farther than this: the paper's δ.
    min_cluster_size : int or "auto", default="auto"
        In rows: the paper's MinClSize. In the hierarchy, smaller clusters merge into their
        neighbours, and ``"auto"`` is up to 5. Under the other rules they are noise, and ``"auto"``
        is 2 for duplicates and beside a threshold, and 1 for DBSCAN and the rest.
    min_overlap : float, default=0.0
        The least share of two lists, with their own points, that they must have in common.
    min_links : int, default=0
        The linked rows that make a point core. Only core points carry a cluster on.
        Beside `max_distance` alone, this is DBSCAN.
    metric : str or callable, default="euclidean"
        ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``, ``"cosine"``, ``"great_circle"``,
        ``"haversine"``, ``"hamming"``, ``"gower"``, ``"jaccard"``, ``"tanimoto"``,
        ``"levenshtein"``, ``"precomputed"``, or a function of two items.
    metric_params : dict, optional
        ``weights`` for Hamming and Gower, ``categorical`` for Gower, ``bitorder`` and ``counts``
        for Tanimoto, the options for text in :doc:`duplicates`, or a callable's keywords.
    ties : {"keep", "first"}, default="keep"
        ``"keep"`` merges equal rows and keeps all neighbours that tie with the k-th.
        ``"first"`` is the paper's rule: exactly k rows, the lower row winning a tie.
    algorithm : {"auto", "tree", "scan", "join"}, default="auto"
        The route of the search. All are exact; a quick probe picks the fastest. Under a function,
        ``"auto"`` compares every pair, and ``"tree"`` is your word that it is a true metric.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A job that needs more goes through partitions on disk.
        The default is half of the memory that is free, or less for many rows of few columns.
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
    method_ : str
        The rule that ran.
    levels_ : ndarray of int64
        Up to 8 numbers of clusters that are worth a look with :meth:`cut`, ascending.
        The hierarchy alone has these.
    hierarchy_ : ndarray of shape (n_finest - 1, 4)
        A SciPy linkage matrix, whose leaves are the labels of ``cut(len(hierarchy_) + 1)``.
        The hierarchy alone has this.
    probabilities_ : ndarray of float32
        How firmly each row belongs to its cluster, from 0 for noise to 1.
    outlier_scores_ : ndarray of float32
        How isolated each row is, from 0 to 1.
    n_neighbors_ : int
        The k that was used, or 0 under a rule that has none.
    representative_indices_ : ndarray of int64
        A row for each cluster: its leader, or the one whose neighbours lie closest around it.

    Examples
    --------
    >>> names = ["Lisbon", "Oslo", "Lisboa", "Osl0", "Quito"]
    >>> SNN(max_distance=1, metric="levenshtein").fit_predict(names)
    array([ 0,  1,  0,  1, -1], dtype=int32)
    """

    _fitted_privates = ("_metric", "_model", "_no_model", "_finest")
    _model: Model | None = None
    _no_model = NO_ITEMS  # why there is none
    _finest: Array | None = None  # each row's leaf in the hierarchy

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        min_shared: int | str = "auto",
        *,
        method: str = "auto",
        n_clusters: int | None = None,
        resolution: float | None = None,
        assign_noise: bool = False,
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
        self.method = method
        self.n_clusters = n_clusters
        self.resolution = resolution
        self.assign_noise = assign_noise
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

    def _settings(self, X: Any, context: Context) -> Settings:
        n_clusters, resolution = self.n_clusters, self.resolution
        if n_clusters is not None:
            n_clusters = checks.whole_number("n_clusters", n_clusters, 1)
        if resolution is not None and not 0 < checks.number("resolution", resolution) < math.inf:
            raise ValueError(f"resolution must be above 0 and finite; got {resolution!r}")
        if not isinstance(self.assign_noise, bool | np.bool_):
            raise ValueError(f"assign_noise must be True or False; got {self.assign_noise!r}")
        origin = X if isinstance(X, NeighborTable) else self
        limits = (ListSpec.checked(1, each.max_distance, each.ties) for each in (self, origin))
        return Settings(
            checks.whole_number_or_auto("n_neighbors", self.n_neighbors, 1),
            checks.whole_number_or_auto("min_shared", self.min_shared, 0),
            checks.number("min_overlap", self.min_overlap, 1) or None,
            checks.whole_number("min_links", self.min_links, 0) or None,
            resolution,
            n_clusters,
            checks.whole_number_or_auto("min_cluster_size", self.min_cluster_size, 1),
            min(spec.max_distance for spec in limits),
            bool(self.assign_noise),
            Geometry.of(origin.metric),
            context,
        )

    def _spec_for(self, rule: Rule, most: float = math.inf) -> SpecFor:
        """An automatic k is at most `most`, the length of the lists that were given."""
        k = checks.whole_number_or_auto("n_neighbors", self.n_neighbors, 1)
        spec = ListSpec.checked(k or 1, self.max_distance, self.ties)
        if k is not None:
            return lambda n_points: spec
        return lambda n_points: replace(spec, k=int(min(rule.automatic_k(n_points), most)))

    def _read(self, X: Any, rule: Rule, context: Context) -> tuple[Reader | Neighborhood, SpecFor]:
        """The items or, where only distances are given, their lists."""
        if isinstance(X, NeighborTable):
            spec_for = self._spec_for(rule, X.n_neighbors)
            spec = spec_for(len(X))
            if isinstance(rule, Communities):
                rule.require_rows(len(X), spec.k, 0)
            return X._neighborhood(spec.k, spec.max_distance, context.workers), spec_for
        spec_for = self._spec_for(rule)
        spec = spec_for(1)
        if isinstance(rule, Thresholds):  # before any long work
            rule.check_reachable(spec.k, spec.cap)
        if self.metric == "precomputed":
            distances = open_precomputed(open_source(X, self.scratch_dir), spec.max_distance)
            spec_for = self._spec_for(rule, distances.depth)
            return distances.neighborhood(spec_for(distances.n_points), context.workers), spec_for
        return self._reader(X, spec.max_distance), spec_for

    def _reader(self, X: Any, max_distance: float) -> Reader:
        metric = make_metric(self.metric, self.metric_params)
        heed_algorithm(self.algorithm, metric)
        reader = Reader(open_source(X, self.scratch_dir), metric)
        metric.check_radius("max_distance", max_distance)
        return reader

    def _read_balls(self, X: Any, radius: float, context: Context) -> Reader | BallsAround:
        if isinstance(X, NeighborTable):
            return X._balls(
                radius if self.max_distance is None else self.max_distance, context.workers
            )
        if self.metric == "precomputed":
            distances = open_precomputed(open_source(X, self.scratch_dir), radius)
            return distances.balls(radius, context.workers)
        return self._reader(X, radius)

    def _fit_lists(self, X: Any, weights: Any, rule: Rule, settings: Settings) -> Fit:
        given, spec_for = self._read(X, rule, settings.context)
        job = pipeline.Job(
            spec_for,
            rule,
            self.algorithm,
            settings.context,
            settings.geometry,
            settings.assign_noise,
            is_frugal=self.memory_limit is None,
        )
        keep_ties = (given.spec if isinstance(given, Layout) else spec_for(1)).keep_ties
        fit = with_counts(given, weights, keep_ties, lambda rows: pipeline.fit(rows, job))
        self._note_source(X, given, fit)
        return fit

    def _fit_balls(self, X: Any, weights: Any, rule: RadiusRule, settings: Settings) -> Fit:
        given = self._read_balls(X, settings.max_distance, settings.context)
        options = (settings.max_distance, settings.assign_noise, self.algorithm, settings.context)
        fit = with_counts(given, weights, True, lambda rows: fit_by_radius(rows, rule, *options))
        self._note_source(X, given, fit)
        return fit

    def _note_source(self, X: Any, given: Reader | Layout, fit: Fit) -> None:
        if isinstance(given, Reader):
            self._note_columns(given)
            self._model = fit.model
        elif not isinstance(X, NeighborTable):
            self.n_features_in_ = len(given.point_of_row)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        client: Any = None,
        with_representatives: bool = True,
    ) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : source or NeighborTable
            The items, of which the estimator keeps its own copy for `predict`. A table brings its
            own metric, tie rule and `max_distance`, and is not searched again.
        y : ignored
        sample_weight : array of int, optional
            The copies that each row stands for. A row that stands for none is noise.
        client : dask.distributed.Client, optional
            Run the partitions' steps on this cluster, whose workers share `scratch_dir`.
        with_representatives : ignored
            Every fit finds them.
        """
        self._forget()
        heed_algorithm(self.algorithm, None)
        with open_context(self, client) as context:
            settings = self._settings(X, context)
            method, ignored = choose_method(self.method, settings)
            warn_if_ignored(ignored, method)
            rule = METHODS[method](settings)
            if isinstance(rule, RadiusRule):
                fit = self._fit_balls(X, sample_weight, rule, settings)
            else:
                fit = self._fit_lists(X, sample_weight, rule, settings)
        labels = fit.clustering.labels
        self.labels_ = labels.of_row
        self.n_clusters_ = labels.n_clusters
        self.n_neighbors_ = 0 if isinstance(rule, RadiusRule) else fit.spec.k
        self.representative_indices_ = fit.representatives
        self.probabilities_, self.outlier_scores_ = fit.scores
        self._note_extras(fit.clustering)
        if not isinstance(rule, RadiusRule):  # under which nearly every item may rightly be alone
            warn_if_useless(labels, rule, fit.spec, self._metric)
        return self

    def _note_extras(self, clustering: Clustering) -> None:
        self.method_ = clustering.method
        if clustering.levels is not None:
            self._finest = clustering.levels.finest
            self.hierarchy_ = clustering.levels.linkage
            self.levels_ = clustering.levels.notable

    def cut(self, n_clusters: int) -> Array:
        """The rows' labels at the level of the hierarchy that has this many clusters.

        Nothing is searched again. Levels nest, and noise is the same at each. `levels_` has some
        numbers that are worth a look, and the most is ``len(hierarchy_) + 1``.
        """
        check_is_fitted(self)
        n_clusters = checks.whole_number("n_clusters", n_clusters, 1)
        if self._finest is None:
            raise ValueError(
                f"this model's {self.method_!r} rule left no hierarchy to cut; fit again with"
                " method='hierarchy', and with no threshold or resolution"
            )
        levels = Levels(self._finest, _checked_linkage(self.hierarchy_), self.levels_)
        with open_context(self) as context:
            is_small = context.fits(4 * self._finest.nbytes)
            spill = SpillArrays() if is_small else context.spill_arrays(context.budget / 2)
            return levels.cut(n_clusters, spill)

    def predict(self, X: Any) -> Array:
        """Give each new item the label of the nearest fitted point, or -1 if that is too far.

        Too far is beyond `max_distance`, or over twice that point's distance to its own k-th
        neighbour. Under the hierarchy and Leiden, it is also farther than any member of the cluster
        is from its nearest neighbour, and than members usually are from those that they list.
        After a fit on disk, or after loading, the first call builds an index.
        """
        check_is_fitted(self)
        if self._model is None:
            raise ValueError(self._no_model)
        reader = self._read_new(X)
        with open_context(self) as context:
            label = partial(self._model.label, context=context)
            return reader.compute(label, (), np.int32, context, WORKING_BYTES)

    def _state(self) -> State:
        state = super()._state()
        if self._finest is not None:
            state["finest"] = np.asarray(self._finest)
        if self._model is None:
            return state | {"no_model": self._no_model}
        return state | model_state(self._model)

    def _restore_results(self, state: State) -> int:
        n_clusters = checks.whole_number("n_clusters_", self.n_clusters_, 0)
        if hasattr(self, name := "representative_indices_"):
            rows = vector(getattr(self, name), name, np.int64, n_clusters, 0, len(self.labels_) - 1)
            setattr(self, name, rows)
        for name in ("probabilities_", "outlier_scores_"):
            if hasattr(self, name):
                scores = vector(getattr(self, name), name, np.float32, len(self.labels_), 0, 1)
                setattr(self, name, scores)
        if "finest" in state:
            stored = Levels(state["finest"], self.hierarchy_, self.levels_)
            self._finest, self.hierarchy_, self.levels_ = _checked_levels(stored, len(self.labels_))
        if self._metric is not None and "model" in state:
            with open_context(self) as context:
                self._model = restore_model(state, self._metric, n_clusters, context)
        else:
            self._no_model = str(state["no_model"])
        return n_clusters


def _checked_linkage(given: Any) -> Array:
    """A stored or changed matrix must not lead a kernel out of bounds."""
    linkage = np.asarray(given, np.float64).reshape(-1, 4)
    nodes = linkage[:, :2]
    formed = len(linkage) + 1 + np.arange(len(linkage))[:, None]
    uses_each_once = np.array_equal(np.sort(nodes, axis=None), np.arange(nodes.size))
    if not (uses_each_once and (nodes < formed).all()):
        raise ValueError("hierarchy_ is not a tree")
    return linkage


def _checked_levels(stored: Levels, n_rows: int) -> Levels:
    linkage = _checked_linkage(stored.linkage)
    notable = vector(stored.notable, "levels_", np.int64, low=1, high=len(linkage) + 1)
    finest = vector(stored.finest, "the finest labels", np.int32, n_rows, -1, len(linkage))
    return Levels(finest, linkage, notable)

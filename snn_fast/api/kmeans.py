"""Streaming k-means."""

from typing import Any, Self

import numpy as np

from ..data.files import open_source
from ..data.reader import Reader
from ..metrics.items import Items
from ..metrics.vectors import Coordinates, finite_rows
from ..runtime import checks, memory
from ..runtime.arrays import Array
from ..runtime.scratch import PathLike
from ..streaming import lloyd, seeding
from ..streaming.folding import Rows
from ..streaming.passes import Stream, open_stream
from ..streaming.reservoir import check_enough
from .base import CenterClusterer, open_context
from .saving import State, public


@public
class StreamingKMeans(CenterClusterer):
    """k-means in passes over any numeric source, with exactly batch Lloyd's result.

    A row goes to the centre at the least float64 squared distance, and to the lower one on a tie.
    A cluster that is left empty takes the row that lies farthest from its own centre, as in
    scikit-learn. Where no row is off a centre, it keeps its place, and `fit` warns.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means||", "random"} or array of shape (n_clusters, n_features), default="k-means||"
        ``"k-means||"`` takes four passes or so, and finds small, far clusters. ``"random"`` is
        the paper's uniform sample of rows, in one pass.
    n_init : int, default=1
        Starts, which share their passes. The one with the least inertia is kept.
    max_iter : int, default=300
        Moves of the centres. One more pass then gives the labels.
    tol : float, default=0.0
        Stop once the centres' squared movement is at most this share of the columns' mean
        variance. At 0, stop when no label changes.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. Rows that do not fit are read again on every pass.
        The default is half of the memory that is free.
    scratch_dir : path, optional
        Where each row's label and bounds go if they do not fit.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, default=-1
        Threads. -1 is every core that the process may use.
    progress : "auto" or bool, default="auto"

    Attributes
    ----------
    cluster_centers_ : ndarray of float64, shape (n_clusters, n_features)
    labels_ : ndarray of int32
    inertia_ : float
        The weighted sum of the rows' squared distances to their centres.
    n_iter_ : int
    n_passes_ : int
        Passes over the rows, seeding included.

    Examples
    --------
    >>> model = StreamingKMeans(2, init=[[0], [9]]).fit([[0], [1], [10], [12]])
    >>> model.cluster_centers_.ravel(), model.labels_, model.inertia_
    (array([ 0.5, 11. ]), array([0, 0, 1, 1], dtype=int32), 2.5)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means||",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 0.0,
        memory_limit: float | str | None = None,
        scratch_dir: PathLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.memory_limit = memory_limit
        self.scratch_dir = scratch_dir
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, client: Any = None) -> Self:
        """Cluster the rows of the source `X`, on a Dask `client` if one is given."""
        self._forget()
        k = checks.whole_number("n_clusters", self.n_clusters, 1)
        n_init = checks.whole_number("n_init", self.n_init, 1)
        max_iter = checks.whole_number("max_iter", self.max_iter, 1)
        tol = checks.number("tol", self.tol)
        weights = checks.sample_weights(sample_weight)
        reader = Reader(open_source(X, self.scratch_dir), Coordinates())
        width = reader.metric.n_columns or 0
        check_enough(k, reader.source.n_rows or k)
        memory.require(400 * k * width * n_init, f"{k:,} centres", "ask for fewer")
        state_bytes = 4 * (2 + lloyd.count_groups(k, width)[0]) * n_init
        with (
            open_context(self, client) as context,
            open_stream(reader, context, state_bytes, weights) as stream,
        ):
            best = lloyd.converge(stream, self._starts(stream, k, width, n_init), max_iter, tol)
            labels = stream.collect(best.key)
        self._note_columns(reader)
        self.cluster_centers_, self.labels_, self.inertia_ = best.centers, labels, best.inertia
        self.n_iter_, self.n_passes_ = best.n_iter, stream.n_passes
        self._warn_if_empty(best.n_empty)
        return self

    def _starts(self, stream: Stream, k: int, width: int, n_init: int) -> list[Array]:
        if isinstance(self.init, str):
            seed = checks.master_seed(self.random_state)
            if checks.one_of("init", self.init, ("k-means||", "random")) == "random":
                return seeding.random_starts(stream, k, n_init, seed, k)
            return seeding.parallel_starts(stream, k, n_init, seed)
        if np.shape(self.init) != (k, width):
            raise ValueError(f"init must have the shape {(k, width)}, not {np.shape(self.init)}")
        check_enough(k, stream.n_rows)
        return [finite_rows(self.init, 0, "euclidean").astype(np.float64)]

    def _blank_metric(self) -> Coordinates:
        return Coordinates()

    def _restore_results(self, state: State) -> int:
        centers = finite_rows(self.cluster_centers_, 0, "euclidean")
        if self._metric is None or centers.shape[1] != self._metric.n_columns or not len(centers):
            raise ValueError("cluster_centers_ does not match the fitted columns")
        return len(centers)

    def _center_rows(self) -> Array:
        return np.require(self.cluster_centers_, np.float64, ["C", "A"])

    def _center_items(self) -> Items:
        return Items(self._center_rows())

    def _labeller(self) -> Any:
        order = lloyd.Order.once(self._center_rows(), adds=False)
        return lambda items, workers: lloyd.label(Rows(0, items, None, {}), order)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The opposite of the inertia of `X`."""
        reader, weights = self._read_new(X), checks.sample_weights(sample_weight)
        if reader.head is None:
            return 0.0
        order = lloyd.Order.once(self._center_rows(), adds=False, measures=True)
        with (
            open_context(self) as context,
            open_stream(reader, context, 0, weights) as stream,
        ):
            return -lloyd.run_pass(stream, [order])[0].inertia

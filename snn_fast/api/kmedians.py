"""Streaming k-medians, for any metric."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..data.files import open_source
from ..data.reader import Reader
from ..data.sources import Sliced
from ..metrics import MetricLike, make_metric
from ..metrics.items import Items
from ..metrics.objects import own_copy
from ..runtime import checks
from ..runtime.scratch import PathLike
from ..streaming import farthest, subsample
from ..streaming.passes import open_stream
from ..streaming.reservoir import check_enough
from .base import CenterClusterer, open_context
from .saving import State, public
from .saving.states import items_state, restore_items, vector


@public
class StreamingKMedians(CenterClusterer):
    """k-medians in a few passes over any source. The centres are real items.

    Uniform samples are drawn in one pass and costed in the next, and the best is kept. If it has
    more than `n_clusters` items, it is reduced to that many medoids, each item weighing as many
    rows as it attracts. With ``sample_size=n_clusters, refine=False`` this is the paper's
    Algorithm 3.1.

    Parameters
    ----------
    n_clusters : int, default=8
    method : {"medians", "maxmin"}, default="medians"
        ``"maxmin"`` gives diverse picks in place of typical ones: after a random first, each is the
        row that is farthest from all before it. It is exact, and takes no samples.
    metric : str or callable, default="euclidean"
        As for :class:`SNN`, but not ``"precomputed"``.
    metric_params : dict, optional
    sample_size : int or "auto", default="auto"
        The paper's ℓ, at least `n_clusters`. ``"auto"`` is 50 for each cluster, within limits.
    n_samplings : int or "auto", default="auto"
        The rounds of the paper's loop. ``"auto"`` draws about 1,500 items in all.
    refine : bool, default=True
        Go on to swap medoids for other rows, from a reservoir of up to 32,768. The new set is
        accepted only if a full pass shows that it costs less.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. Rows that do not fit are read again on every pass.
        The default is half of the memory that is free.
    scratch_dir : path, optional
        Where the labels go if they do not fit.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, default=-1
        Threads. -1 is every core that the process may use.
    progress : "auto" or bool, default="auto"

    Attributes
    ----------
    medoid_indices_ : ndarray of int64
        The centres' rows: ascending, or under ``"maxmin"`` in the order of picking.
    cluster_centers_
        Those rows, in the form in which the source has them.
    labels_ : ndarray of int32
        Each row's nearest centre, and the lower one on a tie.
    inertia_ : float
        The sum of the rows' distances to their centres.
    n_passes_ : int

    Examples
    --------
    >>> words = ["cat", "cart", "carts", "doggo", "dog", "dogo"]
    >>> StreamingKMedians(2, metric="levenshtein", random_state=0).fit(words).cluster_centers_
    ['cart', 'dogo']
    """

    _fitted_privates = ("_metric", "_centers")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        method: str = "medians",
        metric: MetricLike = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        sample_size: int | str = "auto",
        n_samplings: int | str = "auto",
        refine: bool = True,
        memory_limit: float | str | None = None,
        scratch_dir: PathLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.metric = metric
        self.metric_params = metric_params
        self.sample_size = sample_size
        self.n_samplings = n_samplings
        self.refine = refine
        self.memory_limit = memory_limit
        self.scratch_dir = scratch_dir
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None, *, client: Any = None) -> Self:
        """Cluster the rows of the source `X`, on a Dask `client` if one is given."""
        self._forget()
        k = checks.whole_number("n_clusters", self.n_clusters, 1)
        if self.refine not in (True, False):
            raise ValueError(f"refine must be True or False; got {self.refine!r}")
        method = checks.one_of("method", self.method, ("medians", "maxmin"))
        size = checks.whole_number_or_auto("sample_size", self.sample_size, k)
        n_samplings = checks.whole_number_or_auto("n_samplings", self.n_samplings, 1)
        metric = make_metric(self.metric, self.metric_params)
        reader = Reader(open_source(X, self.scratch_dir), metric)
        check_enough(k, reader.source.n_rows or k)
        seed = checks.master_seed(self.random_state)
        state_bytes = farthest.STATE_BYTES if method == "maxmin" else 8
        with (
            open_context(self, client) as context,
            open_stream(reader, context, state_bytes) as stream,
        ):
            if method == "maxmin":
                found = farthest.pick_farthest(stream, k, seed)
            else:
                found = subsample.find_medians(stream, k, size, n_samplings, self.refine, seed)
        self.medoid_indices_, centers, labels, inertia, n_empty = found
        self._centers = metric.detach(centers)
        self.cluster_centers_ = own_copy(reader.source.rows(self.medoid_indices_))
        self._note_columns(reader)
        self.labels_, self.inertia_ = labels, inertia
        self.n_passes_ = stream.n_passes + (not isinstance(reader.source, Sliced))
        self._warn_if_empty(n_empty)
        return self

    def _state(self) -> State:
        centers = items_state(self._centers) if self.__sklearn_is_fitted__() else None
        return super()._state() | {"centers": centers}

    def _restore_results(self, state: State) -> int:
        if self._metric is None:
            raise ValueError("the metric is missing")
        self._centers = restore_items(state["centers"], self._metric)
        k, last_row = len(self._centers), len(self.labels_) - 1
        self.medoid_indices_ = vector(
            self.medoid_indices_, "medoid_indices_", np.int64, k, 0, last_row
        )
        return k

    def _center_items(self) -> Items:
        return self._centers

    def _labeller(self) -> Any:
        assert self._metric is not None
        choices = subsample.Choices(self._metric, self._centers, len(self._centers))
        return lambda items, workers: next(subsample.nearest(choices, items, workers))[0]

    def score(self, X: Any, y: Any = None) -> float:
        """The opposite of the sum of the distances from the rows of `X` to their centres."""
        reader = self._read_new(X)
        if reader.head is None:
            return 0.0
        with open_context(self) as context, open_stream(reader, context) as stream:
            return -float(subsample.cost(stream, [self._centers])[0][0])

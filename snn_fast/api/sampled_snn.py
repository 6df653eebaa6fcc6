"""The paper's approximate two-phase scheme."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..clustering.thresholds import Thresholds
from ..clustering.two_phase import Scheme, cluster_by_samples
from ..data.files import open_source
from ..data.reader import Reader
from ..metrics import MetricLike, make_metric
from ..neighbors.lists import ListSpec
from ..neighbors.planner import heed_algorithm
from ..runtime import checks
from ..runtime.scratch import PathLike
from .base import Clusterer, open_context
from .diagnostics import warn_if_useless
from .saving import State, public
from .saving.states import vector


@public
class SampledSNN(Clusterer):
    """Approximate shared-near-neighbour clustering in one pass, as Lodi, Reami and Sartori give it.

    Runs of rows are clustered one at a time, and samples of their clusters are then clustered to
    join them. **The result depends on the rows' order and on `partition_size`**, and equal rows
    in different partitions may get different labels. :class:`SNN` is exact at any size. Prefer
    this where the data can be read only once, or where there is little disk for scratch.

    Parameters
    ----------
    n_neighbors : int, default=10
        The paper's k.
    min_shared : int, default=3
        The paper's t.
    max_distance : float, optional
        The paper's δ, for the first phase only. Choose it for the spacing of the rows in one
        partition, which is wider than in the whole.
    min_cluster_size : int, default=5
        The paper's MinClSize. It applies within a partition, and outliers stay outliers.
    partition_size : int, default=10_000
        The paper's NMax. Each thread holds one partition.
    sample_size : int or "auto", default="auto"
        The paper's SampleSize: a cluster c gives ``ceil(sample_size * |c| / partition_size)``
        samples. Small clusters then get one each, and the second phase links them all. So
        ``"auto"`` takes 1% of each cluster but at least ``2 * n_neighbors`` points, and shares
        the rows of a short last partition with the one before it.
    metric, metric_params, ties, algorithm
        As for :class:`SNN`, but the metric cannot be ``"precomputed"``.
    scratch_dir : path, optional
        Where the partial labels go: up to four bytes a row.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, default=-1
        Threads. -1 is every core that the process may use.
    progress : "auto" or bool, default="auto"

    Attributes
    ----------
    labels_ : ndarray of int32
        Each row's cluster, or -1 for noise. Memory-mapped where they are large.
    n_clusters_ : int
    sample_indices_ : ndarray of int64
        The rows that were sampled.
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        min_shared: int = 3,
        *,
        max_distance: float | None = None,
        min_cluster_size: int = 5,
        partition_size: int = 10_000,
        sample_size: int | str = "auto",
        metric: MetricLike = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        ties: str = "keep",
        algorithm: str = "auto",
        scratch_dir: PathLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.min_shared = min_shared
        self.max_distance = max_distance
        self.min_cluster_size = min_cluster_size
        self.partition_size = partition_size
        self.sample_size = sample_size
        self.metric = metric
        self.metric_params = metric_params
        self.ties = ties
        self.algorithm = algorithm
        self.scratch_dir = scratch_dir
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None, *, client: Any = None) -> Self:
        """Cluster the rows of the source `X`, on a Dask `client` if one is given."""
        self._forget()
        spec = replace(
            ListSpec.checked(self.n_neighbors, self.max_distance, self.ties), keeps="nothing"
        )
        min_size = checks.whole_number("min_cluster_size", self.min_cluster_size, 1)
        thresholds = Thresholds(
            checks.whole_number("min_shared", self.min_shared, 0), 0.0, 0, min_size
        )
        metric = make_metric(self.metric, self.metric_params)
        thresholds.check_reachable(spec.k, spec.k)
        source = open_source(X, self.scratch_dir, read_once=not metric.learns)
        scheme = Scheme(
            metric,
            spec,
            thresholds,
            checks.whole_number("partition_size", self.partition_size, 2),
            checks.whole_number_or_auto("sample_size", self.sample_size, 1),
            heed_algorithm(self.algorithm, metric),
            checks.master_seed(self.random_state),
            source.n_rows,
        )
        reader = Reader(source, metric)
        metric.check_radius("max_distance", spec.max_distance)
        with (
            open_context(self, client) as context,
            context.open_store(6 * (source.n_rows or 0)) as store,
        ):
            labels, samples = cluster_by_samples(reader, scheme, store, context)
        self._note_columns(reader)
        self.labels_ = labels.of_row
        self.n_clusters_ = labels.n_clusters
        self.sample_indices_ = samples
        warn_if_useless(labels, thresholds, spec, metric)
        return self

    def _restore_results(self, state: State) -> int:
        last_row = len(self.labels_) - 1
        self.sample_indices_ = vector(
            self.sample_indices_, "sample_indices_", np.int64, None, 0, last_row
        )
        return checks.whole_number("n_clusters_", self.n_clusters_, 0)

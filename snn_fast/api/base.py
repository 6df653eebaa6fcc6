"""What the estimators share: scikit-learn's bookkeeping, a context, their state, and new data."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
    clone,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..data.files import open_source
from ..data.reader import Reader
from ..data.samples import Sample, sample_by_cluster, take_sample
from ..data.sources import Source
from ..metrics import METRICS, Metric
from ..metrics.columns import is_table
from ..metrics.compiled import is_compiled
from ..metrics.items import Items
from ..neighbors.pairwise import distances_between
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.dask import DaskContext
from ..runtime.threads import Workers
from .describing import Description, describe, sizes_of
from .saving import Saveable, State
from .saving.states import metric_state, restore_metric, vector


@contextmanager
def open_context(settings: Any, client: Any = None) -> Iterator[Context]:
    """For an estimator's `n_jobs`, `progress`, `scratch_dir` and, if it has one, `memory_limit`."""
    resources = getattr(settings, "memory_limit", None), settings.scratch_dir
    with Workers(settings.n_jobs, settings.progress) as workers:
        context = (
            Context(workers, *resources)
            if client is None
            else DaskContext(workers, *resources, client)
        )
        with closing(context):
            yield context


class Clusterer(Saveable, ClusterMixin, BaseEstimator):
    """Parameters and results are saved as they are, so they must be plain values or arrays."""

    # What else a fit leaves. `_state` gives each its saved form.
    _fitted_privates: ClassVar[tuple[str, ...]] = ("_metric",)
    _metric: Metric | None = None
    # For `describe`: some of the fitted rows or, after loading, what was found from them.
    _sampled_cells: ClassVar[int] = 1 << 18
    _sample: Sample | None = None
    _description: Description | None = None
    labels_: Any
    scratch_dir: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags, name = super().__sklearn_tags__(), getattr(self, "metric", None)
        if name == "precomputed":
            tags.input_tags.pairwise = tags.input_tags.positive_only = tags.input_tags.sparse = True
        elif isinstance(name, str) and name in METRICS:
            tags.input_tags.sparse = METRICS[name]().takes_sparse
            tags.input_tags.allow_nan = METRICS[name]().takes_missing
        return tags

    def __sklearn_clone__(self) -> Self:
        """A compiled function cannot be copied, and need not be."""
        metric = getattr(self, "metric", None)
        if not is_compiled(metric):
            return super().__sklearn_clone__()
        return clone(type(self)(**self.get_params() | {"metric": "euclidean"})).set_params(
            metric=metric
        )

    def _privates(self) -> tuple[str, ...]:
        return (*self._fitted_privates, "_sample", "_description")

    def _forget(self) -> None:
        """A fit that fails must not leave the last one's results behind."""
        for name in list(vars(self)):
            if name.endswith("_") or name in self._privates():
                delattr(self, name)

    def _state(self) -> State:
        attributes = {
            name: np.asarray(value) if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
            if name not in self._privates()
        }
        metric = None if self._metric is None else metric_state(self._metric)
        is_described = self._sample is not None or self._description is not None
        description = self._described()._asdict() if is_described else None
        return {"metric": metric, "attributes": attributes, "description": description}

    def _restore(self, state: State) -> None:
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:  # for one that came after the file did
                setattr(self, name, parameter.default)
        for name, value in state["attributes"].items():
            if name in self._privates() or callable(getattr(type(self), name, None)):
                raise ValueError(f"{name} cannot be a saved attribute")
            setattr(self, name, value)
        if state["metric"] is not None:
            self._metric = restore_metric(state["metric"], self._blank_metric())
        if self.__sklearn_is_fitted__():
            last = self._restore_results(state) - 1
            self.labels_ = vector(self.labels_, "labels_", np.int32, low=-1, high=last)
            if state.get("description") is not None:
                self._description = Description(**state["description"])

    def _count_clusters(self) -> int:
        return vars(self)["n_clusters_"]

    def _blank_metric(self) -> Metric | None:
        """The estimator's own kind of metric, if it takes none by name."""
        return None

    def _restore_results(self, state: State) -> int:
        """Check the fit's other results, restore its private ones, and count its clusters."""
        raise NotImplementedError

    def _note_columns(self, reader: Reader) -> None:
        self._metric = reader.metric
        self._sample = take_sample(reader.source, reader.metric, self._sampled_cells)
        if reader.metric.n_columns is not None:
            self.n_features_in_ = reader.metric.n_columns
        if reader.metric.names and all(isinstance(name, str) for name in reader.metric.names):
            self.feature_names_in_ = np.array(reader.metric.names, object)

    def describe(self, X: Any = None, sample_weight: Any = None) -> list[dict[str, Any]]:
        """A record for each cluster: what it is like, and what sets it apart.

        Parameters
        ----------
        X : source, optional
            The fitted rows again. Without them, medians and shares come from a sample that the fit
            kept, which is all of a small table, and is empty for a stream or a Dask array.
        sample_weight : array of int, optional
            The counts that were fitted.

        Returns
        -------
        list of dict
            ``label``, ``size``, ``share`` of all rows, ``representative`` (a row), and
            ``columns``: up to five that set the cluster apart, the clearest first. Each has its
            ``column``, and either its ``median`` and the ``overall_median``, or its ``commonest``
            value with that value's ``share`` of the cluster and its ``overall_share``.
        """
        check_is_fitted(self)
        source = None if X is None else self._read_new(X).source
        counts = None if sample_weight is None else np.asarray(sample_weight)
        if counts is not None and counts.shape != self.labels_.shape:
            raise ValueError(
                f"sample_weight must have a count for each of {len(self.labels_):,} rows"
            )
        return self._described(source, counts).records()

    def _described(self, source: Source | None = None, counts: Array | None = None) -> Description:
        if source is None and counts is None and self._description is not None:
            return self._description
        labels, attributes = self.labels_, vars(self)
        n_clusters = self._count_clusters()
        sample = self._sample
        if source is not None and self._metric is not None:
            sample = sample_by_cluster(source, self._metric, labels, sizes_of(labels, n_clusters))
        rows = attributes.get("representative_indices_", attributes.get("medoid_indices_"))
        return describe(labels, n_clusters, rows, sample, self._metric, counts)

    def _read_new(self, X: Any) -> Reader:
        check_is_fitted(self)
        assert self._metric is not None
        source = open_source(X, self.scratch_dir)
        data = getattr(source, "data", None)
        shape: Any = getattr(data, "shape", ())
        expected = getattr(self, "n_features_in_", None)
        # The metric finds columns by their names, and knows how many bits a byte holds.
        is_left_to_metric = (
            is_table(data) and self._metric.names
        ) or self._metric.takes_packed_bits
        if expected and len(shape) == 2 and shape[1] != expected and not is_left_to_metric:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting {expected}"
                " features as input."
            )
        return Reader(source, self._metric, fitting=False)


class CenterClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """An estimator that gives each item to the nearest of its centres."""

    n_clusters: int
    _sampled_cells = 1 << 15  # clusters around centres are few and large

    def _center_items(self) -> Items:
        raise NotImplementedError

    def _count_clusters(self) -> int:
        return len(self._center_items())

    def _labeller(self) -> Callable[[Items, Workers], Array]:
        """What labels a block of items, on one thread."""
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        return len(self._center_items())

    def _warn_if_empty(self, n_empty: int) -> None:
        if n_empty:
            warnings.warn(
                f"{n_empty} of the {self.n_clusters} clusters are empty, as when there are too few"
                " distinct rows; lower n_clusters",
                ConvergenceWarning,
                stacklevel=3,
            )

    def predict(self, X: Any) -> Array:
        """The nearest centre to each row of the source `X`."""
        reader, label = self._read_new(X), self._labeller()
        with open_context(self) as context:
            return reader.compute(label, (), np.int32, context)

    def transform(self, X: Any) -> Array:
        """The distance from each row of the source `X` to each centre."""
        return self._distances(X)

    def _distances(self, X: Any) -> Array:
        reader, centers = self._read_new(X), self._center_items()
        space = reader.metric.space(centers, alike_everywhere=True)
        with open_context(self) as context:
            points = space.prepare(centers, context.workers)

            def measure(items: Items, workers: Workers) -> Array:
                return distances_between(space, space.prepare(items, workers), points, workers)

            return reader.compute(measure, (len(centers),), np.float64, context)

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Array:
        """Fit to the source `X`, and transform it."""
        source = open_source(X, self.scratch_dir)  # a one-shot iterator is needed twice
        # Not `transform`, whose wrapper would make a DataFrame without the index of `X`.
        return self.fit(source, y, **options)._distances(source)

"""What the estimators share: scikit-learn's bookkeeping, a runner, and reading new data."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..data.files import open_source
from ..data.reader import Reader
from ..data.sources import Source
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.pairwise import distances_between
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.dask import DaskContext
from ..runtime.threads import Workers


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


class Clusterer(ClusterMixin, BaseEstimator):
    _metric: Metric | None
    labels_: Any
    scratch_dir: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags, metric = super().__sklearn_tags__(), getattr(self, "metric", None)
        tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
        tags.input_tags.sparse = metric in ("precomputed", "jaccard", "tanimoto")
        tags.input_tags.allow_nan = metric in ("hamming", "gower")
        return tags

    def _forget(self) -> None:
        """A fit that fails must not leave the last one's results behind."""
        for name in list(vars(self)):
            if name.endswith("_") or name in ("_metric", "_fitted"):
                delattr(self, name)

    def _note_columns(self, reader: Reader) -> None:
        self._metric = reader.metric
        if reader.metric.n_columns is not None:
            self.n_features_in_ = reader.metric.n_columns
        if reader.metric.names and all(isinstance(name, str) for name in reader.metric.names):
            self.feature_names_in_ = np.array(reader.metric.names, object)

    def _read_new(self, X: Any) -> Reader:
        check_is_fitted(self)
        assert self._metric is not None
        source: Source = open_source(X, self.scratch_dir)
        shape: Any = getattr(getattr(source, "data", None), "shape", ())
        expected = getattr(self, "n_features_in_", None)
        if (
            expected
            and len(shape) == 2
            and shape[1] != expected
            and self._metric.name != "tanimoto"
        ):
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting {expected}"
                " features as input."
            )
        return Reader(source, self._metric, fitting=False)


class CenterClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """An estimator that gives each item to the nearest of its centres."""

    n_clusters: int

    def _center_items(self) -> Items:
        raise NotImplementedError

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
        return self.fit(source, y, **options).transform(source)

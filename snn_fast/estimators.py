"""What the estimators share: scikit-learn's bookkeeping, and reading new data."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from .metrics import Metric
from .reading import Reader
from .sources import Source, open_source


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
        shape = getattr(getattr(source, "data", None), "shape", ())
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

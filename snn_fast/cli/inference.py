"""The metric that a file's records call for."""

import warnings
from typing import Any

import numpy as np

from ..data.files.columns import place_columns
from ..data.sources import Source
from ..runtime.arrays import Array

DOMINANT = 0.999  # of the variance


def infer_metric(source: Source, head: Any) -> str:
    kind = getattr(source, "kind", None)
    if kind in ("strings", "fingerprints"):
        return "levenshtein" if kind == "strings" else "tanimoto"
    if not hasattr(head, "columns"):
        array = np.asarray(head)
        if array.dtype.kind in "US":
            return "levenshtein" if array.ndim == 1 else "hamming"
        if is_packed_bits(array):
            return "tanimoto"
        return {"b": "jaccard", "V": "gower"}.get(array.dtype.kind, "euclidean")
    kinds = {dtype.kind for dtype in head.dtypes}
    if list(head.columns) == place_columns(head.columns):
        return "great_circle"
    if kinds <= set("iuf"):
        has_gaps = any(chunk.isna().to_numpy().any() for chunk in source.chunks())
        return "gower" if has_gaps else "euclidean"
    if kinds == {"O"} and head.shape[1] == 1:
        return "levenshtein"
    return "hamming" if kinds <= set("Ob") else "gower"


def is_packed_bits(array: Array) -> bool:
    """Bytes that hold few bits each, at every place alike, are neither counts nor pixels."""
    if array.dtype != np.uint8 or array.ndim != 2 or array.shape[1] < 16 or not array.any():
        return False
    used = array[array > 0]
    places = np.unpackbits(used[:, None], axis=1).sum(axis=0)
    return bool(np.bitwise_count(used).mean() < 2 and places.max() < 4 * places.min())


def warn_if_one_column_decides(head: Any, remedy: str) -> None:
    variances: Any = head.var() if hasattr(head, "columns") else ()
    if len(variances) > 1 and variances.max() > DOMINANT * variances.sum():
        warnings.warn(
            f"column {variances.idxmax()!r} varies so much more than the others that it alone"
            f" decides the distances; if the units differ, {remedy}",
            stacklevel=2,
        )

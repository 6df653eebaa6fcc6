"""The metrics by name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from scipy import LowLevelCallable

from ..runtime.checks import one_of
from .base import Metric, Prepared, Space
from .compiled import Compiled, is_compiled
from .hamming import HammingOnAnything
from .mixed import Gower
from .objects import Function
from .sets import Jaccard
from .strings import Levenshtein
from .vectors import Cosine, Minkowski, Sphere

__all__ = ["METRICS", "Metric", "MetricLike", "Prepared", "Space", "make_metric"]

MetricLike: TypeAlias = str | Callable[..., float] | LowLevelCallable

METRICS: dict[str, Callable[..., Metric]] = {
    **{name: partial(Minkowski, name) for name in ("euclidean", "manhattan", "chebyshev")},
    "cosine": partial(Cosine, "cosine"),
    **{name: partial(Sphere, name) for name in ("great_circle", "haversine")},
    "hamming": HammingOnAnything,
    "gower": Gower,
    **{name: partial(Jaccard, name) for name in ("jaccard", "tanimoto")},
    "levenshtein": Levenshtein,
}
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def make_metric(metric: MetricLike, metric_params: Mapping[str, Any] | None) -> Metric:
    if metric_params is not None and not isinstance(metric_params, Mapping):
        raise ValueError(f"metric_params must be a dict or None; got {metric_params!r}")
    keywords = dict(metric_params or {})
    if is_compiled(metric):
        return Compiled(metric, keywords)
    if callable(metric):
        return Function(metric, keywords)
    if metric == "precomputed":
        raise ValueError("metric='precomputed' works only with SNN and neighbor_table")
    make = METRICS[one_of("metric", ALIASES.get(str(metric), metric), METRICS)]
    allowed = make().parameters
    if unknown := [key for key in keywords if key not in allowed]:
        raise ValueError(
            f"metric={metric!r} takes the metric_params {list(allowed)}, not {unknown}"
        )
    return make(**keywords)

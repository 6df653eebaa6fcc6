"""The parameters choose the rule, never the data."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..graph.strengths import Geometry
from ..runtime import checks
from ..runtime.context import Context
from .communities import Communities
from .duplicates import Duplicates
from .hierarchy import Hierarchy
from .label_map import Rule
from .leaders import Butina, Dbscan, Directional, RadiusRule
from .thresholds import Thresholds

USUAL_RESOLUTION = 0.8  # Seurat's


class Settings(NamedTuple):
    """Checked parameters. One that was not given is None."""

    n_neighbors: int | None
    min_shared: int | None
    min_overlap: float | None
    min_links: int | None
    resolution: float | None
    n_clusters: int | None
    min_size: int | None
    max_distance: float
    assign_noise: bool
    geometry: Geometry
    context: Context


def _thresholds(given: Settings) -> Rule | RadiusRule:
    if given.min_shared is None and given.min_overlap is None and given.min_links is None:
        raise ValueError("method='threshold' needs min_shared, min_overlap or min_links")
    is_about_lists = given.n_neighbors or given.min_shared or given.min_overlap
    if given.min_links and given.max_distance < math.inf and not is_about_lists:
        return Dbscan(given.min_size or 1, given.min_links)
    return Thresholds(
        given.min_shared or 0, given.min_overlap or 0, given.min_links or 0, given.min_size or 2
    )


def _leiden(given: Settings) -> Rule:
    resolution = given.resolution or USUAL_RESOLUTION
    return Communities(given.geometry, resolution, given.min_size or 1, given.context)


def _hierarchy(given: Settings) -> Rule:
    return Hierarchy(given.geometry, given.min_size, given.n_clusters, given.assign_noise)


def _by_radius(kind: type[RadiusRule], min_size: int, given: Settings) -> RadiusRule:
    if given.max_distance == math.inf:
        raise ValueError(f"method={kind.method!r} needs max_distance")
    return kind(given.min_size or min_size)


METHODS: dict[str, Callable[[Settings], Rule | RadiusRule]] = {
    "threshold": _thresholds,
    "leiden": _leiden,
    "duplicates": partial(_by_radius, Duplicates, 2),
    "hierarchy": _hierarchy,
    "butina": partial(_by_radius, Butina, 1),
    "directional": partial(_by_radius, Directional, 1),
}
# The parameters that only one method takes. Under "auto", the first that is given decides.
OWNERS = {
    **dict.fromkeys(("min_shared", "min_overlap", "min_links"), "threshold"),
    "resolution": "leiden",
    "n_clusters": "hierarchy",
}


def choose_method(method: str, given: Settings) -> tuple[str, list[str]]:
    """The method, and the parameters that it ignores."""
    checks.one_of("method", method, ("auto", *METHODS))
    names = [name for name in OWNERS if getattr(given, name) is not None]
    chosen = OWNERS[names[0]] if names and method == "auto" else method
    ignored = [name for name in names if OWNERS[name] != chosen]
    if ignored and method != "auto":
        raise ValueError(
            f"{ignored[0]} belongs to method={OWNERS[ignored[0]]!r}, and cannot go with"
            f" method={method!r}; leave one of them unset"
        )
    if chosen == "auto":
        chosen = "duplicates" if given.max_distance < math.inf else "hierarchy"
    return chosen, ignored

"""Warnings for results that are unlikely to be what the user wanted."""

import math
import warnings

from ..clustering.communities import Communities
from ..clustering.label_map import Labels, Rule
from ..clustering.thresholds import Thresholds
from ..metrics import Metric
from ..neighbors.lists import ListSpec
from .saving import public

JUDGED_ROWS = 100  # with fewer, any outcome is plausible
MOSTLY_NOISE, ALMOST_ALL = 0.9, 0.95


@public
class ClusteringWarning(UserWarning):
    """The result suggests that a parameter does not suit the data."""


def warn_if_ignored(names: list[str], method: str) -> None:
    if names:
        problem = (
            f"the other parameters choose method={method!r}, which ignores {' and '.join(names)}"
        )
        warnings.warn(f"{problem}; unset one or the other", ClusteringWarning, stacklevel=3)


def warn_if_useless(labels: Labels, rule: Rule, spec: ListSpec, metric: Metric | None) -> None:
    if advice := diagnose(labels, rule, spec, metric):
        warnings.warn(advice, ClusteringWarning, stacklevel=3)


def diagnose(labels: Labels, rule: Rule, spec: ListSpec, metric: Metric | None) -> str | None:
    """Advice, if the result is almost only noise, or one cluster and crumbs."""
    n_rows, is_fixed = len(labels.of_row), isinstance(rule, Thresholds)
    if n_rows < JUDGED_ROWS or getattr(rule, "n_clusters", None):
        return None
    if labels.n_clustered <= (1 - MOSTLY_NOISE) * n_rows:
        settings = vars(rule)
        names = [name for name in ("min_shared", "min_overlap", "min_links") if settings.get(name)]
        steps = [f"lower {name} from {settings[name]:g}" for name in names]
        if spec.max_distance < math.inf:
            steps.append(f"raise max_distance from {spec.max_distance:g}")
        if (settings["min_size"] or 0) > 2:
            steps.append(f"lower min_cluster_size from {settings['min_size']}")
        steps.append(f"raise n_neighbors from {spec.k}")
        return f"{1 - labels.n_clustered / n_rows:.0%} of the rows are noise; {', or '.join(steps)}"
    wants_limit = metric is not None and metric.takes_strings and spec.max_distance == math.inf
    # One cluster and nothing else is the automatic rule's honest answer to featureless data.
    if labels.largest >= ALMOST_ALL * n_rows and (is_fixed or wants_limit or labels.n_clusters > 1):
        if isinstance(rule, Thresholds):
            name = "min_overlap" if rule.min_overlap else "min_shared"
            advice = (
                f"raise {name} from {getattr(rule, name):g} (NeighborTable.sweep shows every"
                " value's effect), or leave the thresholds unset for the automatic rule"
            )
        elif wants_limit:
            advice = "set max_distance to 1 or 2 edits, which groups near-duplicates"
        elif isinstance(rule, Communities):
            advice = f"raise resolution from {rule.resolution:g}"
        else:
            advice = "set n_clusters, or cut the model at more of them"
        return f"one cluster holds {labels.largest / n_rows:.0%} of the rows; to split it, {advice}"
    return None

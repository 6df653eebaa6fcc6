"""The rows as points, coloured by cluster."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from ..api.describing import sizes_of
from ..api.neighbor_table import NeighborTable, neighbor_table
from ..data.files import open_source
from ..data.reader import Reader
from ..metrics import MetricLike, make_metric
from ..runtime.arrays import Array
from ..runtime.extras import need
from .layout import NEIGHBORS, laid_out
from .style import NOISE_COLOR, axes_or_new, colors_of

NAMED_CLUSTERS = 12
NAME_OFFSETS = ((16, 14), (-16, 14), (16, -14), (-16, -14))  # in turn, so that fewer overlap
MOST_EXPENSIVE = 2000  # rows that are laid out, where each distance is a call of a function


def check(X: Any, *, metric: MetricLike = "euclidean", metric_params: Any = None) -> None:
    """Raise now for what `clusters` would need later."""
    need("matplotlib", "plot")
    if metric != "precomputed":
        reader = Reader(open_source(X), make_metric(metric, metric_params))
        if reader.metric.plane(next(reader.source.chunks())) is not None:
            return
    need("openTSNE", "plot")


def _points(
    X: Any, labels: Array, separate: bool, metric: MetricLike, metric_params: Any, most: int
) -> tuple[Array, Array, list[str] | None]:
    """The rows that are drawn, their places, and the axes' titles if those mean something."""
    n_rows = len(labels)
    if metric == "precomputed" and not isinstance(X, NeighborTable):
        X = neighbor_table(X, min(NEIGHBORS, max(n_rows - 1, 1)), metric=metric)
    if isinstance(X, NeighborTable):
        _check_length(len(X.point_of_row), n_rows)
        return np.arange(n_rows), laid_out(X, labels if separate else None), None
    reader = Reader(open_source(X), make_metric(metric, metric_params))
    _check_length(reader.count_rows(), n_rows)
    most = min(most, MOST_EXPENSIVE if reader.metric.properties.expensive else most, n_rows)
    chosen = np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
    rows = reader.source.rows(chosen)
    if (plane := reader.metric.plane(rows)) is not None:
        return chosen, *plane
    k = max(min(NEIGHBORS, most // 4), 1)
    table = neighbor_table(rows, k, metric=metric, metric_params=metric_params, progress=False)
    return chosen, laid_out(table, labels[chosen] if separate else None), None


def _check_length(n_rows: int, n_labels: int) -> None:
    if n_rows != n_labels:
        raise ValueError(f"there are {n_labels:,} labels for {n_rows:,} rows")


def clusters(
    X: Any,
    labels: Any,
    *,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    max_points: int = 20_000,
    separate: bool = True,
    ax: Any = None,
) -> Any:
    """Draw the rows of `X`, a source or a neighbour table, coloured by label, with noise in grey.

    Points in a plane and places are drawn as they are. Anything else is laid out by t-SNE on its
    shared-neighbour graph: neighbours lie close together, and long distances mean little. With
    `separate`, links between clusters are weakened, so the gaps show the labels and do not prove
    them. Without it, the layout ignores the labels. The largest clusters are named. Of a source
    with more than `max_points` rows, a random sample is drawn.
    """
    labels = np.asanyarray(labels)
    chosen, points, titles = _points(X, labels, separate, metric, metric_params, max_points)
    ax, shown = axes_or_new(ax), labels[chosen]
    sizes = sizes_of(labels, int(labels.max()) + 1)
    colors, is_noise = colors_of(sizes), shown < 0
    style = {"s": np.clip(40_000 / len(shown), 3, 30), "linewidths": 0, "rasterized": True}
    ax.scatter(*points[is_noise].T, color=NOISE_COLOR, **style)
    ax.scatter(*points[~is_noise].T, color=colors[shown[~is_noise]], **style)
    largest = [
        label for label in np.argsort(-sizes, kind="stable")[:NAMED_CLUSTERS] if sizes[label]
    ]
    for label, offset in zip(largest, cycle(NAME_OFFSETS)):
        ax.plot([], [], "o", color=colors[label], label=f"{label}: {sizes[label]:,}")
        _name(ax, str(label), points[shown == label], colors[label], offset)
    if n_noise := len(labels) - sizes.sum():
        ax.plot([], [], "o", color=NOISE_COLOR, label=f"noise: {n_noise:,}")
    heading = "largest: rows" if len(sizes) > NAMED_CLUSTERS else "cluster: rows"
    ax.legend(title=heading, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    count = f"{len(shown):,} of {len(labels):,}" if len(shown) < len(labels) else f"{len(labels):,}"
    ax.set_title(f"{len(sizes):,} cluster{'s' * (len(sizes) != 1)}, {count} rows")
    if titles is None:
        caption = "t-SNE of the neighbour graph" + ", links between clusters weakened" * separate
        ax.set(xticks=[], yticks=[], xlabel=caption)
    else:
        ax.set_xlabel(titles[0], parse_math=False)
        ax.set_ylabel(titles[1], parse_math=False)
    if titles is None or max(spans := np.ptp(points, axis=0)) < 5 * min(spans):
        ax.set_aspect("equal", "datalim" if titles is None else "box")
    return ax


def _name(ax: Any, text: str, members: Array, color: Array, offset: tuple[int, int]) -> None:
    """Beside the member that is nearest the median, which even in a ring lies on the cluster."""
    if not len(members):
        return
    middle = members[np.abs(members - np.median(members, axis=0)).sum(axis=1).argmin()]
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": color, "alpha": 0.85}
    line = {"arrowstyle": "-", "color": "0.3", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0}
    ax.annotate(
        text,
        middle,
        offset,
        ha="center",
        va="center",
        textcoords="offset points",
        fontsize=9,
        bbox=box,
        arrowprops=line,
    )

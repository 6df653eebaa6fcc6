"""Pictures of a clustering and of a neighbour table. They need the ``plot`` extra.

Each function draws on the Matplotlib axes `ax`, or on new ones, and returns the axes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .api.neighbor_table import NeighborTable
from .data.files import open_source
from .data.reader import Reader
from .data.sources import Sliced
from .metrics import Metric, MetricLike, make_metric
from .metrics.items import Items
from .neighbors.pairwise import distances_between
from .runtime.arrays import Array
from .runtime.extras import need
from .runtime.threads import Workers

__all__ = ["clusters", "neighbor_distances", "sweep"]

LANDMARKS = 200
NOISE_COLOR = "0.75"
NAMED_CLUSTERS = 9


def _axes(ax: Any) -> Any:
    return ax or need("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def _scaled(metric: Metric, items: Items) -> Array:
    """Two dimensions that keep the distances to some landmarks as well as they can.

    This is landmark multidimensional scaling. For Euclidean rows it gives principal components.
    """
    with Workers(-1) as workers:
        space = metric.space(items, alike_everywhere=True)
        prepared = space.prepare(items, workers)
        chosen = np.arange(
            0, len(items), -(-len(items) // (20 if space.properties.expensive else LANDMARKS))
        )
        distances = distances_between(space, prepared, prepared.take(chosen), workers)
    squares = (distances / (distances.max() or 1)) ** 2
    squares -= squares[chosen].mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(-squares[chosen] / 2)
    points = -squares @ (vectors / np.sqrt(values.clip(1e-12)))[:, :-3:-1] / 2
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def clusters(
    X: Any,
    labels: Any,
    *,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    max_points: int = 20_000,
    ax: Any = None,
) -> Any:
    """Draw the rows of the source `X`, coloured by label, with noise in grey.

    Points in a plane and places are drawn as they are. Anything else is projected to two
    dimensions from its distances. Of more than `max_points` rows, a random sample is drawn.
    """
    ax, labels = _axes(ax), np.asanyarray(labels)
    reader = Reader(open_source(X), make_metric(metric, metric_params))
    if reader.count_rows() != len(labels):
        raise ValueError(f"there are {len(labels):,} labels for {reader.count_rows():,} rows")
    rng = np.random.default_rng(0)
    chosen = np.sort(rng.choice(len(labels), min(len(labels), max_points), replace=False))
    rows, shown = reader.source.rows(chosen), labels[chosen]
    names = [str(name) for name in reader.metric.names or ()]
    if metric in ("great_circle", "haversine"):
        points, names = np.asarray(rows, float)[:, ::-1], ["longitude", "latitude"]
    elif metric in ("euclidean", "manhattan", "chebyshev") and reader.metric.n_columns == 2:
        points, names = np.asarray(rows, float), names or ["column 0", "column 1"]
    else:
        items = Reader(Sliced(rows), reader.metric, fitting=False).load_all(Workers())
        points, names = _scaled(reader.metric, items), ["projection 1", "projection 2"]
        ax.set(xticks=[], yticks=[])
    palette = [*need("matplotlib", "plot").colormaps["tab20"].colors]
    del palette[14:16]  # the greys
    colors = np.array(palette[::2] + palette[1::2])
    found, places, sizes = np.unique(shown[shown >= 0], return_inverse=True, return_counts=True)
    by_size = np.argsort(-sizes, kind="stable")
    style = {"s": np.clip(40_000 / len(shown), 3, 30), "linewidths": 0, "rasterized": True}
    ax.scatter(*points[shown < 0].T, color=NOISE_COLOR, **style)
    ax.scatter(
        *points[shown >= 0].T, color=colors[np.argsort(by_size)[places] % len(colors)], **style
    )
    for rank, label in enumerate(found[by_size[:NAMED_CLUSTERS]]):
        ax.plot([], [], "o", color=colors[rank], label=str(label))
    if (shown < 0).any():
        ax.plot([], [], "o", color=NOISE_COLOR, label="noise")
    heading = "largest" if len(found) > NAMED_CLUSTERS else "cluster"
    ax.legend(title=heading, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    count = f"{len(shown):,} of {len(labels):,}" if len(shown) < len(labels) else f"{len(labels):,}"
    n_clusters = int(labels.max()) + 1
    ax.set_title(f"{n_clusters:,} cluster{'s' * (n_clusters != 1)}, {count} rows")
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    if max(spans := np.ptp(points, axis=0)) < 5 * min(spans):
        ax.set_aspect("equal")
    return ax


def sweep(table: NeighborTable | np.recarray, *, ax: Any = None) -> Any:
    """Draw a table's sweep, or a result of :meth:`NeighborTable.sweep`.

    A good threshold lies where the largest cluster has fallen and the noise has not yet risen.
    """
    result = np.sort(table.sweep() if isinstance(table, NeighborTable) else table)
    ax, parameter = _axes(ax), (result.dtype.names or ())[0]
    counts, thresholds = ax.twinx(), result[parameter]
    lines = [
        *ax.plot(thresholds, 100 * result["largest_share"], ".-", label="largest cluster"),
        *ax.plot(thresholds, 100 * result["noise_share"], ".-", color="0.5", label="noise"),
        *counts.plot(thresholds, result["n_clusters"], ".--", color="C1", label="clusters"),
    ]
    ax.set(xlabel=parameter, ylabel="share of rows, %", ylim=(-2, 102))
    ax.xaxis.get_major_locator().set_params(integer=parameter == "min_shared")
    counts.set_yscale("symlog", linthresh=1)
    counts.set(ylabel="clusters", ylim=(0, 2 * result["n_clusters"].max() + 1))
    ax.legend(handles=lines, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def neighbor_distances(table: NeighborTable, *, ax: Any = None) -> Any:
    """Draw each point's distance to its k-th neighbour, sorted. A `max_distance` at the knee
    leaves out the points to its right."""
    ax, distances = _axes(ax), np.sort(table.kth_distances())
    places = np.unique(np.linspace(0, len(distances) - 1, 2000).astype(int))
    ax.plot(100 * (places + 1) / len(distances), distances[places])
    ax.set(xlabel="points, %", ylabel=f"distance to neighbour {table.n_neighbors}", xlim=(0, 100))
    ax.grid(alpha=0.3)
    return ax

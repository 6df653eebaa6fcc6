"""Pictures of a neighbour table."""

from typing import Any

import numpy as np

from ..api.neighbor_table import NeighborTable
from .style import axes_or_new


def sweep(table: NeighborTable | np.recarray, *, ax: Any = None) -> Any:
    """Draw a table's sweep, or a result of :meth:`NeighborTable.sweep`.

    A good threshold lies where the largest cluster has fallen and the noise has not yet risen.
    """
    result = np.sort(table.sweep() if isinstance(table, NeighborTable) else table)
    ax, parameter = axes_or_new(ax), (result.dtype.names or ())[0]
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
    ax, distances = axes_or_new(ax), np.sort(table.kth_distances())
    places = np.unique(np.linspace(0, len(distances) - 1, 2000).astype(int))
    ax.plot(100 * (places + 1) / len(distances), distances[places])
    ax.set(xlabel="points, %", ylabel=f"distance to neighbour {table.n_neighbors}", xlim=(0, 100))
    ax.grid(alpha=0.3)
    return ax

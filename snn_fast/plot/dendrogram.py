"""A fitted hierarchy, as a dendrogram."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import dendrogram
from sklearn.utils.validation import check_is_fitted

from ..api.describing import sizes_of
from ..runtime.arrays import Array
from ..runtime.threads import ranges
from .style import axes_or_new, colors_of

FEWEST_BRANCHES, MOST_BRANCHES = 20, 48
ABOVE_COLOR = "0.45"
SEVERAL = -1  # a node's cluster, where it holds more than one


def _nodes(model: Any) -> tuple[Array, Array, Array]:
    """For each leaf and merge: its rows, its chosen cluster, and how many of those it holds."""
    linkage, n_leaves = model.hierarchy_, len(model.hierarchy_) + 1
    leaves = model.cut(n_leaves)
    sizes, clusters, n_held = np.zeros((3, 2 * n_leaves), np.int64)  # noise falls on the last
    sizes[:n_leaves], n_held[:n_leaves] = sizes_of(leaves, n_leaves), 1
    for start, stop in ranges(len(leaves), 1 << 18):
        clusters[leaves[start:stop]] = model.labels_[start:stop]
    for node, (left, right) in enumerate(linkage[:, :2].astype(int).tolist(), n_leaves):
        is_one = clusters[left] == clusters[right] != SEVERAL
        sizes[node] = sizes[left] + sizes[right]
        clusters[node] = clusters[left] if is_one else SEVERAL
        n_held[node] = 1 if is_one else n_held[left] + n_held[right]
    return sizes, clusters, n_held


def hierarchy(model: Any, ax: Any = None) -> Any:
    """Draw the top of a fitted :class:`~snn_fast.SNN`'s `hierarchy_`.

    Each branch has its number of rows. The chosen clusters have their labels, and the colours that
    :func:`clusters` gives them. The dashed line is the cut that made them, and the axis, which
    counts the clusters that a cut would give, marks the other `levels_`.
    """
    check_is_fitted(model)
    if not hasattr(model, "hierarchy_"):
        raise ValueError("this model has no hierarchy; fit an SNN with method='hierarchy'")
    ax, linkage = axes_or_new(ax), model.hierarchy_
    n_leaves, n_chosen = len(linkage) + 1, model.n_clusters_
    ax.set_title(f"{n_chosen:,} cluster{'s' * (n_chosen != 1)}, of {n_leaves:,} at the finest")
    if not len(linkage):
        ax.text(0.5, 0.5, "nothing divides", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    sizes, clusters, n_held = _nodes(model)
    palette = colors_of(sizes_of(model.labels_, n_chosen))

    def color_of(node: int) -> Any:
        return ABOVE_COLOR if clusters[node] == SEVERAL else palette[clusters[node]]

    # Only the order of the merges is drawn, on a logarithmic scale, so that none is crowded out.
    n_shown = min(n_leaves, int(np.clip(2 * n_chosen, FEWEST_BRANCHES, MOST_BRANCHES)))
    ranked = linkage.copy()
    ranked[:, 2] = np.arange(1, n_leaves)
    order = dendrogram(ranked, n_shown, "lastp", no_plot=True)["leaves"]
    places = {node: (n_shown + 0.5, float(row)) for row, node in enumerate(order)}
    for node in range(2 * n_leaves - n_shown, 2 * n_leaves - 1):
        level = 2 * n_leaves - 1 - node + 0.5  # between the numbers of clusters on its two sides
        children = linkage[node - n_leaves, :2].astype(int).tolist()
        middle = sum(places[child][1] for child in children) / 2
        for child in children:
            x, y = places[child]
            ax.plot([x, level], [y, y], color=color_of(child), solid_capstyle="projecting")
            ax.plot([level, level], [y, middle], color=color_of(node))
        places[node] = level, middle
    names = [
        f"{sizes[node]:,} in "
        + (
            f"{n_held[node]:,} clusters"
            if clusters[node] == SEVERAL
            else f"cluster {clusters[node]}"
        )
        for node in order
    ]
    ax.set_yticks(range(len(order)), names, fontsize=min(9, 330 / len(order)))
    ax.yaxis.tick_right()
    ax.set_xscale("log")
    levels = sorted({level for level in (1, *model.levels_, n_chosen, n_shown) if level <= n_shown})
    ax.set_xticks(levels, list(map(str, levels)))
    ax.minorticks_off()
    ax.set(xlim=(0.9, n_shown + 0.5), ylim=(len(order), -1), xlabel="clusters at each cut")
    if n_chosen <= n_shown:
        ax.axvline(n_chosen, color="0.2", linestyle="--", linewidth=0.8)
    ax.spines[["left", "top", "right"]].set_visible(False)
    return ax

"""Points in a plane for a neighbour table, by t-SNE on its shared-neighbour graph."""

import numpy as np

from ..api.neighbor_table import NeighborTable
from ..runtime.arrays import Array
from ..runtime.extras import need

NEIGHBORS = 30
FEWEST_POINTS, FEWEST_SPECTRAL, FEWEST_ON_GRID = 4, 50, 4000
EARLY_STEPS, STEPS = 150, 200
# Exaggerated attraction keeps large clusters whole, with room between them, and shrinks small ones
# to dots. So it grows with the points that are in large clusters, by 1 for each this many.
POINTS_PER_EXAGGERATION, MOST_EXAGGERATION = 8000, 2.5
SCATTER = 0.15  # of the usual space between points, so that equal rows do not hide one another
# The weight of a link between clusters. At 1, molecules that all resemble some other are one knot.
ACROSS = 0.05


def laid_out(table: NeighborTable, labels: Array | None) -> Array:
    """A place for each of the table's rows. With `labels`, clusters are drawn apart."""
    places = _places(table, labels)[table.point_of_row]
    spacing = np.ptp(places, axis=0).max() / np.sqrt(len(places)) or 1
    return places + np.random.default_rng(0).normal(0, SCATTER * spacing, places.shape)


def _places(table: NeighborTable, labels: Array | None) -> Array:
    tsne, n_points = need("openTSNE", "plot"), len(table)
    graph = table.graph().astype(np.float64).tocoo()
    if n_points < FEWEST_POINTS or not graph.nnz:
        turns = 2 * np.pi * np.arange(n_points) / n_points
        return np.column_stack([np.cos(turns), np.sin(turns)])
    n_in_large = 0
    if labels is not None:
        of_points = np.empty(n_points, labels.dtype)
        of_points[table.point_of_row] = labels
        is_within = (of_points[graph.row] == of_points[graph.col]) & (of_points[graph.row] >= 0)
        graph.data[~is_within] *= ACROSS
        sizes = np.bincount(of_points[of_points >= 0])
        n_in_large = sizes[sizes > 2 * NEIGHBORS].sum()
    # Each point pulls equally hard, however many it is linked to.
    graph.data /= np.bincount(graph.row, graph.data)[graph.row]
    pulls = ((graph + graph.T) / (2 * n_points)).tocsr()
    has_spectrum = n_points >= FEWEST_SPECTRAL and np.diff(pulls.indptr).all()
    model = tsne.TSNE(
        early_exaggeration_iter=EARLY_STEPS,
        n_iter=STEPS,
        exaggeration=min(1 + n_in_large / POINTS_PER_EXAGGERATION, MOST_EXAGGERATION),
        negative_gradient_method="fft" if n_points >= FEWEST_ON_GRID else "bh",
        initialization="spectral" if has_spectrum else "random",
        random_state=0,
    )
    points = model.fit(affinities=tsne.affinity.PrecomputedAffinities(pulls, normalize=False))
    return np.asarray(points)

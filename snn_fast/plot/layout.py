"""Points in a plane for a neighbour table, by t-SNE on its shared-neighbour graph."""

import numpy as np
from scipy.sparse import diags_array

from ..api.neighbor_table import NeighborTable
from ..runtime.arrays import Array
from ..runtime.extras import need

NEIGHBORS = 15
FEWEST_POINTS = 4
EARLY_STEPS, STEPS = 150, 250
# Above 1, attraction outweighs repulsion, and clusters draw together with room between them.
EXAGGERATION = 2


def laid_out(table: NeighborTable) -> Array:
    """A place for each of the table's rows. Equal rows get the same one."""
    tsne, n_points = need("openTSNE", "plot"), len(table)
    graph = table.graph().astype(np.float64)
    if n_points < FEWEST_POINTS or not graph.nnz:
        turns = 2 * np.pi * np.arange(n_points) / n_points
        return np.column_stack([np.cos(turns), np.sin(turns)])[table.point_of_row]
    # Each point pulls equally hard, however many it ties with, and most on those it shares with.
    graph.data **= 2
    pulls = diags_array(1 / np.maximum(np.asarray(graph.sum(axis=1)).ravel(), 1e-300)) @ graph
    pulls = type(graph)((pulls + pulls.T) / (2 * n_points))
    model = tsne.TSNE(
        early_exaggeration_iter=EARLY_STEPS,
        n_iter=STEPS,
        exaggeration=EXAGGERATION,
        negative_gradient_method="fft" if n_points > 4000 else "bh",
        initialization="random",
        random_state=0,
        n_jobs=1,
    )
    points = model.fit(affinities=tsne.affinity.PrecomputedAffinities(pulls, normalize=False))
    return np.asarray(points)[table.point_of_row]

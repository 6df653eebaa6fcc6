"""Every distance between two collections of items."""

import numpy as np

from ..metrics import Prepared, Space
from ..runtime.arrays import Array
from ..runtime.threads import Workers, ranges
from .index import TILE, measures, threads_for


def distances_between(space: Space, queries: Prepared, points: Prepared, workers: Workers) -> Array:
    workers = threads_for(space, workers)
    out = np.empty((len(queries.items), len(points.items)))
    measure, (n_queries, n_points) = measures(space, queries, points, workers), out.shape
    rows = workers.blocks(n_queries, (1 << 15) // n_points + 1, (1 << 19) // n_points + 1, TILE)
    columns = ranges(
        n_points, max(n_points if len(rows) > 2 else -(-n_points // workers.n_threads), 1024)
    )
    workers.map(
        lambda block: measure().pairwise(out, block), [a + b for a in rows for b in columns]
    )
    return out

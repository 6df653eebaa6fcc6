from ...runtime.arrays import Array

def summarize(
    starts: Array,
    counts: Array,
    points: Array,
    distances: Array,
    weights: Array | None,
    listed_weights: Array | None,
    k: int,
    max_distance: float,
    n_points: int,
    reaches: Array,
    looseness: Array,
    start: int,
    stop: int,
) -> None: ...
def keep_tightest(
    labels: Array, looseness: Array, rows: Array, least: Array, chosen: Array
) -> None: ...

from ...runtime.arrays import Array

HEIGHT_UNIT: int

def describe_lists(
    starts: Array,
    counts: Array,
    distances: Array,
    weights: Array,
    listed_weights: Array | None,
    k: int,
    max_distance: float,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def add_volumes(pairs: Array, weights: Array | None, volumes: Array) -> None: ...
def gather_points(
    labels: Array, heights: Array, weights: Array, volumes: Array, ranks: Array, basins: Array
) -> None: ...
def gather_basins(labels: Array, parts: Array, basins: Array) -> None: ...
def find_borders(
    pairs: Array,
    labels: Array,
    heights: Array,
    counts: Array,
    weights: Array | None,
    penalties: Array,
    heads: Array,
    borders: Array,
) -> int: ...
def gather_borders(old: Array, labels: Array, heads: Array, borders: Array, count: int) -> int: ...
def rank_borders(
    borders: Array, basins: Array, settings: dict[str, float], start: int, stop: int
) -> None: ...
def find_merges(
    basins: Array, borders: Array, settings: dict[str, float], start: int, stop: int, pairs: Array
) -> int: ...

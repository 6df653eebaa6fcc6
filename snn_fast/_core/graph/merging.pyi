from ...runtime.arrays import Array

def overlaps(pairs: Array, counts: Array, out: Array) -> None: ...
def keep_linked(
    pairs: Array, lengths: Array | None, counts: Array, min_shared: int, min_overlap: float
) -> int: ...
def start_rings(rings: Array, start: int, stop: int) -> None: ...
def merge(rings: Array, pairs: Array) -> None: ...
def tally(labels: Array, weights: Array | None, totals: Array) -> None: ...
def relabel(
    partial: Array,
    roots: Array | None,
    numbers: Array,
    n_given: int,
    keep_singles: bool,
    out: Array,
) -> int: ...
def add_linked_rows(pairs: Array, weights: Array, totals: Array) -> None: ...
def choose_parents(
    pairs: Array,
    lengths: Array,
    heights: Array,
    ranks: Array,
    counts: Array | None,
    parents: Array,
    best: Array,
) -> None: ...
def fill_quotas(
    order: Array, labels: Array, points: Array, quotas: Array, chosen: Array
) -> None: ...

from typing import Any

from ..runtime.arrays import Array

def pack(
    starts: Array,
    points: Array,
    distances: Array,
    names: Array | None,
    indptr: Array,
    out_points: Array,
    out_distances: Array,
    start: int,
    stop: int,
) -> None: ...
def pad(
    starts: Array,
    counts: Array,
    points: Array,
    distances: Array,
    names: Array,
    out_points: Array,
    out_distances: Array,
    start: int,
    stop: int,
) -> None: ...
def hand_out(
    starts: Array,
    counts: Array,
    points: Array,
    distances: Array,
    names: Array,
    longest: int,
    places: Any,
    out_points: Any,
    out_distances: Any,
) -> list[int]: ...
def gather_runs(
    source: Array, starts: Array, offsets: Array, itemsize: int, out: Array
) -> None: ...
def invert(order: Array, positions: Array) -> None: ...
def find_bad_list(indptr: Array, points: Array, distances: Array, seen_by: Array) -> int: ...

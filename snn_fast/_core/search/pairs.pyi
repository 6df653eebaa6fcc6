from typing import final

from ...runtime.arrays import Array

class TooManyPairs(Exception): ...

@final
class FoundPairs:
    def __init__(self, most: int) -> None: ...
    def found(self) -> tuple[Array, Array, Array]: ...

def count_pairs(queries: Array, points: Array, selves: Array | None, counts: Array) -> None: ...
def place_pairs(
    queries: Array,
    points: Array,
    distances: Array,
    selves: Array | None,
    ends: Array,
    out_points: Array,
    out_distances: Array,
) -> None: ...

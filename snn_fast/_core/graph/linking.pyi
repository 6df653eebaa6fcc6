from typing import final

from ...runtime.arrays import Array

@final
class Side:
    def __init__(
        self,
        starts: Array,
        counts: Array,
        points: Array,
        distances: Array,
        capped: Array | None,
        exact: bool,
        first: int,
        stop: int,
        ids: Array | None,
    ) -> None: ...

def find_links(
    own: Side,
    other: Side,
    k: int,
    max_distance: float,
    one_way: bool,
    symmetric: bool,
    start: int,
    stop: int,
    marks: Array,
    pairs: Array,
    lengths: Array | None,
) -> tuple[int, int]: ...

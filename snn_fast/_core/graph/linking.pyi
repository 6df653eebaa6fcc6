from typing import Any, final

from ...runtime.arrays import Array

@final
class Side:
    def __init__(self, lists: Any, first: int, stop: int, names: Any, heed_cap: bool) -> None: ...

def find_links(
    own: Side,
    other: Side,
    rule: Any,
    one_way: bool,
    symmetric: bool,
    start: int,
    stop: int,
    marks: Array,
    pairs: Array,
    lengths: Array | None,
) -> tuple[int, int]: ...

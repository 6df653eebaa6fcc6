from typing import final

from ...runtime.arrays import Array

LEAF_SIZE: int

def level_starts(n_points: int) -> list[int]: ...

@final
class TreeNodes:
    def __init__(self, n_points: int, vantages: Array | None, shells: Array | None) -> None: ...

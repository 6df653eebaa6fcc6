from typing import Any, final

from ..runtime.arrays import Array

PACK_SIZE: int

def lay_out_centers(centers: Array, previous: Array, frame: Any) -> tuple[Array, ...]: ...

@final
class LloydPass:
    def __init__(self, centers: Any, frame: Any, layout: Any, labels: Any, bounds: Any) -> None: ...
    def assign(
        self, rows: Array, fresh: bool, weights: Array | None, sums: Array | None
    ) -> int: ...
    def measure(self, rows: Array, weights: Array | None, out: Array) -> float: ...

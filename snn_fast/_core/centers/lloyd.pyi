from typing import final

from ...runtime.arrays import Array
from ...streaming.lloyd import Frame
from .assignment import Assignment

PACK_SIZE: int

def lay_out_centers(centers: Array, previous: Array, frame: Frame) -> tuple[Array, ...]: ...

@final
class LloydPass(Assignment):
    def assign(
        self, rows: Array, fresh: bool, weights: Array | None, sums: Array | None
    ) -> int: ...
    def measure(self, rows: Array, weights: Array | None, out: Array) -> float: ...

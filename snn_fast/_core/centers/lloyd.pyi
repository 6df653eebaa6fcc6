from typing import final

from ...runtime.arrays import Array
from .assignment import Assignment

PACK_SIZE: int

def lay_out_centers(
    centers: Array, previous: Array, origin: Array, zoom: float, slots: Array, group_packs: int
) -> tuple[Array, ...]: ...

@final
class LloydPass(Assignment):
    def assign(
        self, rows: Array, fresh: bool, weights: Array | None, sums: Array | None
    ) -> int: ...

def measure_rows(
    rows: Array, centers: Array, labels: Array, weights: Array | None, out: Array
) -> float: ...

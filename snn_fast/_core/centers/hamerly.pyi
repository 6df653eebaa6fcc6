from typing import final

from ...runtime.arrays import Array
from .assignment import Assignment

@final
class HamerlyPass(Assignment):
    def assign(
        self, rows: Array, fresh: bool, weights: Array | None, sums: Array | None
    ) -> int: ...

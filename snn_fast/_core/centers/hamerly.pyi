from ...runtime.arrays import Array
from .assignment import Assignment

def assign_by_hamerly(
    block: Assignment, rows: Array, fresh: bool, weights: Array | None, sums: Array | None
) -> int: ...

from ...runtime.arrays import Array
from ..measures.measure import Measure

def find_nearest(
    measure: Measure, first: int, last: int, labels: Array, distances: Array, start: int, stop: int
) -> None: ...
def add_swap_costs(
    measure: Measure, labels: Array, nearest: Array, weights: Array, first: int, changes: Array
) -> None: ...

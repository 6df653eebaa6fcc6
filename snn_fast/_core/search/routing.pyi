from ...runtime.arrays import Array
from ..measures.measure import Measure
from .nodes import TreeNodes

def find_homes(
    measure: Measure, nodes: TreeNodes, lowest: int, queries: Array, homes: Array
) -> None: ...
def find_reached(
    measure: Measure,
    nodes: TreeNodes,
    lowest: int,
    reaches: Array,
    start: int,
    stop: int,
    out: Array,
) -> int: ...

from typing import final

from ...runtime.arrays import Array
from ..measures.measure import Measure
from .nodes import TreeNodes

@final
class TreeBuilder:
    def __init__(
        self, measure: Measure, nodes: TreeNodes, runs: Array, paths: Array | None
    ) -> None: ...
    def build(self, height: int, start: int, lowest: int) -> None: ...

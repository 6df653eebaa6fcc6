from typing import final

from ...runtime.arrays import Array
from ..measures.measure import Measure
from .nodes import TreeNodes
from .pairs import FoundPairs
from .selection import Output, Selection

TILE: int

@final
class Search:
    @property
    def n_visited(self) -> int: ...
    def __init__(
        self,
        measure: Measure,
        selection: Selection,
        homes: Array | None,
        slots: Array | None,
        first_id: int,
    ) -> None: ...
    def keep_pairs(self, found: FoundPairs, only_lower: bool) -> None: ...
    def walk(
        self, nodes: TreeNodes, start: int, stop: int, output: Output | None, singly: bool
    ) -> None: ...
    def look_up(self, nodes: TreeNodes, count: int, output: Output) -> None: ...
    def scan(self, n_points: int, start: int, stop: int, output: Output | None) -> None: ...
    def scan_blocks(self, start: int, stop: int, other_start: int, other_stop: int) -> None: ...
    def meet(self, queries: Array, points: Array, both_ends: bool = False) -> None: ...
    def meet_groups(
        self,
        queries: Array,
        query_offsets: Array,
        points: Array,
        point_offsets: Array,
        both_ends: bool = False,
    ) -> None: ...
    def meet_each(
        self,
        queries: Array,
        points: Array,
        offsets: Array,
        both_ends: bool = False,
        output: Output | None = None,
    ) -> None: ...

from collections.abc import Callable
from typing import Any, final

from typing_extensions import disjoint_base

from ..items import Array

LEAF_SIZE: int

@disjoint_base
class Measure:
    checkpoint: Callable[[], None] | None
    @property
    def error(self) -> float: ...
    def pairwise(self, out: Array, block: Any = None) -> None: ...

@final
class Vectors(Measure):
    def __init__(
        self,
        kind: str,
        queries: Any,
        points: Any,
        *,
        zoom: float,
        unit: float,
        tight: bool,
        rotated: bool,
        scales: Any,
        weights: Any,
    ) -> None: ...

@disjoint_base
class Sets(Measure):
    def __init__(self, queries: Any, points: Any, *, n_rows: int, tight: bool) -> None: ...

@final
class Bits(Sets):
    def __init__(self, queries: Any, points: Any) -> None: ...

def list_bits(words: Array, offsets: Array, out: Array) -> None: ...

@final
class Strings(Measure):
    def __init__(self, queries: Any, points: Any, *, n_characters: int) -> None: ...

def fill_bags(text: Array, offsets: Array, bags: Array) -> None: ...

class NotAMetric(Exception): ...

@final
class Objects(Measure):
    def __init__(self, function: Any, queries: Any, points: Any, paths: Any) -> None: ...

def level_starts(n_points: int) -> list[int]: ...

@final
class Nodes:
    def __init__(self, n_points: int, vantages: Any, shells: Any) -> None: ...

@final
class Builder:
    def __init__(self, measure: Measure, nodes: Nodes, runs: Array, paths: Any) -> None: ...
    def build(self, height: int, start: int, lowest: int) -> None: ...

@final
class Selection:
    def __init__(self, rule: Any, n_slots: int, ranks: Any, own_ranks: Any) -> None: ...
    def open_all(self) -> None: ...
    def counts(self) -> None: ...
    def reaches(self) -> Array: ...
    def close_all(self, start: int, stop: int, output: Output) -> None: ...
    def choose(
        self,
        starts: Array,
        counts: Array,
        points: Array,
        distances: Array,
        copies: Array | None,
        start: int,
        stop: int,
        output: Output | None,
    ) -> None: ...
    def choose_from_rows(self, distances: Array, start: int, output: Output) -> None: ...

@final
class Output:
    @property
    def points(self) -> Array: ...
    @property
    def distances(self) -> Array | None: ...
    @property
    def used(self) -> int: ...
    @property
    def room(self) -> int: ...
    def __init__(
        self, starts: Any, counts: Any, capped: Any, points: Any, distances: Any
    ) -> None: ...

def find_homes(
    measure: Measure, nodes: Nodes, lowest: int, queries: Array, homes: Array
) -> None: ...
def find_reached(
    measure: Measure, nodes: Nodes, lowest: int, reaches: Array, start: int, stop: int, out: Array
) -> int: ...
def find_nearest(
    measure: Measure, first: int, last: int, labels: Array, distances: Array, start: int, stop: int
) -> None: ...
def add_swap_costs(
    measure: Measure, labels: Array, nearest: Array, weights: Array, first: int, changes: Array
) -> None: ...

@final
class Search:
    @property
    def n_visited(self) -> int: ...
    def __init__(
        self, measure: Measure, selection: Selection, homes: Any, slots: Any, first_name: int
    ) -> None: ...
    def walk(self, nodes: Nodes, start: int, stop: int, output: Output | None) -> None: ...
    def scan(self, n_points: int, start: int, stop: int, output: Output | None) -> None: ...
    def scan_blocks(self, start: int, stop: int, other_start: int, other_stop: int) -> None: ...

from collections.abc import Callable
from typing import Any, final

from typing_extensions import disjoint_base

from ..runtime.arrays import Array

TILE: int
LEAF_SIZE: int
WITHIN_FACTOR: float

@disjoint_base
class Measure:
    checkpoint: Callable[[], None] | None
    def ask(self, queries: Any) -> None: ...
    def pairwise(self, out: Array, block: Any = None) -> None: ...

def all_within(values: Any, limit: float) -> bool: ...
def unit_rows(values: Any, out: Any) -> int: ...
def frame_rows(
    values: Any, center: Any, zoom: float, rounding: float, out: Any, slack: Any
) -> None: ...
def place_on_sphere(angles: Array, half_turn: float, units: Array) -> int: ...
def hash_items(
    values: Array, offsets: Array | None, width: int, hashes: Array, start: int, stop: int
) -> None: ...
def hash_bits(words: Array, hashes: Array, start: int, stop: int) -> None: ...
def find_suspects(hashes: Array, cells: Array, out: Array) -> int: ...
def find_repeats(
    values: Array,
    offsets: Array | None,
    width: int,
    hashes: Array,
    table: Array,
    chosen: Array,
    lags: Array,
) -> int: ...

@final
class Vectors(Measure):
    def __init__(
        self,
        kind: str,
        points: Any,
        *,
        zoom: float,
        unit: float,
        tight: bool,
        rotated: bool,
        scales: Any,
        weights: Any,
    ) -> None: ...
    def ask(self, queries: Any) -> None: ...

@disjoint_base
class Sets(Measure):
    def __init__(self, points: Any, *, n_rows: int, tight: bool) -> None: ...
    def ask(self, queries: Any) -> None: ...

@final
class Bits(Sets):
    def __init__(self, points: Any) -> None: ...

def list_bits(words: Array, offsets: Array, out: Array) -> None: ...

@final
class Strings(Measure):
    def __init__(self, points: Any) -> None: ...
    def ask(self, queries: Any) -> None: ...

def fill_bags(text: Array, offsets: Array, bags: Array) -> None: ...

class NotAMetric(Exception): ...

@final
class Objects(Measure):
    def __init__(self, function: Any, points: Any) -> None: ...
    def ask(self, queries: Any) -> None: ...

def level_starts(n_points: int) -> list[int]: ...

@final
class TreeNodes:
    def __init__(self, n_points: int, vantages: Any, shells: Any) -> None: ...

@final
class TreeBuilder:
    def __init__(self, measure: Measure, nodes: TreeNodes, runs: Array, paths: Any) -> None: ...
    def build(self, height: int, start: int, lowest: int) -> None: ...

@final
class Selection:
    def __init__(
        self,
        k: int,
        cap: int,
        keep_ties: bool,
        max_distance: float,
        n_slots: int,
        ranks: Any,
        own_ranks: Any,
    ) -> None: ...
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
    def walk(
        self, nodes: TreeNodes, start: int, stop: int, output: Output | None, singly: bool
    ) -> None: ...
    def look_up(self, nodes: TreeNodes, count: int, output: Output) -> None: ...
    def scan(self, n_points: int, start: int, stop: int, output: Output | None) -> None: ...
    def scan_blocks(self, start: int, stop: int, other_start: int, other_stop: int) -> None: ...

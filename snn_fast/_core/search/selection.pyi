from typing import final

from ...runtime.arrays import Array

WITHIN_FACTOR: float

@final
class Selection:
    def __init__(
        self,
        k: int,
        cap: int,
        keep_ties: bool,
        max_distance: float,
        n_slots: int,
        ranks: Array,
        own_ranks: Array | None,
    ) -> None: ...
    def open_all(self) -> None: ...
    def counts(self) -> Array: ...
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
        self, starts: Array, counts: Array, capped: Array, points: Array, distances: Array | None
    ) -> None: ...

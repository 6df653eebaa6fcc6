from ..items import Array

def hash_items(
    values: Array, offsets: Array | None, width: int, hashes: Array, start: int, stop: int
) -> None: ...
def hash_bits(words: Array, hashes: Array, start: int, stop: int) -> None: ...
def find_repeats(
    values: Array,
    offsets: Array | None,
    width: int,
    hashes: Array,
    table: Array,
    firsts: Array,
    start: int,
    stop: int,
) -> int: ...
def place_on_sphere(angles: Array, half_turn: float, units: Array) -> int: ...
def add_up(values: Array) -> float: ...

from ...runtime.arrays import Array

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

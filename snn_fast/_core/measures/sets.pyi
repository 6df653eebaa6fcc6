from typing import final

from typing_extensions import disjoint_base

from ...runtime.arrays import Array
from .measure import Measure

@disjoint_base
class Sets(Measure):
    def __init__(
        self, elements: Array, rows: Array | None, offsets: Array, *, n_rows: int, tight: bool
    ) -> None: ...
    def ask(self, elements: Array, rows: Array | None, offsets: Array) -> None: ...

@final
class Bits(Sets):
    def __init__(self, words: Array, offsets: Array) -> None: ...

BITS_PADDING: int

def list_bits(words: Array, out: Array) -> None: ...
def count_row_bits(words: Array, out: Array) -> None: ...

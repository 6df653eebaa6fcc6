from typing import final

from typing_extensions import disjoint_base

from ...metrics.base import Prepared
from ...runtime.arrays import Array
from .measure import Measure

@disjoint_base
class Sets(Measure):
    def __init__(self, points: Prepared, *, n_rows: int, tight: bool) -> None: ...
    def ask(self, queries: Prepared) -> None: ...

@final
class Bits(Sets):
    def __init__(self, points: Prepared) -> None: ...

def list_bits(words: Array, offsets: Array, out: Array) -> None: ...

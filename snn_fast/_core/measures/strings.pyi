from typing import final

from ...runtime.arrays import Array
from .measure import Measure

@final
class Strings(Measure):
    def __init__(
        self,
        text: Array,
        offsets: Array,
        bags: Array,
        largest: int,
        *,
        transposes: bool = False,
        relative: bool = False,
    ) -> None: ...
    def ask(self, text: Array, offsets: Array, bags: Array, largest: int) -> None: ...

def fill_bags(text: Array, offsets: Array, bags: Array) -> None: ...

from typing import final

from ...metrics.base import Prepared
from ...runtime.arrays import Array
from .measure import Measure

@final
class Strings(Measure):
    def __init__(self, points: Prepared) -> None: ...
    def ask(self, queries: Prepared) -> None: ...

def fill_bags(text: Array, offsets: Array, bags: Array) -> None: ...

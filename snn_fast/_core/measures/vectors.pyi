from typing import final

from ...runtime.arrays import Array
from .measure import Measure

@final
class Vectors(Measure):
    def __init__(
        self,
        kind: str,
        values: Array,
        sketches: Array,
        *,
        zoom: float,
        unit: float,
        tight: bool,
        rotated: bool,
        scales: Array | None,
        weights: Array | None,
    ) -> None: ...
    def ask(self, values: Array, sketches: Array, slack: Array | None) -> None: ...

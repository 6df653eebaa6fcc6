from typing import final

from ...metrics.base import Prepared
from ...runtime.arrays import Array
from .measure import Measure

@final
class Vectors(Measure):
    def __init__(
        self,
        kind: str,
        points: Prepared,
        *,
        zoom: float,
        unit: float,
        tight: bool,
        rotated: bool,
        scales: Array | None,
        weights: Array | None,
    ) -> None: ...
    def ask(self, queries: Prepared) -> None: ...

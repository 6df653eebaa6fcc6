from collections.abc import Sequence

from typing_extensions import disjoint_base

from ...runtime.arrays import Array
from ...streaming.lloyd import Frame

@disjoint_base
class Assignment:
    def __init__(
        self, centers: Array, frame: Frame, layout: Sequence[Array], labels: Array, bounds: Array
    ) -> None: ...

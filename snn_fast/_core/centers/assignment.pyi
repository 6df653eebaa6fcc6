from typing_extensions import disjoint_base

from ...runtime.arrays import Array

@disjoint_base
class Assignment:
    def __init__(
        self,
        centers: Array,
        origin: Array,
        zoom: float,
        slots: Array,
        group_packs: int,
        layout: tuple[Array, ...],
        labels: Array,
        bounds: Array,
    ) -> None: ...

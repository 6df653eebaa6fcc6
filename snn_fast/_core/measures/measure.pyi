from collections.abc import Callable, Sequence

from typing_extensions import disjoint_base

from ...metrics.base import Prepared
from ...runtime.arrays import Array

@disjoint_base
class Measure:
    checkpoint: Callable[[], None] | None
    def ask(self, queries: Prepared) -> None: ...
    def pairwise(self, out: Array, block: Sequence[int] | None = None) -> None: ...

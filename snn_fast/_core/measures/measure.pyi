from collections.abc import Callable, Sequence
from typing import Any

from typing_extensions import disjoint_base

from ...runtime.arrays import Array

@disjoint_base
class Measure:
    checkpoint: Callable[[], None] | None
    def ask(self, *arrays: Any) -> None: ...
    def pairwise(self, out: Array, block: Sequence[int] | None = None) -> None: ...

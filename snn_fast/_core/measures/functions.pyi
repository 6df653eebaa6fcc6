from collections.abc import Callable, Sequence
from typing import final

from typing_extensions import disjoint_base

from ...runtime.arrays import Array
from .measure import Measure

class NotAMetric(Exception): ...

@disjoint_base
class Function(Measure):
    def __init__(self, points: Array, paths: Array | None, margin: float) -> None: ...
    def ask(self, queries: Array) -> None: ...

@final
class PythonFunction(Function):
    def __init__(
        self, function: Callable[..., float], points: Array, paths: Array | None, margin: float
    ) -> None: ...

@final
class CompiledFunction(Function):
    def __init__(
        self,
        capsule: object,
        returns_float: bool,
        extras: Sequence[str],
        shape: Sequence[int],
        points: Array,
        paths: Array | None,
        margin: float,
    ) -> None: ...
    def ask(self, queries: Array) -> None: ...

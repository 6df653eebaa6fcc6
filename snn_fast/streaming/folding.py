"""What a pass is made of: a step for each block of rows, and a fold of the steps' results.

Results are folded in a fixed binary tree over the blocks' numbers. Whoever has some of the blocks
folds the subtrees that they fill, so neither threads nor Dask change how a sum is rounded.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..metrics.items import Items
from ..runtime.arrays import Array

Step = Callable[..., Any]
Fold = Callable[[Any, Any], Any]


class Rows(NamedTuple):
    """What a step is given. It may change `state`, a dict."""

    start: int
    items: Items
    weights: Array | None
    state: dict[Any, Any]


class Subtree(NamedTuple):
    first: int
    n_blocks: int
    result: Any


def joined(subtrees: Iterable[Subtree], fold: Fold) -> list[Subtree]:
    """The largest subtrees that these consecutive ones fill."""
    stack: list[Subtree] = []
    for right in subtrees:
        while stack and stack[-1].n_blocks == right.n_blocks and right.first // right.n_blocks % 2:
            left = stack.pop()
            right = Subtree(left.first, 2 * left.n_blocks, fold(left.result, right.result))
        stack.append(right)
    return stack


def total(subtrees: Iterable[Subtree], fold: Fold) -> Any:
    """The result for all the blocks."""
    stack = joined(subtrees, fold)
    result = stack.pop().result
    while stack:
        result = fold(stack.pop().result, result)
    return result

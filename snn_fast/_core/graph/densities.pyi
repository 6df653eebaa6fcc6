from typing import Any

from numpy.typing import NDArray

FULL_STRENGTH: int
NEAR_NEIGHBORS: int

def describe_lists(
    starts: NDArray[Any],
    counts: NDArray[Any],
    distances: NDArray[Any],
    weights: NDArray[Any],
    listed_weights: NDArray[Any] | None,
    k: int,
    max_distance: float,
    squared: bool,
    spreads: NDArray[Any],
    masses: NDArray[Any],
    evenness: NDArray[Any],
    nearest: NDArray[Any],
    scales: NDArray[Any],
    start: int,
    stop: int,
) -> None: ...
def weigh_links(
    pairs: NDArray[Any],
    distances: NDArray[Any],
    nearest: NDArray[Any],
    scales: NDArray[Any],
    squared: bool,
    ceiling: float,
    strengths: NDArray[Any],
) -> None: ...
def add_strengths(
    pairs: NDArray[Any],
    strengths: NDArray[Any],
    weights: NDArray[Any] | None,
    labels: NDArray[Any] | None,
    totals: NDArray[Any],
) -> None: ...
def climb(
    pairs: NDArray[Any],
    strengths: NDArray[Any],
    heights: NDArray[Any],
    ranks: NDArray[Any],
    groups: NDArray[Any] | None,
    parents: NDArray[Any],
    holds: NDArray[Any],
) -> None: ...

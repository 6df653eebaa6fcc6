from typing import Any

from numpy.typing import NDArray

def move_nodes(
    starts: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[Any],
    degrees: NDArray[Any],
    nodes: NDArray[Any],
    rate: float,
    communities: NDArray[Any],
    volumes: NDArray[Any],
    leads: NDArray[Any],
) -> None: ...
def refine(
    starts: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[Any],
    degrees: NDArray[Any],
    rate: float,
    communities: NDArray[Any],
    pieces: NDArray[Any],
) -> None: ...
def contract(
    starts: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[Any],
    pieces: NDArray[Any],
    members: NDArray[Any],
    bounds: NDArray[Any],
    start: int,
    stop: int,
    new_counts: NDArray[Any],
    new_targets: NDArray[Any],
    new_weights: NDArray[Any],
) -> int: ...

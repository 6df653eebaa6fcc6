from typing import Any

from numpy.typing import NDArray

def count_ends(
    pairs: NDArray[Any], strengths: NDArray[Any], groups: NDArray[Any], counts: NDArray[Any]
) -> None: ...
def fill_edges(
    pairs: NDArray[Any],
    strengths: NDArray[Any],
    groups: NDArray[Any],
    point_weights: NDArray[Any] | None,
    places: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[Any],
) -> None: ...
def sum_edges(
    starts: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[Any],
    labels: NDArray[Any] | None,
    totals: NDArray[Any],
    start: int,
    stop: int,
) -> None: ...
def choose_leaders(
    starts: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[Any],
    degrees: NDArray[Any],
    ranks: NDArray[Any],
    communities: NDArray[Any],
    volumes: NDArray[Any],
    rate: float,
    to_larger: bool,
    sums: NDArray[Any],
    met: NDArray[Any],
    leaders: NDArray[Any],
    start: int,
    stop: int,
) -> None: ...

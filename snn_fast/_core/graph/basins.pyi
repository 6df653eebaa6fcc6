from typing import Any

from numpy.typing import NDArray

HEIGHT_UNIT: int

def gather_points(
    labels: NDArray[Any],
    heights: NDArray[Any],
    weights: NDArray[Any],
    volumes: NDArray[Any],
    ranks: NDArray[Any],
    basins: NDArray[Any],
) -> None: ...
def gather_basins(labels: NDArray[Any], pieces: NDArray[Any], basins: NDArray[Any]) -> None: ...
def find_borders(
    pairs: NDArray[Any],
    strengths: NDArray[Any],
    labels: NDArray[Any],
    heights: NDArray[Any],
    counts: NDArray[Any],
    weights: NDArray[Any] | None,
    penalties: NDArray[Any],
    n_basins: int,
    heads: NDArray[Any],
    borders: NDArray[Any],
) -> int: ...
def gather_borders(
    old: NDArray[Any],
    labels: NDArray[Any],
    n_basins: int,
    heads: NDArray[Any],
    borders: NDArray[Any],
    count: int,
) -> int: ...
def rank_by_density(
    borders: NDArray[Any], basins: NDArray[Any], standards: dict[str, float], start: int, stop: int
) -> None: ...
def merge_by_density(
    basins: NDArray[Any],
    borders: NDArray[Any],
    standards: dict[str, float],
    start: int,
    stop: int,
    pairs: NDArray[Any],
) -> int: ...
def rank_by_strength(
    borders: NDArray[Any], basins: NDArray[Any], sizes: dict[str, float], start: int, stop: int
) -> None: ...
def merge_by_size(
    basins: NDArray[Any],
    borders: NDArray[Any],
    sizes: dict[str, float],
    start: int,
    stop: int,
    pairs: NDArray[Any],
) -> int: ...

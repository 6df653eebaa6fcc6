from typing import Any

from numpy.typing import NDArray

def agglomerate(
    pairs: NDArray[Any],
    strengths: NDArray[Any],
    volumes: NDArray[Any],
    prior: float,
    favours_small: bool,
    children: NDArray[Any],
    joints: NDArray[Any],
    scores: NDArray[Any],
) -> int: ...
def add_up(children: NDArray[Any], totals: NDArray[Any]) -> None: ...
def hand_down(children: NDArray[Any], marks: NDArray[Any]) -> None: ...
def mark_best(children: NDArray[Any], values: NDArray[Any], marks: NDArray[Any]) -> None: ...

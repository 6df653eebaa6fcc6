from typing import Any

from numpy.typing import NDArray

def join_sharers(
    member_starts: NDArray[Any],
    members: NDArray[Any],
    holder_starts: NDArray[Any],
    holders: NDArray[Any],
    sizes: NDArray[Any],
    least_share: float,
    start: int,
    stop: int,
    tally: NDArray[Any],
    counts: NDArray[Any],
    targets: NDArray[Any],
    common: NDArray[Any],
) -> int: ...
def weigh_sharers(
    starts: NDArray[Any],
    targets: NDArray[Any],
    sizes: NDArray[Any],
    common: NDArray[Any],
    start: int,
    stop: int,
) -> None: ...

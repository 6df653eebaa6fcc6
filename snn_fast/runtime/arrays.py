"""Gathering and permuting arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import copying
from .threads import Workers

Array = NDArray[Any]

TAKEN_AT_ONCE = 1 << 20  # bytes; fewer are not worth a thread


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def gather_runs(values: Array, starts: Array, offsets: Array) -> Array:
    """The runs of `values` that begin at `starts`, laid end to end at `offsets`."""
    out = np.empty(offsets[-1], values.dtype)
    copying.gather_runs(values.view(np.uint8), starts, offsets, values.itemsize, out.view(np.uint8))
    return out


def take(values: Array, chosen: Array, workers: Workers) -> Array:
    """`values[chosen]` on every thread, for positions that are known to be valid."""
    least = max(1, TAKEN_AT_ONCE // (values[:1].nbytes + 8))
    if len(chosen) <= least:
        return values.take(chosen, 0, None, "clip")
    out = np.empty((len(chosen), *values.shape[1:]), values.dtype)
    workers.map(
        lambda block: values.take(chosen[slice(*block)], 0, out[slice(*block)], "clip"),
        workers.blocks(len(chosen), least, 4 * least),
    )
    return out


def inverse(order: Array) -> Array:
    positions = np.empty(len(order), np.int32)
    copying.invert(order, positions)
    return positions

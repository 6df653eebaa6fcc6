"""Encoded items: what a metric makes of the user's rows, and what the kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..runtime.arrays import Array, gather_runs, offsets_of, take
from ..runtime.threads import Workers


def _are_offsets(offsets: Array, n_values: int) -> bool:
    if offsets.ndim != 1 or len(offsets) < 2:
        return False
    return bool(offsets[0] == 0 and offsets[-1] == n_values and np.all(offsets[1:] >= offsets[:-1]))


@dataclass
class Items:
    """Item i is `values[i]` or, where items differ in length, `values[offsets[i]:offsets[i+1]]`."""

    values: Array
    offsets: Array | None = None

    @staticmethod
    def checked(values: Array, offsets: Array | None) -> "Items":
        """Items from stored arrays, which must not lead a kernel out of bounds."""
        values = np.require(values, requirements=["C", "A"])
        sound = values.ndim == (1 if offsets is not None or values.dtype == object else 2)
        if offsets is not None:
            offsets = np.require(offsets, np.int64, ["C", "A"])
            sound = sound and _are_offsets(offsets, len(values))
        elif values.dtype.kind == "f":
            sound &= bool(np.isfinite(values).all())
        if not sound or (offsets is None and not values.size):
            raise ValueError("the stored items are damaged")
        return Items(values, offsets)

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + (0 if self.offsets is None else self.offsets.nbytes)

    @property
    def sizes(self) -> Array:
        assert self.offsets is not None
        return np.diff(self.offsets)

    # Cached, so that one query against many points does not read them all.

    @cached_property
    def largest(self) -> Any:
        return self.values.max(initial=0)

    @cached_property
    def running_totals(self) -> Array:
        return offsets_of(self.values)

    @property
    def flat(self) -> tuple[Array, Array | None, int]:
        """The values in one dimension, their offsets, and the width where there are none."""
        return self.values.reshape(-1), self.offsets, self.values.shape[-1]

    def run(self, start: int, stop: int) -> "Items":
        if self.offsets is None:
            return Items(self.values[start:stop])
        offsets = self.offsets[start : stop + 1]
        return Items(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, chosen: Array, workers: Workers | None = None) -> "Items":
        if self.offsets is None:
            return Items(take(self.values, chosen, workers or Workers()))
        starts = self.offsets[chosen]
        offsets = offsets_of(self.offsets[1:][chosen] - starts)
        return Items(gather_runs(self.values, starts, offsets), offsets)

    @staticmethod
    def join(parts: Sequence["Items"]) -> "Items":
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        if parts[0].offsets is None:
            return Items(values)
        return Items(values, offsets_of(np.concatenate([part.sizes for part in parts])))

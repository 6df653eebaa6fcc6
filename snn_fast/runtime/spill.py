"""Arrays that are in memory while they are small, and mapped from nameless files after that."""

import mmap
import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .scratch import require_room, unnamed_file, writing_to
from .threads import ranges

STEP = 1 << 22  # elements in one call of a kernel, so that Ctrl-C gets its turn


def mapped_zeros(root: Path, shape: tuple[int, ...], dtype: Any) -> Array:
    """Its room is claimed at once, so a full disk is an error now and never a SIGBUS later."""
    n_bytes = max(int(np.prod(shape)) * np.dtype(dtype).itemsize, 1)
    require_room(root, n_bytes)
    with unnamed_file(root) as file, writing_to(root):
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        else:
            for start, stop in ranges(n_bytes, 1 << 20):
                file.write(bytes(stop - start))
            file.flush()
        return np.memmap(file, dtype, "r+", shape=shape)


def release(array: Array) -> None:
    """Drop the pages of one of our own mappings from this process. Its file keeps the values."""
    # A memmap that was copied or unpickled keeps its class, and has no mapping.
    if (mapping := getattr(array, "_mmap", None)) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)


class SpillArrays:
    """Keeps about `budget` bytes resident, for passes whose accesses lie near one another."""

    def __init__(self, root: Path | None = None, budget: float = np.inf) -> None:
        self.root, self.budget = root, budget
        self._mapped: list[weakref.ref[Array]] = []

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        shape = shape if isinstance(shape, tuple) else (shape,)
        n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if self.root is None or n_bytes <= max(self.budget / 16, mmap.PAGESIZE):
            return np.zeros(shape, dtype)
        array = mapped_zeros(self.root, shape, dtype)
        self._mapped = [*(ref for ref in self._mapped if ref() is not None), weakref.ref(array)]
        return array

    def release(self) -> None:
        for ref in self._mapped:
            if (array := ref()) is not None:
                release(array)

    def steps(self, n: int) -> Iterator[slice]:
        """Slices that cover 0..n, with the mapped pages released after each."""
        for start, stop in ranges(n, int(min(max(self.budget / 1024, 1024), STEP))):
            yield slice(start, stop)
            self.release()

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

LARGEST_UNMAPPED = 1 / 16  # of the budget
SMALLEST_STEP = 1024
LARGEST_STEP = 1 << 22  # elements in one call of a kernel, so that Ctrl-C gets its turn
BYTES_PER_ELEMENT = 1024  # of mapped pages, that a step is taken to touch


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


def mapping_of(array: Any) -> mmap.mmap | None:
    """What lies under a memmap. One that was copied or unpickled keeps its class, and has none."""
    if not isinstance(array, np.memmap):
        return None
    owner = array.base
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, mmap.mmap) else None


def release(array: Array) -> None:
    """Drop the pages of a memmap from this process. Its file keeps the values."""
    mapping = mapping_of(array)
    # Changes to a copy-on-write map are in those pages alone.
    if mapping is not None and getattr(array, "mode", None) != "c":
        mapping.madvise(mmap.MADV_DONTNEED)


class SpillArrays:
    """Keeps about `budget` bytes resident, for passes whose accesses lie near one another."""

    def __init__(self, root: Path | None = None, budget: float = np.inf) -> None:
        self.root = root
        self.budget = budget
        self._mapped: list[weakref.ref[Array]] = []

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        shape = shape if isinstance(shape, tuple) else (shape,)
        n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if self.root is None or n_bytes <= max(self.budget * LARGEST_UNMAPPED, mmap.PAGESIZE):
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
        size = int(min(max(self.budget / BYTES_PER_ELEMENT, SMALLEST_STEP), LARGEST_STEP))
        for start, stop in ranges(n, size):
            yield slice(start, stop)
            self.release()

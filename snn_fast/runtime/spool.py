"""A list of chunks that outgrows memory: pickles in a file that has no name."""

import os
import pickle
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from .scratch import PathLike, scratch_root, unnamed_file, writing_to

IN_MEMORY = 1 << 20  # bytes that need no file


class Spool:
    def __init__(self, scratch_dir: PathLike | None = None) -> None:
        self._scratch_dir = scratch_dir
        # Each is a pickle, or its size and place in the file.
        self._kept: list[bytes | tuple[int, int]] = []
        self._file: IO[bytes] | None = None
        self._n_bytes = 0

    def __len__(self) -> int:
        return len(self._kept)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Any:
        kept = self._kept[number]
        if isinstance(kept, tuple):
            assert self._file is not None
            kept = os.pread(self._file.fileno(), *kept)
        return pickle.loads(kept)

    def append(self, chunk: Any) -> None:
        blob = pickle.dumps(chunk, pickle.HIGHEST_PROTOCOL)
        self._n_bytes += len(blob)
        if self._n_bytes <= IN_MEMORY:
            self._kept.append(blob)
            return
        if self._file is None:
            self._root = scratch_root(self._scratch_dir)
            self._file = unnamed_file(self._root)
            weakref.finalize(self, _close_quietly, self._file)
        with writing_to(self._root):
            place = self._file.tell()
            self._file.write(blob)
            self._file.flush()
        self._kept.append((len(blob), place))


def _close_quietly(file: IO[bytes]) -> None:
    """On a full disk, closing fails to flush what nobody will read."""
    with suppress(OSError):
        file.close()

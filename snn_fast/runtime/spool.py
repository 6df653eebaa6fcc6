"""A list that outgrows memory: records in a file that has no name."""

import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from .records import Record, read_record, value_of
from .scratch import PathLike, scratch_root, unnamed_file, writing_to

IN_MEMORY = 1 << 20  # bytes that need no file


class Spool:
    """Any threads may append and read, and a forked child may read. It holds one descriptor.

    The first `in_memory` bytes of records stay in memory. Every read gives a private copy.
    """

    def __init__(self, scratch_dir: PathLike | None = None, in_memory: float = IN_MEMORY) -> None:
        self._scratch_dir = scratch_dir
        self._memory_left = in_memory
        self._records: list[bytes | int] = []  # each one itself, or where it starts in the file
        self._descriptor: int | None = None
        self._file_size = 0
        self._lock = threading.Lock()  # readers never take it, so a fork cannot strand them
        self._pid = os.getpid()

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        return map(self.load, range(len(self)))

    def __getitem__(self, number: int) -> Any:
        return self.load(number)

    def load(self, number: int, mapped: bool = False) -> Any:
        """A mapped value is read as it is touched, and may outlive the spool."""
        record = self._records[number]
        if isinstance(record, bytes):
            return value_of(np.frombuffer(record, np.uint8).copy())
        assert self._descriptor is not None
        return read_record(self._descriptor, record, mapped)

    def append(self, value: Any) -> int:
        """Returns the record's number."""
        if self._descriptor is not None and os.getpid() != self._pid:
            raise RuntimeError("a forked process cannot add to its parent's scratch file")
        record = Record(value)
        with self._lock:
            if record.size <= self._memory_left:
                self._memory_left -= record.size
                return self._note(bytes(record))
            descriptor = self._open()
            start = self._file_size
            self._file_size += record.size
        with writing_to(self._root):
            record.write(descriptor, start)
        with self._lock:
            return self._note(start)

    def _note(self, record: bytes | int) -> int:
        self._records.append(record)
        return len(self._records) - 1

    def _open(self) -> int:
        if self._descriptor is None:
            self._root = scratch_root(self._scratch_dir)
            file = unnamed_file(self._root)
            weakref.finalize(self, file.close)
            self._pid = os.getpid()
            self._descriptor = file.fileno()
        return self._descriptor

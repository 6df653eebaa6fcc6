"""The store: named files in a private scratch folder.

A file holds one or more records. A record is a pickle whose arrays follow it, uncompressed and
aligned, so that they can be mapped where they lie. Files are written with plain writes, where a
full disk is an error and not a signal, and are renamed when whole, so a task may safely run twice.
"""

import mmap
import os
import pickle
import struct
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .scratch import writing_to

HEADER = struct.Struct("<qq")  # the record's size, and its pickle's
ALIGNMENT = 64


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def _segments(value: Any) -> list[Any]:
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps(value, 5, buffer_callback=buffers.append)
    raws = [buffer.raw() for buffer in buffers]
    head = pickle.dumps((body, [len(raw) for raw in raws]))
    size = _padded(HEADER.size + len(head)) + sum(_padded(len(raw)) for raw in raws)
    return [HEADER.pack(size, len(head)) + head, *raws]


@dataclass(frozen=True)
class Store:
    folder: Path

    def save(self, name: str, value: Any) -> None:
        self.save_each(name, [value])

    def save_each(self, name: str, values: Iterable[Any]) -> list[int]:
        """Returns where each value's record starts."""
        draft, starts, position = f"{self.folder}/{uuid.uuid4().hex}", [], 0
        with writing_to(self.folder.parent):
            with open(draft, "wb", 1 << 18) as file:
                for value in values:
                    starts.append(position)
                    for segment in _segments(value):
                        position += file.write(segment) + file.write(
                            bytes(-len(segment) % ALIGNMENT)
                        )
            os.replace(draft, f"{self.folder}/{name}")
        return starts

    def load(self, name: str, start: int = 0, mapped: bool = False) -> Any:
        """A private copy. A mapped one is read as it is touched, and unmapped when dropped."""
        with open(f"{self.folder}/{name}", "rb") as file:
            size, head_size = HEADER.unpack(os.pread(file.fileno(), HEADER.size, start))
            if mapped and size > 16 * mmap.PAGESIZE:
                record = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))[start:]
            else:
                record = np.empty(size, np.uint8).data
                file.seek(start)
                file.readinto(record)
        body, sizes = pickle.loads(record[HEADER.size : HEADER.size + head_size])
        buffers, position = [], _padded(HEADER.size + head_size)
        for size in sizes:
            buffers.append(record[position : position + size])
            position += _padded(size)
        return pickle.loads(body, buffers=buffers)

    def delete(self, pattern: str) -> None:
        for path in self.folder.glob(pattern):
            path.unlink()

"""Records: how a value lies in a scratch file. `Store` and `Spool` both hold these.

A record is a header, the sizes of its buffers, a pickle, and then the buffers of the pickle's
arrays. Those are written from where they lie, and are aligned, so that they can be mapped.
Writes are plain ones, where a full disk is an error and not a signal. Nothing uses a file's
position, so threads and forked processes may share a descriptor.
"""

import ctypes
import mmap
import os
import pickle
import struct
import weakref
from functools import cache
from typing import Any

import numpy as np

from .arrays import Array

HEADER = struct.Struct("<qqq")  # the record's size, its pickle's, and the number of buffers
ALIGNMENT = 64
SMALLEST_MAPPED = 16 * mmap.PAGESIZE  # a smaller record is quicker to read
MOST_SEGMENTS = 1024  # in one write: IOV_MAX
PADDING = bytes(ALIGNMENT)


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Record:
    """A value that is ready to be written. It refers to the value's arrays, and copies none."""

    def __init__(self, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        body = pickle.dumps(value, 5, buffer_callback=buffers.append)
        raws = [buffer.raw() for buffer in buffers]
        sizes = struct.pack(f"<{len(raws)}q", *map(len, raws))
        self.size = _padded(HEADER.size + len(sizes) + len(body))
        self.segments: list[Any] = [sizes, body]
        self.segments.append(PADDING[: -(HEADER.size + len(sizes) + len(body)) % ALIGNMENT])
        for raw in raws:
            self.size += _padded(len(raw))
            self.segments += [raw, PADDING[: -len(raw) % ALIGNMENT]]
        self.segments.insert(0, HEADER.pack(self.size, len(body), len(raws)))

    def __bytes__(self) -> bytes:
        return b"".join(self.segments)

    def write(self, descriptor: int, start: int) -> None:
        waiting = list(self.segments)
        first = 0
        while first < len(waiting):
            n_written = os.pwritev(descriptor, waiting[first : first + MOST_SEGMENTS], start)
            start += n_written
            while first < len(waiting) and len(waiting[first]) <= n_written:
                n_written -= len(waiting[first])
                first += 1
            if n_written:
                waiting[first] = memoryview(waiting[first])[n_written:]


def read_into(out: Array, descriptor: int, start: int) -> None:
    """Fill an array of bytes from a file, or raise EOFError."""
    n_filled = 0
    while n_filled < len(out):
        n_read = os.preadv(descriptor, [out[n_filled:].data], start + n_filled)
        if not n_read:
            raise EOFError(f"the file ends {len(out) - n_filled:,} bytes too soon")
        n_filled += n_read


def read_record(descriptor: int, start: int, mapped: bool = False) -> Any:
    """A private copy of the value. A mapped one is read as it is touched, and goes when dropped."""
    size = HEADER.unpack(os.pread(descriptor, HEADER.size, start))[0]
    if mapped and size > SMALLEST_MAPPED:
        return value_of(np.asarray(_Mapping(descriptor, start, size)))
    record = np.empty(size, np.uint8)
    read_into(record, descriptor, start)
    return value_of(record)


def value_of(record: Array) -> Any:
    """The value in a record's bytes. Its arrays are views of them."""
    view = record.data
    _, body_size, n_buffers = HEADER.unpack_from(view)
    body_start = HEADER.size + 8 * n_buffers
    position = _padded(body_start + body_size)
    buffers = []
    for size in struct.unpack_from(f"<{n_buffers}q", view, HEADER.size):
        buffers.append(view[position : position + size])
        position += _padded(size)
    return pickle.loads(view[body_start : body_start + body_size], buffers=buffers)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    address, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.mmap.argtypes = [address, size, number, number, number, ctypes.c_int64]
    libc.mmap.restype = ctypes.c_ssize_t
    libc.munmap.argtypes = [address, size]
    return libc


class _Mapping:
    """Bytes of a file, copied on write. Before Python 3.13, each `mmap.mmap` holds a descriptor."""

    def __init__(self, descriptor: int, start: int, size: int) -> None:
        lead = start % mmap.PAGESIZE
        access = mmap.PROT_READ | mmap.PROT_WRITE
        address = _libc().mmap(
            None, lead + size, access, mmap.MAP_PRIVATE, descriptor, start - lead
        )
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        # Another thread may still be reading when the interpreter exits.
        weakref.finalize(self, _libc().munmap, address, lead + size).atexit = False
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address + lead, False),
        }

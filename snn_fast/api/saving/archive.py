"""The file: an uncompressed NumPy .npz archive, in which nothing is pickled.

The member `header` holds the state as JSON, in bytes. An array at the top of the state is a member
of its own name, and one further in is a numbered member that the JSON refers to.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...runtime.arrays import Array
from ...runtime.scratch import PathLike, replacing
from ...runtime.spill import release
from .values import decode, encode

MAGIC = b"PK"
HEADER, INNER = "header", "arrays/"


def write(path: PathLike, state: dict[str, Any]) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def add(array: Array, name: str | None = None) -> str:
            name = name or f"{INNER}{len(archive.filelist)}"
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
            release(array)
            return name

        header = {}
        for name, value in state.items():
            if isinstance(value, np.ndarray) and not value.dtype.hasobject:
                add(value, name)
            else:
                header[name] = encode(value, add)
        add(np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8), HEADER)


@contextmanager
def reading(path: PathLike) -> Iterator[dict[str, Any]]:
    """The state, whose iterators last as long as the block. Any fault in it is a ValueError."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = _Members(archive, os.fstat(file.fileno()).st_size)
                header = json.loads(members.read(HEADER).tobytes())
                state = {name: decode(value, members.read) for name, value in header.items()}
                for name in (name.removesuffix(".npy") for name in archive.namelist()):
                    if name != HEADER and not name.startswith(INNER):
                        state[name] = members.read(name)
                yield state
        except Exception as error:  # zipfile, NumPy and json each have many ways to object
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot load {path}: {cause}") from error


class _Members:
    """All that is read takes no more memory than the file's size, whatever the members claim."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int) -> None:
        self._archive = archive
        self._bytes_left = file_size

    def read(self, name: str) -> Array:
        with self._archive.open(f"{name}.npy") as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            self._bytes_left -= math.prod(shape) * max(dtype.itemsize, 1)
            if self._bytes_left < 0 or min(shape, default=0) < 0:
                raise ValueError(f"{name} claims the shape {shape}")
            member.seek(0)
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reading to the end also checks the CRC
                raise ValueError(f"{name} is longer than it says")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

"""A neighbour table's file, and the checks that keep a damaged table away from the kernels.

The file is an uncompressed NumPy .npz archive. `header` holds JSON as bytes: the format's name
and version, and the settings. The other members are the arrays below.
"""

import json
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import copying
from ..neighbors.lists import ListSpec
from ..runtime.scratch import PathLike, replacing

FORMAT, VERSION = "snn_fast.NeighborTable", 1
SETTINGS = ("n_neighbors", "max_distance", "ties", "metric", "algorithm")
ARRAYS = {
    "indptr": np.int64,
    "indices": np.int32,
    "distances": np.float64,
    "point_of_row": np.int32,
    "capped": np.bool_,
    "_ranks": np.uint64,
}


def checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields as the kernels take them, or a ValueError that says what is wrong."""
    spec = ListSpec.checked(fields["n_neighbors"], fields["max_distance"], fields["ties"])
    found = {name: fields[name] for name in SETTINGS}
    for name, dtype in ARRAYS.items():
        array = np.asarray(fields[name])
        if array.ndim != 1 or not np.can_cast(array.dtype, dtype, "equiv"):
            raise ValueError(f"the neighbour table's {name} is not a vector of {dtype.__name__}")
        found[name] = np.require(array, dtype, ["C", "A"])
    indptr, indices, distances, rows, capped, ranks = (found[name] for name in ARRAYS)
    n = len(indptr) - 1
    if (
        not 0 < n == len(capped) == len(ranks)
        or not (indptr[0] == 0 and indptr[-1] == len(indices) == len(distances))
        or (indptr[1:] < indptr[:-1]).any()
        or (np.diff(indptr)[capped] < spec.k).any()
    ):
        raise ValueError("the neighbour table's arrays do not fit together")
    if not len(rows) or not 0 <= rows.min() <= rows.max() == n - 1 or not np.bincount(rows).all():
        raise ValueError("the neighbour table's rows do not match its points")
    if (bad := copying.find_bad_list(indptr, indices, distances, np.full(n, -1, np.int32))) >= 0:
        raise ValueError(f"list {bad} of the neighbour table is not of other points, nearest first")
    return found


def write(path: PathLike, fields: Mapping[str, Any]) -> None:
    fields = checked(fields)
    header = {"format": FORMAT, "version": VERSION} | {name: fields[name] for name in SETTINGS}
    arrays = {name.lstrip("_"): fields[name] for name in ARRAYS}
    with replacing(path) as draft, open(draft, "wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _read_member(archive: zipfile.ZipFile, name: str, file_size: int) -> Any:
    """Nothing larger than the file itself is allocated, whatever the member claims."""
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if len(shape) != 1 or not 0 <= shape[0] * dtype.itemsize <= file_size:
            raise ValueError(f"{name} claims the shape {shape}")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reading to the end also checks the CRC
            raise ValueError(f"{name} is longer than it says")
        return array


def read(path: PathLike) -> dict[str, Any]:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(_read_member(archive, "header", size).tobytes())
                if header["format"] != FORMAT:
                    raise ValueError(f"it is a {header['format']!r}")
                if header["version"] != VERSION:
                    raise ValueError(
                        f"it has format version {header['version']!r}, and this release reads"
                        f" version {VERSION}; upgrade snn_fast"
                    )
                arrays = {name: _read_member(archive, name.lstrip("_"), size) for name in ARRAYS}
            return checked(header | arrays)
        except Exception as error:  # zipfile, NumPy and json each have many ways to object
            raise ValueError(f"cannot load {path} as a neighbour table: {error}") from error

"""The checks that keep a damaged neighbour table away from the kernels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import copying
from ..neighbors.lists import ListSpec
from .saving.states import vector

SETTINGS = ("n_neighbors", "max_distance", "ties", "metric", "algorithm")
ARRAYS = {
    "indptr": np.int64,
    "indices": np.int32,
    "distances": np.float64,
    "point_of_row": np.int32,
    "capped": np.bool_,
    "ranks": np.uint64,
}


def checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields as the kernels take them, or a ValueError that says what is wrong."""
    spec = ListSpec.checked(fields["n_neighbors"], fields["max_distance"], fields["ties"])
    found = {name: fields[name] for name in SETTINGS}
    for name, dtype in ARRAYS.items():
        found[name] = vector(fields[name], f"the neighbour table's {name}", dtype)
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

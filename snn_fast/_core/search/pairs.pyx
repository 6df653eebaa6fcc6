# Pairs within a radius, as a search finds them and in no order, and their grouping by query.

cimport cython
from libc.stdint cimport int32_t, int64_t

from snn_fast._core.buffers cimport address

import numpy as np


class TooManyPairs(Exception):
    """A search found more pairs than it was given room for."""


@cython.final
cdef class FoundPairs:
    """One thread's pairs, of which there may be about `most`."""

    def __init__(self, Py_ssize_t most):
        self.most = most
        self.arrays = (np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))

    cdef grow(self, Py_ssize_t extra):
        if self.count > self.most:
            raise TooManyPairs
        self.room = min(max(4 * self.count, 1 << 14), self.most) + extra
        old = self.found()
        self.arrays = tuple([np.empty(self.room, array.dtype) for array in old])
        for array, values in zip(self.arrays, old):
            array[:self.count] = values
        self.queries = <int32_t*>address(self.arrays[0])
        self.points = <int32_t*>address(self.arrays[1])
        self.distances = <double*>address(self.arrays[2])

    def found(self):
        """Views of the pairs' queries, points and distances."""
        return tuple([array[:self.count] for array in self.arrays])


def count_pairs(const int32_t[::1] queries not None, const int32_t[::1] points not None,
                const int32_t[::1] selves, int32_t[::1] counts not None):
    """`selves` has the point that each query is, which does not count."""
    cdef Py_ssize_t pair
    cdef bint takes_all = selves is None
    with nogil:
        for pair in range(queries.shape[0]):
            counts[queries[pair]] += takes_all or points[pair] != selves[queries[pair]]


def place_pairs(const int32_t[::1] queries not None, const int32_t[::1] points not None,
                const double[::1] distances not None, const int32_t[::1] selves,
                int64_t[::1] ends not None, int32_t[::1] out_points not None,
                double[::1] out_distances not None):
    """Append each pair that counts to its query's list, whose end so far is in `ends`."""
    cdef Py_ssize_t pair, place
    cdef bint takes_all = selves is None
    with nogil:
        for pair in range(queries.shape[0]):
            if takes_all or points[pair] != selves[queries[pair]]:
                place = ends[queries[pair]]
                ends[queries[pair]] = place + 1
                out_points[place] = points[pair]
                out_distances[place] = distances[pair]

# Moving lists and runs of values from one layout to another.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np


def pack(const int64_t[::1] starts not None, const int32_t[::1] points not None,
         const double[::1] distances not None, const int32_t[::1] names,
         const int64_t[::1] indptr not None, int32_t[::1] out_points not None,
         double[::1] out_distances not None, Py_ssize_t start, Py_ssize_t stop):
    """Copy lists start..stop end to end, calling each point q `names[q]` if those are given."""
    cdef Py_ssize_t point, entry, source, name
    cdef bint renamed = names is not None
    with nogil:
        for point in range(start, stop):
            source = starts[point] - indptr[point]
            for entry in range(indptr[point], indptr[point + 1]):
                name = points[source + entry]
                out_points[entry] = names[name] if renamed else name
                out_distances[entry] = distances[source + entry]


def pad(const int64_t[::1] starts not None, const int32_t[::1] counts not None,
        const int32_t[::1] points not None, const double[::1] distances not None,
        const int64_t[::1] names not None, int64_t[:, ::1] out_points not None,
        double[:, ::1] out_distances not None, Py_ssize_t start, Py_ssize_t stop):
    """Copy lists start..stop into rows of one width, which end in -1 and infinity."""
    cdef Py_ssize_t point, place
    with nogil:
        for point in range(start, stop):
            for place in range(counts[point]):
                out_points[point, place] = names[points[starts[point] + place]]
                out_distances[point, place] = distances[starts[point] + place]
            for place in range(counts[point], out_points.shape[1]):
                out_points[point, place], out_distances[point, place] = -1, INFINITY


def hand_out(const int64_t[::1] starts not None, const int32_t[::1] counts not None,
             const int32_t[::1] points not None, const double[::1] distances not None,
             const int64_t[::1] names not None, Py_ssize_t longest, places, out_points,
             out_distances):
    """Put each list, as an array, at its place. Returns the places of those over `longest`."""
    cdef Py_ssize_t point, entry, used = 0, total = 0
    for point in range(starts.shape[0]):
        total += counts[point] if counts[point] <= longest else 0
    all_points, all_distances, too_long = np.empty(total, np.int64), np.empty(total), []
    cdef int64_t[::1] new_points = all_points
    cdef double[::1] new_distances = all_distances
    for point, place in enumerate(places):
        if counts[point] > longest:
            too_long.append(place)
            continue
        for entry in range(counts[point]):
            new_points[used + entry] = names[points[starts[point] + entry]]
            new_distances[used + entry] = distances[starts[point] + entry]
        run = slice(used, used + counts[point])
        out_points[place], out_distances[place] = all_points[run], all_distances[run]
        used += counts[point]
    return too_long


def gather_runs(const uint8_t[::1] source not None, const int64_t[::1] starts not None,
                const int64_t[::1] offsets not None, Py_ssize_t itemsize,
                uint8_t[::1] out not None):
    """Copy a run of values from each start, so that run i lands at offsets[i]."""
    cdef Py_ssize_t run, size
    with nogil:
        for run in range(starts.shape[0]):
            size = (offsets[run + 1] - offsets[run]) * itemsize
            if size:
                memcpy(&out[offsets[run] * itemsize], &source[starts[run] * itemsize], size)


def invert(const int32_t[::1] order not None, int32_t[::1] positions not None):
    cdef Py_ssize_t position
    with nogil:
        for position in range(order.shape[0]):
            positions[order[position]] = position


def find_bad_list(const int64_t[::1] indptr not None, const int32_t[::1] points not None,
                  const double[::1] distances not None, int32_t[::1] seen_by not None):
    """The first list that is not of distinct other points by rising distance, or -1."""
    cdef Py_ssize_t owner, entry, point, n = seen_by.shape[0]
    cdef double last
    for owner in range(n):
        last, seen_by[owner] = 0, owner
        for entry in range(indptr[owner], indptr[owner + 1]):
            point = points[entry]
            if not 0 <= point < n or seen_by[point] == owner:
                return owner
            if not last <= distances[entry] < INFINITY:
                return owner
            last, seen_by[point] = distances[entry], owner
    return -1

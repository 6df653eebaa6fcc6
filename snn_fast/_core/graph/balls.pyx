# The loops of the rules that go by a radius. A ball is every other point within it of its owner.
#
# Owner i's ball is points[starts[i]:starts[i] + counts[i]], in no order. Nothing here depends on
# that order. Where the owners' own order matters, it is that of their priority.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .rings cimport merge_rings

cdef enum:
    NOBODY = -1


@cython.final
cdef class Batch:
    cdef const int32_t[::1] owners
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] counts
    cdef const int32_t[::1] points
    cdef const double[::1] distances

    def __init__(self, const int32_t[::1] owners not None, const int64_t[::1] starts not None,
                 const int32_t[::1] counts not None, const int32_t[::1] points not None,
                 const double[::1] distances not None):
        self.owners = owners
        self.starts = starts
        self.counts = counts
        self.points = points
        self.distances = distances

    def add_up(self, const int64_t[::1] weights not None, int64_t[::1] out not None):
        """Write, by owner, the rows in its ball."""
        cdef Py_ssize_t i, entry
        cdef int64_t total
        with nogil:
            for i in range(self.owners.shape[0]):
                total = 0
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    total += weights[self.points[entry]]
                out[self.owners[i]] = total

    def count_alike(self, const int32_t[::1] groups not None, int32_t[::1] out not None):
        """Write, by owner, the points in its ball that are in its own group."""
        cdef Py_ssize_t i, entry
        cdef int32_t total, group
        with nogil:
            for i in range(self.owners.shape[0]):
                group = groups[self.owners[i]]
                total = 0
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    total += groups[self.points[entry]] == group
                out[self.owners[i]] = total

    def find_nearest(self, const uint8_t[::1] is_eligible, const uint64_t[::1] ranks not None,
                     int32_t[::1] out not None):
        """Write, by owner, the nearest eligible point in its ball, the lower rank on a tie."""
        cdef bint takes_any = is_eligible is None
        cdef Py_ssize_t i, entry
        cdef int32_t point, best
        cdef double least = 0
        with nogil:
            for i in range(self.owners.shape[0]):
                best = NOBODY
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    point = self.points[entry]
                    if not (takes_any or is_eligible[point]):
                        continue
                    if best == NOBODY or self.distances[entry] < least or (
                        self.distances[entry] == least and ranks[point] < ranks[best]
                    ):
                        best = point
                        least = self.distances[entry]
                out[self.owners[i]] = best

    def merge(self, const uint8_t[::1] is_eligible not None, int32_t[:, ::1] rings not None):
        """Merge each owner's cluster with those of the eligible points in its ball."""
        cdef Py_ssize_t i, entry
        with nogil:
            for i in range(self.owners.shape[0]):
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    if is_eligible[self.points[entry]]:
                        merge_rings(&rings[0, 0], rings.shape[1], self.owners[i], self.points[entry])

    def claim(self, int32_t[::1] leaders not None):
        """Each owner that has no leader leads itself, and those in its ball that have none."""
        cdef Py_ssize_t i, entry
        cdef int32_t owner
        with nogil:
            for i in range(self.owners.shape[0]):
                owner = self.owners[i]
                if leaders[owner] != NOBODY:
                    continue
                leaders[owner] = owner
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    if leaders[self.points[entry]] == NOBODY:
                        leaders[self.points[entry]] = owner

    def attract(self, const int64_t[::1] weights not None, const int64_t[::1] around not None,
                int32_t[::1] leaders not None, double[::1] distances not None,
                int32_t[::1] n_leaders not None, int32_t[:, ::1] rings not None):
        """As `claim`, but a point leaves its leader for a nearer one, unless it is that one's better.

        The better of two has more rows or, with as many, more rows `around` it.
        `distances` has each point's to its leader, and `n_leaders` the leaders that it is within
        the radius of. Leaders that have a point in common are merged on the rings.
        """
        cdef Py_ssize_t i, entry
        cdef int32_t owner, point, before
        with nogil:
            for i in range(self.owners.shape[0]):
                owner = self.owners[i]
                if leaders[owner] != NOBODY:
                    continue
                leaders[owner] = owner
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    point = self.points[entry]
                    before = leaders[point]
                    if before == point:  # a leader, which only an asymmetric distance leaves here
                        continue
                    n_leaders[point] += 1
                    if before != NOBODY:
                        merge_rings(&rings[0, 0], rings.shape[1], owner, before)
                        if self.distances[entry] >= distances[point]:
                            continue
                        if weights[point] > weights[owner] or (
                            weights[point] == weights[owner] and around[point] > around[owner]
                        ):
                            continue
                    leaders[point] = owner
                    distances[point] = self.distances[entry]

    def hand_down(self, const int64_t[::1] weights not None, int32_t[::1] places not None):
        """Each owner gives its place, if lower, to those of whose rows it has twice less one."""
        cdef Py_ssize_t i, entry
        cdef int32_t owner, point
        with nogil:
            for i in range(self.owners.shape[0]):
                owner = self.owners[i]
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    point = self.points[entry]
                    if weights[owner] >= 2 * weights[point] - 1:
                        places[point] = min(places[point], places[owner])

# The loops of the rules that go by a radius. A ball is every other point within it of its owner.
#
# Owner i's ball is points[starts[i]:starts[i] + counts[i]], in no order. Nothing here depends on
# that order. Where the owners' own order matters, it is that of their priority.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .rings cimport merge_rings

cdef enum:
    NOBODY = -1
    CLOSENESS_STEPS = 20  # whole numbers, so that a sum does not depend on its order
    OUTNUMBERED = 3  # a leader with over this many times a point's rows keeps it from leading


@cython.final
cdef class Following:
    """Each point's leader so far, and its distance to that one, under the rule for duplicates.

    `n_leaders` counts the leaders whose balls hold a point. Those are merged on the rings.
    A point is settled, and can never lead, once a leader outnumbers it or has it inside the `rim`.
    """

    cdef const int64_t[::1] weights
    cdef const int64_t[::1] closeness
    cdef int32_t[::1] leaders
    cdef double[::1] distances
    cdef int32_t[::1] n_leaders
    cdef int32_t[:, ::1] rings
    cdef uint8_t[::1] is_settled
    cdef double rim

    def __init__(self, const int64_t[::1] weights not None, const int64_t[::1] closeness not None,
                 int32_t[::1] leaders not None, double[::1] distances not None,
                 int32_t[::1] n_leaders not None, int32_t[:, ::1] rings not None,
                 uint8_t[::1] is_settled not None, double rim):
        self.is_settled = is_settled
        self.rim = rim
        self.weights = weights
        self.closeness = closeness
        self.leaders = leaders
        self.distances = distances
        self.n_leaders = n_leaders
        self.rings = rings

    cdef inline bint is_outnumbered(self, int32_t point) noexcept nogil:
        return self.weights[self.leaders[point]] > OUTNUMBERED * self.weights[point]

    cdef inline bint is_far_nearer(self, int32_t point, double distance) noexcept nogil:
        """Than the point's leader is."""
        return 2 * distance <= self.distances[point] and distance < self.distances[point]

    cdef inline bint is_stranded_beside(self, int32_t follower, int32_t point,
                                        double distance) noexcept nogil:
        """The point is outside the follower's group, and far nearer to it than either's leader."""
        if self.leaders[point] == self.leaders[follower]:
            return False
        if self.leaders[point] != NOBODY and not self.is_far_nearer(point, distance):
            return False
        return self.is_far_nearer(follower, distance)

    cdef inline void note(self, int32_t leader, int32_t point) noexcept nogil:
        self.n_leaders[point] += 1
        if self.leaders[point] != NOBODY:
            merge_rings(&self.rings[0, 0], self.rings.shape[1], leader, self.leaders[point])

    cdef inline bint would_move(self, int32_t point, int32_t leader,
                                double distance) noexcept nogil:
        """To a nearer leader, unless that would be its lesser."""
        if distance >= self.distances[point]:
            return False
        if self.weights[point] != self.weights[leader]:
            return self.weights[point] < self.weights[leader]
        if self.is_outnumbered(point):
            return False
        if self.is_far_nearer(point, distance):
            return True
        return self.closeness[point] <= self.closeness[leader]

    cdef inline void offer(self, int32_t leader, int32_t point, double distance) noexcept nogil:
        self.note(leader, point)
        if self.leaders[point] == NOBODY or self.would_move(point, leader, distance):
            self.leaders[point], self.distances[point] = leader, distance
        self.is_settled[point] |= distance <= self.rim or self.is_outnumbered(point)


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

    def add_up_closeness(self, const int64_t[::1] weights not None, double radius,
                         int64_t[::1] out not None):
        """As `add_up`, but a row counts 1 at the rim, and more in steps towards the owner."""
        cdef Py_ssize_t i, entry
        cdef int64_t total
        cdef double steps = CLOSENESS_STEPS / radius if radius else 0
        with nogil:
            for i in range(self.owners.shape[0]):
                total = 0
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    total += weights[self.points[entry]] * <int64_t>(
                        1.5 + steps * (radius - self.distances[entry])
                    )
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
        cdef int32_t point
        with nogil:
            for i in range(self.owners.shape[0]):
                for entry in range(self.starts[i], self.starts[i] + self.counts[i]):
                    point = self.points[entry]
                    if is_eligible[point]:
                        merge_rings(&rings[0, 0], rings.shape[1], self.owners[i], point)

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

    def attract(self, Following following not None):
        """Each owner that may lead does, and takes the points in its ball that would follow it."""
        cdef Py_ssize_t i, entry, stop
        cdef int32_t owner, point
        with nogil:
            for i in range(self.owners.shape[0]):
                owner, stop = self.owners[i], self.starts[i] + self.counts[i]
                if following.leaders[owner] != NOBODY:
                    if following.is_settled[owner]:
                        continue
                    for entry in range(self.starts[i], stop):
                        point = self.points[entry]
                        if following.is_stranded_beside(owner, point, self.distances[entry]):
                            break
                    else:
                        continue
                following.note(owner, owner)
                following.leaders[owner], following.distances[owner] = owner, 0
                for entry in range(self.starts[i], stop):
                    following.offer(owner, self.points[entry], self.distances[entry])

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

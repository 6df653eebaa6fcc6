# From neighbour lists to links.
#
# A link is a row of `pairs`: its owner, the other point, and the number s of neighbours that they
# share. A one-way link, between points that are not mutual, has ~s there, which is negative.
#
# One list is marked in a byte for each point, so counting what another list shares with it takes
# two loads an entry. Vector gathers are slower than that, and setup.py turns them off here.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from snn_fast._core.compiler cimport prefetch
from snn_fast._core.tolerance cimport WITHIN

import numpy as np

cdef enum:
    MEMBER = 2
    OWNER = 1
    SAMPLED_LISTS = 64
    CACHED_LISTS = 1 << 15  # lists that lie farther apart than this miss the cache


@cython.final
cdef class Side:
    """The lists of the points first..stop, or of only those in the ascending `ids`.

    `capped` is None where no list is capped. `exact` says that no list misses a nearer point.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] counts
    cdef const int32_t[::1] points
    cdef const double[::1] distances
    cdef const uint8_t[::1] capped
    cdef const int32_t[::1] ids
    cdef bint exact, is_subset, any_capped, is_scattered
    cdef int32_t first, stop, longest

    def __init__(self, const int64_t[::1] starts not None, const int32_t[::1] counts not None,
                 const int32_t[::1] points not None, const double[::1] distances not None,
                 const uint8_t[::1] capped, bint exact, int32_t first, int32_t stop,
                 const int32_t[::1] ids):
        cdef Py_ssize_t row, n_far = 0, n = counts.shape[0]
        self.starts = starts
        self.counts = counts
        self.points = points
        self.distances = distances
        self.capped = capped
        self.any_capped = capped is not None
        self.exact = exact
        self.first = first
        self.stop = stop
        self.ids = ids
        self.is_subset = ids is not None
        self.longest = np.max(counts, initial=0)
        if not self.is_subset:
            for row in range(0, n, n // SAMPLED_LISTS + 1):
                if counts[row]:
                    n_far += abs(points[starts[row]] - first - row) > CACHED_LISTS
        self.is_scattered = n_far > SAMPLED_LISTS // 4

    cdef inline void look_ahead(self, Py_ssize_t row, uint8_t* marks) noexcept nogil:
        """Ask for the lists that the next rows will meet, a step of the way for each row."""
        cdef Py_ssize_t entry, other, last, n = self.counts.shape[0]
        if row + 4 >= n:
            return
        for entry in range(self.starts[row + 4], self.starts[row + 4] + self.counts[row + 4]):
            other = min(<uint32_t>(self.points[entry] - self.first), n - 1)
            prefetch(&self.starts[other])
            prefetch(&self.counts[other])
            prefetch(marks + self.points[entry])
        for entry in range(self.starts[row + 2], self.starts[row + 2] + self.counts[row + 2]):
            other = min(<uint32_t>(self.points[entry] - self.first), n - 1)
            prefetch(&self.points[0] + self.starts[other])
            last = self.starts[other] + self.counts[other] - 1
            prefetch(&self.points[0] + last)
            if self.distances.shape[0]:
                prefetch(&self.distances[0] + last)
        marks[self.first + row] = 0  # as it is; GCC drops a call that only prefetches

    cdef inline Py_ssize_t find(self, int32_t point) noexcept nogil:
        """The number of this point's list, or -1."""
        if not self.is_subset:
            return point - self.first
        cdef Py_ssize_t low = 0, size = self.ids.shape[0], half
        while size > 1:
            half = size // 2
            low += half if self.ids[low + half] <= point else 0
            size -= half
        return low if size and self.ids[low] == point else -1


cdef inline int32_t add_marks(const int32_t* points, Py_ssize_t count,
                              const uint8_t* marks) noexcept nogil:
    cdef int32_t total = 0
    while count >= 4:
        total += (marks[points[0]] + marks[points[1]]) + (marks[points[2]] + marks[points[3]])
        points, count = points + 4, count - 4
    while count:
        count -= 1
        total += marks[points[count]]
    return total


cdef Py_ssize_t pick(Side own, Side other, Py_ssize_t row, int32_t owner, bint look_down,
                     bint can_skip, int32_t* out) noexcept nogil:
    """The places on a list of the points to which it may own a link."""
    cdef const int32_t* points = &own.points[own.starts[row]]
    cdef Py_ssize_t i, count = 0, n_listed, their_row
    cdef int32_t first = other.first, above = first if look_down else max(owner + 1, first)
    cdef uint32_t span = max(other.stop - above, 0)
    cdef const double* distances
    for i in range(own.counts[row]):
        out[count] = i
        count += <uint32_t>(points[i] - above) < span
    if not (look_down and can_skip):
        return count
    # Whoever is nearer than the last on a list is on it, and then the lower point owns the link.
    distances = &own.distances[own.starts[row]]
    n_listed = count
    count = 0
    for i in range(n_listed):
        their_row = points[out[i]] - first
        out[count] = out[i]
        count += (points[out[i]] > owner) | (distances[out[i]] >= other.distances[
            max(other.starts[their_row] + other.counts[their_row] - 1, 0)
        ])
    return count


def find_links(Side own not None, Side other not None, Py_ssize_t k, double max_distance,
               bint one_way, bint symmetric, Py_ssize_t start, Py_ssize_t stop,
               uint8_t[::1] marks not None, int32_t[:, ::1] pairs not None, double[::1] lengths):
    """Write the links to `other`'s points that `own`'s lists start..stop own.

    The lower point owns a link, unless it does not list the higher. Points are numbered from
    their side's first. Links that stay within start..stop fill `pairs` from the front and the
    rest fill it from the back, and the two counts are returned. `pairs` needs a row for each
    entry of the lists, and one more. `marks` has a zero for every point, and is left that way.
    """
    cdef int32_t[:, ::1] room = np.empty((2, own.longest + 1), np.int32)
    cdef int32_t* places = &room[0, 0]
    cdef int32_t* totals = &room[1, 0]
    cdef int64_t[::1] their_starts = np.empty(own.longest + 1, np.int64)
    cdef const int32_t* their_points = &other.points[0] if other.points.shape[0] else NULL
    cdef uint8_t* mark = &marks[0]
    cdef const int32_t* mine
    cdef Py_ssize_t row, entry, their_row, i, n_mine, n_picked, place, first = other.first
    cdef Py_ssize_t front = 0, back = pairs.shape[0] - 1
    cdef int32_t owner, member, listed, mutual, wanted, inside
    cdef uint32_t n_inside = stop - start if own is other else 0
    cdef bint with_lengths = lengths is not None, any_capped = other.any_capped
    cdef bint look_down = one_way or any_capped  # a link to a lower point may then be ours
    cdef bint can_skip = (
        symmetric and other.exact and other.distances.shape[0] > 0 and not other.is_subset
    )
    with nogil:
        for row in range(start, stop):
            if own.is_scattered:
                own.look_ahead(row, mark)
            owner = own.ids[row] if own.is_subset else own.first + row
            n_mine = own.counts[row]
            if not n_mine:
                continue
            n_picked = pick(own, other, row, owner, look_down, can_skip, places)
            if not n_picked:
                continue
            entry = own.starts[row]
            mine = &own.points[entry]
            mark[owner] = OWNER
            # Where their lists lie is looked up first, so that a mispredicted end of one list
            # does not also wait for those loads.
            for i in range(n_picked):
                their_row = other.find(mine[places[i]])
                totals[i] = other.counts[their_row] if their_row >= 0 else 0
                their_starts[i] = other.starts[their_row] if their_row >= 0 else 0
            for i in range(n_mine):
                mark[mine[i]] = MEMBER
            for i in range(n_picked):
                totals[i] = add_marks(their_points + their_starts[i], totals[i], mark)
            mark[owner] = 0
            for i in range(n_mine):
                mark[mine[i]] = 0
            for i in range(n_picked):
                member = mine[places[i]]
                mutual = listed = totals[i] & OWNER
                if any_capped:
                    their_row = other.find(member)
                    if their_row >= 0 and other.capped[their_row]:
                        mutual |= own.distances[entry + places[i]] <= WITHIN * min(
                            other.distances[other.starts[their_row] + k - 1], max_distance
                        )
                wanted = (mutual | one_way) & ((member > owner) | (listed ^ 1))
                inside = <uint32_t>(member - first - start) < n_inside
                place = back + ((front - back) & -<Py_ssize_t>inside)  # with no branch to miss
                pairs[place, 0], pairs[place, 1] = owner - own.first, member - first
                pairs[place, 2] = (totals[i] >> 1) ^ (mutual - 1)
                if with_lengths:
                    lengths[place] = own.distances[entry + places[i]]
                front += wanted & inside
                back -= wanted & ~inside
    return front, pairs.shape[0] - 1 - back

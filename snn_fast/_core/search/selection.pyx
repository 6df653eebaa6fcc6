# Neighbour lists while they are being chosen: the one place that knows k, ties and the cap.
#
# Each query has a slot: a row of (distance, point) entries in list order. That is the order of
# distance, and then of how far the point's rank lies from the query's own. Under ties="keep"
# ranks are content hashes. Under ties="first" they are row numbers and every query's own is 0.
#
# A row holds one entry more than the cap, which shows whether the cap cut anything off.
#
# A point is on a list once, however often it is offered. It comes at the same distance each time,
# so it can only land beside itself.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memmove

from snn_fast._core.buffers cimport address
from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.measures.measure cimport FAR
from snn_fast._core.tolerance cimport WITHIN

import numpy as np

WITHIN_FACTOR = WITHIN


cdef void sort_row(const OpenLists* lists, Py_ssize_t slot) noexcept nogil:
    """Heapsort."""
    cdef Py_ssize_t start = slot * lists.width, size = lists.counts[slot], top = size // 2
    cdef double* distances = lists.distances + start
    cdef int32_t* points = lists.points + start
    cdef Py_ssize_t parent, child
    cdef double distance
    cdef int32_t point
    while size > 1:
        if top:
            top -= 1
            distance, point = distances[top], points[top]
        else:
            size -= 1
            distance, point = distances[size], points[size]
            distances[size], points[size] = distances[0], points[0]
        parent, child = top, 2 * top + 1
        while child < size:
            if child + 1 < size:
                child += precedes(lists, slot, distances[child], points[child], start + child + 1)
            if not precedes(lists, slot, distance, point, start + child):
                break
            distances[parent], points[parent] = distances[child], points[child]
            parent, child = child, 2 * child + 1
        distances[parent], points[parent] = distance, point


cdef inline bint follows_itself(const OpenLists* lists, int32_t point, double distance,
                                Py_ssize_t start, Py_ssize_t place) noexcept nogil:
    """Whether the point is among the entries just before `place` that tie with it in full."""
    while place > start and lists.distances[place - 1] == distance:
        place -= 1
        if lists.ranks[lists.points[place]] != lists.ranks[point]:
            return False
        if lists.points[place] == point:
            return True
    return False


cdef bint sort_distinct(const OpenLists* lists, Py_ssize_t slot) noexcept nogil:
    """Sort a long list, and keep each point once. True if it still has k entries."""
    cdef Py_ssize_t start = slot * lists.width, place = start, entry
    sort_row(lists, slot)
    for entry in range(start, start + lists.counts[slot]):
        if not follows_itself(lists, lists.points[entry], lists.distances[entry], start, place):
            lists.distances[place] = lists.distances[entry]
            lists.points[place] = lists.points[entry]
            place += 1
    lists.counts[slot] = place - start
    return place - start >= lists.k


cdef bint withdraw_repeat(const OpenLists* lists, Py_ssize_t slot, int32_t point, double distance,
                          Py_ssize_t place) noexcept nogil:
    """If the point is on the list already, close up the room that was made for it."""
    cdef Py_ssize_t start = slot * lists.width, stop = start + lists.counts[slot]
    if not follows_itself(lists, point, distance, start, place):
        return False
    memmove(lists.distances + place, lists.distances + place + 1, (stop - place) * sizeof(double))
    memmove(lists.points + place, lists.points + place + 1, (stop - place) * sizeof(int32_t))
    return True


cdef bint offer_one(const OpenLists* lists, Py_ssize_t slot, int32_t point,
                    double distance) noexcept nogil:
    """`offer` outside a hot loop. With more inline copies, compilers stop inlining any."""
    return offer(lists, slot, point, distance)


@cython.final
cdef class Selection:
    """Slots for `n_slots` queries at a time.

    `ranks` has an entry for each point, and `own_ranks`, unless None, one for each query.
    """

    def __init__(self, Py_ssize_t k, Py_ssize_t cap, bint keep_ties, double max_distance,
                 Py_ssize_t n_slots, ranks, own_ranks):
        cdef OpenLists* lists = &self.lists
        self.n_slots = n_slots
        self.max_distance = max_distance
        lists.k = k
        lists.cap = cap
        lists.keep_ties = keep_ties
        lists.width = cap + 2 + (k if k > LONG_LIST else 0)
        distances = np.empty(n_slots * lists.width)
        points = np.empty(n_slots * lists.width, np.int32)
        wide = np.zeros((2, n_slots))
        narrow = np.zeros((2, n_slots + WIDTH), np.int32)
        self.arrays = (distances, points, wide, narrow, ranks, own_ranks)
        lists.distances = <double*>address(distances)
        lists.points = <int32_t*>address(points)
        lists.reaches = <double*>address(wide[0])
        lists.own_ranks = <uint64_t*>address(wide[1])
        lists.counts = <int32_t*>address(narrow[0])
        self.limits = <int32_t*>address(narrow[1])
        lists.ranks = <const uint64_t*>address(ranks)
        self.query_ranks = <const uint64_t*>address(own_ranks)

    cdef int close(self, Py_ssize_t slot, Py_ssize_t query, Output output) except -1 nogil:
        cdef const OpenLists* lists = &self.lists
        cdef Py_ssize_t start = slot * lists.width, count
        if lists.k > LONG_LIST:
            trim(lists, slot)
        count = min(lists.counts[slot], lists.cap)
        if output.used + count > output.room:
            with gil:
                output.grow(count)
        output.starts[query] = output.used
        output.counts[query] = count
        output.capped[query] = lists.counts[slot] > lists.cap
        if output.distance_at:
            memcpy(output.distance_at + output.used, lists.distances + start,
                   count * sizeof(double))
        memcpy(output.point_at + output.used, lists.points + start, count * sizeof(int32_t))
        output.used += count
        return 0

    def open_all(self):
        """Give every query the slot of its own number."""
        cdef Py_ssize_t query
        with nogil:
            for query in range(self.n_slots):
                open_list(self, query, query)
                self.limits[query] = FAR - 1

    def counts(self):
        """A view of each slot's number of entries so far."""
        return self.arrays[3][0, :self.n_slots]

    def reaches(self):
        """A view of each slot's reach so far."""
        return self.arrays[2][0]

    def close_all(self, Py_ssize_t start, Py_ssize_t stop, Output output not None):
        cdef Py_ssize_t query
        with nogil:
            for query in range(start, stop):
                self.close(query, query, output)

    def choose(self, const int64_t[::1] starts not None, const int32_t[::1] counts not None,
               const int32_t[::1] points not None, const double[::1] distances not None,
               const int64_t[::1] copies, Py_ssize_t start, Py_ssize_t stop,
               Output output):
        """Make lists from candidates whose distances are known. Point -1 is no candidate.

        With `copies`, candidate p stands for the points copies[p]..copies[p + 1], by rank.
        Without an output, each list stays open in the slot of its own number.
        """
        cdef Py_ssize_t query, slot, entry, first, last, point
        cdef bint keeps_lists_open = output is None
        cdef bint copied = copies is not None
        with nogil:
            for query in range(start, stop):
                slot = query if keeps_lists_open else 0
                open_list(self, slot, query)
                for entry in range(starts[query], starts[query] + counts[query]):
                    first, last = points[entry], points[entry] + (points[entry] >= 0)
                    if copied:
                        first, last = copies[first], copies[last]
                    for point in range(first, min(last, first + self.lists.k)):
                        offer(&self.lists, slot, point, distances[entry])
                if not keeps_lists_open:
                    self.close(0, query, output)

    def choose_from_rows(self, const double[:, ::1] distances not None, Py_ssize_t start,
                         Output output not None):
        """Make lists from the rows of a square matrix, from row `start` on."""
        cdef Py_ssize_t query, point
        with nogil:
            for query in range(start, start + distances.shape[0]):
                open_list(self, 0, query)
                for point in range(distances.shape[1]):
                    if point != query:
                        offer(&self.lists, 0, point, distances[query - start, point])
                self.close(0, query, output)


@cython.final
cdef class Output:
    """Where a block's finished lists go.

    `starts`, `counts` and `capped` cover all queries. `points` and `distances` are the block's
    own, and `starts` counts from their beginning. They are replaced if they run out.
    `distances` may be None.
    """

    def __init__(self, starts, counts, capped, points, distances):
        self.starts = starts
        self.counts = counts
        self.capped = capped.view(np.uint8)
        self.adopt(points, distances)

    cdef adopt(self, points, distances):
        self.points = points
        self.distances = distances
        self.room = len(points)
        self.point_at = <int32_t*>address(points)
        self.distance_at = <double*>address(distances)

    cdef grow(self, Py_ssize_t extra):
        size = 2 * (self.used + extra)
        self.adopt(
            np.resize(self.points, size),
            None if self.distances is None else np.resize(self.distances, size),
        )

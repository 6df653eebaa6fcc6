# selection.pyx describes the lists. An offer is inline, since a search makes so many.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memmove

from snn_fast._core.compiler cimport prefetch
from snn_fast._core.tolerance cimport WITHIN

cdef enum:
    # Beyond this k, entries are appended and sorted when the row fills, not inserted in order.
    LONG_LIST = 512
    SHORT_LIST = 32  # entries up to which stepping back beats a binary search

cdef struct OpenLists:
    Py_ssize_t k, cap, width
    bint keep_ties
    double* distances
    int32_t* points
    int32_t* counts
    double* reaches  # with the tolerance included
    const uint64_t* ranks
    uint64_t* own_ranks


# The rare steps, which are kept out of line.
cdef bint sort_distinct(const OpenLists* lists, Py_ssize_t slot) noexcept nogil
cdef bint withdraw_repeat(const OpenLists* lists, Py_ssize_t slot, int32_t point, double distance,
                          Py_ssize_t place) noexcept nogil
cdef bint offer_one(const OpenLists* lists, Py_ssize_t slot, int32_t point,
                    double distance) noexcept nogil


@cython.final
cdef class Selection:
    cdef OpenLists lists
    cdef object arrays
    cdef const uint64_t* query_ranks
    cdef Py_ssize_t n_slots
    cdef double max_distance
    cdef int32_t* limits  # per slot, for a scan that serves both ends of a pair

    cdef int close(self, Py_ssize_t slot, Py_ssize_t query, Output output) except -1 nogil


@cython.final
cdef class Output:
    cdef int64_t[::1] starts
    cdef int32_t[::1] counts
    cdef uint8_t[::1] capped
    cdef readonly object points, distances
    cdef int32_t* point_at
    cdef double* distance_at
    cdef readonly Py_ssize_t used, room

    cdef adopt(self, points, distances)
    cdef grow(self, Py_ssize_t extra)


cdef inline void open_list(Selection selection, Py_ssize_t slot, Py_ssize_t query) noexcept nogil:
    selection.lists.counts[slot] = 0
    selection.lists.reaches[slot] = selection.max_distance * WITHIN
    selection.lists.own_ranks[slot] = selection.query_ranks[query] if selection.query_ranks else 0


cdef inline bint precedes(const OpenLists* lists, Py_ssize_t slot, double distance, int32_t point,
                          Py_ssize_t entry) noexcept nogil:
    if distance != lists.distances[entry]:
        return distance < lists.distances[entry]
    return (
        tie_order(lists.ranks[point], lists.own_ranks[slot])
        < tie_order(lists.ranks[lists.points[entry]], lists.own_ranks[slot])
    )


cdef inline uint64_t tie_order(uint64_t rank, uint64_t own) noexcept nogil:
    """Ranks have 63 bits. Of two equally far from the query's own, the lower comes first."""
    return 2 * (max(rank, own) - min(rank, own)) + (rank > own)


cdef inline bint offer(const OpenLists* lists, Py_ssize_t slot, int32_t point,
                       double distance) noexcept nogil:
    """Put the point in the slot's list if it belongs there. True if the reach shrank."""
    cdef Py_ssize_t count = lists.counts[slot], start = slot * lists.width
    cdef Py_ssize_t stop = start + count, place = stop
    if distance > lists.reaches[slot]:
        return False
    if count and distance <= lists.distances[stop - 1] and lists.k <= LONG_LIST:
        if precedes(lists, slot, distance, point, stop - 1):
            place = make_room(lists, slot, distance, point, start, stop)
        elif count >= lists.cap + lists.keep_ties:
            return False
        if place > start and lists.distances[place - 1] == distance:
            if lists.ranks[lists.points[place - 1]] == lists.ranks[point]:
                if withdraw_repeat(lists, slot, point, distance, place):
                    return False
    lists.distances[place] = distance
    lists.points[place] = point
    count += 1
    lists.counts[slot] = count
    if count < (lists.k if lists.k <= LONG_LIST else lists.width):
        return False
    return trim(lists, slot)


cdef inline bint is_listed(const OpenLists* lists, Py_ssize_t slot, int32_t point) noexcept nogil:
    """For when the distance is not known."""
    cdef const int32_t* points = lists.points + slot * lists.width
    cdef Py_ssize_t entry
    cdef int32_t found = 0
    for entry in range(lists.counts[slot]):
        found |= points[entry] == point
    return found


cdef inline Py_ssize_t make_room(const OpenLists* lists, Py_ssize_t slot, double distance,
                                 int32_t point, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Move up the entries that come after this one, and return its place."""
    cdef Py_ssize_t place = stop, size = stop - start, half
    cdef double* distances = lists.distances
    cdef int32_t* points = lists.points
    if size <= SHORT_LIST or distance > distances[stop - SHORT_LIST // 2]:
        while True:
            distances[place], points[place] = distances[place - 1], points[place - 1]
            place -= 1
            if place == start or not precedes(lists, slot, distance, point, place - 1):
                return place
    place = start
    for half in range(0, size, 8):  # in a scan, the row has long left the cache
        prefetch(distances + start + half)
        prefetch(points + start + half)
    while size > 1:
        half = size // 2
        place += half & -<Py_ssize_t>(not precedes(lists, slot, distance, point, place + half - 1))
        size -= half
    memmove(distances + place + 1, distances + place, (stop - place) * sizeof(double))
    memmove(points + place + 1, points + place, (stop - place) * sizeof(int32_t))
    return place


cdef inline bint trim(const OpenLists* lists, Py_ssize_t slot) noexcept nogil:
    """Drop what lies beyond the k-th distance or the cap. True if the reach shrank."""
    cdef const double* distances = lists.distances + slot * lists.width
    cdef Py_ssize_t count
    cdef double reach
    if lists.k > LONG_LIST and not sort_distinct(lists, slot):
        return False
    count = min(lists.counts[slot], lists.cap + lists.keep_ties)
    reach = distances[lists.k - 1] * WITHIN
    while distances[count - 1] > reach:
        count -= 1
    lists.counts[slot] = count
    if reach >= lists.reaches[slot]:
        return False
    lists.reaches[slot] = reach
    return True

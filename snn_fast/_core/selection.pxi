# Neighbour lists while they are being chosen: the one place that knows k, ties and the cap.
#
# Each query has a slot: a row of (distance, point) entries in list order. That is the order of
# distance, and then of how far the point's rank lies from the query's own. Under ties="keep"
# ranks are content hashes. Under ties="first" they are row numbers and every query's own is 0.
#
# A row holds one entry more than the cap, which shows whether the cap cut anything off.

cdef enum:
    # Beyond this k, entries are appended and sorted when the row fills, not inserted in order.
    LONG_LIST = 512
    SHORT_LIST = 32  # entries up to which stepping back beats a binary search

cdef struct Rows:
    Py_ssize_t k, cap, width
    bint keep_ties
    double* distances
    int32_t* points
    int32_t* counts
    double* reaches  # with the tolerance included
    const uint64_t* ranks
    uint64_t* own_ranks


cdef inline bint precedes(const Rows* rows, Py_ssize_t slot, double distance, int32_t point,
                          Py_ssize_t entry) noexcept nogil:
    if distance != rows.distances[entry]:
        return distance < rows.distances[entry]
    return (
        tie_order(rows.ranks[point], rows.own_ranks[slot])
        < tie_order(rows.ranks[rows.points[entry]], rows.own_ranks[slot])
    )


cdef inline uint64_t tie_order(uint64_t rank, uint64_t own) noexcept nogil:
    """Ranks have 63 bits. Of two equally far from the query's own, the lower comes first."""
    return 2 * (max(rank, own) - min(rank, own)) + (rank > own)


cdef inline bint offer(const Rows* rows, Py_ssize_t slot, int32_t point,
                       double distance) noexcept nogil:
    """Put the point in the slot's list if it belongs there. True if the reach shrank."""
    cdef Py_ssize_t count = rows.counts[slot], start = slot * rows.width
    cdef Py_ssize_t stop = start + count, place = stop
    if distance > rows.reaches[slot]:
        return False
    if count and distance <= rows.distances[stop - 1] and rows.k <= LONG_LIST:
        if precedes(rows, slot, distance, point, stop - 1):
            place = make_room(rows, slot, distance, point, start, stop)
        elif count >= rows.cap + rows.keep_ties:
            return False
    rows.distances[place], rows.points[place] = distance, point
    count += 1
    rows.counts[slot] = count
    if count < (rows.k if rows.k <= LONG_LIST else rows.width):
        return False
    return trim(rows, slot)


cdef inline Py_ssize_t make_room(const Rows* rows, Py_ssize_t slot, double distance, int32_t point,
                                 Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Move up the entries that come after this one, and return its place."""
    cdef Py_ssize_t place = stop, size = stop - start, half
    cdef double* distances = rows.distances
    cdef int32_t* points = rows.points
    if size <= SHORT_LIST or distance > distances[stop - SHORT_LIST // 2]:
        while True:
            distances[place], points[place] = distances[place - 1], points[place - 1]
            place -= 1
            if place == start or not precedes(rows, slot, distance, point, place - 1):
                return place
    place = start
    for half in range(0, size, 8):  # in a scan, the row has long left the cache
        prefetch(distances + start + half)
        prefetch(points + start + half)
    while size > 1:
        half = size // 2
        place += half & -<Py_ssize_t>(not precedes(rows, slot, distance, point, place + half - 1))
        size -= half
    memmove(distances + place + 1, distances + place, (stop - place) * sizeof(double))
    memmove(points + place + 1, points + place, (stop - place) * sizeof(int32_t))
    return place


cdef inline bint trim(const Rows* rows, Py_ssize_t slot) noexcept nogil:
    """Drop what lies beyond the k-th distance or the cap. True if the reach shrank."""
    cdef const double* distances = rows.distances + slot * rows.width
    cdef Py_ssize_t count = rows.counts[slot]
    cdef double reach
    if rows.k > LONG_LIST:
        sort_row(rows, slot)
        if count < rows.k:
            return False
    count = min(count, rows.cap + rows.keep_ties)
    reach = distances[rows.k - 1] * WITHIN
    while distances[count - 1] > reach:
        count -= 1
    rows.counts[slot] = count
    if reach >= rows.reaches[slot]:
        return False
    rows.reaches[slot] = reach
    return True


cdef void sort_row(const Rows* rows, Py_ssize_t slot) noexcept nogil:
    """Heapsort."""
    cdef Py_ssize_t start = slot * rows.width, size = rows.counts[slot], top = size // 2
    cdef double* distances = rows.distances + start
    cdef int32_t* points = rows.points + start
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
                child += precedes(rows, slot, distances[child], points[child], start + child + 1)
            if not precedes(rows, slot, distance, point, start + child):
                break
            distances[parent], points[parent] = distances[child], points[child]
            parent, child = child, 2 * child + 1
        distances[parent], points[parent] = distance, point


@cython.final
cdef class Selection:
    """Slots for `n_slots` queries at a time.

    `ranks` has an entry for each point, and `own_ranks`, unless None, one for each query.
    """

    cdef Rows rows
    cdef object arrays
    cdef const uint64_t* query_ranks
    cdef Py_ssize_t n_slots
    cdef double max_distance
    cdef int32_t* limits  # per slot, for a scan that serves both ends of a pair

    def __init__(self, Py_ssize_t k, Py_ssize_t cap, bint keep_ties, double max_distance,
                 Py_ssize_t n_slots, ranks, own_ranks):
        cdef Rows* rows = &self.rows
        rows.k, rows.cap, rows.keep_ties = k, cap, keep_ties
        rows.width = rows.cap + 2 + (rows.k if rows.k > LONG_LIST else 0)
        distances = np.empty(n_slots * rows.width)
        points = np.empty(n_slots * rows.width, np.int32)
        wide, narrow = np.zeros((2, n_slots)), np.zeros((2, n_slots + WIDTH), np.int32)
        self.arrays = (distances, points, wide, narrow, ranks, own_ranks)
        rows.distances, rows.points = <double*>address(distances), <int32_t*>address(points)
        rows.reaches, rows.own_ranks = <double*>address(wide[0]), <uint64_t*>address(wide[1])
        rows.counts, self.limits = <int32_t*>address(narrow[0]), <int32_t*>address(narrow[1])
        rows.ranks = <const uint64_t*>address(ranks)
        self.query_ranks = <const uint64_t*>address(own_ranks)
        self.n_slots, self.max_distance = n_slots, max_distance

    cdef inline void open(self, Py_ssize_t slot, Py_ssize_t query) noexcept nogil:
        self.rows.counts[slot] = 0
        self.rows.reaches[slot] = self.max_distance * WITHIN
        self.rows.own_ranks[slot] = self.query_ranks[query] if self.query_ranks else 0

    cdef int close(self, Py_ssize_t slot, Py_ssize_t query, Output output) except -1 nogil:
        cdef const Rows* rows = &self.rows
        cdef Py_ssize_t start = slot * rows.width, count
        if rows.k > LONG_LIST:
            trim(rows, slot)
        count = min(rows.counts[slot], rows.cap)
        if output.used + count > output.room:
            with gil:
                output.grow(count)
        output.starts[query], output.counts[query] = output.used, count
        output.capped[query] = rows.counts[slot] > rows.cap
        if output.distance_at:
            memcpy(output.distance_at + output.used, rows.distances + start, count * sizeof(double))
        memcpy(output.point_at + output.used, rows.points + start, count * sizeof(int32_t))
        output.used += count
        return 0

    def open_all(self):
        """Give every query the slot of its own number."""
        cdef Py_ssize_t query
        with nogil:
            for query in range(self.n_slots):
                self.open(query, query)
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
        cdef bint lasting = output is None
        cdef bint copied = copies is not None
        with nogil:
            for query in range(start, stop):
                slot = query if lasting else 0
                self.open(slot, query)
                for entry in range(starts[query], starts[query] + counts[query]):
                    first, last = points[entry], points[entry] + (points[entry] >= 0)
                    if copied:
                        first, last = copies[first], copies[last]
                    for point in range(first, min(last, first + self.rows.k)):
                        offer(&self.rows, slot, point, distances[entry])
                if not lasting:
                    self.close(0, query, output)

    def choose_from_rows(self, const double[:, ::1] distances not None, Py_ssize_t start,
                         Output output not None):
        """Make lists from the rows of a square matrix, from row `start` on."""
        cdef Py_ssize_t query, point
        with nogil:
            for query in range(start, start + distances.shape[0]):
                self.open(0, query)
                for point in range(distances.shape[1]):
                    if point != query:
                        offer(&self.rows, 0, point, distances[query - start, point])
                self.close(0, query, output)


@cython.final
cdef class Output:
    """Where a block's finished lists go.

    `starts`, `counts` and `capped` cover all queries. `points` and `distances` are the block's
    own, and `starts` counts from their beginning. They are replaced if they run out.
    `distances` may be None.
    """

    cdef int64_t[::1] starts
    cdef int32_t[::1] counts
    cdef uint8_t[::1] capped
    cdef readonly object points, distances
    cdef int32_t* point_at
    cdef double* distance_at
    cdef readonly Py_ssize_t used, room

    def __init__(self, starts, counts, capped, points, distances):
        self.starts, self.counts, self.capped = starts, counts, capped.view(np.uint8)
        self.adopt(points, distances)

    cdef adopt(self, points, distances):
        self.points, self.distances, self.room = points, distances, len(points)
        self.point_at, self.distance_at = <int32_t*>address(points), <double*>address(distances)

    cdef grow(self, Py_ssize_t extra):
        size = 2 * (self.used + extra)
        self.adopt(
            np.resize(self.points, size),
            None if self.distances is None else np.resize(self.distances, size),
        )

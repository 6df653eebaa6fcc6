# The search. A tile of queries meets runs of points, which either route supplies: a walk of
# the tree, or a scan. From there on the routes are one:
#
#   keys  ->  pairs whose key is within a limit  ->  exact distances  ->  offers to the lists
#
# Where keys are tight, offers are put off. Rows of keys go to a log, and a chain of min/max
# steps keeps each lane's k lowest, which shrinks the limits with no branch and no exact
# distance. A flush then offers the chain, already in order, and whatever ties with it.

include "lanes.pxi"
include "tolerance.pxi"
include "measure.pxi"
include "hits.pxi"
include "norms.pxi"
include "rows.pxi"
include "repeats.pxi"
include "vectors.pxi"
include "sets.pxi"
include "strings.pxi"
include "objects.pxi"
include "tree.pxi"
include "selection.pxi"
include "descent.pxi"
include "medians.pxi"

cdef enum:
    # An entry of the chain is a key whose low bits give way to its row in the log.
    # The log's last row stays FAR, for empty entries to point at.
    LOG_ROWS = 1024
    LONGEST_CHAIN = 256

TILE, LEAF_SIZE, WITHIN_FACTOR = WIDTH, LEAF, WITHIN


@cython.final
cdef class Search:
    """One thread's search.

    `homes` gives each query a position among the points near which to begin. Without it, the
    queries are the points, and none finds itself. With `slots`, each query adds to the list in
    that slot of the selection, which stays open, and point p is listed as `first_name + p`.
    """

    cdef Measure measure
    cdef Selection selection
    cdef TreeNodes nodes
    cdef bint own, chained, mirrored
    cdef object log_room
    cdef int32_t[::1] query_homes
    cdef const int32_t[::1] query_slots
    cdef bint lasting
    cdef int32_t first_name
    cdef readonly Py_ssize_t n_visited  # rows of keys

    # Per lane: its slot in the selection, and its reach as a radius and as a limit on keys.
    cdef int32_t slots[WIDTH]
    cdef int32_t limits[WIDTH]
    cdef double radii[WIDTH]
    cdef double slack[WIDTH]
    cdef int32_t no_limits[WIDTH]
    # The lanes' homes: the blocks of 2**home_shift points that they met before the walk.
    cdef int32_t homes[WIDTH]
    cdef int home_shift

    cdef int32_t* log
    cdef int32_t* chain
    cdef int32_t logged[LOG_ROWS]
    cdef Py_ssize_t n_logged, n_threaded

    cdef Pairs pairs

    def __init__(self, Measure measure not None, Selection selection not None, homes, slots,
                 int32_t first_name):
        cdef Py_ssize_t lane, k = selection.rows.k
        self.measure, self.selection, self.first_name = measure, selection, first_name
        self.own, self.query_homes = homes is None, homes
        self.lasting, self.query_slots = slots is not None, slots
        self.log_room = np.empty((LOG_ROWS + LONGEST_CHAIN + 1) * WIDTH, np.int32)
        self.log = <int32_t*>((<size_t>address(self.log_room) + 63) & ~<size_t>63)
        self.chain = self.log + LOG_ROWS * WIDTH
        for lane in range(WIDTH):
            self.log[(LOG_ROWS - 1) * WIDTH + lane] = FAR
            self.no_limits[lane] = -1
        while 1 << self.home_shift < max(WIDTH, k + self.own):
            self.home_shift += 1

    def walk(self, TreeNodes nodes not None, Py_ssize_t start, Py_ssize_t stop, Output output,
             bint singly):
        """List the neighbours of queries start..stop by walking the tree."""
        cdef Py_ssize_t size = 1 if singly else WIDTH
        self.nodes = nodes
        with nogil:
            while start < stop:
                self.walk_tile(start, min(size, stop - start), output)
                start += size

    def look_up(self, TreeNodes nodes not None, Py_ssize_t count, Output output not None):
        """Walk with the first few queries, which fit in one tile and have no homes as yet."""
        cdef int32_t order[WIDTH]
        cdef int32_t spare[WIDTH]
        cdef int32_t homes[WIDTH]
        cdef Py_ssize_t lane
        self.nodes, output.used = nodes, 0
        with nogil:
            if count > 1:
                for lane in range(count):
                    order[lane] = lane
                send_down(self.measure, nodes, nodes.top, 0, 0, order, spare, count, homes)
                for lane in range(count):
                    self.query_homes[order[lane]] = homes[lane]
            self.walk_tile(0, count, output)

    def scan(self, Py_ssize_t n_points, Py_ssize_t start, Py_ssize_t stop, Output output):
        """List the neighbours of queries start..stop by meeting every point."""
        with nogil:
            while start < stop:
                self.begin(start, min(WIDTH, stop - start))
                self.visit_around(self.home_of(self.measure.n_lanes // 2), 0, n_points)
                self.finish(output)
                start += WIDTH

    def scan_blocks(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t other_start,
                    Py_ssize_t other_stop):
        """Offer each pair across two blocks to both its points, or one block to itself.

        Every point has the slot of its own number, and only the two blocks' slots are touched.
        """
        cdef Py_ssize_t lane
        self.mirrored = start != other_start
        with nogil:
            while start < stop:
                self.begin(start, min(WIDTH, stop - start))
                if self.mirrored:
                    self.visit_run(other_start, other_stop)
                else:
                    self.visit_around(start, other_start, other_stop)
                    self.flush()
                for lane in range(self.measure.n_lanes):
                    self.selection.limits[start + lane] = self.limits[lane]
                start += WIDTH

    cdef inline int32_t home_of(self, Py_ssize_t lane) noexcept nogil:
        return self.measure.query[lane] if self.own else self.query_homes[self.measure.query[lane]]

    cdef int begin(self, Py_ssize_t start, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t lane
        self.measure.take_run(start, count)
        for lane in range(WIDTH):
            self.limits[lane] = FAR - 1 if lane < count else -1
            self.radii[lane] = INFINITY if lane < count else -INFINITY
        for lane in range(count):
            self.slots[lane] = self.query_slots[start + lane] if self.lasting else lane
            if not self.lasting:
                self.selection.open(lane, start + lane)
            self.slack[lane] = self.measure.slack[start + lane] if self.measure.slack else 0
            self.narrow(lane)
        self.chained = (
            self.measure.tight and self.selection.rows.k <= LONGEST_CHAIN and not self.mirrored
        )
        self.n_logged = self.n_threaded = 0
        return 0

    cdef inline void narrow(self, Py_ssize_t lane) noexcept nogil:
        """Bring the lane's radius and limit in line with its list's reach."""
        self.radii[lane] = min(self.radii[lane], self.measure.radius(
            self.selection.rows.reaches[self.slots[lane]], self.measure.query[lane]
        ))
        self.limits[lane] = min(self.limits[lane], self.measure.limit(self.radii[lane]))

    cdef int finish(self, Output output) except -1 nogil:
        cdef Py_ssize_t lane
        self.flush()
        for lane in range(0 if self.lasting else self.measure.n_lanes):
            self.selection.close(lane, self.measure.query[lane], output)
        return 0

    # The routes

    cdef int walk_tile(self, Py_ssize_t start, Py_ssize_t count, Output output) except -1 nogil:
        cdef double gaps[WIDTH]
        cdef Py_ssize_t lane
        self.begin(start, count)
        for lane in range(WIDTH):
            self.homes[lane], gaps[lane] = -1, 0
        if count > 1:  # the walk takes a lone query home by itself
            self.visit_homes()
        self.descend(self.nodes.top, 0, gaps)
        return self.finish(output)

    cdef int visit_homes(self) except -1 nogil:
        """Start each lane among its likely neighbours, so that the walk can prune at once."""
        cdef Py_ssize_t lane, home, last = -1
        for lane in range(self.measure.n_lanes):
            home = self.home_of(lane) >> self.home_shift
            if home != last and not self.is_home(home):
                self.homes[lane] = home
                self.visit_run(
                    home << self.home_shift, min(home + 1 << self.home_shift, self.nodes.n_points)
                )
            last = home
        return 0

    cdef inline int32_t is_home(self, int32_t block) noexcept nogil:
        cdef Py_ssize_t lane
        cdef int32_t seen = 0
        for lane in range(WIDTH):
            seen |= self.homes[lane] == block
        return seen

    cdef int descend(self, Py_ssize_t height, Py_ssize_t start,
                     const double* outer_gaps) except -1 nogil:
        """Visit the leaves under a node. A gap is a lower bound on a lane's spans there."""
        cdef double gaps[WIDTH]
        cdef double lead[4]
        cdef Py_ssize_t size = child_size(height), node = self.nodes.node(height, start)
        cdef Py_ssize_t n_points = self.nodes.n_points, middle = self.measure.n_lanes // 2
        cdef double* first = self.measure.path[2 * (self.nodes.top - height)]
        cdef double* second = first + WIDTH
        cdef const double* shells = &self.nodes.shells[node, 0, 0, 0]
        cdef Py_ssize_t lane, child, turn, nearest = 0, child_start
        cdef int64_t reached
        self.measure.spans(self.nodes.vantages[node, 0], first)
        self.measure.spans(self.nodes.vantages[node, 1], second)
        self.n_visited += 4
        for child in range(4):
            lead[child] = shell_gap(shells + 4 * child, first[middle], second[middle])
            nearest = child if lead[child] < lead[nearest] else nearest
        for turn in range(4):
            child = nearest ^ turn
            child_start = start + child * size
            if child_start >= n_points:
                continue
            if size <= 1 << self.home_shift and self.is_home(child_start >> self.home_shift):
                continue
            # Equality must not prune: a point that ties with the k-th belongs in the list.
            if self.measure.n_lanes == 1:
                gaps[0] = max(outer_gaps[0], lead[child])
                reached = gaps[0] <= self.radii[0]
            else:
                reached = 0
                for lane in range(WIDTH):
                    gaps[lane] = max(
                        outer_gaps[lane], shell_gap(shells + 4 * child, first[lane], second[lane])
                    )
                    reached |= gaps[lane] <= self.radii[lane]
            if not reached:
                continue
            if height:
                self.descend(height - 1, child_start, gaps)
            else:
                self.visit(child_start, min(LEAF, n_points - child_start))
        return 0

    cdef int visit_around(self, Py_ssize_t home, Py_ssize_t start,
                          Py_ssize_t stop) except -1 nogil:
        """Visit a run outward from `home`: points that lie near in order tend to be near."""
        cdef Py_ssize_t low = home - (home - start) % WIDTH, high = low, step = WIDTH
        while low > start or high < stop:
            self.visit_run(high, min(high + step, stop))
            self.visit_run(max(low - step, start), low)
            low, high, step = low - step, high + step, 2 * step
        return 0

    cdef int visit_run(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        while start < stop:
            self.visit(start, min(WIDTH, stop - start))
            start += WIDTH
        return 0

    # From keys to lists

    cdef int visit(self, Py_ssize_t start, Py_ssize_t count) except -1 nogil:
        cdef int32_t* keys = self.log + self.n_logged * WIDTH
        cdef const int32_t* point_limits = (
            self.selection.limits + start if self.mirrored else self.no_limits
        )
        cdef uint32_t rows = self.measure.keys(start, count, self.limits, point_limits, keys)
        cdef Py_ssize_t row, first = self.measure.query[0]
        self.n_visited += count
        if not rows:
            return 0
        if self.own:
            for row in range(max(start, first), min(start + count, first + self.measure.n_lanes)):
                keys[(row - start) * WIDTH + row - first] = FAR
        if self.chained:
            return self.defer(start, keys, rows)
        return self.sift(keys, NULL, start, point_limits, rows)

    cdef int sift(self, const int32_t* keys, const int32_t* points, Py_ssize_t start,
                  const int32_t* point_limits, uint32_t rows) except -1 nogil:
        """Offer the pairs in these rows of keys that are within either side's limit."""
        cdef uint32_t hits[WIDTH]
        cdef Pairs* pairs = &self.pairs
        cdef Py_ssize_t pair
        find_hits(keys, self.limits, point_limits, rows, hits)
        list_hits(self.measure, keys, hits, points, start, pairs)
        if not self.measure.costly:
            return self.settle()
        for pair in range(pairs.count):  # one at a time, since each may rule out the next
            pairs.lanes[0], pairs.points[0] = pairs.lanes[pair], pairs.points[pair]
            pairs.keys[0] = pairs.keys[pair]
            pairs.count = self.mirrored or pairs.keys[0] <= self.limits[pairs.lanes[0]]
            self.settle()
        return 0

    cdef int settle(self) except -1 nogil:
        """Take the waiting pairs' exact distances, and offer them."""
        cdef Pairs* pairs = &self.pairs
        cdef Rows rows = self.selection.rows
        cdef Py_ssize_t pair, lane, point, count = pairs.count
        cdef uint32_t shrank, narrowed = 0
        for pair in range(count if self.mirrored else 0):
            point = pairs.points[pair] * rows.width + rows.counts[pairs.points[pair]]
            prefetch(rows.distances + point)
            prefetch(rows.points + point)
        measure_pairs(self.measure, pairs)
        for pair in range(count):
            lane, point = pairs.lanes[pair], self.first_name + pairs.points[pair]
            shrank = offer(&rows, self.slots[lane], point, pairs.distances[pair])
            narrowed |= shrank << lane
        for pair in range(count if self.mirrored else 0):
            point = pairs.points[pair]
            if offer(&rows, point, self.slots[pairs.lanes[pair]], pairs.distances[pair]):
                self.selection.limits[point] = self.measure.limit(
                    self.measure.radius(rows.reaches[point], point)
                )
        while narrowed:
            self.narrow(lowest_bit(narrowed))
            narrowed &= narrowed - 1
        return 0

    cdef int defer(self, Py_ssize_t start, int32_t* keys, uint32_t rows) except -1 nogil:
        """Log the rows of keys that some lane may want, and thread them into the chain."""
        cdef uint32_t hits[WIDTH]
        cdef int32_t* chain = self.chain
        cdef Py_ssize_t lane, row, first = self.n_threaded, n_logged = self.n_logged
        find_hits(keys, self.limits, self.no_limits, rows, hits)
        rows = 0
        for lane in range(WIDTH):
            rows |= hits[lane]
        if not rows:
            return 0
        while rows:
            row = lowest_bit(rows)
            rows &= rows - 1
            memmove(self.log + n_logged * WIDTH, keys + row * WIDTH, WIDTH * sizeof(int32_t))
            self.logged[n_logged] = start + row
            n_logged += 1
        self.n_logged = n_logged
        if n_logged < self.selection.rows.k:  # within a tight δ, the chain may never be needed
            return 0
        for row in range(0 if first else self.selection.rows.k * WIDTH):
            chain[row] = FAR
        self.n_threaded = n_logged
        while first < n_logged:
            thread_rows(chain, self.selection.rows.k, self.log, first,
                        first + 1 if first + 1 < n_logged else LOG_ROWS - 1)
            first += 2
        self.tighten()
        return self.flush() if n_logged + WIDTH >= LOG_ROWS else 0

    cdef void tighten(self) noexcept nogil:
        """A lane's k-th lowest key bounds its reach, once both margins are allowed for."""
        cdef double values[WIDTH]
        cdef int32_t keys[WIDTH]
        cdef const int32_t* last = self.chain + (self.selection.rows.k - 1) * WIDTH
        cdef double margin = 1 + 4 * self.measure.error
        cdef bint single = self.measure.single, squared = self.measure.squared
        cdef Py_ssize_t lane
        for lane in range(WIDTH):
            keys[lane] = min(
                last[lane] | (LOG_ROWS - 1),
                (FLOAT_INFINITY_KEY if single else DOUBLE_INFINITY_KEY) - 1,
            ) + 1
        if single:
            for lane in range(WIDTH):
                values[lane] = float_of(keys[lane])
        else:
            for lane in range(WIDTH):
                values[lane] = double_of(keys[lane])
        if squared:
            for lane in range(WIDTH):
                values[lane] = sqrt(values[lane])
        for lane in range(WIDTH):
            values[lane] = min(self.radii[lane], (values[lane] + 2 * self.slack[lane]) * margin)
        memcpy(self.radii, values, sizeof(values))
        if squared:
            for lane in range(WIDTH):
                values[lane] *= values[lane]
        if single:
            for lane in range(WIDTH):
                keys[lane] = to_key(<float>values[lane])
        else:
            for lane in range(WIDTH):
                keys[lane] = to_key(values[lane])
        for lane in range(WIDTH):
            keys[lane] = min(self.limits[lane], keys[lane])
        memcpy(self.limits, keys, sizeof(keys))

    cdef int flush(self) except -1 nogil:
        cdef const int32_t* chain = self.chain
        cdef int32_t* log = self.log
        cdef const int32_t* limits = self.limits
        cdef Py_ssize_t place, lane, row, n_pairs = 0, k = self.selection.rows.k
        cdef int32_t key
        cdef Pairs* pairs = &self.pairs
        for place in range(k if self.n_threaded else 0):
            for lane in range(self.measure.n_lanes):
                row = chain[place * WIDTH + lane] & (LOG_ROWS - 1)
                key, log[row * WIDTH + lane] = log[row * WIDTH + lane], FAR
                pairs.lanes[n_pairs], pairs.points[n_pairs] = lane, self.logged[row]
                pairs.keys[n_pairs] = key
                n_pairs += key <= limits[lane]
            if n_pairs + WIDTH > BATCH or place == k - 1:
                pairs.count, n_pairs = n_pairs, 0
                self.settle()
        row = 0
        while row < self.n_logged:
            self.sift(log + row * WIDTH, self.logged + row, 0, self.no_limits,
                      first_bits(min(WIDTH, self.n_logged - row)))
            row += WIDTH
        self.n_logged = self.n_threaded = 0
        return 0


cdef inline void thread_rows(int32_t* chain, Py_ssize_t k, const int32_t* log, int32_t row,
                             int32_t other) noexcept nogil:
    """Insert two rows of the log into every lane's sorted k lowest."""
    cdef int32_t first[WIDTH]
    cdef int32_t second[WIDTH]
    cdef int32_t held, lower
    cdef Py_ssize_t place, lane
    for lane in range(WIDTH):
        first[lane] = log[row * WIDTH + lane] & -LOG_ROWS | row
        second[lane] = log[other * WIDTH + lane] & -LOG_ROWS | other
    for place in range(k):
        for lane in range(WIDTH):
            held = chain[place * WIDTH + lane]
            lower, first[lane] = min(held, first[lane]), max(held, first[lane])
            chain[place * WIDTH + lane] = min(lower, second[lane])
            second[lane] = max(lower, second[lane])

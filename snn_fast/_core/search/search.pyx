# The search. A tile of queries meets strips of points. A walk of the tree supplies them, or a scan,
# or the caller, as any list of points. From there on the routes are one:
#
#   bounds  ->  pairs whose bound is within a limit  ->  exact distances  ->  offers to the lists
#
# Where bounds are tight, offers are put off. Rows of bounds go to a log, and a chain of min/max
# steps keeps each lane's k lowest, which shrinks the limits with no branch and no exact
# distance. A flush then offers the chain, already in order, and whatever ties with it.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memmove

from snn_fast._core.buffers cimport address
from snn_fast._core.compiler cimport lowest_bit, prefetch
from snn_fast._core.lanes cimport WIDTH, first_bits
from snn_fast._core.measures.hits cimport BATCH, Pairs, find_hits, list_hits, measure_pairs
from snn_fast._core.measures.measure cimport (
    FAR, Measure, Strip, limit_at, limit_of, load_run, load_tile, radius_of, set_list, set_run,
)
from snn_fast._core.search.chain cimport LOG_ROWS, LONGEST_CHAIN, thread_rows, tighten
from snn_fast._core.search.id_lists cimport check_ids, check_offsets, copy_distinct
from snn_fast._core.search.nodes cimport LEAF, TreeNodes, child_size, node_at, shell_gap
from snn_fast._core.search.pairs cimport FoundPairs
from snn_fast._core.search.routing cimport send_down
from snn_fast._core.search.selection cimport (
    OpenLists, Output, Selection, is_listed, offer, offer_one, open_list,
)

import numpy as np

TILE = WIDTH


@cython.final
cdef class Search:
    """One thread's search.

    `homes` gives each query a position among the points near which to begin. Without it, the
    queries are the points, and none finds itself. With `slots`, each query adds to the list in
    that slot of the selection, which stays open, and point p is listed as `first_id + p`.
    """

    def __init__(self, Measure measure not None, Selection selection not None, homes, slots,
                 int32_t first_id):
        cdef Py_ssize_t lane, k = selection.lists.k
        self.measure = measure
        self.selection = selection
        self.first_id = first_id
        self.query_homes = homes
        self.own = homes is None
        self.query_slots = slots
        self.keeps_lists_open = slots is not None
        self.seen = None
        self.log_room = np.empty((LOG_ROWS + LONGEST_CHAIN + 1) * WIDTH, np.int32)
        self.log = <int32_t*>((<size_t>address(self.log_room) + 63) & ~<size_t>63)
        self.chain = self.log + LOG_ROWS * WIDTH
        for lane in range(WIDTH):
            self.log[(LOG_ROWS - 1) * WIDTH + lane] = FAR
            self.no_limits[lane] = -1
            self.point_limits[lane] = -1
        while 1 << self.home_shift < max(WIDTH, k + self.own):
            self.home_shift += 1

    def keep_pairs(self, FoundPairs found not None, bint only_lower):
        """From now on, put every pair within the selection's radius there, and make no lists.

        With `only_lower`, a query meets only the points before it, which gives each pair once.
        """
        self.found = found
        self.only_lower = only_lower

    def walk(self, TreeNodes nodes not None, Py_ssize_t start, Py_ssize_t stop, Output output,
             bint singly):
        """List the neighbours of queries start..stop by walking the tree."""
        cdef Py_ssize_t size = 1 if singly else WIDTH
        self.nodes = nodes
        self.mirrored = self.may_repeat = False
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
        self.nodes = nodes
        self.mirrored = self.may_repeat = False
        output.used = 0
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
        self.mirrored = self.may_repeat = False
        with nogil:
            while start < stop:
                load_run(self.measure, start, min(WIDTH, stop - start))
                self.begin()
                self.visit_around(
                    self.home_of(self.measure.n_lanes // 2), 0,
                    start + self.measure.n_lanes if self.only_lower else n_points,
                )
                self.finish(output)
                start += WIDTH

    def scan_blocks(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t other_start,
                    Py_ssize_t other_stop):
        """Offer each pair across two blocks to both its points, or one block to itself.

        Every point has the slot of its own number, and only the two blocks' slots are touched.
        """
        cdef Py_ssize_t lane
        self.mirrored = start != other_start
        self.may_repeat = False
        with nogil:
            while start < stop:
                load_run(self.measure, start, min(WIDTH, stop - start))
                self.begin()
                if self.mirrored:
                    self.visit_run(other_start, other_stop)
                else:
                    self.visit_around(start, other_start, other_stop)
                    self.flush()
                for lane in range(self.measure.n_lanes):
                    self.selection.limits[start + lane] = self.limits[lane]
                start += WIDTH

    def meet(self, queries, points, bint both_ends=False):
        """Offer each of these points to each of these queries, whose lists are open.

        Both are any ids, in any order, and may repeat or have met before. Where the queries are the
        points, none meets itself, and `both_ends` offers each query to each point as well.
        Searches may run at once if they offer to different slots.
        """
        self.meet_groups(
            queries, np.array([0, len(queries)], np.int64),
            points, np.array([0, len(points)], np.int64), both_ends,
        )

    def meet_groups(self, const int32_t[::1] queries not None,
                    const int64_t[::1] query_offsets not None, const int32_t[::1] points not None,
                    const int64_t[::1] point_offsets not None, bint both_ends=False):
        """As `meet`, for many groups. Group g of an array lies from its offset g to the next."""
        cdef Py_ssize_t n_groups = query_offsets.shape[0] - 1, group, start, stop, count
        self.check_lists_open(both_ends)
        self.start_meeting(queries, points, both_ends)
        check_offsets(query_offsets, n_groups, queries.shape[0])
        cdef Py_ssize_t longest = check_offsets(point_offsets, n_groups, points.shape[0])
        cdef int32_t[::1] distinct = np.empty(longest + 1, np.int32)
        if self.seen is None:
            self.seen = np.zeros(self.measure.n_points // 8 + 1, np.uint8)
        with nogil:
            for group in range(n_groups):
                start, stop = point_offsets[group], point_offsets[group + 1]
                if start == stop:
                    continue
                # The chain would count a point that came twice as two neighbours.
                count = copy_distinct(&points[start], stop - start, &self.seen[0], &distinct[0])
                start, stop = query_offsets[group], query_offsets[group + 1]
                while start < stop:
                    load_tile(self.measure, &queries[start], min(WIDTH, stop - start))
                    self.begin()
                    self.visit_list(&distinct[0], count)
                    self.flush()
                    start += WIDTH

    def meet_each(self, const int32_t[::1] queries not None, const int32_t[::1] points not None,
                  const int64_t[::1] offsets not None, bint both_ends=False, Output output=None):
        """As `meet`, but query i meets only its own candidates, points[offsets[i]:offsets[i + 1]].

        The work is by the pair, so this suits a few candidates that the queries do not share.
        If no list is open, each query's is made from its candidates alone, and goes to `output`.
        """
        cdef Py_ssize_t start = 0, stop = queries.shape[0]
        cdef const int32_t* candidates = &points[0] if points.shape[0] else NULL
        if both_ends or (output is None and self.found is None):
            self.check_lists_open(both_ends)
        self.start_meeting(queries, points, both_ends)
        check_offsets(offsets, stop, points.shape[0])
        with nogil:
            while start < stop:
                load_tile(self.measure, &queries[start], min(WIDTH, stop - start))
                self.begin()
                self.visit_candidates(candidates, &offsets[start])
                self.finish(output)
                start += WIDTH

    cdef check_lists_open(self, bint both_ends):
        if not self.keeps_lists_open or self.query_slots.shape[0] < self.measure.n_queries:
            raise ValueError("lists of points can be met only with a slot for each query")
        if both_ends and not (self.own and self.measure.n_queries == self.measure.n_points):
            raise ValueError("both_ends needs the queries to be the points")

    cdef start_meeting(self, const int32_t[::1] queries, const int32_t[::1] points, bint both_ends):
        check_ids(queries, self.measure.n_queries)
        check_ids(points, self.measure.n_points)
        self.mirrored = both_ends
        self.may_repeat = self.found is None

    cdef inline int32_t home_of(self, Py_ssize_t lane) noexcept nogil:
        return self.measure.query[lane] if self.own else self.query_homes[self.measure.query[lane]]

    cdef int begin(self) except -1 nogil:
        """Start on the tile that the measure has loaded."""
        cdef Py_ssize_t lane, query, count = self.measure.n_lanes
        self.measure.in_tree = False
        for lane in range(WIDTH):
            self.limits[lane] = FAR - 1 if lane < count else -1
            self.radii[lane] = INFINITY if lane < count else -INFINITY
        for lane in range(count):
            query = self.measure.query[lane]
            if self.keeps_lists_open:
                self.slots[lane] = self.query_slots[query]
            else:
                self.slots[lane] = lane
                open_list(self.selection, lane, query)
            self.slack[lane] = self.measure.slack[query] if self.measure.slack else 0
            self.narrow(lane)
        self.chained = (
            self.measure.tight and self.selection.lists.k <= LONGEST_CHAIN
            and not self.mirrored and self.found is None
        )
        self.n_logged = self.n_threaded = 0
        return 0

    cdef inline void narrow(self, Py_ssize_t lane) noexcept nogil:
        """Bring the lane's radius and limit in line with its list's reach."""
        cdef double reach = self.selection.lists.reaches[self.slots[lane]]
        cdef double radius = radius_of(self.measure, reach, self.measure.query[lane])
        self.radii[lane] = min(self.radii[lane], radius)
        self.limits[lane] = min(self.limits[lane], limit_of(self.measure, self.radii[lane]))

    cdef int finish(self, Output output) except -1 nogil:
        cdef Py_ssize_t lane
        self.flush()
        if not self.keeps_lists_open and self.found is None:
            for lane in range(self.measure.n_lanes):
                self.selection.close(lane, self.measure.query[lane], output)
        return 0

    # The routes

    cdef int walk_tile(self, Py_ssize_t start, Py_ssize_t count, Output output) except -1 nogil:
        cdef double gaps[WIDTH]
        cdef Py_ssize_t lane
        load_run(self.measure, start, count)
        self.begin()
        for lane in range(WIDTH):
            self.homes[lane] = -1
            gaps[lane] = 0
        if count > 1:  # the walk takes a lone query home by itself
            self.visit_homes()
        self.measure.in_tree = True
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
        cdef Py_ssize_t size = child_size(height), node = node_at(self.nodes, height, start)
        cdef Py_ssize_t n_points = self.nodes.n_points, middle = self.measure.n_lanes // 2
        cdef double* first = self.measure.path[2 * (self.nodes.top - height)]
        cdef double* second = first + WIDTH
        cdef const double* shells = &self.nodes.shells[node, 0, 0, 0]
        cdef Py_ssize_t lane, child, turn, nearest = 0, child_start
        cdef Py_ssize_t stop_point = n_points
        cdef int64_t reached
        if self.only_lower:
            stop_point = self.measure.query[0] + self.measure.n_lanes
        self.measure.spans(self.nodes.vantages[node, 0], first)
        self.measure.spans(self.nodes.vantages[node, 1], second)
        self.n_visited += 4
        for child in range(4):
            lead[child] = shell_gap(shells + 4 * child, first[middle], second[middle])
            nearest = child if lead[child] < lead[nearest] else nearest
        for turn in range(4):
            child = nearest ^ turn
            child_start = start + child * size
            if child_start >= stop_point:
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
                self.visit_short_run(child_start, min(LEAF, n_points - child_start))
        return 0

    cdef int visit_around(self, Py_ssize_t home, Py_ssize_t start,
                          Py_ssize_t stop) except -1 nogil:
        """Visit a run outward from `home`: points that lie near in order tend to be near."""
        cdef Py_ssize_t low = home - (home - start) % WIDTH, high = low, step = WIDTH
        while low > start or high < stop:
            self.visit_run(high, min(high + step, stop))
            self.visit_run(max(low - step, start), low)
            low -= step
            high += step
            step *= 2
        return 0

    cdef int visit_run(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        while start < stop:
            self.visit_short_run(start, min(WIDTH, stop - start))
            start += WIDTH
        return 0

    cdef int visit_short_run(self, Py_ssize_t start, Py_ssize_t count) except -1 nogil:
        set_run(&self.strip, start, count)
        self.strip.limits = self.selection.limits + start if self.mirrored else self.no_limits
        return self.visit()

    cdef int visit_list(self, const int32_t* points, Py_ssize_t count) except -1 nogil:
        cdef Strip* strip = &self.strip
        cdef Py_ssize_t row, start = 0
        strip.limits = &self.point_limits[0] if self.mirrored else &self.no_limits[0]
        while start < count:
            set_list(strip, points + start, min(WIDTH, count - start))
            if self.mirrored:
                for row in range(strip.count):
                    self.point_limits[row] = self.limit_for(strip.ids[row])
            self.visit()
            start += WIDTH
        return 0

    cdef int visit_candidates(self, const int32_t* points, const int64_t* offsets) except -1 nogil:
        """Fill strips with the lanes' own candidates, each of which is for one lane alone."""
        cdef int32_t lanes[WIDTH]
        cdef int32_t ids[WIDTH]
        cdef Py_ssize_t lane, entry, count = 0
        for lane in range(self.measure.n_lanes):
            for entry in range(offsets[lane], offsets[lane + 1]):
                if self.own and points[entry] == self.measure.query[lane]:
                    continue
                lanes[count] = lane
                ids[count] = points[entry]
                count += 1
                if count == WIDTH:
                    set_list(&self.strip, ids, count)
                    self.visit_pairs(lanes)
                    count = 0
        if count:
            set_list(&self.strip, ids, count)
            self.visit_pairs(lanes)
        return 0

    cdef inline int32_t limit_for(self, Py_ssize_t point) noexcept nogil:
        """The largest bound that the point's own list can want."""
        return limit_at(self.measure, self.selection.lists.reaches[self.query_slots[point]], point)

    # From bounds to lists

    cdef inline int visit(self) except -1 nogil:
        """The tile meets the strip. Every route comes through here."""
        cdef const Strip* strip = &self.strip
        cdef int32_t* bounds = self.log + self.n_logged * WIDTH
        cdef uint32_t rows = self.measure.bounds(strip, self.limits, bounds)
        self.n_visited += strip.count
        if not rows:
            return 0
        if self.own:
            hide_selves(self.measure, strip, rows, bounds)
        if self.chained:
            return self.defer(bounds, rows)
        return self.sift(bounds, strip.ids, strip.limits, rows)

    cdef int visit_pairs(self, const int32_t* lanes) except -1 nogil:
        """Each point of the strip meets one lane."""
        cdef int32_t bounds[WIDTH]
        cdef int32_t* limits = self.point_limits
        cdef const Strip* strip = &self.strip
        cdef Pairs* pairs = &self.pairs
        cdef Py_ssize_t row, count = 0
        for row in range(strip.count):
            limits[row] = self.limits[lanes[row]]
            if self.mirrored:
                limits[row] = max(limits[row], self.limit_for(strip.ids[row]))
        self.strip.limits = limits
        self.measure.pair_bounds(strip, lanes, bounds)
        self.n_visited += strip.count
        for row in range(strip.count):
            pairs.lanes[count] = lanes[row]
            pairs.points[count] = strip.ids[row]
            pairs.bounds[count] = bounds[row]
            count += bounds[row] <= limits[row]  # a branch here would be hard to foresee
        pairs.count = count
        return self.settle_singly() if self.measure.expensive else self.settle()

    cdef int sift(self, const int32_t* bounds, const int32_t* points, const int32_t* point_limits,
                  uint32_t rows) except -1 nogil:
        """Offer the pairs in these rows of bounds that are within either side's limit."""
        cdef uint32_t hits[WIDTH]
        find_hits(bounds, self.limits, point_limits, rows, hits)
        list_hits(self.measure, bounds, hits, points, &self.pairs)
        return self.settle_singly() if self.measure.expensive else self.settle()

    cdef int settle(self) except -1 nogil:
        """Take the waiting pairs' exact distances, and offer them."""
        cdef Pairs* pairs = &self.pairs
        cdef OpenLists lists = self.selection.lists
        cdef Py_ssize_t pair, lane, point, slot, end, count = pairs.count
        cdef uint32_t shrank, narrowed = 0
        cdef int32_t query
        if self.found is not None:
            return self.note_pairs()
        if self.mirrored:
            for pair in range(count):
                slot = self.query_slots[pairs.points[pair]]
                end = slot * lists.width + lists.counts[slot]
                prefetch(lists.distances + end)
                prefetch(lists.points + end)
        measure_pairs(self.measure, pairs)
        for pair in range(count):
            lane = pairs.lanes[pair]
            point = self.first_id + pairs.points[pair]
            shrank = offer(&lists, self.slots[lane], point, pairs.distances[pair])
            narrowed |= shrank << lane
        if self.mirrored:
            for pair in range(count):
                point = pairs.points[pair]
                slot = self.query_slots[point]
                query = self.first_id + self.measure.query[pairs.lanes[pair]]
                if offer(&lists, slot, query, pairs.distances[pair]):
                    self.selection.limits[slot] = limit_at(self.measure, lists.reaches[slot], point)
        while narrowed:
            self.narrow(lowest_bit(narrowed))
            narrowed &= narrowed - 1
        return 0

    cdef int note_pairs(self) except -1 nogil:
        """Take the waiting pairs' exact distances, and keep those that are within the radius."""
        cdef Pairs* pairs = &self.pairs
        cdef const int32_t* queries = self.measure.query
        cdef double reach = self.selection.lists.reaches[self.slots[0]]
        cdef Py_ssize_t pair, n_waiting = pairs.count, count = 0
        if self.only_lower:
            for pair in range(n_waiting):
                pairs.lanes[count] = pairs.lanes[pair]
                pairs.points[count] = pairs.points[pair]
                pairs.bounds[count] = pairs.bounds[pair]
                count += pairs.points[pair] < queries[pairs.lanes[pair]]
            pairs.count = count
        measure_pairs(self.measure, pairs)
        if self.found.count + pairs.count > self.found.room:
            with gil:
                self.found.grow(BATCH)
        count = self.found.count
        for pair in range(pairs.count):
            self.found.queries[count] = queries[pairs.lanes[pair]]
            self.found.points[count] = self.first_id + pairs.points[pair]
            self.found.distances[count] = pairs.distances[pair]
            count += pairs.distances[pair] <= reach
        self.found.count = count
        pairs.count = n_waiting
        return 0

    cdef int settle_singly(self) except -1 nogil:
        """Settle one pair at a time, since each may rule out the next."""
        cdef Pairs* pairs = &self.pairs
        cdef Py_ssize_t pair, count = pairs.count
        pairs.count = 1
        for pair in range(count):
            if not self.mirrored and pairs.bounds[pair] > self.limits[pairs.lanes[pair]]:
                continue
            pairs.lanes[0] = pairs.lanes[pair]
            pairs.points[0] = pairs.points[pair]
            pairs.bounds[0] = pairs.bounds[pair]
            if self.may_repeat:
                self.settle_if_new()
            else:
                self.settle()
        return 0

    cdef int settle_if_new(self) except -1 nogil:
        """Offer the one waiting pair to the lists that lack it.

        That saves calls. Besides, a function may round differently from the other end, and `offer`
        would then not know the pair again.
        """
        cdef const OpenLists* lists = &self.selection.lists
        cdef Py_ssize_t lane = self.pairs.lanes[0], point = self.pairs.points[0]
        cdef int32_t point_id = self.first_id + point
        cdef int32_t query_id = self.first_id + self.measure.query[lane]
        cdef bint for_query = not is_listed(lists, self.slots[lane], point_id)
        cdef bint for_point = (
            self.mirrored and not is_listed(lists, self.query_slots[point], query_id)
        )
        if for_query or for_point:
            measure_pairs(self.measure, &self.pairs)
        if for_query and offer_one(lists, self.slots[lane], point_id, self.pairs.distances[0]):
            self.narrow(lane)
        if for_point:
            offer_one(lists, self.query_slots[point], query_id, self.pairs.distances[0])
        return 0

    cdef int defer(self, int32_t* bounds, uint32_t rows) except -1 nogil:
        """Log the rows of bounds that some lane may want, and thread them into the chain."""
        cdef uint32_t hits[WIDTH]
        cdef int32_t* chain = self.chain
        cdef Py_ssize_t lane, row, first = self.n_threaded, n_logged = self.n_logged
        find_hits(bounds, self.limits, self.no_limits, rows, hits)
        rows = 0
        for lane in range(WIDTH):
            rows |= hits[lane]
        if not rows:
            return 0
        while rows:
            row = lowest_bit(rows)
            rows &= rows - 1
            memmove(self.log + n_logged * WIDTH, bounds + row * WIDTH, WIDTH * sizeof(int32_t))
            self.logged[n_logged] = self.strip.ids[row]
            n_logged += 1
        self.n_logged = n_logged
        if n_logged < self.selection.lists.k:  # within a tight δ, the chain may never be needed
            return 0
        if not first:
            for row in range(self.selection.lists.k * WIDTH):
                chain[row] = FAR
        self.n_threaded = n_logged
        while first < n_logged:
            thread_rows(chain, self.selection.lists.k, self.log, first,
                        first + 1 if first + 1 < n_logged else LOG_ROWS - 1)
            first += 2
        tighten(self.measure, chain + (self.selection.lists.k - 1) * WIDTH, self.slack, self.radii,
                self.limits)
        if n_logged + WIDTH >= LOG_ROWS:
            self.flush()
        return 0

    cdef int flush(self) except -1 nogil:
        cdef Py_ssize_t row = 0
        if self.n_threaded:
            self.settle_chain()
        while row < self.n_logged:
            self.sift(self.log + row * WIDTH, self.logged + row, self.no_limits,
                      first_bits(min(WIDTH, self.n_logged - row)))
            row += WIDTH
        self.n_logged = self.n_threaded = 0
        return 0

    cdef int settle_chain(self) except -1 nogil:
        """Offer what the chain holds, and strike it from the log."""
        cdef const int32_t* chain = self.chain
        cdef int32_t* log = self.log
        cdef const int32_t* limits = self.limits
        cdef Py_ssize_t place, lane, row, n_pairs = 0, k = self.selection.lists.k
        cdef int32_t bound
        cdef Pairs* pairs = &self.pairs
        for place in range(k):
            for lane in range(self.measure.n_lanes):
                row = chain[place * WIDTH + lane] & (LOG_ROWS - 1)
                bound = log[row * WIDTH + lane]
                log[row * WIDTH + lane] = FAR
                pairs.lanes[n_pairs] = lane
                pairs.points[n_pairs] = self.logged[row]
                pairs.bounds[n_pairs] = bound
                n_pairs += bound <= limits[lane]  # a branch here would be hard to foresee
            if n_pairs + WIDTH > BATCH or place == k - 1:
                pairs.count = n_pairs
                n_pairs = 0
                self.settle()
        return 0


cdef inline void hide_selves(Measure measure, const Strip* strip, uint32_t rows,
                             int32_t* bounds) noexcept nogil:
    """Put each query beyond its own reach. A strip is a run only where the tile is one too."""
    cdef int32_t queries[WIDTH]
    cdef Py_ssize_t lane, row, first = measure.query[0], start = strip.ids[0]
    cdef int32_t point
    if strip.is_run:
        for point in range(max(start, first), min(start + strip.count, first + measure.n_lanes)):
            bounds[(point - start) * WIDTH + point - first] = FAR
        return
    memcpy(queries, measure.query, sizeof(queries))
    while rows:
        row = lowest_bit(rows)
        rows &= rows - 1
        point = strip.ids[row]
        for lane in range(WIDTH):
            bounds[row * WIDTH + lane] = (
                FAR if queries[lane] == point else bounds[row * WIDTH + lane]
            )

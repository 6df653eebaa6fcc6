# What k-medians asks of a measure: each query's nearest point, and what a swap would gain.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from snn_fast._core.compiler cimport lowest_bit
from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.measures.hits cimport Pairs, find_hits, list_hits, measure_pairs
from snn_fast._core.measures.measure cimport FAR, Measure, Strip, limit_at, load_run, set_run


def find_nearest(Measure measure not None, Py_ssize_t first, Py_ssize_t last,
                 int32_t[::1] labels not None, double[::1] distances not None,
                 Py_ssize_t start, Py_ssize_t stop):
    """For queries start..stop, the nearest of points first..last, counted from `first`.

    The lower point wins a tie.
    """
    cdef int32_t bounds[WIDTH * WIDTH]
    cdef int32_t limits[WIDTH]
    cdef int32_t no_limits[WIDTH]
    cdef uint32_t hits[WIDTH]
    cdef int32_t lowest[WIDTH]
    cdef Strip strip
    cdef Pairs pairs
    cdef Py_ssize_t point, lane, row, pair, query
    cdef uint32_t rows, left
    cdef int32_t turn, bound
    strip.limits = no_limits
    with nogil:
        while start < stop:
            load_run(measure, start, min(WIDTH, stop - start))
            for lane in range(WIDTH):
                limits[lane] = FAR - 1 if lane < measure.n_lanes else -1
                no_limits[lane] = -1
            for lane in range(measure.n_lanes):
                distances[start + lane] = INFINITY
            point = first
            while point < last:
                set_run(&strip, point, min(WIDTH, last - point))
                rows = left = measure.bounds(&strip, limits, bounds)
                point += WIDTH
                if not rows:
                    continue
                for lane in range(WIDTH):
                    lowest[lane] = FAR
                while left:
                    row = lowest_bit(left)
                    left &= left - 1
                    for lane in range(WIDTH):
                        bound = bounds[row * WIDTH + lane] & -WIDTH | <int32_t>row
                        lowest[lane] = min(lowest[lane], bound)
                # The lowest bound goes first, and its distance then rules out most of the others.
                for turn in range(2):
                    find_hits(bounds, limits, no_limits, rows, hits)
                    for lane in range(WIDTH):
                        left = <uint32_t>1 << (lowest[lane] & (WIDTH - 1))
                        hits[lane] &= ~left if turn else left
                    list_hits(measure, bounds, hits, strip.ids, &pairs)
                    measure_pairs(measure, &pairs)
                    for pair in range(pairs.count):
                        lane = pairs.lanes[pair]
                        row = pairs.points[pair] - first
                        query = start + lane
                        if pairs.distances[pair] < distances[query] or (
                            pairs.distances[pair] == distances[query] and row < labels[query]
                        ):
                            labels[query], distances[query] = row, pairs.distances[pair]
                            limits[lane] = limit_at(measure, distances[query], query)
            start += WIDTH


def add_swap_costs(Measure measure not None, const int32_t[::1] labels not None,
                   const double[:, ::1] nearest not None, const double[::1] weights not None,
                   Py_ssize_t first, double[:, ::1] changes not None):
    """Add up how the queries' cost would change if a point took a medoid's place.

    `nearest` has the queries' distances to their nearest and second nearest medoids. A row of
    `changes` is for a point, from `first` on: a column for each medoid, which should start as the
    cost of just removing it, and a last one for what holds whichever medoid goes. Only a point
    that is nearer than the second medoid changes anything, so bounds rule out most pairs.
    """
    cdef int32_t bounds[WIDTH * WIDTH]
    cdef int32_t limits[WIDTH]
    cdef int32_t no_limits[WIDTH]
    cdef uint32_t hits[WIDTH]
    cdef Strip strip
    cdef Pairs pairs
    cdef Py_ssize_t start = 0, last = first + changes.shape[0], k = changes.shape[1] - 1
    cdef Py_ssize_t point, lane, pair, query, row
    cdef double distance
    cdef uint32_t rows
    strip.limits = no_limits
    with nogil:
        while start < labels.shape[0]:
            load_run(measure, start, min(WIDTH, labels.shape[0] - start))
            for lane in range(WIDTH):
                no_limits[lane] = -1
                query = measure.query[lane]
                limits[lane] = limit_at(measure, nearest[1, query], query)
            point = first
            while point < last:
                set_run(&strip, point, min(WIDTH, last - point))
                rows = measure.bounds(&strip, limits, bounds)
                find_hits(bounds, limits, no_limits, rows, hits)
                list_hits(measure, bounds, hits, strip.ids, &pairs)
                measure_pairs(measure, &pairs)
                for pair in range(pairs.count):
                    query = start + pairs.lanes[pair]
                    row = pairs.points[pair] - first
                    distance = min(pairs.distances[pair], nearest[1, query])
                    changes[row, k] += weights[query] * min(distance - nearest[0, query], 0.0)
                    changes[row, labels[query]] += weights[query] * (
                        max(distance, nearest[0, query]) - nearest[1, query]
                    )
                point += WIDTH
            start += WIDTH

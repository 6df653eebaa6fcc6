# What a metric gives to the search.
#
# A Measure sets queries against a collection of points, and belongs to one thread. Up to WIDTH
# queries at a time form its tile, one to a lane. Up to WIDTH points at a time form a strip, which
# passes over the tile. It answers in three currencies:
#
# distance  The float64 that users see. It alone decides, and is the same on every CPU.
# span      A cheap metric, such as the chord of an arc or a float32 distance. The tree is
#           built on spans. Two items within a distance are within `span_of` that distance.
# bound     The leading 32 bits of a lower bound on the span, or on its square.
#
# A new metric must supply `distances`, and an `ask` that takes its queries. The rest has a default
# and is there for speed.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from snn_fast._core.lanes cimport WIDTH, float_of, leading_bits

cdef enum:
    FAR = 0x7FFFFFFF  # a bound beyond every limit
    FLOAT_INFINITY_BITS = 0x7F800000
    DOUBLE_INFINITY_BITS = 0x7FF00000
    MAX_LEVELS = 16  # of a tree over 2**31 points
    # Inner-loop steps between looks at Ctrl-C: some tens of milliseconds.
    CHECK_INTERVAL = 1 << 24

cdef struct Strip:
    int32_t ids[WIDTH]  # any points, in any order; those past `count` are valid too
    const int32_t* limits  # WIDTH of them: the largest bound that each point wants, or -1
    Py_ssize_t count
    bint is_run  # the ids go up by one, which a measure may use to save loads


cdef class Measure:
    cdef object queries  # kept alive here
    cdef Py_ssize_t n_queries, n_points
    cdef int32_t query[WIDTH]
    cdef Py_ssize_t n_lanes
    # While `in_tree`, the tile's spans to the two vantage points of each node above the strip.
    cdef double path[2 * MAX_LEVELS][WIDTH]
    cdef bint in_tree
    cdef Py_ssize_t spent
    cdef public object checkpoint

    # Spans are right to within a relative `error` and each query's absolute `slack`.
    cdef double error
    cdef const float* slack
    cdef bint single  # bounds come from float32, not float64
    cdef bint squared  # bounds come from the span's square
    cdef bint tight  # bounds hold from above too, within the same margins
    cdef bint reads_bounds  # `distances` does
    cdef bint expensive  # distances are worth asking for one at a time

    cdef int load(self) except -1 nogil
    cdef int distances(self, const int32_t* lanes, const int32_t* points, const int32_t* bounds,
                       Py_ssize_t count, double* out) except -1 nogil
    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil
    cdef int pair_bounds(self, const Strip* strip, const int32_t* lanes,
                         int32_t* out) except -1 nogil
    cdef int spans(self, Py_ssize_t point, double* out) except -1 nogil
    cdef double span_of(self, double distance) noexcept nogil
    cdef int check_in(self) except -1 nogil


cdef inline void set_run(Strip* strip, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef int32_t row
    for row in range(WIDTH):
        strip.ids[row] = <int32_t>start + min(row, <int32_t>count - 1)
    strip.count = count
    strip.is_run = True


cdef inline void set_list(Strip* strip, const int32_t* ids, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t row
    if count == WIDTH:
        memcpy(strip.ids, ids, sizeof(strip.ids))
    else:
        for row in range(WIDTH):
            strip.ids[row] = ids[min(row, count - 1)]
    strip.count = count
    strip.is_run = False


cdef inline int load_tile(Measure measure, const int32_t* queries,
                          Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t lane
    if count == WIDTH:
        memcpy(measure.query, queries, sizeof(measure.query))
    else:
        for lane in range(WIDTH):
            measure.query[lane] = queries[lane if lane < count else 0]
    measure.n_lanes = count
    return measure.load()


cdef inline int load_run(Measure measure, Py_ssize_t start, Py_ssize_t count) except -1 nogil:
    cdef int32_t lane
    for lane in range(WIDTH):
        measure.query[lane] = <int32_t>start + (lane if lane < <int32_t>count else 0)
    measure.n_lanes = count
    return measure.load()


cdef inline double radius_of(Measure measure, double distance, Py_ssize_t query) noexcept nogil:
    """A span that no point within `distance` of the query exceeds, as computed."""
    cdef double span = measure.span_of(distance) * (1 + 2 * measure.error)
    return span + measure.slack[query] if measure.slack else span


cdef inline int32_t limit_of(Measure measure, double radius) noexcept nogil:
    """The largest bound that a point within this radius can have."""
    cdef double value = radius * radius if measure.squared else radius
    return leading_bits(<float>value) if measure.single else leading_bits(value)


cdef inline int32_t limit_at(Measure measure, double distance, Py_ssize_t query) noexcept nogil:
    """The largest bound that a point within this distance of the query can have."""
    return limit_of(measure, radius_of(measure, distance, query))


cdef inline int spend(Measure measure, Py_ssize_t steps) except -1 nogil:
    """Count work, and now and then let the caller stop it."""
    measure.spent += steps
    if measure.spent > CHECK_INTERVAL:
        return measure.check_in()
    return 0


cdef inline int spans_from_bounds(Measure measure, Py_ssize_t point, double* out) except -1 nogil:
    """Spans for a metric whose bounds are its distances in float32."""
    cdef int32_t limits[WIDTH]
    cdef int32_t bounds[WIDTH]
    cdef Strip strip
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        limits[lane] = FAR - 1
    set_run(&strip, point, 1)
    strip.limits = limits
    measure.bounds(&strip, limits, bounds)
    for lane in range(WIDTH):
        out[lane] = float_of(bounds[lane])
    return 0

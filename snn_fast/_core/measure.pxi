# What a metric gives to the search.
#
# A Measure sets queries against a collection of points, both `Prepared`, and belongs to one
# thread. Up to WIDTH queries at a time form its tile, one to a lane. It answers in three
# currencies:
#
# distance  The float64 that users see. It alone decides, and is the same on every CPU.
# span      A cheap metric, such as the chord of an arc or a float32 distance. The tree is
#           built on spans. Two items within a distance are within `span_of` that distance.
# key       The leading 32 bits of a lower bound on the span, or on its square.
#
# A new metric must supply `ask` and `distances`. The rest has a default and is there for speed.

cdef enum:
    FAR = 0x7FFFFFFF  # a key beyond every limit
    FLOAT_INFINITY_KEY = 0x7F800000
    DOUBLE_INFINITY_KEY = 0x7FF00000
    MAX_LEVELS = 16  # of a tree over 2**31 points
    # Inner-loop steps between looks at Ctrl-C: some tens of milliseconds.
    CHECK_INTERVAL = 1 << 24


cdef class Measure:
    cdef object queries  # kept alive here
    cdef int32_t query[WIDTH]
    cdef Py_ssize_t n_lanes
    # The tile's spans to the two vantage points of each node above the current one.
    cdef double path[2 * MAX_LEVELS][WIDTH]
    cdef Py_ssize_t spent
    cdef public object checkpoint

    # Spans are right to within a relative `error` and each query's absolute `slack`.
    cdef double error
    cdef const float* slack
    cdef bint single   # keys come from float32, not float64
    cdef bint squared  # keys come from the span's square
    cdef bint tight    # keys bound the distance from above too, within the same margins
    cdef bint reads_keys  # `distances` does
    cdef bint costly   # distances are worth asking for one at a time

    def __cinit__(self):
        self.reads_keys = True
        self.error = 1e-8  # also covers the tolerance of "within"

    def ask(self, queries):
        """Take these prepared items as the queries, in place of any before."""
        raise NotImplementedError

    cdef int load(self) except -1 nogil:
        """Lay out the tile. Idle lanes of `query` repeat the first, and may be left out."""
        return 0

    cdef int distances(self, const int32_t* lanes, const int32_t* points,
                       const int32_t* keys, Py_ssize_t count, double* out) except -1 nogil:
        """The distance of each (lane, point) pair, whose key is given."""
        with gil:
            raise NotImplementedError

    cdef int64_t keys(self, Py_ssize_t start, Py_ssize_t count, const int32_t* limits,
                      const int32_t* point_limits, int32_t* out) except -1 nogil:
        """Write a row of WIDTH keys for each of up to WIDTH points from `start` on.

        Return a bit for each row written. A row may be left out when every key in it
        would exceed both its lane's limit and the point's.
        """
        memset(out, 0, count * WIDTH * sizeof(int32_t))
        return first_bits(count)

    cdef int spans(self, Py_ssize_t point, double* out) except -1 nogil:
        """Each lane's span to one point. Idle lanes may be left as they are."""
        cdef int32_t lanes[WIDTH]
        cdef int32_t points[WIDTH]
        cdef int32_t keys[WIDTH]
        cdef Py_ssize_t lane
        for lane in range(WIDTH):
            lanes[lane], points[lane], keys[lane], out[lane] = lane, point, 0, 0
        return self.distances(lanes, points, keys, self.n_lanes, out)

    cdef double span_of(self, double distance) noexcept nogil:
        return distance

    @cython.final
    cdef inline int take(self, const int32_t* queries, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t lane
        if count == WIDTH:
            memcpy(self.query, queries, sizeof(self.query))
        else:
            for lane in range(WIDTH):
                self.query[lane] = queries[lane if lane < count else 0]
        self.n_lanes = count
        return self.load()

    @cython.final
    cdef inline int take_run(self, Py_ssize_t start, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t lane
        for lane in range(WIDTH):
            self.query[lane] = <int32_t>start + (<int32_t>lane if lane < count else 0)
        self.n_lanes = count
        return self.load()

    @cython.final
    cdef inline double radius(self, double distance, Py_ssize_t query) noexcept nogil:
        """A span that no point within `distance` of the query exceeds, as computed."""
        cdef double span = self.span_of(distance) * (1 + 2 * self.error)
        return span + self.slack[query] if self.slack else span

    @cython.final
    cdef inline int32_t limit(self, double radius) noexcept nogil:
        """The largest key that a point within this radius can have."""
        cdef double value = radius * radius if self.squared else radius
        return to_key(<float>value) if self.single else to_key(value)

    @cython.final
    cdef inline int spend(self, Py_ssize_t steps) except -1 nogil:
        """Count work, and now and then let the caller stop it."""
        self.spent += steps
        if self.spent > CHECK_INTERVAL:
            self.spent = 0
            with gil:
                if self.checkpoint is not None:
                    self.checkpoint()
        return 0

    def pairwise(self, double[:, ::1] out not None, block=None):
        """Write each query's distance to each point, or only those in a block of `out`.

        A block is its first and last query and its first and last point.
        """
        cdef int32_t limits[WIDTH]
        cdef int32_t keys[WIDTH][WIDTH]
        cdef int32_t lanes[WIDTH]
        cdef int32_t points[WIDTH]
        cdef int32_t lane_keys[WIDTH]
        cdef Py_ssize_t start, stop, first, last, point, count, lane, row
        start, stop, first, last = block or (0, out.shape[0], 0, out.shape[1])
        with nogil:
            for lane in range(WIDTH):
                limits[lane] = FAR - 1
            while start < stop:
                self.take_run(start, min(WIDTH, stop - start))
                point = first
                while point < last:
                    count = min(WIDTH, last - point)
                    if self.reads_keys:
                        self.keys(point, count, limits, limits, &keys[0][0])
                    for lane in range(self.n_lanes):
                        for row in range(WIDTH):
                            lanes[row], points[row] = lane, point + row
                        for row in range(count if self.reads_keys else 0):
                            lane_keys[row] = keys[row][lane]
                        self.distances(lanes, points, lane_keys, count, &out[start + lane, point])
                    point += count
                start += WIDTH


cdef int spans_from_keys(Measure measure, Py_ssize_t point, double* out) except -1 nogil:
    """Spans for a metric whose keys are its distances in float32."""
    cdef int32_t limits[WIDTH]
    cdef int32_t keys[WIDTH]
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        limits[lane] = FAR - 1
    measure.keys(point, 1, limits, limits, keys)
    for lane in range(WIDTH):
        out[lane] = float_of(keys[lane])
    return 0

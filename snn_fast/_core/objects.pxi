# A Python function on any objects.
#
# Calls are the whole cost. Each point therefore keeps its distances to the vantage points
# above it, and the triangle inequality turns those into keys without a call.


class NotAMetric(Exception):
    """A distance came out below what the triangle inequality allows."""


@cython.final
cdef class Objects(Measure):
    cdef object function, points
    cdef const double[:, ::1] paths
    cdef Py_ssize_t n_vantages

    def __init__(self, function, points):
        self.function, self.points = function, points.items.values
        if points.notes is not None:
            self.paths = points.notes.values
            self.n_vantages = self.paths.shape[1]
        self.costly = True
        self.error = 2.0 ** -20  # the function may well work in float32

    def ask(self, queries):
        self.queries = queries.items.values

    cdef int distances(self, const int32_t* lanes, const int32_t* points,
                       const int32_t* keys, Py_ssize_t count, double* out) except -1 nogil:
        cdef Py_ssize_t pair
        with gil:
            for pair in range(count):
                query, point = self.queries[self.query[lanes[pair]]], self.points[points[pair]]
                distance = self.function(query, point)
                out[pair] = -1 if distance is None else distance
                if not 0 <= out[pair] < INFINITY:
                    raise ValueError(
                        f"the metric returned {distance} for {query!r:.60} and {point!r:.60};"
                        " a distance must be finite and not negative"
                    )
                if to_key(out[pair]) < keys[pair]:
                    raise NotAMetric
        return self.spend(count * (CHECK_INTERVAL // 64))

    cdef int64_t keys(self, Py_ssize_t start, Py_ssize_t count, const int32_t* limits,
                      const int32_t* point_limits, int32_t* out) except -1 nogil:
        cdef Py_ssize_t row, lane, vantage
        cdef double bound, a, b
        memset(out, 0, count * WIDTH * sizeof(int32_t))
        for row in range(count):
            for lane in range(self.n_lanes):
                bound = 0
                for vantage in range(self.n_vantages):
                    a, b = self.path[vantage][lane], self.paths[start + row, vantage]
                    bound = max(bound, fabs(a - b) - 2 * self.error * (a + b))
                out[row * WIDTH + lane] = to_key(bound)
        return first_bits(count)

# A function that the user supplies: a Python one on any objects, or a compiled one on arrays.
#
# Calls are the whole cost. Each point therefore keeps its distances to the vantage points
# above it, and the triangle inequality turns those into bounds without a call.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from snn_fast._core.buffers cimport address
from snn_fast._core.lanes cimport WIDTH, first_bits, leading_bits
from snn_fast._core.measures.measure cimport CHECK_INTERVAL, Measure, Strip, spend

from time import monotonic

import numpy as np

# Every accepted signature is two pointers and up to three words. In C's calling conventions a
# function ignores the arguments that it does not take, so one call serves them all.
ctypedef double (*DoubleCall)(const void*, const void*, size_t, size_t, size_t) noexcept nogil
ctypedef float (*FloatCall)(const void*, const void*, size_t, size_t, size_t) noexcept nogil


class NotAMetric(Exception):
    """A distance came out below what the triangle inequality allows."""


cdef refuse(distance, query, point):
    raise ValueError(
        f"the metric returned {distance} for {query!r:.60} and {point!r:.60};"
        " a distance must be finite and not negative"
    )


cdef class Function(Measure):
    """`paths`, unless None, has each point's distances to its vantage points.

    Rounding may break the triangle inequality by as much as `margin`.
    """

    def __init__(self, points, paths, float margin):
        self.points = points
        self.n_points = len(points)
        if paths is not None:
            self.paths = paths
            self.n_vantages = self.paths.shape[1]
        self.margin = margin
        self.expensive = True
        self.error = 2.0 ** -20  # the function may well work in float32

    def ask(self, queries):
        self.queries = queries
        self.n_queries = len(self.queries)
        if self.margin:
            self.slack_room = np.full(self.n_queries, self.margin, np.float32)
            self.slack = <const float*>address(self.slack_room)

    cdef double call(self, Py_ssize_t query, Py_ssize_t point) except -1 nogil:
        """One distance, which is finite and not negative."""
        with gil:
            raise NotImplementedError

    cdef int distances(self, const int32_t* lanes, const int32_t* points, const int32_t* bounds,
                       Py_ssize_t count, double* out) except -1 nogil:
        cdef Py_ssize_t pair
        for pair in range(count):
            out[pair] = self.call(self.query[lanes[pair]], points[pair])
            if leading_bits(out[pair] + self.margin) < bounds[pair]:
                with gil:
                    raise NotAMetric
        return 0

    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil:
        cdef Py_ssize_t row, lane, vantage
        cdef const double* path
        cdef double bound, a, b
        memset(out, 0, strip.count * WIDTH * sizeof(int32_t))
        if self.in_tree and self.n_vantages:
            for row in range(strip.count):
                path = &self.paths[strip.ids[row], 0]
                for lane in range(self.n_lanes):
                    bound = 0
                    for vantage in range(self.n_vantages):
                        a, b = self.path[vantage][lane], path[vantage]
                        bound = max(bound, fabs(a - b) - 2 * self.error * (a + b))
                    out[row * WIDTH + lane] = leading_bits(bound)
        return first_bits(strip.count)


@cython.final
cdef class PythonFunction(Function):
    """The items are an array of objects."""

    def __init__(self, function, points, paths, float margin):
        Function.__init__(self, points, paths, margin)
        self.function = function

    cdef int distances(self, const int32_t* lanes, const int32_t* points, const int32_t* bounds,
                       Py_ssize_t count, double* out) except -1 nogil:
        with gil:  # once, and not for each call
            return Function.distances(self, lanes, points, bounds, count, out)

    cdef double call(self, Py_ssize_t query, Py_ssize_t point) except -1 nogil:
        cdef double distance
        with gil:
            a, b = self.queries[query], self.points[point]
            result = self.function(a, b)
            distance = -1 if result is None else result
            if not 0 <= distance < INFINITY:
                refuse(result, a, b)
        spend(self, CHECK_INTERVAL // 64)
        return distance


@cython.final
cdef class CompiledFunction(Function):
    """The items are rows of numbers, of the type to which the function takes pointers.

    `capsule` holds the function, and its user data as the context. `extras` names the arguments
    that follow the two pointers, each one of "size", "shape", "ndim" and "user_data".
    """

    def __init__(self, capsule, bint returns_float, extras, shape, points, paths, float margin):
        Function.__init__(self, points, paths, margin)
        self.capsule = capsule
        self.function = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
        self.returns_float = returns_float
        self.shape = np.array(shape, np.intp)
        words = {
            "size": points.shape[1],
            "shape": <size_t>address(self.shape),
            "ndim": len(shape),
            "user_data": <size_t>PyCapsule_GetContext(capsule),
        }
        for place, extra in enumerate(extras):
            self.words[place] = words[extra]
        self.point_bytes = <const char*>address(points)
        self.item_bytes = points.shape[1] * points.itemsize
        self.call_steps = CHECK_INTERVAL
        self.checked_at = monotonic()

    def ask(self, queries):
        if queries.shape[1:] != self.points.shape[1:]:
            raise ValueError("the queries and the items differ in width")
        self.query_bytes = <const char*>address(queries, self.points.dtype)
        Function.ask(self, queries)

    cdef double call(self, Py_ssize_t query, Py_ssize_t point) except -1 nogil:
        cdef const char* a = self.query_bytes + query * self.item_bytes
        cdef const char* b = self.point_bytes + point * self.item_bytes
        cdef const size_t* words = self.words
        cdef double distance
        if self.returns_float:
            distance = (<FloatCall>self.function)(a, b, words[0], words[1], words[2])
        else:
            distance = (<DoubleCall>self.function)(a, b, words[0], words[1], words[2])
        if not 0 <= distance < INFINITY:
            with gil:
                refuse(distance, self.queries[query], self.points[point])
        spend(self, self.call_steps)
        return distance + 0.0  # -0.0 becomes 0.0

    cdef int check_in(self) except -1 nogil:
        """A call may take nanoseconds or seconds, so the clock says how many go between looks."""
        cdef double now
        with gil:
            now = monotonic()
        if now - self.checked_at < 0.01:
            self.call_steps = max(self.call_steps // 2, CHECK_INTERVAL >> 16)
        elif now - self.checked_at > 0.05:
            self.call_steps = min(self.call_steps * 8, CHECK_INTERVAL)
        self.checked_at = now
        return Function.check_in(self)

# Rows of numbers: the Minkowski family, cosine, the sphere, and mixed tables.
#
# Each item has its stored values, which give the distance, and a sketch, which gives spans
# and bounds. A sketch may be the values themselves, their float32 image, or their leading
# principal components followed by what those leave out, or by its length.

cimport cython
from libc.math cimport asin, sin, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from snn_fast._core.buffers cimport address, aligned
from snn_fast._core.compiler cimport GROUP
from snn_fast._core.lanes cimport WIDTH, first_bits, leading_bits, real, root, transpose
from snn_fast._core.measures.measure cimport Measure, Strip, spend
from snn_fast._core.norms cimport (
    PARTS, Clipped, Maxima, Norm, Squares, Sums, add_column, other_real, sum_columns,
)

import numpy as np

cdef enum:
    FIRST_STAGE = 12  # columns of a rotated sketch before the first look at the limits
    UNSCREENED = 4  # columns up to which that look costs more than it saves

cdef enum:
    EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE, ARC, MIXED

# Below this a sum of squares has lost digits, and is taken again on magnified differences.
cdef double UNDERFLOW = 2.0 ** -900
cdef double MAGNIFY = 2.0 ** 600


cdef double magnified_length(const real* a, const other_real* b,
                             Py_ssize_t width) noexcept nogil:
    cdef double total = 0, gap
    cdef Py_ssize_t column
    for column in range(width):
        gap = (<double>a[column] - <double>b[column]) * MAGNIFY
        total += gap * gap
    return sqrt(total) / MAGNIFY


cdef void exact_sums(Norm* norm, Vectors measure, const real* queries, const other_real* values,
                     const int32_t* lanes, const int32_t* points, Py_ssize_t count,
                     double* out) noexcept nogil:
    cdef const double* scales = measure.scales
    cdef const double* weights = measure.weights
    cdef Py_ssize_t width = measure.n_values, pair
    cdef bint tiny = False
    for pair in range(count):
        out[pair] = sum_columns(
            norm, <double>0, queries + measure.query[lanes[pair]] * width,
            values + points[pair] * width, width, scales, weights, <double*>measure.folds,
        )
    if Norm is Squares:
        if measure.kind == COSINE:
            return
        for pair in range(count):
            tiny |= out[pair] < UNDERFLOW
            out[pair] = sqrt(out[pair])
        if not tiny:
            return
        for pair in range(count):
            if out[pair] < sqrt(UNDERFLOW):
                out[pair] = magnified_length(
                    queries + measure.query[lanes[pair]] * width,
                    values + points[pair] * width, width,
                )


cdef void chords_to_arcs(double* lengths, Py_ssize_t count, double radius) noexcept nogil:
    """Most arcs are short, and there the arcsine's series is exact and vectorises."""
    cdef double chord, square
    cdef Py_ssize_t pair
    cdef bint any_long = False
    for pair in range(count):
        chord = lengths[pair]
        square = chord * chord
        any_long |= chord > 0.0625
        lengths[pair] = -chord if chord > 0.0625 else radius * chord * (1 + square * (
            1 / 24.0 + square * (3 / 640.0 + square * (5 / 7168.0 + square * 35 / 294912.0))
        ))
    if not any_long:
        return
    for pair in range(count):
        if lengths[pair] < 0:
            lengths[pair] = radius * 2 * asin(min(-lengths[pair] / 2, 1.0))


cdef uint32_t sketch_bounds(Norm* norm, Vectors measure, const real* tile, const Strip* strip,
                            const int32_t* limits, int32_t* out) noexcept nogil:
    cdef real sums[GROUP][WIDTH]
    cdef const real* rows[GROUP]
    cdef const float* weights = measure.sketch_weights
    cdef Py_ssize_t width = measure.n_sketched, first = 0, row, lane, column, done, stage
    cdef Py_ssize_t count = strip.count
    cdef const real* sketches = <const real*>measure.sketches
    cdef const int32_t* point_limits = strip.limits
    cdef real value, weight = 0
    cdef int32_t near, point_limit
    cdef uint32_t written = 0
    # With few registers, a row of doubles takes them all.
    cdef Py_ssize_t group = 1 if GROUP == 2 and real is double else GROUP
    if Norm is not Clipped:
        if measure.n_lanes == 1:
            return lone_bounds(norm, measure, <const real*>measure.query_sketches, strip,
                               limits[0], out)
    while first < count:
        point_limit = -1
        for row in range(group):
            rows[row] = sketches + strip.ids[first + row] * width
            point_limit = max(point_limit, point_limits[first + row])
            for lane in range(WIDTH):
                sums[row][lane] = 0
        done = 0
        stage = measure.first_stage
        while True:
            for column in range(done, stage):
                if Norm is Clipped:
                    weight = weights[column]
                for lane in range(WIDTH):
                    value = tile[column * WIDTH + lane]
                    for row in range(group):
                        sums[row][lane] = add_column(
                            norm, sums[row][lane], value - rows[row][column], weight
                        )
            near = width <= UNSCREENED
            if not near:
                for lane in range(WIDTH):
                    value = min(sums[0][lane], sums[group > 1][lane])
                    if GROUP == 4:
                        value = min(value, min(sums[GROUP - 2][lane], sums[GROUP - 1][lane]))
                    near |= leading_bits(value) <= max(limits[lane], point_limit)
            if stage == width:
                for row in range(group):
                    for lane in range(WIDTH):
                        out[(first + row) * WIDTH + lane] = leading_bits(sums[row][lane])
                written |= (first_bits(group) & -near) << first
                break
            if not near:  # a partial sum is a lower bound already
                break
            done = stage
            stage = 2 * stage if 3 * stage < width else width
        first += group
    return written & first_bits(count)


cdef inline int32_t one_bound(Norm* norm, Vectors measure, const real* query, const real* point,
                              Py_ssize_t width) noexcept nogil:
    """For one pair, whose columns lie across the lanes."""
    return leading_bits(
        sum_columns(norm, <real>0, query, point, width, NULL, NULL, <real*>measure.folds)
    )


cdef uint32_t lone_bounds(Norm* norm, Vectors measure, const real* queries, const Strip* strip,
                          int32_t limit, int32_t* out) noexcept nogil:
    """For a tile of one query, which would leave the other lanes idle."""
    cdef Py_ssize_t width = measure.n_sketched, count = strip.count, row, lane
    cdef const real* query = queries + measure.query[0] * width
    cdef const real* sketches = <const real*>measure.sketches
    cdef const int32_t* point_limits = strip.limits
    cdef int32_t bound
    cdef uint32_t written = 0
    for row in range(count):
        bound = one_bound(norm, measure, query, sketches + strip.ids[row] * width, width)
        if bound <= max(limit, point_limits[row]):
            written |= <uint32_t>1 << row
            for lane in range(WIDTH):
                out[row * WIDTH + lane] = bound
    return written


cdef void float_pair_bounds(Norm* norm, Vectors measure, const Strip* strip, const int32_t* lanes,
                            int32_t* out) noexcept nogil:
    cdef Py_ssize_t width = measure.n_sketched, row
    cdef const float* queries = <const float*>measure.query_sketches
    cdef const float* sketches = <const float*>measure.sketches
    for row in range(strip.count):
        out[row] = one_bound(norm, measure, queries + measure.query[lanes[row]] * width,
                             sketches + strip.ids[row] * width, width)


cdef void sketch_spans(Norm* norm, Vectors measure, const real* tile, Py_ssize_t point,
                       double* out) noexcept nogil:
    cdef real sums[WIDTH]
    cdef const real* row = <const real*>measure.sketches + point * measure.n_sketched
    cdef real value, weight = 0
    cdef Py_ssize_t column, lane
    if Norm is not Clipped:
        # The same steps in one lane, so that it is rounded alike.
        if measure.n_lanes == 1 and measure.n_sketched < PARTS:
            value = 0
            for column in range(measure.n_sketched):
                value = add_column(norm, value, tile[column * WIDTH] - row[column], weight)
            out[0] = root(value) if measure.squared else value
            return
    for lane in range(WIDTH):
        sums[lane] = 0
    for column in range(measure.n_sketched):
        value = row[column]
        if Norm is Clipped:
            weight = measure.sketch_weights[column]
        for lane in range(WIDTH):
            sums[lane] = add_column(
                norm, sums[lane], tile[column * WIDTH + lane] - value, weight
            )
    for lane in range(WIDTH):
        if Norm is Squares:
            out[lane] = root(sums[lane])
        else:
            out[lane] = sums[lane]


cdef inline uint32_t bounds_by_norm(Vectors measure, const real* tile, const Strip* strip,
                                    const int32_t* limits, int32_t* out) noexcept nogil:
    if measure.squared:
        return sketch_bounds(<Squares*>NULL, measure, tile, strip, limits, out)
    if measure.kind == MANHATTAN:
        return sketch_bounds(<Sums*>NULL, measure, tile, strip, limits, out)
    if measure.kind == CHEBYSHEV:
        return sketch_bounds(<Maxima*>NULL, measure, tile, strip, limits, out)
    return sketch_bounds(<Clipped*>NULL, measure, tile, strip, limits, out)


cdef inline void spans_by_norm(Vectors measure, const real* tile, Py_ssize_t point,
                               double* out) noexcept nogil:
    if measure.squared:
        sketch_spans(<Squares*>NULL, measure, tile, point, out)
    elif measure.kind == MANHATTAN:
        sketch_spans(<Sums*>NULL, measure, tile, point, out)
    elif measure.kind == CHEBYSHEV:
        sketch_spans(<Maxima*>NULL, measure, tile, point, out)
    else:
        sketch_spans(<Clipped*>NULL, measure, tile, point, out)


cdef inline void sums_by_norm(Vectors measure, const real* queries, const other_real* values,
                              const int32_t* lanes, const int32_t* points, Py_ssize_t count,
                              double* out) noexcept nogil:
    if measure.squared:
        exact_sums(<Squares*>NULL, measure, queries, values, lanes, points, count, out)
    elif measure.kind == MANHATTAN:
        exact_sums(<Sums*>NULL, measure, queries, values, lanes, points, count, out)
    elif measure.kind == CHEBYSHEV:
        exact_sums(<Maxima*>NULL, measure, queries, values, lanes, points, count, out)
    else:
        exact_sums(<Clipped*>NULL, measure, queries, values, lanes, points, count, out)


cdef inline void sums_by_dtype(Vectors measure, const real* queries, const int32_t* lanes,
                               const int32_t* points, Py_ssize_t count, double* out) noexcept nogil:
    if measure.single_values:
        sums_by_norm(measure, queries, <const float*>measure.values, lanes, points, count, out)
    else:
        sums_by_norm(measure, queries, <const double*>measure.values, lanes, points, count, out)


cdef const void* float_address(array) except? NULL:
    return address(array, np.float32 if array.itemsize == 4 else np.float64)


@cython.final
cdef class Vectors(Measure):
    """Values and sketches are C-ordered rows of float32 or float64. They may be one array.

    Sketches are `zoom` times the size of what they stand for. `unit` is the sphere's radius
    for an arc. A mixed table also has each column's scale (huge for categories) and
    weight, and `unit` is then the weights' sum.
    """

    def __init__(self, str kind, values, sketches, *, double zoom, double unit, bint tight,
                 bint rotated, scales, weights):
        self.kind = (
            "euclidean", "manhattan", "chebyshev", "cosine", "arc", "mixed"
        ).index(kind)
        self.n_points, self.n_values = values.shape
        self.n_sketched = sketches.shape[1]
        if self.kind == MIXED and not len(scales) == len(weights) == self.n_values:
            raise ValueError("the items and the metric differ in width")
        self.first_stage = min(FIRST_STAGE, self.n_sketched) if rotated else self.n_sketched
        self.single_values = values.itemsize == 4
        self.single = sketches.itemsize == 4
        self.squared = self.kind in (EUCLIDEAN, COSINE, ARC)
        self.zoom = zoom
        self.unit = unit
        self.tight = tight
        self.reads_bounds = False
        self.error += (self.n_sketched + 8) * (2.0 ** -23 if self.single else 2.0 ** -52)
        tile = aligned(self.n_sketched * WIDTH, sketches.dtype)
        shares = (weights / unit).astype(np.float32) if self.kind == MIXED else None
        self.arrays = (values, sketches, tile, scales, weights, shares)
        self.values = float_address(values)
        self.sketches = float_address(sketches)
        self.tile = address(tile)
        self.scales = <const double*>address(scales, np.float64)
        self.weights = <const double*>address(weights, np.float64)
        self.sketch_weights = <const float*>address(shares)

    def ask(self, values, sketches, slack):
        """`slack`, unless None, has a float32 for each query."""
        if values.shape[1] != self.n_values or sketches.shape[1] != self.n_sketched:
            raise ValueError("the queries and the items differ in width")
        self.queries = (values, sketches, slack)
        self.n_queries = len(values)
        self.single_queries = values.itemsize == 4
        self.query_values = address(values)
        self.query_sketches = address(sketches)
        self.slack = <const float*>address(slack)

    cdef int load(self) except -1 nogil:
        if self.single:
            transpose(<const float*>self.query_sketches, self.query, self.n_lanes, self.n_sketched,
                      <float*>self.tile)
        else:
            transpose(<const double*>self.query_sketches, self.query, self.n_lanes, self.n_sketched,
                      <double*>self.tile)
        return spend(self, WIDTH * self.n_sketched)

    cdef int distances(self, const int32_t* lanes, const int32_t* points,
                       const int32_t* bounds, Py_ssize_t count, double* out) except -1 nogil:
        cdef Py_ssize_t pair
        cdef double divisor = 2 if self.kind == COSINE else self.unit
        if self.single_queries:
            sums_by_dtype(self, <const float*>self.query_values, lanes, points, count, out)
        else:
            sums_by_dtype(self, <const double*>self.query_values, lanes, points, count, out)
        if self.kind == ARC:
            chords_to_arcs(out, count, self.unit)
        elif divisor != 1:
            for pair in range(count):
                out[pair] /= divisor
        return spend(self, count * (4 + self.n_values // 4))

    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil:
        spend(self, strip.count * self.n_sketched)
        if self.single:
            return bounds_by_norm(self, <float*>self.tile, strip, limits, out)
        return bounds_by_norm(self, <double*>self.tile, strip, limits, out)

    cdef int pair_bounds(self, const Strip* strip, const int32_t* lanes,
                         int32_t* out) except -1 nogil:
        if not self.single or self.kind == MIXED or self.n_values < PARTS:
            # The distance itself costs no more.
            memset(out, 0, strip.count * sizeof(int32_t))
        elif self.squared:
            float_pair_bounds(<Squares*>NULL, self, strip, lanes, out)
        elif self.kind == MANHATTAN:
            float_pair_bounds(<Sums*>NULL, self, strip, lanes, out)
        else:
            float_pair_bounds(<Maxima*>NULL, self, strip, lanes, out)
        return spend(self, strip.count * self.n_sketched)

    cdef int spans(self, Py_ssize_t point, double* out) except -1 nogil:
        if self.single:
            spans_by_norm(self, <float*>self.tile, point, out)
        else:
            spans_by_norm(self, <double*>self.tile, point, out)
        return 0

    cdef double span_of(self, double distance) noexcept nogil:
        if self.kind == COSINE:
            distance = sqrt(2 * distance)
        elif self.kind == ARC:
            distance /= self.unit
            if distance > 0.0625:  # a shorter arc is a close enough bound on its chord
                distance = 2 * sin(distance / 2) if distance < 3.14 else 2
        return distance * self.zoom

# Rows of numbers: the Minkowski family, cosine, the sphere, and mixed tables.
#
# Each item has its stored values, which give the distance, and a sketch, which gives spans
# and keys. A sketch may be the values themselves, their float32 image, or their leading
# principal components followed by what those leave out, or by its length.

from libc.math cimport asin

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
        for pair in range(count if tiny else 0):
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
    for pair in range(count if any_long else 0):
        if lengths[pair] < 0:
            lengths[pair] = radius * 2 * asin(min(-lengths[pair] / 2, 1.0))


cdef uint32_t sketch_keys(Norm* norm, Vectors measure, const real* tile, Py_ssize_t start,
                          Py_ssize_t count, const int32_t* limits,
                          const int32_t* point_limits, int32_t* out) noexcept nogil:
    cdef real sums[GROUP][WIDTH]
    cdef const real* rows[GROUP]
    cdef const float* weights = measure.sketch_weights
    cdef Py_ssize_t width = measure.n_sketched, first = 0, row, lane, column, done, stage
    cdef const real* next_row = <const real*>measure.sketches + start * width
    cdef real value, weight = 0
    cdef int32_t near, point_limit
    cdef uint32_t written = 0
    # With few registers, a row of doubles takes them all.
    cdef Py_ssize_t group = 1 if GROUP == 2 and real is double else GROUP
    if Norm is not Clipped:
        if measure.n_lanes == 1:
            return lone_keys(norm, measure, <const real*>measure.query_sketches
                             + measure.query[0] * width, start, count, limits, point_limits, out)
    while first < count:
        point_limit = -1
        for row in range(group):
            rows[row] = next_row  # the last point stands in for any that are missing
            next_row += width if first + row + 1 < count else 0
            point_limit = max(point_limit, point_limits[first + row])
            for lane in range(WIDTH):
                sums[row][lane] = 0
        done, stage = 0, measure.first_stage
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
                    near |= to_key(value) <= max(limits[lane], point_limit)
            if stage == width:
                for row in range(group):
                    for lane in range(WIDTH):
                        out[(first + row) * WIDTH + lane] = to_key(sums[row][lane])
                written |= (first_bits(group) & -near) << first
                break
            if not near:  # a partial sum is a lower bound already
                break
            done, stage = stage, (2 * stage if 3 * stage < width else width)
        first += group
    return written & first_bits(count)


cdef uint32_t lone_keys(Norm* norm, Vectors measure, const real* query, Py_ssize_t start,
                        Py_ssize_t count, const int32_t* limits, const int32_t* point_limits,
                        int32_t* out) noexcept nogil:
    """One query would leave the other lanes idle, so here its columns lie across them."""
    cdef Py_ssize_t width = measure.n_sketched, row, lane
    cdef const real* rows = <const real*>measure.sketches + start * width
    cdef int32_t key
    cdef uint32_t written = 0
    for row in range(count):
        key = to_key(sum_columns(
            norm, <real>0, query, rows + row * width, width, NULL, NULL, <real*>measure.folds
        ))
        written |= <uint32_t>(key <= max(limits[0], point_limits[row])) << row
        for lane in range(WIDTH):
            out[row * WIDTH + lane] = key
    return written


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


cdef void transpose(const real* sketches, const int32_t* queries, Py_ssize_t n_lanes,
                    Py_ssize_t width, real* tile) noexcept nogil:
    cdef const real* row
    cdef Py_ssize_t lane, column
    if width < 8 and n_lanes == WIDTH:
        for column in range(width):
            for lane in range(WIDTH):
                tile[column * WIDTH + lane] = sketches[queries[lane] * width + column]
        return
    for lane in range(n_lanes):
        row = sketches + queries[lane] * width
        for column in range(width):
            tile[column * WIDTH + lane] = row[column]


cdef inline uint32_t keys_by_norm(Vectors measure, const real* tile, Py_ssize_t start,
                                  Py_ssize_t count, const int32_t* limits,
                                  const int32_t* others, int32_t* out) noexcept nogil:
    if measure.squared:
        return sketch_keys(<Squares*>NULL, measure, tile, start, count, limits, others, out)
    if measure.kind == MANHATTAN:
        return sketch_keys(<Sums*>NULL, measure, tile, start, count, limits, others, out)
    if measure.kind == CHEBYSHEV:
        return sketch_keys(<Maxima*>NULL, measure, tile, start, count, limits, others, out)
    return sketch_keys(<Clipped*>NULL, measure, tile, start, count, limits, others, out)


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


cdef sketches_of(prepared):
    return (prepared.items if prepared.sketches is None else prepared.sketches).values


@cython.final
cdef class Vectors(Measure):
    """The notes are each item's slack. Items with no sketches are their own.

    Sketches are `zoom` times the size of what they stand for. `unit` is the sphere's radius
    for an arc. A mixed table also has each column's scale (huge for categories) and
    weight, and `unit` is then the weights' sum.
    """

    cdef object arrays
    cdef int kind
    cdef const void* query_values
    cdef const void* query_sketches
    cdef const void* values
    cdef const void* sketches
    cdef void* tile
    cdef Py_ssize_t n_values, n_sketched, first_stage
    cdef bint single_values, single_queries
    cdef double zoom, unit
    cdef double folds[PARTS]
    cdef const double* scales
    cdef const double* weights
    cdef const float* sketch_weights

    def __init__(self, str kind, points, *, double zoom, double unit, bint tight, bint rotated,
                 scales, weights):
        self.kind = (
            "euclidean", "manhattan", "chebyshev", "cosine", "arc", "mixed"
        ).index(kind)
        values, sketches = points.items.values, sketches_of(points)
        self.n_values, self.n_sketched = values.shape[1], sketches.shape[1]
        if self.kind == MIXED and not len(scales) == len(weights) == self.n_values:
            raise ValueError("the items and the metric differ in width")
        self.first_stage = min(FIRST_STAGE, self.n_sketched) if rotated else self.n_sketched
        self.single_values, self.single = values.itemsize == 4, sketches.itemsize == 4
        self.squared = self.kind in (EUCLIDEAN, COSINE, ARC)
        self.zoom, self.unit, self.tight, self.reads_keys = zoom, unit, tight, False
        self.error += (self.n_sketched + 8) * (2.0 ** -23 if self.single else 2.0 ** -52)
        tile = aligned(self.n_sketched * WIDTH, sketches.dtype)
        shares = (weights / unit).astype(np.float32) if self.kind == MIXED else None
        self.arrays = (points, tile, scales, weights, shares)
        self.values = address(values, np.float32 if self.single_values else np.float64)
        self.sketches, self.tile = address(sketches), address(tile)
        self.scales = <const double*>address(scales, np.float64)
        self.weights = <const double*>address(weights, np.float64)
        self.sketch_weights = <const float*>address(shares)

    def ask(self, queries):
        values, sketches = queries.items.values, sketches_of(queries)
        if values.shape[1] != self.n_values or sketches.shape[1] != self.n_sketched:
            raise ValueError("the queries and the items differ in width")
        self.queries, self.single_queries = queries, values.itemsize == 4
        self.query_values, self.query_sketches = address(values), address(sketches)
        self.slack = <const float*>address(None if queries.notes is None else queries.notes.values)

    cdef int load(self) except -1 nogil:
        if self.single:
            transpose(<const float*>self.query_sketches, self.query, self.n_lanes, self.n_sketched,
                      <float*>self.tile)
        else:
            transpose(<const double*>self.query_sketches, self.query, self.n_lanes, self.n_sketched,
                      <double*>self.tile)
        return self.spend(WIDTH * self.n_sketched)

    cdef int distances(self, const int32_t* lanes, const int32_t* points,
                       const int32_t* keys, Py_ssize_t count, double* out) except -1 nogil:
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
        return self.spend(count * (4 + self.n_values // 4))

    cdef int64_t keys(self, Py_ssize_t start, Py_ssize_t count, const int32_t* limits,
                      const int32_t* point_limits, int32_t* out) except -1 nogil:
        self.spend(count * self.n_sketched)
        if self.single:
            return keys_by_norm(self, <float*>self.tile, start, count, limits, point_limits, out)
        return keys_by_norm(self, <double*>self.tile, start, count, limits, point_limits, out)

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

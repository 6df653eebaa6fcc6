# Lloyd's pass where the centres are so few and narrow that groups would cost more than they save.
#
# A row keeps one bound: how much nearer its own centre is than any other (Hamerly, SDM 2010). Rows
# for which that has run out lie across the lanes and meet every centre. An entry is a squared
# distance whose low bits give way to the centre's number, so a lane's two lowest need only min
# and max.

cimport cython
from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy, memmove

from snn_fast._core.centers.assignment cimport (
    CLAMP, DOWN, PITCH, STRETCH, UP, Assignment, framed, list_spent, move_row, nearest_exactly,
)
from snn_fast._core.compiler cimport GROUP, prefetch
from snn_fast._core.lanes cimport WIDTH, float_of, leading_bits, multiply_add, real

cdef enum:
    UNSURE = -2


cdef void two_lowest(const float* tile, const float* centers, Py_ssize_t k, Py_ssize_t width,
                     int32_t mask, int32_t* firsts, int32_t* seconds) noexcept nogil:
    cdef float sums[GROUP][WIDTH]
    cdef int32_t first[WIDTH]
    cdef int32_t second[WIDTH]
    cdef float value, gap
    cdef int32_t entry, number, start = 0
    cdef Py_ssize_t center, column, lane
    for lane in range(WIDTH):
        first[lane] = second[lane] = INT32_MAX
    while start < k:
        for center in range(GROUP):
            for lane in range(WIDTH):
                sums[center][lane] = 0
        for column in range(width):
            for lane in range(WIDTH):
                value = tile[column * PITCH + lane]
                for center in range(GROUP):
                    gap = value - centers[center * width + column]
                    sums[center][lane] = multiply_add(gap, gap, sums[center][lane])
        for center in range(GROUP):
            number = start + center
            for lane in range(WIDTH):
                entry = leading_bits(sums[center][lane]) & ~mask | number
                second[lane] = min(second[lane], max(first[lane], entry))
                first[lane] = min(first[lane], entry)
        start += GROUP
        centers += GROUP * width
    memcpy(firsts, first, sizeof(first))
    memcpy(seconds, second, sizeof(second))


cdef void take_stretch(Assignment block, const real* rows, const int32_t* active, Py_ssize_t count,
                       float* lengths) noexcept nogil:
    """Lay rows out in the frame, column by column, and note their squared lengths."""
    cdef real raw[4][STRETCH]
    cdef const real* source
    cdef float* out
    cdef Py_ssize_t width = block.width, first = 0, n_columns, column, i
    cdef double origin, zoom = block.zoom
    cdef float value
    for i in range(count):
        lengths[i] = 0
    while first < width:
        n_columns = min(4, width - first)
        for i in range(count):
            source = rows + active[i] * width + first
            for column in range(4):
                raw[column][i] = source[min(column, n_columns - 1)]
        for column in range(n_columns):
            origin = block.origin[first + column]
            out = &block.values[0, 0] + (first + column) * PITCH
            for i in range(count):
                value = out[i] = framed(raw[column][i], origin, zoom)
                lengths[i] = multiply_add(value, value, lengths[i])
        first += 4


cdef Py_ssize_t label_stretch(Assignment block, const real* rows, const int32_t* active,
                              Py_ssize_t n_active, const double* weights,
                              double* sums) noexcept nogil:
    """Label the first stretch of these rows afresh, and return how many labels changed."""
    cdef float lengths[STRETCH]
    cdef int32_t first[STRETCH]
    cdef int32_t second[STRETCH]
    cdef int32_t* changed = block.waiting
    cdef int32_t* labels = &block.labels[0]
    cdef float* leads = &block.bounds[0, 0]
    cdef Py_ssize_t width = block.width, k = block.centers.shape[0], i = 0, row
    cdef Py_ssize_t count = min(n_active, STRETCH), ahead, n_open = 0, n_changed = 0
    cdef int32_t mask = GROUP - 1, label
    cdef float near, far, below = block.below, above = block.above
    while mask < k - 1:
        mask = 2 * mask + 1
    take_stretch(block, rows, active, count, lengths)
    while i < count:
        for ahead in range(STRETCH + i, min(STRETCH + i + WIDTH, n_active)):
            prefetch(rows + active[ahead] * width)
        two_lowest(&block.values[0, 0] + i, &block.center_rows[0, 0], k, width, mask,
                   first + i, second + i)
        i += WIDTH
    for i in range(count):
        near = sqrtf(float_of(first[i] | mask)) * above + <float>1e-17
        near += sqrtf(lengths[i]) * <float>2.0 ** -21
        far = min(sqrtf(float_of(second[i] & ~mask)) * below, CLAMP / 4)
        lengths[i] = (far - near) * DOWN if lengths[i] < CLAMP * CLAMP / 16 else 0
        first[i] = first[i] & mask if lengths[i] > 0 else UNSURE
    for i in range(count):
        leads[active[i]] = lengths[i]
        changed[n_open] = i
        n_open += first[i] != labels[active[i]]
    for i in range(n_open):
        row, label = active[changed[i]], first[changed[i]]
        if label == UNSURE:
            label = nearest_exactly(block, rows + row * width, 0, 0, k)
        if label != labels[row]:
            move_row(sums, rows, row, width, weights, labels[row], label)
            labels[row] = label
            n_changed += 1
    return n_changed


cdef Py_ssize_t label_rows(Assignment block, const real* rows, Py_ssize_t n_rows, bint fresh,
                           const double* weights, double* sums) noexcept nogil:
    cdef int32_t* active = block.active
    cdef int32_t* labels = &block.labels[0]
    cdef float* leads = &block.bounds[0, 0]
    cdef const float* drifts = &block.margins[2, 0]
    cdef float own[STRETCH]
    cdef float drift = block.group_drifts[0]
    cdef Py_ssize_t start = 0, stop, row, n_active = 0, n_changed = 0
    while start < n_rows:
        stop = min(start + STRETCH, n_rows)
        if fresh:
            for row in range(start, stop):
                labels[row] = -1
                active[n_active + row - start] = row
            n_active += stop - start
        else:
            for row in range(start, stop):
                own[row - start] = drifts[labels[row]]
            for row in range(start, stop):
                leads[row] = leads[row] * DOWN - (own[row - start] + drift) * UP
            n_active = list_spent(leads, start, stop, active, n_active)
        while n_active >= 2 * STRETCH or n_active and stop == n_rows:
            n_changed += label_stretch(block, rows, active, n_active, weights, sums)
            row = min(n_active, STRETCH)
            n_active -= row
            memmove(active, active + row, n_active * sizeof(int32_t))
        start = stop
    return n_changed


@cython.final
cdef class HamerlyPass(Assignment):
    """`bounds` has one row."""

    def assign(self, const real[:, ::1] rows not None, bint fresh, const double[::1] weights,
               double[:, ::1] sums):
        """As `LloydPass.assign`."""
        cdef const double* weight = &weights[0] if weights is not None else NULL
        cdef double* totals = &sums[0, 0] if sums is not None else NULL
        cdef Py_ssize_t n_changed
        with nogil:
            n_changed = label_rows(self, &rows[0, 0], rows.shape[0], fresh, weight, totals)
        return n_changed

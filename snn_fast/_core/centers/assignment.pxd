from libc.stdint cimport int32_t, uint32_t, uint64_t

from snn_fast._core.compiler cimport lowest_bit
from snn_fast._core.lanes cimport WIDTH, double_of, float_of, leading_bits, magnitude, real
from snn_fast._core.norms cimport squared_distance

cdef enum:
    PACK = 16
    TOGETHER = 8  # rows that pass over a pack at once
    SPAN = 2048  # rows whose bounds are moved at once
    BUFFERED = 8192  # values of the rows that are being looked at
    MOST_BUFFERED = 512  # rows
    # For hamerly.pyx:
    STRETCH = 256  # rows that go through each stage together
    PITCH = STRETCH + 16  # between their columns, which then fall in different cache sets

cdef extern from * nogil:
    float CLAMP "1e15f"  # keeps sums of squares finite; a clamped distance is still a lower bound
    float UP "(1 + 0x1p-22f)"
    float DOWN "(1 - 0x1p-22f)"


cdef class Assignment:
    cdef const double[:, ::1] centers
    cdef const double[::1] origin
    cdef const int32_t[::1] slots
    cdef const int32_t[::1] groups
    cdef const float[:, :, ::1] packs
    cdef const float[:, ::1] center_rows
    cdef const float[:, ::1] margins
    cdef const float[::1] group_drifts
    cdef int32_t[::1] labels
    cdef float[:, ::1] bounds
    cdef Py_ssize_t width, n_groups, group_packs, capacity
    cdef double zoom
    cdef float below, above  # a float32 distance times these bounds the true one, slack aside

    # The rows being looked at: their numbers, those that wait for a step, and their framed values.
    cdef int32_t active[SPAN + TOGETHER]
    cdef int32_t waiting[SPAN + TOGETHER]
    cdef float[:, ::1] values


cdef inline float framed(double value, double origin, double zoom) noexcept nogil:
    return min(max(<float>((value - origin) * zoom), -CLAMP), CLAMP)


cdef inline Py_ssize_t list_spent(const float* leads, Py_ssize_t start, Py_ssize_t stop,
                                  int32_t* out, Py_ssize_t count) noexcept nogil:
    """Append the rows whose lead is not above 0 to the `count` in `out`, and return how many."""
    cdef uint64_t spent
    cdef uint32_t half
    cdef Py_ssize_t lane, first
    while start + 2 * WIDTH <= stop:
        spent = 0
        for first in range(2):
            half = 0
            for lane in range(WIDTH):
                half |= <uint32_t>(not leads[start + first * WIDTH + lane] > 0) << lane
            spent |= <uint64_t>half << first * WIDTH
        while spent:
            out[count] = start + lowest_bit(spent)
            spent, count = spent & (spent - 1), count + 1
        start += 2 * WIDTH
    for lane in range(start, stop):
        out[count] = lane
        count += not leads[lane] > 0
    return count


cdef inline int32_t nearest_exactly(Assignment block, const real* values, int32_t label,
                                    Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """The nearest of this centre and those in slots start..stop."""
    cdef double least = squared_distance(values, &block.centers[label, 0], block.width), square
    cdef Py_ssize_t slot
    cdef int32_t center
    for slot in range(start, min(stop, block.slots.shape[0])):
        center = block.slots[slot]
        if center >= 0:
            square = squared_distance(values, &block.centers[center, 0], block.width)
            if square < least or square == least and center < label:
                least, label = square, center
    return label


cdef inline void move_row(double* sums, const real* rows, Py_ssize_t row, Py_ssize_t width,
                          const double* weights, Py_ssize_t old, Py_ssize_t new) noexcept nogil:
    cdef double weight = weights[row] if weights else 1
    if sums:
        add_row(sums + new * (width + 3), rows + row * width, width, weight)
        if old >= 0:
            add_row(sums + old * (width + 3), rows + row * width, width, -weight)


cdef inline void add_row(double* sums, const real* values, Py_ssize_t width,
                         double weight) noexcept nogil:
    cdef int32_t largest = 0
    cdef Py_ssize_t column
    for column in range(width):
        sums[column] += weight * values[column]
        largest = max(largest, leading_bits(magnitude(values[column])))
    sums[width] += weight
    sums[width + 1] += weight * (float_of(largest) if real is float else double_of(largest))
    sums[width + 2] += (weight > 0) - (weight < 0)

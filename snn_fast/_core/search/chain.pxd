# The chain: each lane's k lowest bounds so far, in order. search.pyx says what it is for.

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from snn_fast._core.lanes cimport WIDTH, double_of, float_of, leading_bits
from snn_fast._core.measures.measure cimport DOUBLE_INFINITY_BITS, FLOAT_INFINITY_BITS, Measure

cdef enum:
    # An entry of the chain is a bound whose low bits give way to its row in the log.
    # The log's last row stays FAR, for empty entries to point at.
    LOG_ROWS = 1024
    LONGEST_CHAIN = 256


cdef inline void thread_rows(int32_t* chain, Py_ssize_t k, const int32_t* log, int32_t row,
                             int32_t other) noexcept nogil:
    """Insert two rows of the log into every lane's sorted k lowest."""
    cdef int32_t first[WIDTH]
    cdef int32_t second[WIDTH]
    cdef int32_t held, lower
    cdef Py_ssize_t place, lane
    for lane in range(WIDTH):
        first[lane] = log[row * WIDTH + lane] & -LOG_ROWS | row
        second[lane] = log[other * WIDTH + lane] & -LOG_ROWS | other
    for place in range(k):
        for lane in range(WIDTH):
            held = chain[place * WIDTH + lane]
            lower, first[lane] = min(held, first[lane]), max(held, first[lane])
            chain[place * WIDTH + lane] = min(lower, second[lane])
            second[lane] = max(lower, second[lane])


cdef inline void tighten(Measure measure, const int32_t* last, const double* slack, double* radii,
                         int32_t* limits) noexcept nogil:
    """A lane's k-th lowest bound, `last`, caps its reach, once both margins are allowed for."""
    cdef double values[WIDTH]
    cdef int32_t bounds[WIDTH]
    cdef double margin = 1 + 4 * measure.error
    cdef bint single = measure.single, squared = measure.squared
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        bounds[lane] = min(
            last[lane] | (LOG_ROWS - 1),
            (FLOAT_INFINITY_BITS if single else DOUBLE_INFINITY_BITS) - 1,
        ) + 1
    if single:
        for lane in range(WIDTH):
            values[lane] = float_of(bounds[lane])
    else:
        for lane in range(WIDTH):
            values[lane] = double_of(bounds[lane])
    if squared:
        for lane in range(WIDTH):
            values[lane] = sqrt(values[lane])
    for lane in range(WIDTH):
        values[lane] = min(radii[lane], (values[lane] + 2 * slack[lane]) * margin)
    memcpy(radii, values, sizeof(values))
    if squared:
        for lane in range(WIDTH):
            values[lane] *= values[lane]
    if single:
        for lane in range(WIDTH):
            bounds[lane] = leading_bits(<float>values[lane])
    else:
        for lane in range(WIDTH):
            bounds[lane] = leading_bits(values[lane])
    for lane in range(WIDTH):
        bounds[lane] = min(limits[lane], bounds[lane])
    memcpy(limits, bounds, sizeof(bounds))

# What every vectorised kernel shares.
#
# Work is laid across WIDTH lanes. A loop `for lane in range(WIDTH)` has no branch and
# writes only to local arrays, so the compiler turns it into vector instructions.

from libc.math cimport fabs, fabsf, fma, fmaf, sqrt, sqrtf
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from snn_fast._core.compiler cimport CPU_LEVEL

cdef enum:
    WIDTH = 32

ctypedef fused real:
    float
    double


cdef inline real multiply_add(real a, real b, real c) noexcept nogil:
    """For filters only: the rounding differs between CPU variants."""
    if CPU_LEVEL == 0:
        return a * b + c
    if real is float:
        return fmaf(a, b, c)
    else:
        return fma(a, b, c)


cdef inline real magnitude(real value) noexcept nogil:
    if real is float:
        return fabsf(value)
    else:
        return fabs(value)


cdef inline real root(real value) noexcept nogil:
    if real is float:
        return sqrtf(value)
    else:
        return sqrt(value)


cdef inline int32_t leading_bits(real value) noexcept nogil:
    """The leading 32 bits, which order as non-negative values do."""
    cdef int32_t word
    cdef uint64_t bits
    if real is float:
        memcpy(&word, &value, 4)
        return word
    else:
        memcpy(&bits, &value, 8)
        return <int32_t>(bits >> 32)


cdef inline float float_of(int32_t leading) noexcept nogil:
    cdef float value
    memcpy(&value, &leading, 4)
    return value


cdef inline double double_of(int32_t leading) noexcept nogil:
    """The least double that has these leading bits."""
    cdef uint64_t bits = (<uint64_t><uint32_t>leading) << 32
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline uint32_t first_bits(Py_ssize_t count) noexcept nogil:
    return <uint32_t>((<uint64_t>1 << count) - 1)


cdef inline void transpose(const real* rows, const int32_t* queries, Py_ssize_t n_lanes,
                           Py_ssize_t width, real* tile) noexcept nogil:
    """Lay these queries' rows across the lanes, column by column."""
    cdef const real* row
    cdef Py_ssize_t lane, column
    if width < 8 and n_lanes == WIDTH:
        for column in range(width):
            for lane in range(WIDTH):
                tile[column * WIDTH + lane] = rows[queries[lane] * width + column]
        return
    for lane in range(n_lanes):
        row = rows + queries[lane] * width
        for column in range(width):
            tile[column * WIDTH + lane] = row[column]

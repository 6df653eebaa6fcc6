# What every vectorised kernel shares.
#
# Work is laid across WIDTH lanes. A loop `for lane in range(WIDTH)` has no branch and
# writes only to local arrays, so the compiler turns it into vector instructions.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, fabsf, fma, fmaf, sqrt, sqrtf
from libc.stdint cimport (
    INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)
from libc.string cimport memcpy, memmove, memset

import numpy as np

cdef extern from * nogil:
    # Set by setup.py: 0 for the baseline, 1 for AVX2, 2 for AVX-512.
    const int CPU_LEVEL
    # Also set there: the rows that pass over a tile together, so that their steps overlap in time.
    enum: GROUP
    int count_bits "__builtin_popcountll"(uint64_t)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    void prefetch "__builtin_prefetch"(const void*)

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


cdef inline int32_t to_key(real value) noexcept nogil:
    """The leading 32 bits, which order as non-negative values do."""
    cdef int32_t word
    cdef uint64_t bits
    if real is float:
        memcpy(&word, &value, 4)
        return word
    else:
        memcpy(&bits, &value, 8)
        return <int32_t>(bits >> 32)


cdef inline float float_of(int32_t key) noexcept nogil:
    cdef float value
    memcpy(&value, &key, 4)
    return value


cdef inline double double_of(int32_t key) noexcept nogil:
    """The least double that has this key."""
    cdef uint64_t bits = (<uint64_t><uint32_t>key) << 32
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline uint32_t first_bits(Py_ssize_t count) noexcept nogil:
    return <uint32_t>((<uint64_t>1 << count) - 1)


cdef void* address(array, dtype=None) except? NULL:
    """Where a C-ordered array starts, or NULL for None. The caller keeps it alive."""
    cdef Py_buffer view
    cdef void* start = NULL
    if array is not None:
        if dtype is not None and array.dtype != dtype:
            raise ValueError(f"the items are {array.dtype}, and the metric needs {dtype}")
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
        start = view.buf
        PyBuffer_Release(&view)
    return start


cdef aligned(Py_ssize_t size, dtype):
    """Zeros that start on a cache line, so that no vector straddles two."""
    cdef Py_ssize_t n_bytes = size * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + 64, np.uint8)
    cdef Py_ssize_t skip = -<size_t>address(room) % 64
    return room[skip:skip + n_bytes].view(dtype)

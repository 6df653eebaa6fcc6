cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.measures.measure cimport Measure


cdef class Sets(Measure):
    cdef object arrays
    cdef const uint64_t* query_elements
    cdef const uint64_t* elements
    cdef const uint16_t* query_rows
    cdef const uint16_t* rows
    cdef const int64_t* query_offsets
    cdef const int64_t* offsets
    cdef uint8_t* table
    cdef int32_t loaded[WIDTH]
    cdef Py_ssize_t n_loaded
    cdef int32_t sizes[WIDTH]
    cdef int32_t smallest, largest

    cdef void mark(self, uint8_t present) noexcept nogil
    cdef void count_shared(self, Py_ssize_t point, int32_t* out) noexcept nogil
    cdef Py_ssize_t intersect(self, Py_ssize_t query, Py_ssize_t point) noexcept nogil


@cython.final
cdef class Bits(Sets):
    cdef Py_ssize_t n_words
    cdef uint64_t* tile

    cdef inline int32_t one_bound(self, Py_ssize_t lane, Py_ssize_t point) noexcept nogil

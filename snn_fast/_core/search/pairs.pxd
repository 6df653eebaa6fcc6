cimport cython
from libc.stdint cimport int32_t


@cython.final
cdef class FoundPairs:
    cdef object arrays
    cdef int32_t* queries
    cdef int32_t* points
    cdef double* distances
    cdef Py_ssize_t count, room, most

    cdef grow(self, Py_ssize_t extra)

cimport cython

from snn_fast._core.measures.measure cimport Measure


cdef class Function(Measure):
    cdef object points, slack_room
    cdef const double[:, ::1] paths
    cdef Py_ssize_t n_vantages
    cdef float margin

    cdef double call(self, Py_ssize_t query, Py_ssize_t point) except -1 nogil


@cython.final
cdef class PythonFunction(Function):
    cdef object function


@cython.final
cdef class CompiledFunction(Function):
    cdef object capsule, shape
    cdef void* function
    cdef bint returns_float
    cdef size_t words[3]
    cdef const char* query_bytes
    cdef const char* point_bytes
    cdef Py_ssize_t item_bytes
    cdef Py_ssize_t call_steps  # what a call is taken to cost
    cdef double checked_at  # in seconds

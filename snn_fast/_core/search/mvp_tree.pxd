cimport cython
from libc.stdint cimport int32_t

from snn_fast._core.measures.measure cimport Measure
from snn_fast._core.search.nodes cimport TreeNodes

# A run of points while the tree is built: who they are, and the leading bits of their spans
# to the vantage points.
cdef struct Run:
    int32_t* points
    int32_t* first
    int32_t* second


@cython.final
cdef class TreeBuilder:
    cdef Measure measure
    cdef TreeNodes nodes
    cdef object arrays
    cdef Run main, spare
    cdef double* paths

    cdef int choose_vantages(self, const int32_t* points, Py_ssize_t count,
                             int32_t* chosen) except -1 nogil
    cdef int measure_run(self, Run run, Py_ssize_t count, const int32_t* vantages,
                         Py_ssize_t depth) except -1 nogil
    cdef int split(self, Py_ssize_t height, Py_ssize_t start, Py_ssize_t lowest) except -1 nogil

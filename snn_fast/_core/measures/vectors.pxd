cimport cython

from snn_fast._core.measures.measure cimport Measure
from snn_fast._core.norms cimport PARTS


@cython.final
cdef class Vectors(Measure):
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

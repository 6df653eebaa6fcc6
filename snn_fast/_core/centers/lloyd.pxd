cimport cython
from libc.stdint cimport int32_t

from snn_fast._core.centers.assignment cimport SPAN, Assignment
from snn_fast._core.norms cimport PARTS


@cython.final
cdef class LloydPass(Assignment):
    # Of the rows being looked at: their labels before, and their own lower bounds.
    cdef int32_t before[SPAN]
    cdef float own_low[SPAN]
    cdef float folds[PARTS]

    cdef Py_ssize_t move_bounds(self, Py_ssize_t start, Py_ssize_t count,
                                bint fresh) noexcept nogil
    cdef inline float upper_bound(self, float low, Py_ssize_t center) noexcept nogil
    cdef void search(self, const int32_t* active, Py_ssize_t count) noexcept nogil
    cdef void meet(self, Py_ssize_t pack, float* lower, const int32_t* active,
                   Py_ssize_t n_waiting) noexcept nogil

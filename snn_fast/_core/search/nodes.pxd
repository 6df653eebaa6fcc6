cimport cython
from libc.stdint cimport int32_t

from snn_fast._core.measures.measure cimport MAX_LEVELS

cdef enum:
    LEAF = 16


@cython.final
cdef class TreeNodes:
    cdef int32_t[:, ::1] vantages
    cdef double[:, :, :, ::1] shells
    cdef Py_ssize_t first_node[MAX_LEVELS + 1]
    cdef Py_ssize_t n_points, top


cdef inline Py_ssize_t child_size(Py_ssize_t height) noexcept nogil:
    return <Py_ssize_t>LEAF << 2 * height


cdef inline Py_ssize_t node_at(TreeNodes nodes, Py_ssize_t height, Py_ssize_t start) noexcept nogil:
    return nodes.first_node[height] + (start // LEAF >> 2 * (height + 1))


cdef inline double shell_gap(const double* shell, double first, double second) noexcept nogil:
    """How far outside a child's two shells a query is, given its spans to their centres."""
    return max(max(shell[0] - first, first - shell[1]), max(shell[2] - second, second - shell[3]))

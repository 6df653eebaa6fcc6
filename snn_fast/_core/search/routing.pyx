# The tree as a division of all space, for items that it was not built on.
#
# A node's cuts are the outer rims of its lower children. They send any item to one child, which
# finds a query's home, and routes rows to partitions when the tree was built on a sample.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from snn_fast._core.lanes cimport WIDTH, first_bits
from snn_fast._core.measures.measure cimport Measure, load_run, radius_of
from snn_fast._core.search.nodes cimport TreeNodes, child_size, node_at, shell_gap
from snn_fast._core.tolerance cimport WITHIN

import numpy as np


def find_homes(Measure measure not None, TreeNodes nodes not None, Py_ssize_t lowest,
               int32_t[::1] queries not None, int32_t[::1] homes not None):
    """Put `queries` in tree order, and give each the start of its subtree below `lowest`."""
    cdef int32_t[::1] spare = np.empty(queries.shape[0], np.int32)
    with nogil:
        send_down(measure, nodes, nodes.top, 0, lowest, &queries[0], &spare[0], queries.shape[0],
                  &homes[0])


cdef Py_ssize_t reach_down(Measure measure, TreeNodes nodes, Py_ssize_t height, Py_ssize_t start,
                           Py_ssize_t lowest, const double* radii, uint32_t lanes,
                           int64_t* out) except -1 nogil:
    cdef double first[WIDTH]
    cdef double second[WIDTH]
    cdef double shell[4]
    cdef Py_ssize_t size = child_size(height), node = node_at(nodes, height, start)
    cdef Py_ssize_t child, lane, n_found = 0
    cdef Cuts cuts = cuts_of(nodes, height, start)
    cdef double gap, inward = 1 - 3 * measure.error, outward = 1 + 3 * measure.error
    cdef uint64_t reached
    measure.spans(nodes.vantages[node, 0], first)
    measure.spans(nodes.vantages[node, 1], second)
    for child in range(cuts.last + 1):
        shell[0] = cuts.first * inward if child >= 2 else 0
        shell[1] = INFINITY if child >= 2 else cuts.first * outward
        shell[2] = cuts.second[child // 2] * inward if child % 2 else 0
        shell[3] = INFINITY if child % 2 else cuts.second[child // 2] * outward
        reached = 0
        for lane in range(WIDTH):
            gap = shell_gap(shell, first[lane], second[lane])
            reached |= <uint64_t>(gap <= radii[lane]) << lane
        reached &= lanes
        if reached and height > lowest:
            n_found += reach_down(measure, nodes, height - 1, start + child * size, lowest, radii,
                                  reached, out + 3 * n_found)
        elif reached:
            out[3 * n_found] = start // size + child
            out[3 * n_found + 1] = measure.query[0]
            out[3 * n_found + 2] = reached
            n_found += 1
    return n_found


def find_reached(Measure measure not None, TreeNodes nodes not None, Py_ssize_t lowest,
                 const double[::1] reaches not None, Py_ssize_t start, Py_ssize_t stop,
                 int64_t[:, ::1] out not None):
    """Find the subtrees below `lowest` to which an item within a query's reach could be sent.

    Each row written is a subtree's number, a tile's first query and a bit for each of its lanes
    that reach there. `out` needs a row for every subtree and tile. Returns the rows written.
    """
    cdef double radii[WIDTH]
    cdef Py_ssize_t lane, query, n_found = 0
    with nogil:
        while start < stop:
            load_run(measure, start, min(WIDTH, stop - start))
            for lane in range(WIDTH):
                query = measure.query[lane]
                radii[lane] = radius_of(measure, reaches[query] * WITHIN, query)
            n_found += reach_down(measure, nodes, nodes.top, 0, lowest, radii,
                                  first_bits(measure.n_lanes), &out[n_found, 0])
            start += WIDTH
    return n_found

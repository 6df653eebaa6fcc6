# The way down the tree. It is inline, so that the search has it in its own CPU variant.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.measures.measure cimport Measure, load_tile
from snn_fast._core.search.nodes cimport TreeNodes, child_size, node_at

cdef struct Cuts:
    double first
    double second[2]  # in each half
    Py_ssize_t last  # the last child that exists


cdef inline Cuts cuts_of(TreeNodes nodes, Py_ssize_t height, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t node = node_at(nodes, height, start), half
    cdef Cuts cuts
    cuts.last = min(3, (nodes.n_points - 1 - start) // child_size(height))
    cuts.first = INFINITY
    if cuts.last >= 2:
        cuts.first = max(nodes.shells[node, 0, 0, 1], nodes.shells[node, 1, 0, 1])
    for half in range(2):
        cuts.second[half] = nodes.shells[node, 2 * half, 1, 1] if cuts.last > 2 * half else INFINITY
    return cuts


cdef inline int send_down(Measure measure, TreeNodes nodes, Py_ssize_t height, Py_ssize_t start,
                          Py_ssize_t lowest, int32_t* queries, int32_t* spare, Py_ssize_t count,
                          int32_t* homes) except -1 nogil:
    """Sort the queries among a node's children, keeping their order, and go on down."""
    cdef double first[WIDTH]
    cdef double second[WIDTH]
    cdef int64_t children[WIDTH]
    cdef Py_ssize_t ends[4]
    cdef Py_ssize_t size = child_size(height), node = node_at(nodes, height, start)
    cdef Py_ssize_t done = 0, lane, child, i
    cdef Cuts cuts = cuts_of(nodes, height, start)
    cdef double low_cut = cuts.second[0], high_cut = cuts.second[1]
    for child in range(4):
        ends[child] = 0
    while done < count:
        load_tile(measure, queries + done, min(WIDTH, count - done))
        measure.spans(nodes.vantages[node, 0], first)
        measure.spans(nodes.vantages[node, 1], second)
        for lane in range(WIDTH):
            children[lane] = (
                2 + (second[lane] > high_cut) if first[lane] > cuts.first
                else 0 + (second[lane] > low_cut)
            )
        for lane in range(measure.n_lanes):
            homes[done + lane] = children[lane]
            ends[children[lane]] += 1
        done += measure.n_lanes
    done = 0
    for child in range(4):
        done, ends[child] = done + ends[child], done
    for i in range(count):
        spare[ends[homes[i]]] = queries[i]
        ends[homes[i]] += 1
    memcpy(queries, spare, count * sizeof(int32_t))
    done = 0
    for child in range(4):
        if height == lowest:
            for i in range(done, ends[child]):
                homes[i] = start + child * size
        elif ends[child] > done:
            send_down(measure, nodes, height - 1, start + child * size, lowest, queries + done,
                      spare + done, ends[child] - done, homes + done)
        done = ends[child]
    return 0

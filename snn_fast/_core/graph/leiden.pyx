# The three steps of the Leiden algorithm (Traag, Waltman and van Eck, 2019), on one level.
#
# Nodes are visited in `order`, and communities are numbered by places in it, so that nothing
# depends on how the nodes are numbered. Refinement takes the best merge, not a random good one.
# `rate` is the resolution over all volume. A node's edges leave out the one to itself.

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..compiler cimport prefetch
from .moves cimport (
    ANY, Tally, best_community, clear, count_edge, count_edges, edge_weight, gain
)

import numpy as np

cdef enum:
    AHEAD = 4  # nodes
    LINE = 16  # targets in a cache line


cdef inline void look_ahead(const int64_t* starts, const int32_t* targets,
                            const edge_weight* weights, const int32_t* nodes,
                            Py_ssize_t n_left) noexcept nogil:
    """The order jumps about, so ask for the edges of the nodes that come next."""
    if n_left <= 2 * AHEAD:
        return
    prefetch(&starts[nodes[2 * AHEAD]])
    cdef Py_ssize_t edge = starts[nodes[AHEAD]]
    while edge < starts[nodes[AHEAD] + 1]:
        prefetch(&targets[edge])
        prefetch(&weights[edge])
        edge += LINE


def move_nodes(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
               const edge_weight[::1] weights not None, const int64_t[::1] degrees not None,
               const int32_t[::1] nodes not None, double rate, int32_t[::1] communities not None,
               int64_t[::1] volumes not None, uint8_t[::1] is_stale not None):
    """Move each of these nodes in turn, and mark the neighbours that it leaves behind."""
    cdef int64_t[::1] sums = np.zeros(degrees.shape[0], np.int64)
    cdef int32_t[::1] met = np.empty(degrees.shape[0] + 1, np.int32)
    cdef Tally tally = Tally(&sums[0], &met[0], 0)
    cdef Py_ssize_t i, node, first, edge, vacant = 0
    cdef int32_t own, best
    cdef double price
    with nogil:
        for i in range(nodes.shape[0]):
            look_ahead(&starts[0], &targets[0], &weights[0], &nodes[i], nodes.shape[0] - i)
            node = nodes[i]
            is_stale[node] = False
            first = starts[node]
            own = communities[node]
            price = rate * degrees[node]
            count_edges(&tally, &targets[0] + first, &weights[0] + first,
                        starts[node + 1] - first, &communities[0])
            best = best_community(&tally, &volumes[0], own, degrees[node], price, ANY)
            volumes[own] -= degrees[node]
            if gain(sums[best], volumes[best], price) < 0:  # it is better off alone
                while vacant < volumes.shape[0] and volumes[vacant]:
                    vacant += 1
                if vacant < volumes.shape[0]:
                    best = vacant
            volumes[best] += degrees[node]
            clear(&tally)
            if best != own:
                communities[node] = best
                for edge in range(first, starts[node + 1]):
                    is_stale[targets[edge]] |= communities[targets[edge]] != best


def refine(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
           const edge_weight[::1] weights not None, const int64_t[::1] degrees not None,
           const int32_t[::1] order not None, double rate,
           const int32_t[::1] communities not None, int32_t[::1] pieces not None):
    """Grow connected pieces within the communities: each node that is still alone may join one."""
    cdef Py_ssize_t n = degrees.shape[0], i, node, edge
    cdef int64_t[::1] sums = np.zeros(n, np.int64), volumes = np.empty(n, np.int64)
    cdef int32_t[::1] met = np.empty(n + 1, np.int32)
    cdef Tally tally = Tally(&sums[0], &met[0], 0)
    cdef int32_t best, community
    with nogil:
        for i in range(n):
            pieces[order[i]] = i
            volumes[i] = degrees[order[i]]
        for i in range(n):
            look_ahead(&starts[0], &targets[0], &weights[0], &order[i], n - i)
            node = order[i]
            if volumes[i] != degrees[node]:
                continue
            community = communities[node]
            for edge in range(starts[node], starts[node + 1]):
                if communities[targets[edge]] == community:
                    count_edge(&tally, pieces[targets[edge]], weights[edge])
            best = best_community(&tally, &volumes[0], i, degrees[node], rate * degrees[node], ANY)
            clear(&tally)
            volumes[i] -= degrees[node]
            volumes[best] += degrees[node]
            pieces[node] = best


def contract(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
             const edge_weight[::1] weights not None, const int32_t[::1] pieces not None,
             const int32_t[::1] members not None, const int64_t[::1] bounds not None,
             Py_ssize_t start, Py_ssize_t stop, int64_t[::1] new_counts not None,
             int32_t[::1] new_targets not None, int64_t[::1] new_weights not None):
    """Write the edges of pieces start..stop, and return their number.

    Piece p has the nodes `members[bounds[p]:bounds[p + 1]]`.
    """
    cdef int64_t[::1] sums = np.zeros(bounds.shape[0], np.int64)
    cdef int32_t[::1] met = np.empty(bounds.shape[0], np.int32)
    cdef Tally tally = Tally(&sums[0], &met[0], 0)
    cdef Py_ssize_t piece, i, first, before, count = 0
    with nogil:
        for piece in range(start, stop):
            for i in range(bounds[piece], bounds[piece + 1]):
                look_ahead(&starts[0], &targets[0], &weights[0], &members[i], members.shape[0] - i)
                first = starts[members[i]]
                count_edges(&tally, &targets[0] + first, &weights[0] + first,
                            starts[members[i] + 1] - first, &pieces[0])
            before = count
            for i in range(tally.n_met):
                if met[i] != piece:
                    new_targets[count] = met[i]
                    new_weights[count] = sums[met[i]]
                    count += 1
            new_counts[piece] = count - before
            clear(&tally)
    return count

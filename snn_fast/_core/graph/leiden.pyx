# The three steps of the Leiden algorithm (Traag, Waltman and van Eck, 2019), on one level.
#
# Nodes take their turns in order, and nothing depends on the order of a node's edges. Refinement
# takes the best merge, not a random good one. `rate` is the resolution over all volume.
# A node's edges leave out the one to itself.

from libc.stdint cimport int32_t, int64_t

from ..compiler cimport prefetch
from .moves cimport ANY, Tally, best_community, clear, count_edges, edge_weight, gain

import numpy as np

cdef double TRUSTED = 0.5  # of a lead; the rest allows for the drift of volumes

cdef enum:
    AHEAD = 4  # nodes
    LINE = 16  # targets in a cache line


cdef inline void look_ahead(const int64_t* starts, const int32_t* targets,
                            const edge_weight* weights, const int32_t* nodes,
                            Py_ssize_t n_left) noexcept nogil:
    """Ask for the edges of the nodes that come next, which may lie anywhere."""
    if n_left <= 2 * AHEAD:
        return
    prefetch(&starts[nodes[2 * AHEAD]])
    cdef Py_ssize_t edge = starts[nodes[AHEAD]]
    while edge < starts[nodes[AHEAD] + 1]:
        prefetch(&targets[edge])
        prefetch(&weights[edge])
        edge += LINE


cdef inline double lead_of(const Tally* tally, const int64_t* volumes, int32_t best,
                           double price) noexcept nogil:
    cdef double second = 0  # of being alone
    cdef Py_ssize_t i
    for i in range(tally.n_met):
        if tally.met[i] != best:
            second = max(second, gain(tally.sums[tally.met[i]], volumes[tally.met[i]], price))
    return max(gain(tally.sums[best], volumes[best], price) - second, 0.0)


def move_nodes(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
               const edge_weight[::1] weights not None, const int64_t[::1] degrees not None,
               const int32_t[::1] nodes not None, double rate, int32_t[::1] communities not None,
               int64_t[::1] volumes not None, float[::1] leads not None):
    """Move each of these nodes in turn.

    A node's lead is how much better its community was than any other, less what its neighbours'
    moves have since taken from that. It needs no second look until that is below 0.
    """
    cdef int64_t[::1] sums = np.zeros(degrees.shape[0], np.int64)
    cdef int32_t[::1] met = np.empty(degrees.shape[0] + 1, np.int32)
    cdef Tally tally = Tally(&sums[0], &met[0], 0)
    cdef Py_ssize_t i, node, first, edge, vacant = 0
    cdef int32_t own, best, theirs
    cdef double price
    with nogil:
        for i in range(nodes.shape[0]):
            look_ahead(&starts[0], &targets[0], &weights[0], &nodes[i], nodes.shape[0] - i)
            node = nodes[i]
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
            leads[node] = TRUSTED * lead_of(&tally, &volumes[0], best, price)
            volumes[best] += degrees[node]
            clear(&tally)
            if best == own:
                continue
            communities[node] = best
            for edge in range(first, starts[node + 1]):
                theirs = communities[targets[edge]]
                leads[targets[edge]] -= weights[edge] * ((theirs != best) + (theirs == own))


def refine(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
           const edge_weight[::1] weights not None, const int64_t[::1] degrees not None,
           double rate, const int32_t[::1] communities not None, int32_t[::1] pieces not None):
    """Grow connected pieces within the communities: each node that is still alone may join one.

    At first each node is the piece of its own number.
    """
    cdef Py_ssize_t n = degrees.shape[0], i, node, first
    cdef int64_t[::1] sums = np.zeros(n, np.int64), volumes = np.array(degrees)
    cdef int32_t[::1] met = np.empty(n + 1, np.int32)
    cdef Tally tally = Tally(&sums[0], &met[0], 0)
    cdef int32_t best
    with nogil:
        for node in range(n):
            if volumes[node] != degrees[node]:
                continue
            first = starts[node]
            count_edges(&tally, &targets[0] + first, &weights[0] + first,
                        starts[node + 1] - first, &pieces[0])
            for i in range(tally.n_met):  # to join another community's piece gains nothing
                sums[met[i]] *= communities[met[i]] == communities[node]
            best = best_community(&tally, &volumes[0], node, degrees[node], rate * degrees[node],
                                  ANY)
            clear(&tally)
            volumes[node] -= degrees[node]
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

# Synchronous local moves, in which every point chooses by what the others were before the round.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from .strength cimport rows_of


def count_ends(const int32_t[:, ::1] pairs not None, const uint16_t[::1] strengths not None,
               const int32_t[::1] groups not None, int64_t[::1] counts not None):
    """Count each point's links within its group, for the points that `counts` covers."""
    cdef Py_ssize_t i, side
    with nogil:
        for i in range(pairs.shape[0]):
            if strengths[i] and groups[pairs[i, 0]] == groups[pairs[i, 1]]:
                for side in range(2):
                    if pairs[i, side] < counts.shape[0]:
                        counts[pairs[i, side]] += 1


def fill_edges(const int32_t[:, ::1] pairs not None, const uint16_t[::1] strengths not None,
               const int32_t[::1] groups not None, const int64_t[::1] point_weights,
               int64_t[::1] places not None, int32_t[::1] targets not None,
               int32_t[::1] weights not None):
    """Write those links at each end's next place."""
    cdef const int64_t* rows = &point_weights[0] if point_weights is not None else NULL
    cdef Py_ssize_t i, side
    cdef int32_t point
    with nogil:
        for i in range(pairs.shape[0]):
            if strengths[i] and groups[pairs[i, 0]] == groups[pairs[i, 1]]:
                for side in range(2):
                    point = pairs[i, side]
                    if point < places.shape[0]:
                        targets[places[point]] = pairs[i, 1 - side]
                        weights[places[point]] = strengths[i] * rows_of(&pairs[i, 0], rows)
                        places[point] += 1


def sum_edges(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
              const int32_t[::1] weights not None, const int32_t[::1] labels,
              int64_t[::1] totals not None, Py_ssize_t start, Py_ssize_t stop):
    """The weight of each node's edges or, given labels, of those that lead to another label."""
    cdef bint only_crossing = labels is not None
    cdef Py_ssize_t node, edge
    cdef int64_t total
    with nogil:
        for node in range(start, stop):
            total = 0
            for edge in range(starts[node], starts[node + 1]):
                if not only_crossing or labels[targets[edge]] != labels[node]:
                    total += weights[edge]
            totals[node] = total


def choose_leaders(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
                   const int32_t[::1] weights not None, const int64_t[::1] degrees not None,
                   const uint64_t[::1] ranks not None, const int32_t[::1] communities not None,
                   const int64_t[::1] volumes not None, double rate, bint to_larger,
                   int64_t[::1] sums not None, int32_t[::1] met not None,
                   int32_t[::1] leaders not None, Py_ssize_t start, Py_ssize_t stop):
    """Give each point itself, or its strongest neighbour in the community that it should join.

    Points move only to larger communities or only to the others, so that two never swap. `rate`
    is the resolution over all volume. `sums` has a zero for each community and is left that way,
    and `met` has one more place. No choice depends on how communities are numbered.
    """
    cdef Tally tally = Tally(&sums[0], &met[0], 0)
    cdef Heading heading = LARGER if to_larger else NOT_LARGER
    cdef Py_ssize_t point, first, edge
    cdef int32_t own, best, other, leader, strongest
    cdef double price, most
    with nogil:
        for point in range(start, stop):
            first = starts[point]
            own = communities[point]
            price = rate * degrees[point]
            count_edges(&tally, &targets[0] + first, &weights[0] + first,
                        starts[point + 1] - first, &communities[0])
            best = best_community(&tally, &volumes[0], own, degrees[point], price, heading)
            leader = point
            most = gain(sums[best], volumes[best], price)
            if best != own and most > 0:  # a crowded community drives nobody across a gap
                strongest = 0
                for edge in range(first, starts[point + 1]):
                    other = communities[targets[edge]]
                    if other == own or gain(sums[other], volumes[other], price) != most:
                        continue
                    if not may_head(heading, volumes[other], volumes[own]):
                        continue
                    if weights[edge] > strongest or (
                        weights[edge] == strongest and ranks[targets[edge]] < ranks[leader]
                    ):
                        leader = targets[edge]
                        strongest = weights[edge]
            leaders[point] = leader
            clear(&tally)

# Every pair of points whose lists have a point in common. Here each list holds its own point too.

from libc.stdint cimport int32_t, int64_t

from ..compiler cimport prefetch
from .overlap cimport jaccard

cdef enum:
    UNIT = 1 << 16  # a Jaccard index of 1, as a weight
    AHEAD = 6  # entries
    LINE = 16  # points in a cache line


def join_sharers(const int64_t[::1] member_starts not None, const int32_t[::1] members not None,
                 const int64_t[::1] holder_starts not None, const int32_t[::1] holders not None,
                 const int32_t[::1] sizes not None, double least_share, Py_ssize_t start,
                 Py_ssize_t stop, int32_t[::1] tally not None, int64_t[::1] counts not None,
                 int32_t[::1] targets not None, int32_t[::1] common not None):
    """Write the edges of points start..stop, with the number in common, and return how many.

    `holders` has the lists that hold each point. `tally` has a zero for every point, and is left
    that way. `targets` needs room for all that these points meet, and one more.
    """
    cdef Py_ssize_t point, entry, i, n_met, first, count = 0
    cdef int32_t other, shared, fewest
    cdef int32_t* met
    cdef const int32_t* ahead
    cdef Py_ssize_t last = members.shape[0] - 1
    with nogil:
        for point in range(start, stop):
            first = count
            met = &targets[first]
            n_met = 0
            for entry in range(member_starts[point], member_starts[point + 1]):
                # The lists that come next lie anywhere in memory.
                prefetch(&holder_starts[members[min(entry + 2 * AHEAD, last)]])
                ahead = &holders[holder_starts[members[min(entry + AHEAD, last)]]]
                prefetch(ahead)
                prefetch(ahead + LINE)
                for i in range(holder_starts[members[entry]], holder_starts[members[entry] + 1]):
                    other = holders[i]
                    met[n_met] = other
                    n_met += tally[other] == 0  # with no branch, which would be a coin toss
                    tally[other] += 1
            tally[point] = 0
            fewest = max(<int32_t>(least_share * (sizes[point] + 1)), 1)
            for i in range(n_met):
                other = met[i]
                targets[count] = other
                common[count] = tally[other]
                count += tally[other] >= fewest
                tally[other] = 0
            n_met = count
            count = first
            for i in range(first, n_met):
                other = targets[i]
                shared = common[i]
                targets[count] = other
                common[count] = shared
                count += jaccard(shared, sizes[point], sizes[other]) >= least_share
            counts[point] = count - first
    return count


def weigh_sharers(const int64_t[::1] starts not None, const int32_t[::1] targets not None,
                  const int32_t[::1] sizes not None, int32_t[::1] common not None,
                  Py_ssize_t start, Py_ssize_t stop):
    """Turn the numbers in common into Jaccard indices in fixed point."""
    cdef Py_ssize_t point, edge
    cdef double share
    with nogil:
        for point in range(start, stop):
            for edge in range(starts[point], starts[point + 1]):
                share = jaccard(common[edge], sizes[point], sizes[targets[edge]])
                common[edge] = <int32_t>(UNIT * share + 0.5)

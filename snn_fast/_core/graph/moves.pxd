# One local move: the community that a node would add most modularity to. The hierarchy makes
# these in synchronous rounds, and Leiden one after another.
#
# Weights are positive whole numbers, so no sum depends on the order of a node's edges.

from libc.stdint cimport int32_t, int64_t

ctypedef fused edge_weight:
    int32_t
    int64_t

cdef enum Heading:  # the communities that a node may move to, by their volume beside its own's
    ANY
    LARGER
    NOT_LARGER

cdef struct Tally:  # of one node's edges, by community
    int64_t* sums  # for every community; zeros between nodes
    int32_t* met
    Py_ssize_t n_met


cdef inline void count_edge(Tally* tally, int32_t community, int64_t weight) noexcept nogil:
    tally.met[tally.n_met] = community
    tally.n_met += tally.sums[community] == 0  # with no branch, which would often be mispredicted
    tally.sums[community] += weight


cdef inline void count_edges(Tally* tally, const int32_t* targets, const edge_weight* weights,
                             Py_ssize_t count, const int32_t* communities) noexcept nogil:
    cdef Tally local = tally[0]  # which stays in registers
    cdef Py_ssize_t edge
    for edge in range(count):
        count_edge(&local, communities[targets[edge]], weights[edge])
    tally.n_met = local.n_met


cdef inline void clear(Tally* tally) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(tally.n_met):
        tally.sums[tally.met[i]] = 0
    tally.n_met = 0


cdef inline double gain(int64_t weight, int64_t volume, double price) noexcept nogil:
    """`price` is the resolution times the node's share of all volume."""
    return weight - price * volume


cdef inline bint may_head(Heading heading, int64_t volume, int64_t own_volume) noexcept nogil:
    return heading == ANY or (volume > own_volume) == (heading == LARGER)


cdef inline int32_t best_community(const Tally* tally, const int64_t* volumes, int32_t own,
                                   int64_t degree, double price, Heading heading) noexcept nogil:
    """A node stays unless it gains by moving. Of equal others, the lowest wins."""
    cdef double offered, most = gain(tally.sums[own], volumes[own] - degree, price)
    cdef int32_t community, best = own
    cdef Py_ssize_t i
    for i in range(tally.n_met):
        community = tally.met[i]
        offered = gain(tally.sums[community], volumes[community], price)
        if offered < most or community == own:
            continue
        if not may_head(heading, volumes[community], volumes[own]):
            continue
        if offered > most or (best != own and community < best):
            most = offered
            best = community
    return best

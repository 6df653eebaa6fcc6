# From links to components, and from components to labels.
#
# A link is a row of `pairs`: two points and the number of neighbours that they share, which is
# negative where they are not mutual. `rings` is the paper's array C, in three rows: each point's
# label, the next point on its cluster's circular list, and, by label, the cluster's size.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from .overlap cimport jaccard, overlap
from .rings cimport merge_rings

cdef enum:
    NOISE = -1
    # As a partial label: a row that is a cluster by itself. As a number: none given yet.
    FRESH = -2


cdef inline int64_t bits_of(double value) noexcept nogil:
    """They order as values that are not negative do."""
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


def overlaps(const int32_t[:, ::1] pairs not None, const int32_t[::1] counts not None,
             double[::1] out not None):
    cdef Py_ssize_t i
    with nogil:
        for i in range(pairs.shape[0]):
            out[i] = overlap(pairs[i, 2], counts[pairs[i, 0]], counts[pairs[i, 1]])


def jaccards(const int32_t[::1] common not None, const int32_t[::1] sizes not None,
             const int32_t[::1] other_sizes not None, double[::1] out not None):
    cdef Py_ssize_t i
    with nogil:
        for i in range(common.shape[0]):
            out[i] = jaccard(common[i], sizes[i], other_sizes[i])


def keep_linked(int32_t[:, ::1] pairs not None, double[::1] lengths,
                const int32_t[::1] counts not None, int32_t min_shared, double min_overlap):
    """Move the mutual pairs that share enough to the front, and return their number."""
    cdef Py_ssize_t pair, n_kept = 0
    cdef int32_t a, b, shared
    cdef bint linked, with_lengths = lengths is not None
    with nogil:
        for pair in range(pairs.shape[0]):
            a, b, shared = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
            linked = shared >= min_shared
            if min_overlap > 0:
                linked &= overlap(shared, counts[a], counts[b]) >= min_overlap
            pairs[n_kept, 0], pairs[n_kept, 1], pairs[n_kept, 2] = a, b, shared
            if with_lengths:
                lengths[n_kept] = lengths[pair]
            n_kept += linked
    return n_kept


def start_rings(int32_t[:, ::1] rings not None, Py_ssize_t start, Py_ssize_t stop):
    cdef Py_ssize_t point
    with nogil:
        for point in range(start, stop):
            rings[0, point], rings[1, point], rings[2, point] = point, point, 1


def merge(int32_t[:, ::1] rings not None, const int32_t[:, ::1] pairs not None):
    """Merge the clusters of each pair. Calls that touch different clusters may run at once."""
    cdef Py_ssize_t pair
    with nogil:
        for pair in range(pairs.shape[0]):
            merge_rings(&rings[0, 0], rings.shape[1], pairs[pair, 0], pairs[pair, 1])


def tally(const int32_t[::1] labels not None, const int64_t[::1] weights,
          int64_t[::1] totals not None):
    """Add each weight, or 1, to its label's total. Negative labels have none."""
    cdef Py_ssize_t i
    cdef int32_t label = -1
    cdef int64_t run = 0  # neighbours in order mostly share a label
    cdef bint weighted = weights is not None
    with nogil:
        for i in range(labels.shape[0]):
            if labels[i] != label:
                if label >= 0:
                    totals[label] += run
                label, run = labels[i], 0
            run += weights[i] if weighted else 1
        if label >= 0:
            totals[label] += run


def relabel(const int32_t[::1] partial not None, const int32_t[::1] roots,
            int32_t[::1] numbers not None, int64_t n_given, bint keep_singles,
            int32_t[::1] out not None):
    """Number clusters in the order in which they appear, and return how many now have a number.

    `roots`, if given, maps partial labels to clusters. `numbers` has each cluster's number so far.
    """
    cdef Py_ssize_t i
    cdef int32_t label
    cdef bint mapped = roots is not None
    with nogil:
        for i in range(partial.shape[0]):
            label = partial[i]
            if label >= 0:
                label = roots[label] if mapped else label
                if numbers[label] == FRESH:
                    numbers[label] = n_given
                    n_given += 1
                out[i] = numbers[label]
            elif label == FRESH and keep_singles:
                out[i] = n_given
                n_given += 1
            else:
                out[i] = NOISE
    return n_given


def add_linked_rows(const int32_t[:, ::1] pairs not None, const int64_t[::1] weights not None,
                    int64_t[::1] totals not None):
    """Add to each point the rows of the points that it is linked to."""
    cdef Py_ssize_t pair
    with nogil:
        for pair in range(pairs.shape[0]):
            totals[pairs[pair, 0]] += weights[pairs[pair, 1]]
            totals[pairs[pair, 1]] += weights[pairs[pair, 0]]


def choose_parents(const int32_t[:, ::1] pairs not None, const double[::1] lengths not None,
                   const int32_t[::1] heights not None, const uint64_t[::1] ranks not None,
                   int32_t[::1] parents not None, int64_t[:, ::1] best not None):
    """Give each point the higher mutual neighbour that shares most, then is nearest.

    Ranks settle what ties remain. A row of `best` starts out as zeros, and holds the parent's
    share, and its length as bits, which are compared and chosen with no branch.
    """
    cdef Py_ssize_t pair
    cdef int32_t low, high, swap, shared
    cdef int64_t share, length, better
    with nogil:
        for pair in range(pairs.shape[0]):
            low, high, shared = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
            swap = heights[low] > heights[high]
            if heights[low] == heights[high]:
                continue
            swap = (low ^ high) & -swap
            low, high = low ^ swap, high ^ swap
            share = shared + 1
            share |= shared >> 31  # -1 where the two are not mutual
            length = bits_of(lengths[pair])
            better = (share > best[low, 0]) | (share == best[low, 0]) & (length < best[low, 1])
            if not (share ^ best[low, 0]) | (length ^ best[low, 1]):
                better = ranks[high] < ranks[parents[low]]
            parents[low] ^= (parents[low] ^ high) & -better
            best[low, 0] = max(best[low, 0], share)
            best[low, 1] ^= (best[low, 1] ^ length) & -better


def fill_quotas(const int64_t[::1] order not None, const int32_t[::1] labels not None,
                const int32_t[::1] points not None, int64_t[::1] quotas not None,
                uint8_t[::1] chosen not None):
    """Go through the rows in this order, and choose distinct points until each label has enough."""
    cdef uint8_t[::1] taken = bytearray(order.shape[0])
    cdef Py_ssize_t i, row
    with nogil:
        for i in range(order.shape[0]):
            row = order[i]
            if labels[row] >= 0 and quotas[labels[row]] and not taken[points[row]]:
                chosen[row] = taken[points[row]] = True
                quotas[labels[row]] -= 1

# What a list's distances say of its point, and how strongly each link holds.
#
# A link is a row of `pairs`, as in linking.pyx. Its strength is in fixed point, so every sum of
# strengths is exact and its order does not matter. A strength of 0 is no link at all.

from libc.math cimport INFINITY, exp, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from .strength cimport FULL, rows_of

cdef enum:
    NEAR = 7  # the neighbours that set a point's scale, so a group of 8 sets its own
    TIED = 4
    HORIZON = 4  # in scales beyond the nearest: what lies farther is across a gap
    STEPS = 384  # of the decay's table, in one scale
    DECAY_SIZE = 4096
    LEAST_CLIMBED = FULL >> 10  # no point climbs across a gap
    LEAST_SEEDED = FULL * 9 // 10

FULL_STRENGTH = FULL
NEAR_NEIGHBORS = NEAR

# A table rounds alike on every CPU, and is quicker than the function.
cdef float DECAY[DECAY_SIZE]
cdef int step
for step in range(DECAY_SIZE):
    DECAY[step] = exp(-step / <double>STEPS)


cdef inline double length_of(double distance, bint squared) noexcept nogil:
    """Half a squared length, such as a cosine distance, becomes the length."""
    return sqrt(2 * distance) if squared else distance


cdef inline double scale_of(const double* distances, Py_ssize_t count,
                            bint squared) noexcept nogil:
    """How far beyond the nearest neighbour the next few lie."""
    cdef double nearest = length_of(distances[0], squared), total = 0
    cdef Py_ssize_t i, n_near = min(count, <Py_ssize_t>NEAR)
    for i in range(1, n_near):
        total += length_of(distances[i], squared) - nearest
    cdef double scale = 1.25 * total / max(n_near - 1, 1)
    # Where the first few tie, as on a lattice, the next step out must not pass for a gap.
    if length_of(distances[min(count, <Py_ssize_t>TIED) - 1], squared) <= (1 + 1e-6) * nearest:
        return max(scale, nearest / 4)
    return scale


cdef inline double rim_of(const double* distances, Py_ssize_t count, bint squared) noexcept nogil:
    """The last length, or half a step beyond it on a lattice's list of just two full shells."""
    cdef double first = distances[0], last = distances[count - 1]
    cdef Py_ssize_t n_inner = 0
    while n_inner < count and distances[n_inner] <= (1 + 1e-6) * first:
        n_inner += 1
    if TIED <= n_inner < count <= 3 * n_inner and distances[n_inner] >= (1 - 1e-6) * last:
        return 1.5 * length_of(last, squared) - 0.5 * length_of(first, squared)
    return length_of(last, squared)


def describe_lists(const int64_t[::1] starts not None, const int32_t[::1] counts not None,
                   const double[::1] distances not None, const int64_t[::1] weights not None,
                   const int64_t[::1] listed_weights, Py_ssize_t k, double max_distance,
                   bint squared, double[::1] spreads not None, double[::1] masses not None,
                   double[::1] evenness not None, double[::1] nearest not None,
                   double[::1] scales not None, Py_ssize_t start, Py_ssize_t stop):
    """Describe lists start..stop. `listed_weights` lies beside `distances`.

    The spread is the mean length on a list, where neighbours that δ cut off count at δ. The mass
    is the mean rows of the point and those it lists. The evenness is the mean length over the
    last, among the neighbours on this side of any gap.
    """
    cdef bint weighted = listed_weights is not None
    cdef double limit = length_of(max_distance, squared)
    cdef Py_ssize_t point, first, entry, count, n_missing, n_seen
    cdef double length, horizon, total, total_seen, last_seen
    cdef int64_t rows
    with nogil:
        for point in range(start, stop):
            first = starts[point]
            count = counts[point]
            nearest[point] = scales[point] = 0
            if count:
                nearest[point] = length_of(distances[first], squared)
                scales[point] = scale_of(&distances[first], count, squared)
            horizon = nearest[point] + HORIZON * scales[point]
            total = total_seen = last_seen = 0
            n_seen = 0
            rows = weights[point]
            for entry in range(first, first + count):
                length = length_of(distances[entry], squared)
                total += length
                rows += listed_weights[entry] if weighted else 1
                if length <= horizon:
                    total_seen = total
                    last_seen = length
                    n_seen += 1
            if n_seen == count and count > 1:
                last_seen = rim_of(&distances[first], count, squared)
            n_missing = k - count if count < k and limit < INFINITY else 0
            if n_missing:
                total += n_missing * limit
                total_seen = total
                last_seen = limit
                n_seen = k
            spreads[point] = total / max(count + n_missing, 1)
            masses[point] = rows / (count + 1.0)
            evenness[point] = total_seen / n_seen / last_seen if last_seen > 0 else 1


cdef inline float pull(double beyond, double scale) noexcept nogil:
    """How strongly a point holds a neighbour that is so far beyond its nearest."""
    if beyond <= 0:
        return 1
    return DECAY[<Py_ssize_t>min(STEPS * (beyond / scale) + 0.5, DECAY_SIZE - 1.0)]


def weigh_links(const int32_t[:, ::1] pairs not None, const double[::1] distances not None,
                const double[::1] nearest not None, const double[::1] scales not None,
                bint squared, double ceiling, uint16_t[::1] strengths not None):
    """A link holds if either end that lists the other does. One at the ceiling is no link."""
    cdef Py_ssize_t i
    cdef int32_t owner, other
    cdef double length
    cdef float there, back
    with nogil:
        for i in range(pairs.shape[0]):
            owner = pairs[i, 0]
            other = pairs[i, 1]
            length = length_of(distances[i], squared)
            there = pull(length - nearest[owner], scales[owner])
            back = pull(length - nearest[other], scales[other]) * (pairs[i, 2] >= 0)
            strengths[i] = max(<int>((there + back - there * back) * FULL + 0.5), 1)
            if distances[i] >= ceiling:
                strengths[i] = 0


def add_strengths(const int32_t[:, ::1] pairs not None, const uint16_t[::1] strengths not None,
                  const int64_t[::1] weights, const int32_t[::1] labels,
                  int64_t[::1] totals not None):
    """Add each link's strength to both its ends or, given labels, to ends whose labels differ."""
    cdef const int64_t* rows = &weights[0] if weights is not None else NULL
    cdef bint only_crossing = labels is not None
    cdef Py_ssize_t i
    cdef int64_t strength
    with nogil:
        for i in range(pairs.shape[0]):
            if only_crossing and labels[pairs[i, 0]] == labels[pairs[i, 1]]:
                continue
            strength = strengths[i] * rows_of(&pairs[i, 0], rows)
            totals[pairs[i, 0]] += strength
            totals[pairs[i, 1]] += strength


cdef inline bint is_above(int32_t a, int32_t b, const int32_t* heights,
                          const uint64_t* ranks) noexcept nogil:
    if heights[a] == heights[b]:
        return ranks[a] < ranks[b]
    return heights[a] > heights[b]


def climb(const int32_t[:, ::1] pairs not None, const uint16_t[::1] strengths not None,
          const int32_t[::1] heights not None, const uint64_t[::1] ranks not None,
          const int32_t[::1] groups, int32_t[::1] parents not None, int32_t[::1] holds not None):
    """Give each point the higher mutual neighbour that shares most, then is most strongly linked.

    Given groups, it is instead the strongest in the group, if that is of nearly full strength.
    Ties go to the highest. `holds` starts out as zeros.
    """
    cdef bint is_seeding = groups is not None
    cdef Py_ssize_t i
    cdef int32_t low, high, swap, shared, hold, better
    with nogil:
        for i in range(pairs.shape[0]):
            # Which end is lower, and whether its link is the best so far, are coin tosses:
            # branches here would cost more than all the rest.
            low = pairs[i, 0]
            high = pairs[i, 1]
            swap = (low ^ high) & -<int32_t>is_above(low, high, &heights[0], &ranks[0])
            low ^= swap
            high ^= swap
            shared = min(pairs[i, 2], 0x7FFF)  # negative unless mutual, as the hold then is
            if is_seeding:
                if strengths[i] < LEAST_SEEDED or groups[low] != groups[high]:
                    continue
                hold = strengths[i] << 16 | shared
            else:
                hold = max(shared, -1) * 0x10000 | strengths[i]
                hold |= -<int32_t>(strengths[i] < LEAST_CLIMBED)
            better = hold > holds[low]
            if hold == holds[low]:
                better = is_above(high, parents[low], &heights[0], &ranks[0])
            parents[low] ^= (parents[low] ^ high) & -better
            holds[low] = max(holds[low], hold)

# The automatic rule's counting: densities, the basins around their peaks, and the borders between.
#
# Heights are log densities in fixed point, so every sum is exact and its order does not matter.
# `Basin` and `Border` are laid out as the dtypes of the same names in clustering/peaks.py.

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

cdef enum:
    UNIT = 1 << 16  # of height: a factor of e in density
    MUTUAL = 16  # the weight of a mutual link, where a one-way link has 1
    MOST_ROWS = 1 << 16  # that count toward a link, which keeps the sums within 64 bits
    ONE_WAY_DROP = 2 * UNIT

HEIGHT_UNIT = UNIT

cdef struct Basin:
    int64_t rows
    int64_t total_height  # over rows
    int64_t volume  # the weight of its points' links
    uint64_t rank  # the least of its points' ranks
    double best_score
    int64_t best  # its strongest border, plus one
    int32_t size  # in points
    int32_t peak

cdef struct Border:
    int64_t weight
    int64_t total_level  # weighted
    int32_t first
    int32_t second
    int32_t top_level
    int32_t following  # on its chain in the hash table, plus one


def describe_lists(const int64_t[::1] starts not None, const int32_t[::1] counts not None,
                   const double[::1] distances not None, const int64_t[::1] weights not None,
                   const int64_t[::1] listed_weights, Py_ssize_t k, double max_distance,
                   double[:, ::1] out not None, Py_ssize_t start, Py_ssize_t stop):
    """Write each point's spread, the mean rows over it and its list, and its list's evenness.

    The spread is the mean distance on the list, where neighbours that δ cut off count at δ.
    The evenness is the spread over the last distance. `listed_weights` lies beside `distances`.
    """
    cdef Py_ssize_t point, entry, count, missing
    cdef double total, last
    cdef int64_t rows
    cdef bint weighted = listed_weights is not None
    with nogil:
        for point in range(start, stop):
            count, total, last = counts[point], 0, 0
            rows = weights[point] + (0 if weighted else count)
            for entry in range(starts[point], starts[point] + count):
                last = distances[entry]
                total += last
                rows += listed_weights[entry] if weighted else 0
            missing = k - count if count < k and max_distance < INFINITY else 0
            if missing:
                total, last = total + missing * max_distance, max_distance
            total /= max(count + missing, 1)
            out[0, point], out[1, point] = total, rows / (count + 1.0)
            out[2, point] = total / last if last > 0 else 1


cdef inline int64_t weight_of(const int32_t* pair, const int64_t* rows) noexcept nogil:
    """A link stands for as many as its lighter end has rows."""
    cdef int64_t weight = MUTUAL if pair[2] >= 0 else 1
    return weight * min(rows[pair[0]], rows[pair[1]], MOST_ROWS) if rows else weight


def add_volumes(const int32_t[:, ::1] pairs not None, const int64_t[::1] weights,
                int64_t[::1] volumes not None):
    cdef const int64_t* rows = &weights[0] if weights is not None else NULL
    cdef Py_ssize_t pair
    cdef int64_t weight
    with nogil:
        for pair in range(pairs.shape[0]):
            weight = weight_of(&pairs[pair, 0], rows)
            volumes[pairs[pair, 0]] += weight
            volumes[pairs[pair, 1]] += weight


cdef inline void absorb(Basin* basin, const Basin* other) noexcept nogil:
    if not basin.size:
        basin.peak, basin.rank = other.peak, other.rank
    basin.peak, basin.rank = max(basin.peak, other.peak), min(basin.rank, other.rank)
    basin.size += other.size
    basin.rows += other.rows
    basin.total_height += other.total_height
    basin.volume += other.volume


def gather_points(const int32_t[::1] labels not None, const int32_t[::1] heights not None,
                  const int64_t[::1] weights not None, const int64_t[::1] volumes not None,
                  const uint64_t[::1] ranks not None, Basin[::1] basins not None):
    """Add each point to its basin. Basins start out as zeros."""
    cdef Py_ssize_t point
    cdef Basin single
    with nogil:
        for point in range(labels.shape[0]):
            single = Basin(weights[point], weights[point] * heights[point], volumes[point],
                           ranks[point], 0, 0, 1, heights[point])
            absorb(&basins[labels[point]], &single)


def gather_basins(const int32_t[::1] labels not None, const Basin[::1] parts not None,
                  Basin[::1] basins not None):
    cdef Py_ssize_t part
    with nogil:
        for part in range(labels.shape[0]):
            absorb(&basins[labels[part]], &parts[part])


cdef inline Py_ssize_t add_border(int32_t* heads, Py_ssize_t mask, Border* borders,
                                  Py_ssize_t count, Border new) noexcept nogil:
    """Add to the border between the same two basins, or start one. Returns the new count."""
    new.first, new.second = min(new.first, new.second), max(new.first, new.second)
    # Near basins get near slots, which keeps a mapped table's pages few.
    cdef Py_ssize_t slot = (2 * <Py_ssize_t>new.first + (<uint32_t>new.second * 0x9E3779B1U >> 22))
    cdef Py_ssize_t number = heads[slot & mask]
    cdef Border* border
    while number:
        border = &borders[number - 1]
        if border.first == new.first and border.second == new.second:
            border.weight += new.weight
            border.total_level += new.total_level
            border.top_level = max(border.top_level, new.top_level)
            return count
        number = border.following
    new.following, heads[slot & mask] = heads[slot & mask], count + 1
    borders[count] = new
    return count + 1


def find_borders(const int32_t[:, ::1] pairs not None, const int32_t[::1] labels not None,
                 const int32_t[::1] heights not None, const int32_t[::1] counts not None,
                 const int64_t[::1] weights, const int32_t[::1] penalties not None,
                 int32_t[::1] heads not None, Border[::1] borders not None):
    """Sum up the links between basins, and return the number of borders.

    A link's level is its lower end's height, less a penalty for a low overlap: the difference
    of `penalties` at the overlap's two terms.
    """
    cdef const int64_t* rows = &weights[0] if weights is not None else NULL
    cdef Py_ssize_t crossing[256]
    cdef Py_ssize_t start = 0, pair, n_crossing, i, count = 0
    cdef int32_t a, b, shared, either, level
    cdef int64_t weight
    with nogil:
        while start < pairs.shape[0]:
            n_crossing = 0
            for pair in range(start, min(start + 256, pairs.shape[0])):
                crossing[n_crossing] = pair
                n_crossing += labels[pairs[pair, 0]] != labels[pairs[pair, 1]]
            for i in range(n_crossing):
                a, b, shared = pairs[crossing[i], 0], pairs[crossing[i], 1], pairs[crossing[i], 2]
                level, weight = min(heights[a], heights[b]), weight_of(&pairs[crossing[i], 0], rows)
                if shared >= 0:
                    either = counts[a] + counts[b] - shared
                    level -= max(penalties[either] - penalties[shared + 2], 0)
                else:
                    level -= ONE_WAY_DROP
                count = add_border(&heads[0], heads.shape[0] - 1, &borders[0], count,
                                   Border(weight, weight * level, labels[a], labels[b], level, 0))
            start += 256
    return count


def gather_borders(const Border[::1] old not None, const int32_t[::1] labels not None,
                   int32_t[::1] heads not None, Border[::1] borders not None, Py_ssize_t count):
    """Carry borders over to merged basins, and return the number that there are so far."""
    cdef Py_ssize_t i
    cdef Border border
    with nogil:
        for i in range(old.shape[0]):
            border = old[i]
            border.first, border.second = labels[border.first], labels[border.second]
            if border.first != border.second:
                count = add_border(&heads[0], heads.shape[0] - 1, &borders[0], count, border)
    return count


cdef inline double mean_height(const Basin* basin) noexcept nogil:
    return basin.total_height / <double>basin.rows / UNIT


cdef struct Settings:
    double k, min_rows, min_seal, seal_credit, min_depth, size_cost, noise_drop, foothill_dip


cdef inline bint is_foothill(const Basin* basin, const Basin* other, const Border* border,
                             const Settings* settings) noexcept nogil:
    """Whether a basin would be noise in the other, and no valley parts the two."""
    return (
        basin.rows >= settings.min_rows
        and mean_height(basin) < mean_height(other) - settings.noise_drop
        and mean_height(basin) < border.top_level / <double>UNIT + settings.foothill_dip
    )


def rank_borders(const Border[::1] borders not None, Basin[::1] basins not None,
                 Settings settings, Py_ssize_t start, Py_ssize_t stop):
    """Let each basin keep its strongest border.

    That is one to a basin whose foothill it is, then the highest and widest, then by rank.
    """
    cdef Py_ssize_t i, side
    cdef int32_t own, other
    cdef double strength, score
    cdef Basin* basin
    with nogil:
        for i in range(start, stop):
            strength = borders[i].top_level / <double>UNIT + log(borders[i].weight)
            for side in range(2):
                own = borders[i].second if side else borders[i].first
                other, basin = across(&borders[i], own), &basins[own]
                score = strength + 1e5 * is_foothill(basin, &basins[other], &borders[i], &settings)
                if not basin.best or score > basin.best_score or (
                    score == basin.best_score
                    and basins[other].rank < basins[across(&borders[basin.best - 1], own)].rank
                ):
                    basin.best, basin.best_score = i + 1, score


cdef inline int32_t across(const Border* border, int32_t own) noexcept nogil:
    return border.second if border.first == own else border.first


cdef bint stands_out(const Basin* basin, const Basin* other, const Border* border,
                     const Settings* settings) noexcept nogil:
    if basin.rows < settings.min_rows or is_foothill(basin, other, border, settings):
        return False
    if border.weight < MUTUAL:
        return True
    cdef double seal = log(basin.volume / <double>border.weight)
    cdef double summit = (basin.peak - border.top_level) / <double>UNIT
    cdef double rise = mean_height(basin) - border.total_level / <double>border.weight / UNIT
    return seal >= settings.min_seal and summit + rise + settings.seal_credit * seal >= (
        settings.min_depth + settings.size_cost * log(basin.size / settings.k)
    )


def find_merges(const Basin[::1] basins not None, const Border[::1] borders not None,
                Settings settings, Py_ssize_t start, Py_ssize_t stop,
                int32_t[:, ::1] pairs not None):
    """Pair each basin that does not stand out with the one across its strongest border."""
    cdef const Border* border
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(start, stop):
            if basins[i].best:
                border = &borders[basins[i].best - 1]
                pairs[count, 0], pairs[count, 1] = i, across(border, i)
                count += not stands_out(&basins[i], &basins[across(border, i)], border, &settings)
    return count

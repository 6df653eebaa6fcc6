# Groups of points, the borders between them, and which of them should merge.
#
# Heights are log densities in fixed point, so every sum is exact and its order does not matter.
# `Basin` and `Border` are laid out as the dtypes of the same names in graph/basins.py.

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from .strength cimport rows_of

cdef enum:
    UNIT = 1 << 16  # of height: a factor of e in density
    MUTUAL = 16  # the width that a mutual link gives a border, where a one-way link gives 1
    ONE_WAY_DROP = 2 * UNIT
    BATCH = 256

HEIGHT_UNIT = UNIT

cdef struct Basin:
    int64_t rows
    int64_t total_height  # over rows
    int64_t volume  # the strength of its points' links
    int64_t cut  # the strength of its borders
    uint64_t rank  # the least of its points' ranks
    double best_score
    int32_t best  # its best border, plus one
    int32_t size  # in points
    int32_t peak
    int32_t group  # the wider group that it belongs to

cdef struct Border:
    int64_t strength
    int64_t width
    int64_t total_level  # over the width
    int32_t first
    int32_t second
    int32_t top_level
    int32_t following  # on its chain in the hash table, plus one


cdef inline void absorb(Basin* basin, const Basin* other) noexcept nogil:
    if not basin.size:
        basin.peak = other.peak
        basin.rank = other.rank
        basin.group = other.group
    basin.peak = max(basin.peak, other.peak)
    basin.rank = min(basin.rank, other.rank)
    basin.size += other.size
    basin.rows += other.rows
    basin.total_height += other.total_height
    basin.volume += other.volume


def gather_points(const int32_t[::1] labels not None, const int32_t[::1] heights not None,
                  const int64_t[::1] weights not None, const int64_t[::1] volumes not None,
                  const uint64_t[::1] ranks not None, Basin[::1] basins not None):
    """Add each point to its basin, if it has one. Basins start out as zeros."""
    cdef Py_ssize_t point
    cdef Basin single
    single.size = 1
    single.group = 0
    with nogil:
        for point in range(labels.shape[0]):
            if labels[point] >= 0:
                single.rows = weights[point]
                single.total_height = weights[point] * heights[point]
                single.volume = volumes[point]
                single.rank = ranks[point]
                single.peak = heights[point]
                absorb(&basins[labels[point]], &single)


def gather_basins(const int32_t[::1] labels not None, const Basin[::1] pieces not None,
                  Basin[::1] basins not None):
    cdef Py_ssize_t piece
    with nogil:
        for piece in range(labels.shape[0]):
            if labels[piece] >= 0 and pieces[piece].size:
                absorb(&basins[labels[piece]], &pieces[piece])


cdef struct Table:
    int32_t* heads
    Py_ssize_t mask
    Py_ssize_t spacing  # slots for each basin


cdef inline Table table_of(int32_t[::1] heads, Py_ssize_t n_basins) noexcept:
    return Table(&heads[0], heads.shape[0] - 1, heads.shape[0] // (n_basins + 1) + 2)


cdef inline Py_ssize_t add_border(const Table* table, Border* borders, Py_ssize_t count,
                                  Border new) noexcept nogil:
    """Add to the border between the same two basins, or start one. Returns the new count."""
    new.first, new.second = min(new.first, new.second), max(new.first, new.second)
    # Near basins get near slots, which keeps a mapped table's pages few.
    cdef Py_ssize_t slot = table.spacing * new.first + (<uint32_t>new.second * 0x9E3779B1U >> 22)
    cdef int32_t* head = &table.heads[slot & table.mask]
    cdef Py_ssize_t number = head[0]
    cdef Border* border
    while number:
        border = &borders[number - 1]
        if border.first == new.first and border.second == new.second:
            border.strength += new.strength
            border.width += new.width
            border.total_level += new.total_level
            border.top_level = max(border.top_level, new.top_level)
            return count
        number = border.following
    new.following = head[0]
    head[0] = count + 1
    borders[count] = new
    return count + 1


def find_borders(const int32_t[:, ::1] pairs not None, const uint16_t[::1] strengths not None,
                 const int32_t[::1] labels not None, const int32_t[::1] heights not None,
                 const int32_t[::1] counts not None, const int64_t[::1] weights,
                 const int32_t[::1] penalties not None, Py_ssize_t n_basins,
                 int32_t[::1] heads not None, Border[::1] borders not None):
    """Sum up the links between basins, and return the number of borders.

    A link's level is its lower end's height, less a penalty for a low overlap: the difference
    of `penalties` at the overlap's two terms.
    """
    cdef const int64_t* rows = &weights[0] if weights is not None else NULL
    cdef Py_ssize_t crossing[BATCH]
    cdef Py_ssize_t start = 0, pair, n_crossing, i, count = 0
    cdef int32_t a, b, shared, either
    cdef Border new
    cdef Table table = table_of(heads, n_basins)
    with nogil:
        while start < pairs.shape[0]:
            n_crossing = 0
            for pair in range(start, min(start + BATCH, pairs.shape[0])):
                crossing[n_crossing] = pair
                n_crossing += labels[pairs[pair, 0]] != labels[pairs[pair, 1]]
            for i in range(n_crossing):
                pair = crossing[i]
                a, b, shared = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
                new.first = labels[a]
                new.second = labels[b]
                if not strengths[pair] or min(new.first, new.second) < 0:
                    continue
                new.width = rows_of(&pairs[pair, 0], rows)
                new.strength = strengths[pair] * new.width
                new.top_level = min(heights[a], heights[b])
                if shared >= 0:
                    either = counts[a] + counts[b] - shared
                    new.top_level -= max(penalties[either] - penalties[shared + 2], 0)
                    new.width *= MUTUAL
                else:
                    new.top_level -= ONE_WAY_DROP
                new.total_level = new.width * new.top_level
                count = add_border(&table, &borders[0], count, new)
            start += BATCH
    return count


def gather_borders(const Border[::1] old not None, const int32_t[::1] labels not None,
                   Py_ssize_t n_basins, int32_t[::1] heads not None,
                   Border[::1] borders not None, Py_ssize_t count):
    """Carry borders over to merged basins, and return the number that there are so far."""
    cdef Py_ssize_t i
    cdef Border border
    cdef Table table = table_of(heads, n_basins)
    with nogil:
        for i in range(old.shape[0]):
            border = old[i]
            border.first = labels[border.first]
            border.second = labels[border.second]
            if border.first != border.second and min(border.first, border.second) >= 0:
                count = add_border(&table, &borders[0], count, border)
    return count


cdef inline int32_t across(const Border* border, int32_t own) noexcept nogil:
    return border.second if border.first == own else border.first


cdef inline void offer(Basin* basins, const Border* borders, int32_t own, int32_t number,
                       double score) noexcept nogil:
    """Let a basin keep its best border. Ties go to the neighbour of the lower rank."""
    cdef Basin* basin = &basins[own]
    if basin.best and score <= basin.best_score:
        if score < basin.best_score:
            return
        if (
            basins[across(&borders[number], own)].rank
            > basins[across(&borders[basin.best - 1], own)].rank
        ):
            return
    basin.best = number + 1
    basin.best_score = score


# By density


cdef struct Standards:  # what a basin must meet to stand out; see clustering/regions.py
    double k
    double min_rows
    double min_depth
    double seal_cost
    double narrowest
    double min_seal
    double noise_drop
    double foothill_dip
    double least_strength
    double min_sealed_rows
    double min_sealed_size
    double sealed_leak


cdef inline double mean_height(const Basin* basin) noexcept nogil:
    return basin.total_height / <double>basin.rows / UNIT


cdef inline bint is_foothill(const Basin* basin, const Basin* other, const Border* border,
                             const Standards* standards) noexcept nogil:
    """Whether a basin would be noise in the other, and no valley parts the two."""
    return (
        basin.rows >= standards.min_rows
        and mean_height(basin) < mean_height(other) - standards.noise_drop
        and mean_height(basin) < border.top_level / <double>UNIT + standards.foothill_dip
    )


cdef inline bint is_sealed(const Basin* basin, const Standards* standards) noexcept nogil:
    """Whether a group too small for its lists to show its density has a wide gap all round."""
    return (
        standards.min_sealed_size <= basin.size <= 2 * standards.k
        and basin.rows >= standards.min_sealed_rows
        and basin.cut < standards.sealed_leak * basin.volume
    )


cdef bint stands_out(const Basin* basin, const Basin* other, const Border* border,
                     const Standards* standards) noexcept nogil:
    if is_sealed(basin, standards):
        return True
    if basin.rows < standards.min_rows or is_foothill(basin, other, border, standards):
        return False
    if basin.volume < standards.min_seal * border.strength:
        return False
    cdef double seal = basin.volume / max(<double>border.strength, standards.narrowest)
    cdef double summit = (basin.peak - border.top_level) / <double>UNIT
    cdef double rise = mean_height(basin) - border.total_level / <double>border.width / UNIT
    return summit + rise >= standards.min_depth + standards.seal_cost * log(max(seal, 1.0))


def rank_by_density(const Border[::1] borders not None, Basin[::1] basins not None,
                    Standards standards, Py_ssize_t start, Py_ssize_t stop):
    """The best border leads to a basin whose foothill this is, or else is highest and widest.

    One that lies across a gap comes last.
    """
    cdef Py_ssize_t i, side
    cdef int32_t own
    cdef const Border* border
    cdef double score
    cdef bint is_below
    with nogil:
        for i in range(start, stop):
            border = &borders[i]
            score = border.top_level / <double>UNIT + log(border.width)
            if border.strength < standards.least_strength:
                score -= 1e4
            for side in range(2):
                own = border.second if side else border.first
                basins[own].cut += border.strength
                is_below = is_foothill(&basins[own], &basins[across(border, own)], border,
                                       &standards)
                offer(&basins[0], &borders[0], own, i, score + 1e5 * is_below)


def merge_by_density(const Basin[::1] basins not None, const Border[::1] borders not None,
                     Standards standards, Py_ssize_t start, Py_ssize_t stop,
                     int32_t[:, ::1] pairs not None):
    """Pair each basin that does not stand out with the one across its best border."""
    cdef const Border* border
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(start, stop):
            if basins[i].best:
                border = &borders[basins[i].best - 1]
                pairs[count, 0] = i
                pairs[count, 1] = across(border, i)
                count += not stands_out(&basins[i], &basins[pairs[count, 1]], border, &standards)
    return count


# By size


cdef struct Sizes:
    double min_rows
    double min_size


def rank_by_strength(const Border[::1] borders not None, Basin[::1] basins not None, Sizes sizes,
                     Py_ssize_t start, Py_ssize_t stop):
    """The best border is within the group, and the strongest for the neighbour's volume."""
    cdef Py_ssize_t i, side
    cdef int32_t own, other
    with nogil:
        for i in range(start, stop):
            for side in range(2):
                own = borders[i].second if side else borders[i].first
                other = across(&borders[i], own)
                if basins[own].group == basins[other].group:
                    offer(&basins[0], &borders[0], own, i,
                          borders[i].strength / sqrt(basins[other].volume))


def merge_by_size(const Basin[::1] basins not None, const Border[::1] borders not None,
                  Sizes sizes, Py_ssize_t start, Py_ssize_t stop, int32_t[:, ::1] pairs not None):
    """Pair each small basin with the one across its best border."""
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(start, stop):
            if basins[i].best:
                pairs[count, 0] = i
                pairs[count, 1] = across(&borders[basins[i].best - 1], i)
                count += basins[i].rows < sizes.min_rows or basins[i].size < sizes.min_size
    return count

# The Jaccard distance, on sorted sets of 64-bit elements and on packed bits.
#
# Each item has a sketch: the table rows of its elements. The tile is that table, with one
# byte to a lane that says whether the lane's query has an element there. Adding up a point's
# rows counts what it shares with every lane at once. Where elements had to be folded to fit
# the table, the count is an upper bound.

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from snn_fast._core.buffers cimport address, aligned
from snn_fast._core.compiler cimport count_bits, lowest_bit
from snn_fast._core.lanes cimport WIDTH, float_of, leading_bits, transpose
from snn_fast._core.measures.measure cimport (
    FLOAT_INFINITY_BITS, Measure, Strip, spans_from_bounds, spend,
)

import numpy as np

cdef enum:
    BYTE_RUN = 255  # rows that a byte can add up
    UNROLLED = 3  # bits of a word that are listed whether it has them or not

BITS_PADDING = UNROLLED
cdef float NEAR = 0.5  # a reach below which a point's first elements often rule it out
cdef float JUST_UNDER = 0.9999  # 1, less room for rounding

ctypedef fused position:
    uint16_t
    uint64_t


cdef inline int32_t jaccard_bound(int32_t both, int32_t total_size) noexcept nogil:
    return leading_bits(<float>(total_size - 2 * both) / <float>max(total_size - both, 1))


cdef inline void add_rows(const uint8_t* table, const uint16_t* rows, Py_ssize_t n_rows,
                          uint8_t* counts) noexcept nogil:
    cdef const uint8_t* four[4]
    cdef Py_ssize_t entry = 0, lane, row
    for lane in range(WIDTH):
        counts[lane] = 0
    while entry + 4 <= n_rows:
        for row in range(4):
            four[row] = table + <Py_ssize_t>rows[entry + row] * WIDTH
        for lane in range(WIDTH):
            counts[lane] += four[0][lane] + four[1][lane] + four[2][lane] + four[3][lane]
        entry += 4
    while entry < n_rows:
        four[0] = table + <Py_ssize_t>rows[entry] * WIDTH
        for lane in range(WIDTH):
            counts[lane] += four[0][lane]
        entry += 1


cdef inline bint starts_too_unlike(const uint8_t* table, const uint16_t* rows, int32_t size,
                                   int32_t least_shared) noexcept nogil:
    """Whether every lane lacks so many of a point's first elements that it cannot share enough."""
    cdef uint8_t counts[WIDTH]
    cdef int32_t spare = size - least_shared, n_first = (2 * spare + 7) & ~3
    cdef uint8_t needed = n_first - spare, is_alike = 0
    cdef Py_ssize_t lane
    if spare < 0 or 4 * n_first > 3 * size or n_first > BYTE_RUN:
        return spare < 0
    add_rows(table, rows, n_first, counts)
    for lane in range(WIDTH):
        is_alike |= counts[lane] >= needed
    return not is_alike


cdef class Sets(Measure):
    """`rows` has each item's run of table rows, as uint16, between its int64 `offsets`.

    `elements` is uint64: sorted runs between the same offsets, or a row of words for each item.
    """

    def __init__(self, elements, rows, offsets, *, Py_ssize_t n_rows, bint tight):
        table = aligned(n_rows * WIDTH, np.uint8)
        self.arrays = (elements, rows, offsets, table)
        self.table = <uint8_t*>address(table)
        self.elements = <const uint64_t*>address(elements, np.uint64)
        self.rows = <const uint16_t*>address(rows, np.uint16)
        self.offsets = <const int64_t*>address(offsets, np.int64)
        self.n_points = len(offsets) - 1
        self.single = True
        self.tight = tight
        self.error = 2.0 ** -21

    def ask(self, elements, rows, offsets):
        if elements.shape[1:] != self.arrays[0].shape[1:]:
            raise ValueError("the queries and the items differ in width")
        self.mark(0)
        self.n_loaded = 0
        self.queries = (elements, rows, offsets)
        self.n_queries = len(offsets) - 1
        self.query_elements = <const uint64_t*>address(elements)
        self.query_rows = <const uint16_t*>address(rows)
        self.query_offsets = <const int64_t*>address(offsets)

    cdef int load(self) except -1 nogil:
        cdef Py_ssize_t lane
        cdef int32_t query
        self.mark(0)
        self.n_loaded = self.n_lanes if self.rows else 0
        self.smallest, self.largest = INT32_MAX, 0
        for lane in range(WIDTH):
            query = self.loaded[lane] = self.query[lane]
            self.sizes[lane] = self.query_offsets[query + 1] - self.query_offsets[query]
            self.smallest = min(self.smallest, self.sizes[lane])
            self.largest = max(self.largest, self.sizes[lane])
        self.mark(1)
        return spend(self, WIDTH * <Py_ssize_t>self.largest)

    cdef void mark(self, uint8_t present) noexcept nogil:
        cdef uint8_t* table = self.table
        cdef const uint16_t* rows = self.query_rows
        cdef Py_ssize_t lane, entry, query
        for lane in range(self.n_loaded):
            query = self.loaded[lane]
            for entry in range(self.query_offsets[query], self.query_offsets[query + 1]):
                table[rows[entry] * WIDTH + lane] = present

    cdef void count_shared(self, Py_ssize_t point, int32_t* out) noexcept nogil:
        cdef uint8_t counts[WIDTH]
        cdef int32_t totals[WIDTH]
        cdef Py_ssize_t entry = self.offsets[point], end = self.offsets[point + 1], lane
        for lane in range(WIDTH):
            totals[lane] = 0
        while entry < end:
            add_rows(self.table, self.rows + entry, min(BYTE_RUN, end - entry), counts)
            for lane in range(WIDTH):
                totals[lane] += counts[lane]
            entry += BYTE_RUN
        memcpy(out, totals, sizeof(totals))

    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil:
        cdef int32_t shared[WIDTH]
        cdef int32_t sizes[WIDTH]
        cdef int32_t size, least, widest = 0
        cdef float reach, share
        cdef const int64_t* offsets = self.offsets
        cdef const int32_t* point_limits = strip.limits
        cdef Py_ssize_t row, lane, point, count = strip.count, steps = count
        cdef uint32_t written = 0
        memcpy(sizes, self.sizes, sizeof(sizes))
        for lane in range(WIDTH):
            widest = max(widest, limits[lane])
        for row in range(count):
            point = strip.ids[row]
            size = offsets[point + 1] - offsets[point]
            # Sets of unequal size are at least 1 - smaller / larger apart.
            reach = float_of(min(max(widest, point_limits[row]), FLOAT_INFINITY_BITS))
            if size - self.largest > reach * size or self.smallest - size > reach * self.smallest:
                continue
            steps += size
            if reach < NEAR and self.rows:
                share = (1 - reach) / (2 - reach)  # of both sizes together, that must be shared
                least = <int32_t>(JUST_UNDER * ((size + self.smallest) * share + 1))
                if starts_too_unlike(self.table, self.rows + offsets[point], size, least):
                    continue
            written |= <uint32_t>1 << row
            self.count_shared(point, shared)
            for lane in range(WIDTH):
                out[row * WIDTH + lane] = jaccard_bound(
                    min(shared[lane], sizes[lane]), sizes[lane] + size
                )
        spend(self, steps)
        return written

    cdef int spans(self, Py_ssize_t point, double* out) except -1 nogil:
        if self.tight:
            return spans_from_bounds(self, point, out)
        return Measure.spans(self, point, out)

    cdef Py_ssize_t intersect(self, Py_ssize_t query, Py_ssize_t point) noexcept nogil:
        cdef Py_ssize_t a = self.query_offsets[query], a_stop = self.query_offsets[query + 1]
        cdef Py_ssize_t b = self.offsets[point], b_stop = self.offsets[point + 1], both = 0
        cdef uint64_t left, right
        while a < a_stop and b < b_stop:
            left, right = self.query_elements[a], self.elements[b]
            both += left == right
            a += left <= right
            b += right <= left
        return both

    cdef int distances(self, const int32_t* lanes, const int32_t* points,
                       const int32_t* bounds, Py_ssize_t count, double* out) except -1 nogil:
        cdef Py_ssize_t pair, point, both, total, steps = count
        cdef double near
        for pair in range(count):
            point = points[pair]
            total = self.sizes[lanes[pair]] + self.offsets[point + 1] - self.offsets[point]
            near = 1 - <double>float_of(bounds[pair])
            if near == 0 and total < 1 << 20:
                both = 0
            elif self.tight and total < 1 << 20:
                # The bound has enough digits to give the count back.
                both = <Py_ssize_t>(total * near / (1 + near) + 0.5)
            else:
                both = self.intersect(self.query[lanes[pair]], point)
                steps += total
            out[pair] = (total - 2 * both) / <double>max(total - both, 1)
        return spend(self, steps)


@cython.final
cdef class Bits(Sets):
    """Dense fingerprints. They have no table rows, and their offsets give only their sizes."""

    def __init__(self, words, offsets):
        self.n_words = words.shape[1]
        Sets.__init__(self, words, None, offsets, n_rows=8 * self.n_words, tight=True)
        self.tile = <uint64_t*>self.table

    cdef int load(self) except -1 nogil:
        transpose(<const double*>self.query_elements, self.query, self.n_lanes, self.n_words,
                  <double*>self.tile)
        return Sets.load(self)

    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil:
        cdef Py_ssize_t row, lane
        cdef int32_t bound
        cdef uint32_t written = 0
        if self.n_lanes > 1:
            return Sets.bounds(self, strip, limits, out)
        # A lone query would leave the other lanes idle.
        for row in range(strip.count):
            bound = self.one_bound(0, strip.ids[row])
            if bound <= max(limits[0], strip.limits[row]):
                written |= <uint32_t>1 << row
                for lane in range(WIDTH):
                    out[row * WIDTH + lane] = bound
        spend(self, strip.count * self.n_words)
        return written

    cdef int pair_bounds(self, const Strip* strip, const int32_t* lanes,
                         int32_t* out) except -1 nogil:
        cdef Py_ssize_t row
        for row in range(strip.count):
            out[row] = self.one_bound(lanes[row], strip.ids[row])
        return spend(self, strip.count * self.n_words)

    cdef inline int32_t one_bound(self, Py_ssize_t lane, Py_ssize_t point) noexcept nogil:
        """For one pair, whose words lie across the lanes."""
        cdef const uint64_t* query = self.query_elements + self.query[lane] * self.n_words
        cdef const uint64_t* words = self.elements + point * self.n_words
        cdef Py_ssize_t column
        cdef int64_t both = 0
        for column in range(self.n_words):
            both += count_bits(query[column] & words[column])
        return jaccard_bound(both, self.sizes[lane] + self.offsets[point + 1] - self.offsets[point])

    cdef void count_shared(self, Py_ssize_t point, int32_t* out) noexcept nogil:
        cdef uint64_t totals[WIDTH]
        cdef const uint64_t* tile = self.tile
        cdef uint64_t word
        cdef Py_ssize_t column, lane
        for lane in range(WIDTH):
            totals[lane] = 0
        for column in range(self.n_words):
            word = self.elements[point * self.n_words + column]
            for lane in range(WIDTH):
                totals[lane] += count_bits(tile[column * WIDTH + lane] & word)
        for lane in range(WIDTH):
            out[lane] = <int32_t>totals[lane]


def list_bits(const uint64_t[:, ::1] words not None, position[::1] out not None):
    """Write the positions of each row's set bits in turn. `out` has BITS_PADDING to spare."""
    cdef Py_ssize_t row, column, bit, count, used = 0
    cdef uint64_t word
    with nogil:
        for row in range(words.shape[0]):
            for column in range(words.shape[1]):
                word = words[row, column]
                count = count_bits(word)
                for bit in range(UNROLLED):  # a branch here would be hard to foresee
                    out[used + bit] = 64 * column + lowest_bit(word | 1ULL << 63)
                    word &= word - 1
                for bit in range(UNROLLED, count):
                    out[used + bit] = 64 * column + lowest_bit(word)
                    word &= word - 1
                used += count


def count_row_bits(const uint64_t[:, ::1] words not None, int64_t[::1] out not None):
    cdef Py_ssize_t row, column
    cdef int64_t count
    with nogil:
        for row in range(words.shape[0]):
            count = 0
            for column in range(words.shape[1]):
                count += count_bits(words[row, column])
            out[row] = count

# The Levenshtein distance, by Myers' bit-parallel recurrence (J. ACM 46, 1999).
#
# A lane holds one query, cut into words of 16 characters. `matches` has a row for each
# character in the tile: per word and lane, the bits at which the query has that character.
# Row 0 is empty, and stands for every other character.
#
# The recurrence keeps a column of the edit table as the places where it steps up (`rises`)
# and down (`falls`), so the last column's steps add up to the distance. A transposition is a match
# that the last step makes possible (Hyyrö, Nordic J. Computing 10, 2003).

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from snn_fast._core.buffers cimport address, aligned
from snn_fast._core.compiler cimport count_bits, lowest_bit, prefetch
from snn_fast._core.lanes cimport WIDTH, float_of, leading_bits
from snn_fast._core.measures.diagonals cimport MOST_EDITS, count_edits
from snn_fast._core.measures.measure cimport FAR, Measure, Strip, spans_from_bounds, spend

import numpy as np

# Tags that specialise a loop.
cdef struct Plain:
    char unused
cdef struct Transposing:
    char unused
ctypedef fused Edits:
    Plain
    Transposing


cdef inline uint16_t count_word(uint16_t bits) noexcept nogil:
    """A population count that vectorises with any instruction set."""
    bits -= <uint16_t>(bits >> 1) & 0x5555
    bits = (bits & 0x3333) + (<uint16_t>(bits >> 2) & 0x3333)
    bits = <uint16_t>(bits + <uint16_t>(bits >> 4)) & 0x0F0F
    bits *= 0x0101
    return bits >> 8


cdef inline int16_t net_rise(uint16_t rises, uint16_t falls, uint16_t used) noexcept nogil:
    return count_word(rises & used) - count_word(falls & used)


cdef inline uint16_t advance(uint16_t match, uint16_t* rises, uint16_t* falls, uint16_t* carry_up,
                             uint16_t* carry_down) noexcept nogil:
    """Move one word of the column on by one character, and return where a diagonal stays level.

    Every step is stored in 16 bits, or the compiler would widen the lanes.
    """
    cdef uint16_t seed = match | carry_down[0]
    cdef uint16_t total = <uint16_t>(seed & rises[0]) + rises[0]
    cdef uint16_t level = <uint16_t>(total ^ rises[0]) | <uint16_t>(seed | falls[0])
    cdef uint16_t up = <uint16_t>(<uint16_t>(level | rises[0]) ^ 0xFFFF) | falls[0]
    cdef uint16_t down = level & rises[0]
    cdef uint16_t next_up = <uint16_t>(up + up) | carry_up[0]
    cdef uint16_t next_down = <uint16_t>(down + down) | carry_down[0]
    carry_up[0], carry_down[0] = up >> (WORD - 1), down >> (WORD - 1)
    rises[0] = <uint16_t>(<uint16_t>(level | next_up) ^ 0xFFFF) | next_down
    falls[0] = level & next_up
    return level


cdef inline int32_t bag_is_near(const uint32_t* bags, uint32_t bag, int32_t edits) noexcept nogil:
    """Whether some lane's bag and this one each have at most `edits` bits of their own."""
    cdef uint32_t extra, missing, least = 0xFFFFFFFFU
    cdef uint32_t second = edits >= 2, third = edits >= 3
    cdef Py_ssize_t lane
    for lane in range(WIDTH):
        extra, missing = bags[lane] & ~bag, bag & ~bags[lane]
        extra, missing = extra & (extra - 1), missing & (missing - 1)
        extra, missing = extra & (extra - second), missing & (missing - second)
        least = min(least, (extra & (extra - third)) | (missing & (missing - third)))
    return least == 0


cdef inline int32_t relative_bound(float edits, int32_t length, int32_t other) noexcept nogil:
    return leading_bits(edits / <float>max(length, other, 1))


@cython.final
cdef class Strings(Measure):
    """Items are runs of uint32 code points between int64 offsets, and none is above `largest`.

    A string's bag has a bit for each class of character that occurs in it. One edit removes at
    most one bit from a bag, and adds at most one. A `relative` distance is the edits over the
    longer string's length.
    """

    def __init__(self, text, offsets, bags, Py_ssize_t largest, *, bint transposes=False,
                 bint relative=False):
        self.transposes = transposes
        self.relative = relative
        self.points = (text, offsets, bags)
        self.text = <const uint32_t*>address(text, np.uint32)
        self.offsets = <const int64_t*>address(offsets, np.int64)
        self.bags = <const uint32_t*>address(bags, np.uint32)
        self.largest = largest
        self.n_points = len(bags)
        self.single = True
        self.tight = True
        self.error = 2.0 ** -21

    def ask(self, text, offsets, bags, Py_ssize_t largest):
        cdef Py_ssize_t needed = max(largest, self.largest) + 2
        self.queries = (text, offsets, bags)
        self.n_queries = len(bags)
        self.query_text = <const uint32_t*>address(text)
        self.query_offsets = <const int64_t*>address(offsets)
        self.query_bags = <const uint32_t*>address(bags)
        if needed > self.n_characters:
            self.alphabet = np.zeros(2 * needed, np.uint32)
            self.n_rows = 0
            self.n_characters = needed
            self.row_of = <uint32_t*>address(self.alphabet)
            self.characters = self.row_of + needed

    cdef int load(self) except -1 nogil:
        cdef Py_ssize_t lane, query
        self.shortest, self.longest = INT32_MAX, 0
        for lane in range(WIDTH):
            query = self.query[lane]
            self.lengths[lane] = self.query_offsets[query + 1] - self.query_offsets[query]
            self.lane_bags[lane] = self.query_bags[query]
            self.shortest = min(self.shortest, self.lengths[lane])
            self.longest = max(self.longest, self.lengths[lane])
        self.is_laid_out = False
        return 0

    cdef int lay_out(self) except -1 nogil:
        """Put off until a strip needs it, since single pairs do not."""
        cdef const uint32_t* text
        cdef Py_ssize_t lane, place, row, size, slot, n_fixed = 1 + STATE * TOGETHER
        cdef uint16_t bit
        for row in range(1, self.n_rows):
            self.row_of[self.characters[row]] = 0
        self.n_rows = 1
        self.is_laid_out = True
        for lane in range(self.n_lanes):
            text = self.query_text + self.query_offsets[self.query[lane]]
            for place in range(self.lengths[lane]):
                if not self.row_of[text[place]]:
                    self.row_of[text[place]] = self.n_rows
                    self.characters[self.n_rows] = text[place]
                    self.n_rows += 1
        self.n_words = max(1, (self.longest + WORD - 1) // WORD)
        size = self.n_words * WIDTH
        if (self.n_rows + n_fixed) * size > self.room:
            with gil:
                self.room = 2 * (self.n_rows + n_fixed) * size
                self.scratch = aligned(self.room, np.uint16)
                self.used = <uint16_t*>address(self.scratch)
        self.columns = self.used + size
        self.matches = self.used + n_fixed * size
        memset(self.used, 0, size * sizeof(uint16_t))
        memset(self.matches, 0, self.n_rows * size * sizeof(uint16_t))
        for lane in range(self.n_lanes):
            text = self.query_text + self.query_offsets[self.query[lane]]
            for place in range(self.lengths[lane]):
                slot = place // WORD * WIDTH + lane
                bit = 1 << place % WORD
                self.used[slot] |= bit
                self.matches[self.row_of[text[place]] * size + slot] |= bit
        return spend(self, size * (self.n_rows // WORD + WORD))

    cdef inline const uint16_t* match_at(self, const Group* group, Py_ssize_t row,
                                         Py_ssize_t left) noexcept nogil:
        """The matches of the character that is `left` places before a point's end."""
        if left > group.lengths[row]:
            return self.matches
        return self.matches + self.row_of[group.ends[row][-left]] * self.n_words * WIDTH

    cdef void short_edits(self, const Group* group) noexcept nogil:
        """The whole column is one word, and stays in registers."""
        cdef uint16_t rises[TOGETHER][WIDTH]
        cdef uint16_t falls[TOGETHER][WIDTH]
        cdef int32_t bounds[WIDTH]
        cdef const uint16_t* match
        cdef const uint16_t* matches = self.matches
        cdef const uint32_t* row_of = self.row_of
        cdef const uint16_t* used = self.used
        cdef uint16_t started, up, down
        cdef Py_ssize_t left, row, lane
        for row in range(TOGETHER):
            for lane in range(WIDTH):
                rises[row][lane], falls[row][lane] = 0xFFFF, 0
        for left in range(group.longest, group.shortest, -1):
            for row in range(TOGETHER):
                match = self.match_at(group, row, left)
                started = left <= group.lengths[row]
                for lane in range(WIDTH):
                    up, down = started, 0
                    advance(match[lane], &rises[row][lane], &falls[row][lane], &up, &down)
        for left in range(group.shortest, 0, -1):  # all have started, which saves a few steps
            for row in range(TOGETHER):
                match = matches + <Py_ssize_t>row_of[group.ends[row][-left]] * WIDTH
                for lane in range(WIDTH):
                    up, down = 1, 0
                    advance(match[lane], &rises[row][lane], &falls[row][lane], &up, &down)
        for row in range(TOGETHER):
            for lane in range(WIDTH):
                bounds[lane] = leading_bits(<float>(
                    group.lengths[row] + net_rise(rises[row][lane], falls[row][lane], used[lane])
                ))
            memcpy(group.bounds[row], bounds, sizeof(bounds))

    cdef inline int32_t edits_within(self, int32_t limit, int32_t length) noexcept nogil:
        """The most edits that a limit allows, where the longer string is at most this long."""
        cdef float most = float_of(min(limit, leading_bits(<float>1e9)))
        if self.relative:
            most = min(most, <float>1) * length * <float>(1 + 2.0 ** -20)
        return <int32_t>most

    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil:
        cdef const int64_t* offsets = self.offsets
        cdef const int32_t* point_limits = strip.limits
        cdef int32_t lengths[WIDTH]
        cdef Group group
        cdef int32_t edits[WIDTH]
        cdef int32_t widest = 0, length, band
        cdef Py_ssize_t row = 0, lane, member, count = strip.count, first = strip.ids[0]
        cdef Py_ssize_t steps = count
        cdef uint32_t written = 0, left = 0
        for lane in range(WIDTH):
            widest = max(widest, limits[lane])
        if strip.is_run:
            for row in range(count):
                lengths[row] = <int32_t>(offsets[first + row + 1] - offsets[first + row])
        else:
            for row in range(count):
                lengths[row] = <int32_t>(offsets[strip.ids[row] + 1] - offsets[strip.ids[row]])
        for row in range(count):
            length = lengths[row]
            edits[row] = self.edits_within(
                max(widest, point_limits[row]), max(length, self.longest)
            )
            written |= <uint32_t>(
                max(length - self.longest, self.shortest - length) <= edits[row]
            ) << row
            left |= <uint32_t>(edits[row] <= BAG_EDITS) << row
        left &= written
        while left:
            row = lowest_bit(left)
            left &= left - 1
            written ^= <uint32_t>(
                not bag_is_near(self.lane_bags, self.bags[strip.ids[row]], edits[row])
            ) << row
        if written and not self.is_laid_out:
            self.lay_out()
        left = written
        while left:
            group.shortest, group.longest = INT32_MAX, 0
            band = 0
            for member in range(TOGETHER):
                row = lowest_bit(left) if left else row  # the last fills up a short group
                left &= left - 1
                length = lengths[row]
                group.lengths[member] = length
                group.ends[member] = self.text + offsets[strip.ids[row] + 1]
                group.bounds[member] = out + row * WIDTH
                group.shortest = min(group.shortest, length)
                group.longest = max(group.longest, length)
                band = max(band, edits[row])
            steps += TOGETHER * group.longest
            if self.transposes:
                long_edits(<Transposing*>NULL, self, &group, band + 1)
            elif self.n_words > 1:
                long_edits(<Plain*>NULL, self, &group, band)
            else:
                self.short_edits(&group)
        left = written if self.relative else 0
        while left:
            row = lowest_bit(left)
            left &= left - 1
            for lane in range(WIDTH):
                edits[lane] = relative_bound(
                    float_of(out[row * WIDTH + lane]), self.lengths[lane], lengths[row]
                )
            memcpy(out + row * WIDTH, edits, sizeof(edits))
        spend(self, steps)
        return written

    cdef int pair_bounds(self, const Strip* strip, const int32_t* lanes,
                         int32_t* out) except -1 nogil:
        cdef const uint32_t* texts[WIDTH]
        cdef int32_t lengths[WIDTH]
        cdef int32_t most[WIDTH]
        cdef int32_t rows[WIDTH]
        cdef Py_ssize_t row, lane, kept, n_kept = 0, steps = 0
        cdef int32_t edits, longer
        cdef uint32_t own, other
        for row in range(strip.count):
            prefetch(self.offsets + strip.ids[row])
            prefetch(self.bags + strip.ids[row])
        for row in range(strip.count):
            lengths[row] = self.offsets[strip.ids[row] + 1] - self.offsets[strip.ids[row]]
            longer = max(lengths[row], self.longest)
            most[row] = min(self.edits_within(strip.limits[row], longer), longer)
            if most[row] > MOST_EDITS:
                return Measure.pair_bounds(self, strip, lanes, out)
            own, other = self.lane_bags[lanes[row]], self.bags[strip.ids[row]]
            out[row], rows[n_kept] = FAR, row
            n_kept += max(count_bits(own & ~other), count_bits(other & ~own)) <= most[row]
        for kept in range(n_kept):
            row = rows[kept]
            texts[row] = self.text + self.offsets[strip.ids[row]]
            prefetch(texts[row])
            prefetch(texts[row] + min(lengths[row], 16))
        for kept in range(n_kept):
            row = rows[kept]
            lane = lanes[row]
            edits = count_edits(
                self.query_text + self.query_offsets[self.query[lane]], self.lengths[lane],
                texts[row], lengths[row], most[row], self.transposes,
            )
            steps += lengths[row] + edits * edits
            if edits > most[row]:
                continue
            if self.relative:
                out[row] = relative_bound(edits, self.lengths[lane], lengths[row])
            else:
                out[row] = leading_bits(<float>edits)
        return spend(self, steps)

    cdef int spans(self, Py_ssize_t point, double* out) except -1 nogil:
        return spans_from_bounds(self, point, out)

    cdef int distances(self, const int32_t* lanes, const int32_t* points,
                       const int32_t* bounds, Py_ssize_t count, double* out) except -1 nogil:
        cdef Py_ssize_t pair, longer
        for pair in range(count):
            out[pair] = float_of(bounds[pair])
        if self.relative:  # the bound has enough digits to give the edits back
            for pair in range(count):
                longer = self.offsets[points[pair] + 1] - self.offsets[points[pair]]
                longer = max(longer, self.lengths[lanes[pair]], 1)
                out[pair] = <int64_t>(out[pair] * longer + 0.5) / <double>longer
        return 0


cdef int long_edits(Edits* kind, Strings self, const Group* group, Py_ssize_t band) except -1 nogil:
    """Only words within `band` of the diagonal move, so only results up to it are exact.

    The others come out too high, and are beyond every limit anyway.
    """
    cdef uint16_t ups[TOGETHER][WIDTH]
    cdef uint16_t downs[TOGETHER][WIDTH]
    cdef uint16_t swap_carries[TOGETHER][WIDTH]
    cdef uint16_t rises[WIDTH]
    cdef uint16_t falls[WIDTH]
    cdef uint16_t levels[WIDTH]
    cdef uint16_t level
    cdef int32_t edits[WIDTH]
    cdef const uint16_t* matches[TOGETHER]
    cdef const uint16_t* match
    cdef uint16_t* state
    cdef uint16_t started, seed, swappable
    cdef Py_ssize_t n_words = self.n_words, left, word, first, last, row, lane
    cdef Py_ssize_t stride = (STATE if Edits is Transposing else 2) * WIDTH
    for word in range(n_words * TOGETHER):
        state = self.columns + word * stride
        for lane in range(WIDTH):
            state[lane], state[WIDTH + lane] = 0xFFFF, 0
        if Edits is Transposing:
            for lane in range(WIDTH):
                state[2 * WIDTH + lane], state[3 * WIDTH + lane] = 0xFFFF, 0
    for left in range(group.longest, 0, -1):
        for row in range(TOGETHER):
            matches[row] = self.match_at(group, row, left)
            started = left <= group.lengths[row]
            for lane in range(WIDTH):
                ups[row][lane], downs[row][lane] = started, 0
                if Edits is Transposing:
                    swap_carries[row][lane] = 0
        first = max(group.shortest - left - band, 0) // WORD
        last = min((group.longest - left + band) // WORD + 1, n_words)
        for word in range(first, last):
            for row in range(TOGETHER):
                state = self.columns + (word * TOGETHER + row) * stride
                match = matches[row] + word * WIDTH
                for lane in range(WIDTH):
                    seed = match[lane]
                    if Edits is Transposing:
                        swappable = seed & <uint16_t>(state[2 * WIDTH + lane] ^ 0xFFFF)
                        seed |= state[3 * WIDTH + lane] & (
                            <uint16_t>(swappable + swappable) | swap_carries[row][lane]
                        )
                        swap_carries[row][lane] = swappable >> (WORD - 1)
                    rises[lane], falls[lane] = state[lane], state[WIDTH + lane]
                    level = advance(
                        seed, &rises[lane], &falls[lane], &ups[row][lane], &downs[row][lane]
                    )
                    if Edits is Transposing:
                        levels[lane] = level
                for lane in range(WIDTH):
                    state[lane], state[WIDTH + lane] = rises[lane], falls[lane]
                if Edits is Transposing:
                    memcpy(state + 2 * WIDTH, levels, sizeof(levels))
                    memcpy(state + 3 * WIDTH, match, sizeof(levels))
        spend(self, TOGETHER * max(last - first, 1))
    for row in range(TOGETHER):
        for lane in range(WIDTH):
            edits[lane] = group.lengths[row]
        for word in range(n_words):
            state = self.columns + (word * TOGETHER + row) * stride
            match = self.used + word * WIDTH
            for lane in range(WIDTH):
                edits[lane] += net_rise(state[lane], state[WIDTH + lane], match[lane])
        for lane in range(WIDTH):
            edits[lane] = leading_bits(<float>edits[lane])
        memcpy(group.bounds[row], edits, sizeof(edits))
    return 0


def fill_bags(const uint32_t[::1] text not None, const int64_t[::1] offsets not None,
              uint32_t[::1] bags not None):
    cdef Py_ssize_t item, place
    cdef uint32_t bag
    with nogil:
        for item in range(bags.shape[0]):
            bag = 0
            for place in range(offsets[item], offsets[item + 1]):
                bag |= <uint32_t>1 << (text[place] % 32)
            bags[item] = bag

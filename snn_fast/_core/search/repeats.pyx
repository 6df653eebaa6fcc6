# Items' hashes, and which of them are equal.
#
# Item i is values[offsets[i]:offsets[i + 1]], or values[i * width:(i + 1) * width] where there
# are no offsets. A hash has 63 bits and depends on the values alone, whatever their dtype.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from snn_fast._core.compiler cimport lowest_bit, prefetch
from snn_fast._core.mixing cimport GOLDEN, mix

ctypedef fused element:
    float
    double
    uint32_t
    uint64_t

cdef enum:
    LOOKAHEAD = 16  # items between asking for a cache line and needing it


cdef inline (Py_ssize_t, Py_ssize_t) extent(const int64_t* offsets, Py_ssize_t width,
                                            Py_ssize_t item) noexcept nogil:
    if offsets:
        return offsets[item], offsets[item + 1]
    return item * width, (item + 1) * width


def hash_items(const element[::1] values not None, const int64_t[::1] offsets, Py_ssize_t width,
               uint64_t[::1] hashes not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const int64_t* starts = &offsets[0] if offsets is not None else NULL
    cdef Py_ssize_t item, entry, first, last
    cdef uint64_t total, bits, place
    cdef double number
    with nogil:
        for item in range(start, stop):
            first, last = extent(starts, width, item)
            total, place = 0, 0
            for entry in range(first, last):
                if element is float or element is double:
                    number = <double>values[entry] + 0.0  # -0.0 becomes 0.0
                    memcpy(&bits, &number, 8)
                else:
                    bits = values[entry]
                place += GOLDEN
                total += mix(bits + place)
            hashes[item] = total >> 1


def hash_bits(const uint64_t[:, ::1] words not None, uint64_t[::1] hashes not None,
              Py_ssize_t start, Py_ssize_t stop):
    """Hash packed bits as `hash_items` would hash the list of their positions."""
    cdef Py_ssize_t item, column
    cdef uint64_t total, word, place
    with nogil:
        for item in range(start, stop):
            total, place = 0, 0
            for column in range(words.shape[1]):
                word = words[item, column]
                while word:
                    place += GOLDEN
                    total += mix(64 * column + lowest_bit(word) + place)
                    word &= word - 1
            hashes[item] = total >> 1


def find_suspects(const uint64_t[::1] hashes not None, uint8_t[::1] cells not None,
                  int32_t[::1] out not None):
    """List the items whose hash may not be unique, and return how many there are.

    Unlike a hash table, this takes no branch that is hard to foresee. A cell, which starts as 0,
    has four places with two bits each: met once, and met again. The cells are a power of two.
    """
    cdef Py_ssize_t item, cell, mask = cells.shape[0] - 1, count = 0
    cdef uint8_t once
    with nogil:
        for item in range(hashes.shape[0]):
            cell = hashes[item] >> 30 & mask
            once = 1 << (hashes[item] >> 28 & 3)
            cells[cell] |= once | (cells[cell] & once) << 4
        for item in range(hashes.shape[0]):
            out[count] = item
            count += cells[hashes[item] >> 30 & mask] >> 4 + (hashes[item] >> 28 & 3) & 1
    return count


def find_repeats(const element[::1] values not None, const int64_t[::1] offsets, Py_ssize_t width,
                 const uint64_t[::1] hashes not None, int32_t[::1] table not None,
                 const int32_t[::1] chosen not None, int32_t[::1] lags not None):
    """Note how far each chosen item comes after the first that equals it, and count such repeats.

    `table` is a hash table of item numbers plus one, whose size is a power of two.
    It carries over from one run of ascending items to the next.
    """
    cdef const int64_t* starts = &offsets[0] if offsets is not None else NULL
    cdef Py_ssize_t mask = table.shape[0] - 1, n_repeats = 0, count = chosen.shape[0]
    cdef Py_ssize_t i, item, slot, other, a, a_stop, b, b_stop
    with nogil:
        for i in range(count):
            prefetch(&table[hashes[chosen[min(i + LOOKAHEAD, count - 1)]] & mask])
            item = chosen[i]
            slot = hashes[item] & mask
            while table[slot]:
                other = table[slot] - 1
                if hashes[other] == hashes[item]:
                    a, a_stop = extent(starts, width, item)
                    b, b_stop = extent(starts, width, other)
                    while a < a_stop and b < b_stop and values[a] == values[b]:
                        a, b = a + 1, b + 1
                    if a == a_stop and b == b_stop:
                        lags[item] = item - other
                        n_repeats += 1
                        break
                slot = (slot + 1) & mask
            else:
                table[slot] = item + 1
    return n_repeats

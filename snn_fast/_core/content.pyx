# What items hold: their canonical forms, their hashes, and which of them are equal.
#
# Item i is values[offsets[i]:offsets[i + 1]], or values[i * width:(i + 1) * width] where there
# are no offsets. A hash has 63 bits and depends on the values alone, whatever their dtype.

from libc.math cimport M_PI, copysign, cos, fabs, sin
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t)
    void prefetch "__builtin_prefetch"(const void*)

ctypedef fused value:
    float
    double
    uint32_t
    uint64_t

cdef enum:
    LOOKAHEAD = 16  # items between asking for a cache line and needing it

include "mixing.pxi"


cdef inline (Py_ssize_t, Py_ssize_t) extent(const int64_t* offsets, Py_ssize_t width,
                                            Py_ssize_t item) noexcept nogil:
    if offsets:
        return offsets[item], offsets[item + 1]
    return item * width, (item + 1) * width


def hash_items(const value[::1] values not None, const int64_t[::1] offsets, Py_ssize_t width,
               uint64_t[::1] hashes not None, Py_ssize_t start, Py_ssize_t stop):
    cdef const int64_t* bounds = &offsets[0] if offsets is not None else NULL
    cdef Py_ssize_t item, entry, first, last
    cdef uint64_t total, bits, place
    cdef double number
    with nogil:
        for item in range(start, stop):
            first, last = extent(bounds, width, item)
            total, place = 0, 0
            for entry in range(first, last):
                if value is float or value is double:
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


def find_repeats(const value[::1] values not None, const int64_t[::1] offsets, Py_ssize_t width,
                 const uint64_t[::1] hashes not None, int32_t[::1] table not None,
                 int32_t[::1] firsts not None, Py_ssize_t start, Py_ssize_t stop):
    """Give each item the first that equals it, and return how many were repeats.

    `table` is a hash table of item numbers plus one, whose size is a power of two.
    It carries over from one range of items to the next.
    """
    cdef const int64_t* bounds = &offsets[0] if offsets is not None else NULL
    cdef Py_ssize_t mask = table.shape[0] - 1, n_repeats = 0
    cdef Py_ssize_t item, slot, other, a, a_stop, b, b_stop
    with nogil:
        for item in range(start, stop):
            prefetch(&table[hashes[min(item + LOOKAHEAD, stop - 1)] & mask])
            slot = hashes[item] & mask
            while table[slot]:
                other = table[slot] - 1
                if hashes[other] == hashes[item]:
                    a, a_stop = extent(bounds, width, item)
                    b, b_stop = extent(bounds, width, other)
                    while a < a_stop and b < b_stop and values[a] == values[b]:
                        a, b = a + 1, b + 1
                    if a == a_stop and b == b_stop:
                        n_repeats += 1
                        break
                slot = (slot + 1) & mask
            else:
                other = item
                table[slot] = item + 1
            firsts[item] = other
    return n_repeats


def place_on_sphere(const double[:, ::1] angles not None, double half_turn,
                    double[:, ::1] units not None):
    """Turn latitudes and longitudes into unit vectors. Return a row out of range, or -1."""
    cdef Py_ssize_t row, bad = -1
    cdef double latitude, longitude, ring, pole = half_turn / 2
    with nogil:
        for row in range(angles.shape[0]):
            latitude, longitude = angles[row, 0], angles[row, 1]
            # The allowance is for radians that were rounded to float32.
            if max(fabs(latitude) * 4, fabs(longitude)) > 2 * half_turn * (1 + 1e-6):
                bad = row
                break
            # One place gets one vector, however its longitude is written.
            if longitude >= half_turn or longitude < -half_turn:
                longitude -= copysign(2 * half_turn, longitude)
            ring = 0 if fabs(latitude) == pole else cos(latitude * (M_PI / half_turn))
            units[row, 0] = ring * cos(longitude * (M_PI / half_turn))
            units[row, 1] = ring * sin(longitude * (M_PI / half_turn))
            units[row, 2] = sin(latitude * (M_PI / half_turn))
    return bad


def add_up(const double[::1] values not None):
    """A sum in one fixed order. NumPy's depends on the processor."""
    cdef Py_ssize_t i
    cdef double total = 0
    with nogil:
        for i in range(values.shape[0]):
            total += values[i]
    return total

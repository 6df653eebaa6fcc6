# Signatures: 32-bit hashes of which two items within a radius must have some in common.
# metrics/segments.py and metrics/prefixes.py say why they must.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from snn_fast._core.compiler cimport prefetch
from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.mixing cimport mix

import numpy as np

cdef enum:
    MOST_COUNTED = 0xFFFF
    AHEAD = 32  # elements between asking for a cache line and needing it

# A stretch of text hashes to the sum of its scrambled characters, each times this to its place.
SEGMENT_BASE = 0x9E3779B1


cdef inline uint32_t scramble(uint32_t bits) noexcept nogil:
    bits = (bits ^ bits >> 16) * 0x7FEB352DU
    bits = (bits ^ bits >> 15) * 0x846CA68BU
    return bits ^ bits >> 16


def sign_segments(const uint32_t[::1] text not None, const int64_t[::1] starts not None,
                  Py_ssize_t length, const uint32_t[:, :, ::1] patterns not None,
                  const uint32_t[:, ::1] targets not None,
                  const int64_t[::1] out_starts not None, uint32_t[::1] out not None):
    """Write a signature for each pattern, for strings of one length that begin at `starts`.

    A pattern's row is a stretch: where it starts and stops, and a factor that undoes its shift.
    Its target is a salt, and the lowest and the number of the values that it may give.
    The strings lie across the lanes.
    """
    cdef uint32_t[:, ::1] sums = np.zeros((length + 1, WIDTH), np.uint32)  # of what comes before
    cdef uint32_t totals[WIDTH]
    cdef uint32_t* outs[WIDTH]
    cdef const uint32_t* low
    cdef const uint32_t* high
    cdef Py_ssize_t first = 0, n_lanes, lane, place, pattern, stretch
    cdef uint32_t base = SEGMENT_BASE, power, factor, lowest, n_values
    if not patterns.shape[0]:
        return
    with nogil:
        while first < starts.shape[0]:
            n_lanes = min(WIDTH, starts.shape[0] - first)
            for lane in range(n_lanes):
                outs[lane] = &out[out_starts[first + lane]]
                for place in range(length):
                    sums[place + 1, lane] = text[starts[first + lane] + place]
            power = 1
            for place in range(length):
                for lane in range(WIDTH):
                    totals[lane] = sums[place, lane] + scramble(sums[place + 1, lane] + 1) * power
                for lane in range(WIDTH):
                    sums[place + 1, lane] = totals[lane]
                power *= base
            for pattern in range(patterns.shape[0]):
                for lane in range(WIDTH):
                    totals[lane] = targets[pattern, 0]
                for stretch in range(patterns.shape[1]):
                    low = &sums[patterns[pattern, stretch, 0], 0]
                    high = &sums[patterns[pattern, stretch, 1], 0]
                    factor = patterns[pattern, stretch, 2]
                    for lane in range(WIDTH):
                        totals[lane] += (high[lane] - low[lane]) * factor
                lowest, n_values = targets[pattern, 1], targets[pattern, 2]
                for lane in range(WIDTH):
                    totals[lane] = lowest + (<uint64_t>scramble(totals[lane]) * n_values >> 32)
                for lane in range(n_lanes):
                    outs[lane][pattern] = totals[lane]
            first += WIDTH


cdef inline uint32_t signature_of(uint64_t element) noexcept nogil:
    return mix(element + 1) >> 32


def count_elements(const uint64_t[::1] elements not None, uint16_t[::1] counts not None):
    """Add to the count in each element's slot. The slots are a power of two."""
    cdef Py_ssize_t i, slot, n = elements.shape[0], mask = counts.shape[0] - 1
    with nogil:
        for i in range(n):
            prefetch(&counts[signature_of(elements[min(i + AHEAD, n - 1)]) & mask])
            slot = signature_of(elements[i]) & mask
            counts[slot] += counts[slot] < MOST_COUNTED


cdef void keep_lowest(uint64_t* values, Py_ssize_t count, Py_ssize_t n_kept) noexcept nogil:
    """Bring the lowest to the front, in no order: quickselect, with no branch on the values."""
    cdef Py_ssize_t i, n_low
    cdef uint64_t pivot, value
    while 0 < n_kept < count:
        pivot = values[count // 2]
        values[count // 2] = values[count - 1]
        n_low = 0
        for i in range(count - 1):
            value = values[i]
            values[i] = values[n_low]
            values[n_low] = value
            n_low += value < pivot
        values[count - 1] = values[n_low]
        values[n_low] = pivot
        if n_low >= n_kept:
            count = n_low
        else:
            values += n_low + 1
            count -= n_low + 1
            n_kept -= n_low + 1


def sign_prefixes(const uint64_t[::1] elements not None, const int64_t[::1] offsets not None,
                  const int64_t[::1] lengths not None, const uint16_t[::1] counts not None,
                  uint16_t least_count, uint64_t[::1] room not None, uint32_t[::1] out not None,
                  int64_t[::1] out_offsets not None):
    """Write the signatures of each set's rarest elements, as many as its length in `lengths`.

    Those that are counted less than `least_count` take their places, and are not written. An empty
    set has the signature 0. `room` is as long as the largest set, and one more.
    """
    cdef Py_ssize_t item, i, n_common, n_wanted, used = 0
    cdef Py_ssize_t last = elements.shape[0] - 1, mask = counts.shape[0] - 1
    cdef uint32_t signature
    cdef uint64_t count
    with nogil:
        out_offsets[0] = 0
        for item in range(lengths.shape[0]):
            n_common = 0
            for i in range(offsets[item], offsets[item + 1]):
                prefetch(&counts[signature_of(elements[min(i + AHEAD, last)]) & mask])
                signature = signature_of(elements[i])
                count = counts[signature & mask]
                room[n_common] = count << 32 | signature
                n_common += count >= least_count
            n_wanted = lengths[item] - (offsets[item + 1] - offsets[item] - n_common)
            if offsets[item + 1] == offsets[item]:
                room[0] = 0
                n_common = n_wanted = 1
            keep_lowest(&room[0], n_common, n_wanted)
            for i in range(min(n_wanted, n_common)):
                out[used] = <uint32_t>room[i]
                used += 1
            out_offsets[item + 1] = used

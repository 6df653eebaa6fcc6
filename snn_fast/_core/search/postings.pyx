# An inverted index of signatures, from which a join takes its candidates.
#
# An entry is a signature above a point's id, in 64 bits, and the entries are sorted. So the points
# that have one signature are a run, in the order of their ids. The directory has where the entries
# begin for each value of a signature's top bits. WINDOW entries of all ones follow the last.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from snn_fast._core.compiler cimport prefetch

cdef enum:
    WINDOW = 8  # entries that are compared at once
    AHEAD = 24  # signatures between asking for a cache line and needing it

ENTRY_PADDING = WINDOW


def write_entries(const uint32_t[::1] signatures not None, const int64_t[::1] offsets not None,
                  uint64_t first_id, uint64_t[::1] out not None):
    cdef Py_ssize_t item, i
    with nogil:
        for item in range(offsets.shape[0] - 1):
            for i in range(offsets[item], offsets[item + 1]):
                out[i] = <uint64_t>signatures[i] << 32 | (first_id + item)


def fill_directory(const uint64_t[::1] entries not None, int n_bits,
                   uint32_t[::1] directory not None):
    """`entries` is without its padding. The directory starts as 2**n_bits + 1 zeros."""
    cdef Py_ssize_t i
    cdef uint32_t end = 0
    with nogil:
        for i in range(entries.shape[0]):
            directory[(entries[i] >> (64 - n_bits)) + 1] = i + 1
        for i in range(directory.shape[0]):  # an empty slot ends where the one before it does
            end = max(end, directory[i])
            directory[i] = end


cdef inline Py_ssize_t count_below(const uint64_t* entries, Py_ssize_t size,
                                   uint64_t entry) noexcept nogil:
    cdef Py_ssize_t low = 0, half
    while size > 1:
        half = size // 2
        low += half if entries[low + half - 1] < entry else 0
        size -= half
    return low + (entries[low] < entry)


def locate(const uint64_t[::1] entries not None, const uint32_t[::1] directory not None,
           int n_bits, const uint32_t[::1] signatures not None,
           const int64_t[::1] offsets not None, int64_t first_id, uint32_t[::1] starts not None,
           uint32_t[::1] counts not None):
    """Find each signature's run of entries.

    Item i has the signatures from its offset to the next. Unless `first_id` is -1, its runs stop
    short of the id `first_id + i`.
    """
    cdef Py_ssize_t n = signatures.shape[0], item, i, lane, start, size
    cdef int shift = 32 - n_bits
    cdef uint64_t low, high, stop_id
    cdef int64_t n_below, n_before_end
    cdef const uint64_t* near
    with nogil:
        for item in range(offsets.shape[0] - 1):
            stop_id = 0xFFFFFFFFU if first_id < 0 else first_id + item
            for i in range(offsets[item], offsets[item + 1]):
                prefetch(&directory[signatures[min(i + 2 * AHEAD, n - 1)] >> shift])
                near = &entries[directory[signatures[min(i + AHEAD, n - 1)] >> shift]]
                prefetch(near)
                prefetch(near + WINDOW - 1)
                start = directory[signatures[i] >> shift]
                size = directory[(signatures[i] >> shift) + 1] - start
                near = &entries[start]
                low = <uint64_t>signatures[i] << 32
                high = low | stop_id
                if size > WINDOW:
                    n_below = count_below(near, size, low)
                    n_before_end = count_below(near, size, high)
                else:
                    n_below = n_before_end = 0
                    for lane in range(WINDOW):
                        n_below += near[lane] < low
                        n_before_end += near[lane] < high
                starts[i] = start + n_below
                counts[i] = n_before_end - n_below


def sift_hits(const uint64_t[::1] entries not None, const uint32_t[::1] starts not None,
              const uint32_t[::1] counts not None, const int64_t[::1] offsets not None,
              const uint8_t[::1] needed not None, uint8_t[::1] hits not None,
              int32_t[::1] out not None, int64_t[::1] out_offsets not None):
    """List, for item after item, the points that are in at least `needed` of its runs.

    `hits` has a zero for each point, and is left that way. This stops when `out` may not have room
    for every point, and returns the number of items that were done.
    """
    cdef Py_ssize_t item = 0, i, entry, used = 0, n_hits, n_points = hits.shape[0]
    cdef uint8_t* seen = &hits[0]
    cdef int32_t* found = &out[0]
    cdef uint32_t point
    cdef uint8_t least, count
    out_offsets[0] = 0
    with nogil:
        while item < needed.shape[0] and used + n_points < out.shape[0]:
            least = needed[item]
            n_hits = 0
            for i in range(offsets[item], offsets[item + 1]):
                n_hits += counts[i]
            if n_hits >= least:
                for i in range(offsets[item], offsets[item + 1]):
                    for entry in range(starts[i], starts[i] + counts[i]):
                        point = <uint32_t>entries[entry]
                        count = seen[point]
                        found[used] = point
                        used += count + 1 == least  # a branch here would be hard to foresee
                        seen[point] = count + (count < least)
                if n_hits > n_points // 32:
                    hits[:] = 0
                else:
                    for i in range(offsets[item], offsets[item + 1]):
                        for entry in range(starts[i], starts[i] + counts[i]):
                            seen[<uint32_t>entries[entry]] = 0
            item += 1
            out_offsets[item] = used
    return item

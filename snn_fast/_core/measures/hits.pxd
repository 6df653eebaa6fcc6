# From a block of bounds to exact distances: which pairs are within a limit, and how far apart.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from snn_fast._core.compiler cimport lowest_bit
from snn_fast._core.lanes cimport WIDTH, first_bits
from snn_fast._core.measures.measure cimport Measure

cdef enum:
    BATCH = WIDTH * WIDTH

cdef struct Pairs:
    Py_ssize_t count
    int32_t lanes[BATCH]
    int32_t points[BATCH]
    int32_t bounds[BATCH]
    double distances[BATCH]


cdef inline void find_hits(const int32_t* bounds, const int32_t* limits,
                           const int32_t* point_limits, uint32_t rows,
                           uint32_t* out) noexcept nogil:
    """For each lane, a bit for each of the rows whose bound is within either limit."""
    cdef uint32_t hits[WIDTH]
    cdef uint32_t bit
    cdef int32_t point_limit, limit
    cdef Py_ssize_t lane, row
    for lane in range(WIDTH):
        hits[lane] = 0
    while rows:
        row = lowest_bit(rows)
        bit = rows & -rows
        point_limit = point_limits[row]
        rows ^= bit
        for lane in range(WIDTH):
            limit = max(limits[lane], point_limit)
            hits[lane] |= bit if bounds[row * WIDTH + lane] <= limit else 0
    memcpy(out, hits, sizeof(hits))


cdef inline void list_hits(Measure measure, const int32_t* bounds, const uint32_t* hits,
                           const int32_t* points, Pairs* pairs) noexcept nogil:
    """The hits as pairs, lane by lane. Row r is point `points[r]`."""
    cdef Py_ssize_t lane, row, count = 0
    cdef uint32_t lanes = 0, bits
    for lane in range(WIDTH):
        lanes |= <uint32_t>(hits[lane] != 0) << lane
    lanes &= first_bits(measure.n_lanes)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        bits = hits[lane]
        while bits:
            row = lowest_bit(bits)
            bits &= bits - 1
            pairs.lanes[count] = lane
            pairs.points[count] = points[row]
            pairs.bounds[count] = bounds[row * WIDTH + lane]
            count += 1
    pairs.count = count


cdef inline int measure_pairs(Measure measure, Pairs* pairs) except -1 nogil:
    if pairs.count:
        measure.distances(pairs.lanes, pairs.points, pairs.bounds, pairs.count, pairs.distances)
    return 0

# The units in which links are summed.

from libc.stdint cimport int32_t, int64_t

cdef enum:
    FULL = 1 << 14  # the strength of the link to a point's nearest neighbour
    MOST_ROWS = 1 << 16  # that count toward a link, which keeps it within 32 bits


cdef inline int64_t rows_of(const int32_t* pair, const int64_t* rows) noexcept nogil:
    """A link stands for as many as its lighter end has rows."""
    return min(rows[pair[0]], rows[pair[1]], <int64_t>MOST_ROWS) if rows else 1

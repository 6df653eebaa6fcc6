# What hashes and random draws are made of.

from libc.stdint cimport uint64_t

cdef extern from * nogil:
    uint64_t GOLDEN "0x9E3779B97F4A7C15ULL"


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    """SplitMix64's finaliser."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31

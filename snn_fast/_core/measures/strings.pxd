cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t

from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.measures.measure cimport Measure

cdef enum:
    WORD = 16
    TOGETHER = 4  # points in a group, whose steps overlap in time
    STATE = 4  # rises and falls, and for transpositions the last step's levels and matches
    BAG_EDITS = 3  # beyond this limit, bags rule out too little

# Points that pass over the tile together. They end together, so the shorter ones start late:
# a step with no match and no carry leaves the first column as it is.
cdef struct Group:
    const uint32_t* ends[TOGETHER]
    int32_t lengths[TOGETHER]
    int32_t* bounds[TOGETHER]
    int32_t shortest, longest


@cython.final
cdef class Strings(Measure):
    cdef object points, alphabet, scratch
    cdef const uint32_t* query_text
    cdef const uint32_t* text
    cdef const int64_t* query_offsets
    cdef const int64_t* offsets
    cdef const uint32_t* query_bags
    cdef const uint32_t* bags
    cdef uint32_t* row_of  # by code point
    cdef uint32_t* characters  # by row
    cdef Py_ssize_t n_rows, n_words, room, n_characters, largest
    cdef uint16_t* matches
    cdef uint16_t* used  # per word and lane, the bits that lie inside the query
    cdef uint16_t* columns  # per word and point of the group, STATE vectors
    cdef int32_t lengths[WIDTH]
    cdef uint32_t lane_bags[WIDTH]
    cdef int32_t shortest, longest
    cdef bint transposes, relative
    cdef bint is_laid_out  # `matches` is that of the tile

    cdef int lay_out(self) except -1 nogil
    cdef inline int32_t edits_within(self, int32_t limit, int32_t length) noexcept nogil
    cdef inline const uint16_t* match_at(self, const Group* group, Py_ssize_t row,
                                         Py_ssize_t left) noexcept nogil
    cdef void short_edits(self, const Group* group) noexcept nogil

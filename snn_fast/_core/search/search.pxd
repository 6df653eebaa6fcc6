cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from snn_fast._core.lanes cimport WIDTH
from snn_fast._core.measures.hits cimport Pairs
from snn_fast._core.measures.measure cimport Measure, Strip
from snn_fast._core.search.chain cimport LOG_ROWS
from snn_fast._core.search.nodes cimport TreeNodes
from snn_fast._core.search.pairs cimport FoundPairs
from snn_fast._core.search.selection cimport Output, Selection


@cython.final
cdef class Search:
    cdef Measure measure
    cdef Selection selection
    cdef TreeNodes nodes
    cdef bint own  # the queries are the points
    cdef bint chained  # offers are put off
    cdef bint mirrored  # a pair is offered to both its ends
    cdef bint may_repeat  # a pair may have met before
    cdef FoundPairs found  # where pairs go in place of the lists, or None
    cdef bint only_lower  # then a query wants only the points before it
    cdef object log_room
    cdef int32_t[::1] query_homes
    cdef const int32_t[::1] query_slots
    cdef bint keeps_lists_open
    cdef int32_t first_id
    cdef readonly Py_ssize_t n_visited  # rows of bounds

    # Per lane: its slot in the selection, and its reach as a radius and as a limit on bounds.
    cdef int32_t slots[WIDTH]
    cdef int32_t limits[WIDTH]
    cdef double radii[WIDTH]
    cdef double slack[WIDTH]
    cdef int32_t no_limits[WIDTH]
    # The lanes' homes: the blocks of 2**home_shift points that they met before the walk.
    cdef int32_t homes[WIDTH]
    cdef int home_shift

    cdef int32_t* log
    cdef int32_t* chain
    cdef int32_t logged[LOG_ROWS]
    cdef Py_ssize_t n_logged, n_threaded

    cdef Strip strip
    cdef int32_t point_limits[WIDTH]
    cdef uint8_t[::1] seen  # a bit for each point, all clear between uses
    cdef Pairs pairs

    cdef check_lists_open(self, bint both_ends)
    cdef start_meeting(self, const int32_t[::1] queries, const int32_t[::1] points, bint both_ends)
    cdef inline int32_t home_of(self, Py_ssize_t lane) noexcept nogil
    cdef int begin(self) except -1 nogil
    cdef inline void narrow(self, Py_ssize_t lane) noexcept nogil
    cdef int finish(self, Output output) except -1 nogil
    cdef int walk_tile(self, Py_ssize_t start, Py_ssize_t count, Output output) except -1 nogil
    cdef int visit_homes(self) except -1 nogil
    cdef inline int32_t is_home(self, int32_t block) noexcept nogil
    cdef int descend(self, Py_ssize_t height, Py_ssize_t start,
                     const double* outer_gaps) except -1 nogil
    cdef int visit_around(self, Py_ssize_t home, Py_ssize_t start,
                          Py_ssize_t stop) except -1 nogil
    cdef int visit_run(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
    cdef int visit_short_run(self, Py_ssize_t start, Py_ssize_t count) except -1 nogil
    cdef int visit_list(self, const int32_t* points, Py_ssize_t count) except -1 nogil
    cdef int visit_candidates(self, const int32_t* points, const int64_t* offsets) except -1 nogil
    cdef inline int32_t limit_for(self, Py_ssize_t point) noexcept nogil
    cdef inline int visit(self) except -1 nogil
    cdef int visit_pairs(self, const int32_t* lanes) except -1 nogil
    cdef int sift(self, const int32_t* bounds, const int32_t* points, const int32_t* point_limits,
                  uint32_t rows) except -1 nogil
    cdef int settle(self) except -1 nogil
    cdef int note_pairs(self) except -1 nogil
    cdef int settle_singly(self) except -1 nogil
    cdef int settle_if_new(self) except -1 nogil
    cdef int defer(self, int32_t* bounds, uint32_t rows) except -1 nogil
    cdef int flush(self) except -1 nogil
    cdef int settle_chain(self) except -1 nogil

from libc.stdint cimport int32_t, int64_t, uint8_t


cdef int check_ids(const int32_t[::1] ids, Py_ssize_t n_items) except -1
cdef Py_ssize_t check_offsets(const int64_t[::1] offsets, Py_ssize_t n_groups,
                              Py_ssize_t n_ids) except -1
cdef Py_ssize_t copy_distinct(const int32_t* ids, Py_ssize_t count, uint8_t* seen,
                              int32_t* out) noexcept nogil

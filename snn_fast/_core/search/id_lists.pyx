# Lists of ids as a caller hands them to the search.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t


cdef int check_ids(const int32_t[::1] ids, Py_ssize_t n_items) except -1:
    cdef uint32_t outside = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            outside |= <uint32_t>ids[i] >= <uint32_t>n_items
    if outside:
        raise IndexError(f"an id is not among the {n_items} items")
    return 0


cdef Py_ssize_t check_offsets(const int64_t[::1] offsets, Py_ssize_t n_groups,
                              Py_ssize_t n_ids) except -1:
    """Return the length of the longest group."""
    cdef Py_ssize_t group, shortest = 0, longest = 0
    if n_groups < 0 or offsets.shape[0] != n_groups + 1:
        raise ValueError("there must be an offset for each group, and one for the end")
    with nogil:
        for group in range(n_groups):
            shortest = min(shortest, offsets[group + 1] - offsets[group])
            longest = max(longest, offsets[group + 1] - offsets[group])
    if shortest < 0 or offsets[0] < 0 or offsets[n_groups] > n_ids:
        raise ValueError(f"offsets must not fall, and must lie within the {n_ids} ids")
    return longest


cdef Py_ssize_t copy_distinct(const int32_t* ids, Py_ssize_t count, uint8_t* seen,
                              int32_t* out) noexcept nogil:
    """Copy the first of each id, and return how many there are.

    `seen` has a bit for each id. They must be clear, and are left so.
    """
    cdef Py_ssize_t i, n_distinct = 0
    cdef uint8_t bit
    for i in range(count):
        bit = 1 << (ids[i] & 7)
        out[n_distinct] = ids[i]
        n_distinct += not seen[ids[i] >> 3] & bit
        seen[ids[i] >> 3] |= bit
    for i in range(n_distinct):
        seen[out[i] >> 3] = 0
    return n_distinct

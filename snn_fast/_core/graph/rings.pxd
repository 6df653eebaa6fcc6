# The paper's circular lists. merging.pyx describes their three rows.

from libc.stdint cimport int32_t


cdef inline void merge_rings(int32_t* rings, Py_ssize_t n_points, int32_t a,
                             int32_t b) noexcept nogil:
    cdef int32_t* labels = rings
    cdef int32_t* following = rings + n_points
    cdef int32_t* sizes = rings + 2 * n_points
    cdef int32_t kept = labels[a], lost = labels[b], point
    if kept == lost:
        return
    # Relabelling the shorter list moves each point at most log n times.
    if sizes[kept] < sizes[lost]:
        kept, lost = lost, kept
    sizes[kept] += sizes[lost]
    point = lost
    while labels[point] == lost:
        labels[point] = kept
        point = following[point]
    following[a], following[b] = following[b], following[a]

# From NumPy's arrays to pointers.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer

import numpy as np


cdef void* address(array, dtype=None) except? NULL:
    """Where a C-ordered array starts, or NULL for None. The caller keeps it alive."""
    cdef Py_buffer view
    cdef void* start = NULL
    if array is not None:
        if dtype is not None and array.dtype != dtype:
            raise ValueError(f"the items are {array.dtype}, and the metric needs {dtype}")
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
        start = view.buf
        PyBuffer_Release(&view)
    return start


cdef aligned(Py_ssize_t size, dtype):
    """Zeros that start on a cache line, so that no vector straddles two."""
    cdef Py_ssize_t n_bytes = size * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + 64, np.uint8)
    cdef Py_ssize_t skip = -<size_t>address(room) % 64
    return room[skip:skip + n_bytes].view(dtype)

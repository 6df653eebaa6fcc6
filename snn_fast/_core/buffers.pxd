cdef void* address(array, dtype=*) except? NULL
cdef aligned(Py_ssize_t size, dtype)

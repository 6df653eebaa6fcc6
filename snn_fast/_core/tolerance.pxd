cdef extern from * nogil:
    # "Within" a reach allows this much, so that rounding does not break ties.
    double WITHIN "(1 + 1e-9)"

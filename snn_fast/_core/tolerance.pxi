# "Within" a reach allows this much, so that rounding does not break ties.
cdef double WITHIN = 1 + 1e-9

# Ways of adding up the columns of two rows' difference: quickly for a filter, and exactly.

cdef enum:
    PARTS = 16  # running sums in an exact distance; changing it changes the last digits

ctypedef fused other_real:
    float
    double

# Tags that specialise a loop for one way of adding up the columns.
cdef struct Squares:
    char unused
cdef struct Sums:
    char unused
cdef struct Maxima:
    char unused
cdef struct Clipped:
    char unused
ctypedef fused Norm:
    Squares
    Sums
    Maxima
    Clipped


cdef inline real add_column(Norm* norm, real total, real gap, real weight) noexcept nogil:
    if Norm is Squares:
        return multiply_add(gap, gap, total)
    elif Norm is Sums:
        return total + magnitude(gap)
    elif Norm is Maxima:
        return max(total, magnitude(gap))
    else:
        return multiply_add(min(magnitude(gap), <real>1), weight, total)


cdef inline real rough_sum(Norm* norm, const real* a, const real* b,
                           Py_ssize_t width) noexcept nogil:
    """In the rows' own precision, with the columns across the lanes."""
    cdef real parts[PARTS]
    cdef real total = 0
    cdef Py_ssize_t column = 0, part
    if width >= PARTS:
        for part in range(PARTS):
            parts[part] = 0
        while column + PARTS <= width:
            for part in range(PARTS):
                parts[part] = add_column(
                    norm, parts[part], a[column + part] - b[column + part], <real>1
                )
            column += PARTS
        total = join_parts(norm, <real*>parts)
    for part in range(PARTS - 1):
        if column == width:
            break
        total = add_column(norm, total, a[column] - b[column], <real>1)
        column += 1
    return total


cdef inline double add_exact(Norm* norm, double total, double gap, const double* scales,
                             const double* weights, Py_ssize_t column) noexcept nogil:
    if Norm is Squares:
        return total + gap * gap
    elif Norm is Clipped:
        return total + min(fabs(gap) * scales[column], 1.0) * weights[column]
    else:
        return add_column(norm, total, gap, <double>0)


cdef inline double exact_sum(Norm* norm, const real* a, const other_real* b, Py_ssize_t width,
                             const double* scales, const double* weights) noexcept nogil:
    """Add up the columns in float64, in an order that depends on the width alone."""
    cdef double parts[PARTS]
    cdef double total = 0
    cdef Py_ssize_t column = 0, part
    if width >= PARTS:
        for part in range(PARTS):
            parts[part] = 0
        while column + PARTS <= width:
            for part in range(PARTS):
                parts[part] = add_exact(
                    norm, parts[part], <double>a[column + part] - <double>b[column + part],
                    scales, weights, column + part,
                )
            column += PARTS
        total = join_parts(norm, <double*>parts)
    for part in range(PARTS - 1):
        if column == width:
            break
        total = add_exact(
            norm, total, <double>a[column] - <double>b[column], scales, weights, column
        )
        column += 1
    return total


cdef inline real join_parts(Norm* norm, real* parts) noexcept nogil:
    cdef Py_ssize_t part
    for part in range(PARTS // 2):
        parts[part] = join(norm, parts[part], parts[part + PARTS // 2])
    for part in range(PARTS // 4):
        parts[part] = join(norm, parts[part], parts[part + PARTS // 4])
    return join(norm, join(norm, parts[0], parts[2]), join(norm, parts[1], parts[3]))


cdef inline real join(Norm* norm, real a, real b) noexcept nogil:
    if Norm is Maxima:
        return max(a, b)
    else:
        return a + b

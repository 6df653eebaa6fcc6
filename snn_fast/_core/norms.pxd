# Ways of adding up the columns of two rows' difference: quickly for a filter, and exactly.

from libc.math cimport fabs

from snn_fast._core.lanes cimport magnitude, multiply_add, real

cdef enum:
    PARTS = 16  # running sums in an exact distance; changing it changes the last digits

ctypedef fused other_real:
    float
    double

ctypedef fused Total:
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


cdef inline Total add_gap(Norm* norm, Total total, Total gap, const double* scales,
                          const double* weights, Py_ssize_t column) noexcept nogil:
    if Total is double and Norm is Squares:
        return total + gap * gap
    elif Norm is Clipped:
        return total + min(fabs(gap) * scales[column], 1.0) * weights[column]
    else:
        return add_column(norm, total, gap, <Total>0)


cdef inline Total sum_columns(Norm* norm, Total total, const real* a, const other_real* b,
                              Py_ssize_t width, const double* scales, const double* weights,
                              Total* folds) noexcept nogil:
    """Add up the columns in the precision of `total`, which is 0.

    In float64 the rounding depends on the width alone, and so is the same on every CPU.
    `folds` is room for PARTS values. If it outlives the call, GCC joins the parts in vectors.
    """
    cdef Total parts[PARTS]
    cdef Total* last
    cdef Py_ssize_t column = 0, part, _
    if width >= PARTS:
        for part in range(PARTS):
            parts[part] = 0
        while column + PARTS <= width:
            for part in range(PARTS):
                parts[part] = add_gap(
                    norm, parts[part], <Total>a[column + part] - <Total>b[column + part],
                    scales, weights, column + part,
                )
            column += PARTS
        for part in range(PARTS // 2):
            folds[part] = join(norm, parts[part], parts[part + PARTS // 2])
        last = folds + PARTS // 2
        for part in range(PARTS // 4):
            last[part] = join(norm, folds[part], folds[part + PARTS // 4])
        total = join(norm, join(norm, last[0], last[2]), join(norm, last[1], last[3]))
    for _ in range(PARTS - 1):
        if column == width:
            break
        total = add_gap(norm, total, <Total>a[column] - <Total>b[column], scales, weights, column)
        column += 1
    return total


cdef inline real join(Norm* norm, real a, real b) noexcept nogil:
    if Norm is Maxima:
        return max(a, b)
    else:
        return a + b


cdef inline double squared_distance(const real* row, const double* other,
                                    Py_ssize_t width) noexcept nogil:
    cdef double folds[PARTS]
    return sum_columns(<Squares*>NULL, <double>0, row, other, width, NULL, NULL, <double*>folds)

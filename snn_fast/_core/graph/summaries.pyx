# What a fitted model keeps of the lists' distances, and the clusters' representatives.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

ctypedef fused row_number:
    int32_t
    int64_t


def summarize(const int64_t[::1] starts not None, const int32_t[::1] counts not None,
              const int32_t[::1] points not None, const double[::1] distances not None,
              const int64_t[::1] weights, const int64_t[::1] listed_weights, Py_ssize_t k,
              double max_distance, Py_ssize_t n_points, double[::1] reaches not None,
              double[::1] looseness not None, Py_ssize_t start, Py_ssize_t stop):
    """Write the reach and the looseness of lists start..stop.

    A listed point's rows are in `listed_weights`, beside it, or else in `weights`, by its id.
    In the looseness, neighbours that δ cut off count at twice δ, so a fuller list is the better.
    """
    cdef bint weighted = weights is not None, beside = listed_weights is not None
    cdef Py_ssize_t point, entry, first, count
    cdef double total, rows, weight
    with nogil:
        for point in range(start, stop):
            first = starts[point]
            count = counts[point]
            total = 0
            if weighted:
                rows = weights[point]
                for entry in range(first, first + count):
                    weight = listed_weights[entry] if beside else weights[points[entry]]
                    total += weight * distances[entry]
                    rows += weight
            else:
                rows = 1 + count
                for entry in range(first, first + count):
                    total += distances[entry]
            if count < k and max_distance < INFINITY:
                total += (k - count) * 2 * max_distance
                rows += k - count
            looseness[point] = total / rows
            if count < min(k, n_points - 1):
                reaches[point] = max_distance
            else:
                reaches[point] = distances[first + min(count, k) - 1] if count else 0


def keep_tightest(const int32_t[::1] labels not None, const double[::1] looseness not None,
                  const row_number[::1] rows not None, double[::1] least not None,
                  int64_t[::1] chosen not None):
    """For each label, keep the least looseness and its row, the lower row on a tie."""
    cdef Py_ssize_t i
    cdef int32_t label
    with nogil:
        for i in range(labels.shape[0]):
            label = labels[i]
            if label < 0 or looseness[i] > least[label]:
                continue
            if looseness[i] < least[label] or rows[i] < chosen[label]:
                least[label] = looseness[i]
                chosen[label] = rows[i]

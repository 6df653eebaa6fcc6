# Eager swaps of medoids (Schubert and Rousseeuw's FasterPAM, Information Systems 101, 2021),
# and the random draws and sums of the streaming estimators.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from snn_fast._core.mixing cimport GOLDEN, mix

import numpy as np


@cython.final
cdef class Medoids:
    """Weighted clients and their medoids. `costs[m, c]` is medoid m's cost to client c."""

    cdef double[:, ::1] costs
    cdef const double[::1] weights
    cdef int64_t[::1] names
    cdef int32_t[:, ::1] owners
    cdef double[:, ::1] least
    cdef double[::1] losses, changes
    cdef double ceiling
    # Each client's nearest and second medoid, their costs, and the cost of removing each medoid.
    cdef readonly object labels, nearest, removal
    cdef readonly double total

    def __init__(self, costs, weights, names, double ceiling):
        """`costs` and `names` are changed in place. No cost may be above `ceiling`."""
        cdef Py_ssize_t client
        self.costs, self.weights, self.names, self.ceiling = costs, weights, names, ceiling
        self.owners = self.labels = np.empty((2, len(weights)), np.int32)
        self.least = self.nearest = np.empty((2, len(weights)))
        self.losses = self.removal = np.empty(len(names))
        self.changes = np.empty(len(names))
        with nogil:
            for client in range(self.weights.shape[0]):
                self.place(client)
            self.add_up()

    cdef inline void consider(self, Py_ssize_t client, int32_t medoid) noexcept nogil:
        cdef double cost = self.costs[medoid, client]
        if cost < self.least[0, client]:
            self.owners[1, client], self.owners[0, client] = self.owners[0, client], medoid
            self.least[1, client], self.least[0, client] = self.least[0, client], cost
        elif cost < self.least[1, client]:
            self.owners[1, client], self.least[1, client] = medoid, cost

    cdef inline void place(self, Py_ssize_t client) noexcept nogil:
        cdef int32_t medoid
        self.owners[0, client] = self.owners[1, client] = 0
        self.least[0, client] = self.least[1, client] = self.ceiling
        for medoid in range(self.costs.shape[0]):
            self.consider(client, medoid)

    cdef void add_up(self) noexcept nogil:
        cdef Py_ssize_t client
        self.losses[:], self.total = 0, 0
        for client in range(self.weights.shape[0]):
            self.total += self.weights[client] * self.least[0, client]
            self.losses[self.owners[0, client]] += self.weights[client] * (
                self.least[1, client] - self.least[0, client]
            )

    def try_swaps(self, const double[:, ::1] costs not None, const int64_t[::1] names not None):
        """Swap in each of these candidates that lowers the total. Returns how many did."""
        cdef Py_ssize_t candidate, client, n_swaps = 0
        cdef int32_t medoid, best
        cdef double shared, cost
        with nogil:
            for candidate in range(costs.shape[0]):
                self.changes[:], shared, best = self.losses, 0, 0
                for client in range(costs.shape[1]):
                    cost = costs[candidate, client]
                    if cost < self.least[1, client]:
                        shared += self.weights[client] * min(cost - self.least[0, client], 0.0)
                        self.changes[self.owners[0, client]] += self.weights[client] * (
                            max(cost, self.least[0, client]) - self.least[1, client]
                        )
                for medoid in range(self.changes.shape[0]):
                    best = medoid if self.changes[medoid] < self.changes[best] else best
                # The margin keeps rounding from swapping for ever.
                if self.changes[best] + shared >= -1e-12 * (self.total + self.losses[best]):
                    continue
                self.costs[best, :], self.names[best] = costs[candidate, :], names[candidate]
                for client in range(costs.shape[1]):
                    if self.owners[0, client] == best or self.owners[1, client] == best:
                        self.place(client)
                    else:
                        self.consider(client, best)
                self.add_up()
                n_swaps += 1
        return n_swaps


def draw(uint64_t seed, int64_t start, int64_t stop, const double[::1] masses, double share,
         double[::1] keys not None, int64_t[::1] rows not None):
    """Keep the rows start..stop with the lowest random keys. Unused places get row -1.

    A key is uniform, divided by the row's mass if there are masses, and depends only on the seed
    and the row. `keys` and `rows` are a max-heap. Without masses, only keys in the lowest `share`
    of their range are kept.
    """
    cdef Py_ssize_t size = keys.shape[0], parent, child
    cdef int64_t row
    cdef double key
    cdef bint weighted = masses is not None
    cdef double highest = INFINITY if weighted else share * 2.0 ** 53 + 1
    with nogil:
        keys[:], rows[:], seed = highest, -1, mix(seed)
        for row in range(start, stop):
            key = <int64_t>(mix(seed + <uint64_t>row * GOLDEN) >> 11) + 1
            if weighted:
                key = key * 2.0 ** -200 / masses[row - start]
            if not key < keys[0]:
                continue
            parent, child = 0, 1
            while child < size:
                child += child + 1 < size and keys[child + 1] > keys[child]
                if keys[child] <= key:
                    break
                keys[parent], rows[parent] = keys[child], rows[child]
                parent, child = child, 2 * child + 1
            keys[parent], rows[parent] = key, row


def add_up(const double[::1] values not None):
    """A sum in one fixed order. NumPy's depends on the processor."""
    cdef Py_ssize_t i
    cdef double total = 0
    with nogil:
        for i in range(values.shape[0]):
            total += values[i]
    return total

# Trees of merges. With n leaves, row i of `children` has the two nodes that form node n + i.
# There may be fewer than n - 1 rows, and so several roots.

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from heapq import heappop, heappush

import numpy as np


@cython.final
cdef class _Merger:
    """Each live node has a chain of half-borders, whose far ends may have merged since."""

    cdef int64_t[::1] following, strengths, heads, tails, places, volumes
    cdef int32_t[::1] ends, parents
    cdef double prior
    cdef bint favours_small
    cdef list queue

    def __init__(self, const int32_t[:, ::1] pairs, const int64_t[::1] strengths, volumes,
                 double prior, bint favours_small):
        cdef Py_ssize_t half, node, n_nodes = 2 * len(volumes)
        self.prior = prior
        self.favours_small = favours_small
        self.queue = []
        self.volumes = np.concatenate([volumes, np.zeros_like(volumes)])
        self.parents = np.arange(n_nodes, dtype=np.int32)
        self.heads, self.tails, self.places = np.full((3, n_nodes), -1, np.int64)
        self.following, self.strengths = np.empty((2, 2 * pairs.shape[0]), np.int64)
        self.ends = np.empty(2 * pairs.shape[0], np.int32)
        for half in range(2 * pairs.shape[0]):
            node = pairs[half // 2, half % 2]
            self.ends[half] = pairs[half // 2, 1 - half % 2]
            self.strengths[half] = strengths[half // 2]
            self.following[half] = self.heads[node]
            self.heads[node] = half

    cdef inline int32_t live(self, int32_t node) noexcept:
        while self.parents[node] != node:
            self.parents[node] = self.parents[self.parents[node]]
            node = self.parents[node]
        return node

    cdef void gather(self, int32_t node) noexcept:
        """Leave one half-border on the chain for each live neighbour."""
        cdef int64_t half = self.heads[node], last = -1
        cdef int32_t end
        self.heads[node] = -1
        while half >= 0:
            end = self.live(self.ends[half])
            if self.places[end] >= 0:
                self.strengths[self.places[end]] += self.strengths[half]
            elif end != node:
                self.ends[half] = end
                self.places[end] = half
                if last < 0:
                    self.heads[node] = half
                else:
                    self.following[last] = half
                last = half
            half = self.following[half]
        if last >= 0:
            self.following[last] = -1
        self.tails[node] = last

    cdef inline double score(self, int32_t a, int32_t b, int64_t strength) noexcept:
        cdef double first = max(self.volumes[a], 1), second = max(self.volumes[b], 1)
        cdef double credit = sqrt(first + second)
        if self.favours_small:
            credit = sqrt(credit)
        return (strength + self.prior) / (first * second) * credit

    cdef void enqueue(self, int32_t node):
        """Queue a node's best merge. Of any two live nodes, the newer has seen the other."""
        self.gather(node)
        cdef int64_t half = self.heads[node], best = -1
        cdef double score, most = -1
        while half >= 0:
            self.places[self.ends[half]] = -1
            score = self.score(node, self.ends[half], self.strengths[half])
            if score > most or (score == most and self.ends[half] < self.ends[best]):
                most = score
                best = half
            half = self.following[half]
        if best >= 0:
            heappush(self.queue, (-most, node, self.ends[best], self.strengths[best]))

    cdef void join(self, int32_t a, int32_t b, int32_t new):
        self.parents[a] = self.parents[b] = new
        self.volumes[new] = self.volumes[a] + self.volumes[b]
        self.heads[new] = self.heads[a]
        self.following[self.tails[a]] = self.heads[b]
        self.enqueue(new)


def agglomerate(const int32_t[:, ::1] pairs not None, const int64_t[::1] strengths not None,
                volumes, double prior, bint favours_small, int32_t[:, ::1] children not None,
                int64_t[::1] joints not None, double[::1] scores not None):
    """Merge the best pair while any two share a border, and return the number of merges.

    A pair scores (strength + prior) / (volume * volume), times the square root of their joint
    volume or, with `favours_small`, its fourth root. `joints` gets each merge's strength.
    """
    cdef _Merger merger = _Merger(pairs, strengths, volumes, prior, favours_small)
    cdef Py_ssize_t n_leaves = len(volumes), count = 0
    cdef int32_t a, b
    for a in range(n_leaves):
        merger.enqueue(a)
    while merger.queue:
        score, a, b, strength = heappop(merger.queue)
        if merger.parents[a] != a:
            continue
        if merger.parents[b] != b:
            merger.enqueue(a)
            continue
        children[count, 0] = min(a, b)
        children[count, 1] = max(a, b)
        joints[count] = strength
        scores[count] = -score
        merger.join(a, b, n_leaves + count)
        count += 1
    return count


def add_up(const int32_t[:, ::1] children not None, int64_t[::1] totals not None):
    """Add to each merged node its children's totals."""
    cdef Py_ssize_t i, n_leaves = totals.shape[0] - children.shape[0]
    for i in range(children.shape[0]):
        totals[n_leaves + i] += totals[children[i, 0]] + totals[children[i, 1]]


def hand_down(const int32_t[:, ::1] children not None, int32_t[::1] marks not None):
    """Give each node the mark of its highest marked ancestor. A negative value is no mark."""
    cdef Py_ssize_t i, n_leaves = marks.shape[0] - children.shape[0]
    for i in reversed(range(children.shape[0])):
        if marks[n_leaves + i] >= 0:
            marks[children[i, 0]] = marks[children[i, 1]] = marks[n_leaves + i]


def mark_best(const int32_t[:, ::1] children not None, double[::1] values not None,
              int32_t[::1] marks not None):
    """Unmark the nodes that are worth less than the best choice below them, which they become."""
    cdef Py_ssize_t i, n_leaves = marks.shape[0] - children.shape[0]
    cdef double below
    for i in range(children.shape[0]):
        below = values[children[i, 0]] + values[children[i, 1]]
        if below > values[n_leaves + i]:
            values[n_leaves + i] = below
            marks[n_leaves + i] = -1

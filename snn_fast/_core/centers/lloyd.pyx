# One pass of Lloyd's algorithm over a block of rows, with exact bounds to skip most of the work.
#
# The centres lie in packs of PACK, one to a lane, and near packs form groups. Each row keeps an
# upper bound on its distance to its own centre and, for each group, a lower bound on its distance
# to the others there (Ding et al., "Yinyang K-Means", ICML 2015). Bounds are float32, in a frame
# that is centred and zoomed. They only ever rule centres out: where they leave two in the
# running, float64 distances decide, and the lower centre wins a tie.

cimport cython
from libc.math cimport INFINITY, sqrt, sqrtf
from libc.stdint cimport INT32_MAX, int32_t, uint32_t

from snn_fast._core.buffers cimport aligned
from snn_fast._core.centers.assignment cimport (
    CLAMP, DOWN, MOST_BUFFERED, PACK, SPAN, TOGETHER, UP, Assignment, framed, list_spent, move_row,
    nearest_exactly,
)
from snn_fast._core.compiler cimport GROUP, prefetch
from snn_fast._core.lanes cimport float_of, leading_bits, multiply_add, real
from snn_fast._core.norms cimport Squares, squared_distance, sum_columns

import numpy as np

PACK_SIZE = PACK


def lay_out_centers(const double[:, ::1] centers not None, const double[:, ::1] previous not None,
                    const double[::1] origin not None, double zoom,
                    const int32_t[::1] slots not None, Py_ssize_t group_packs):
    """The arrays that a pass reads. `slots` has each lane's centre, or -1.

    Per centre: its float32 row, and its slack below and above, its drift and its group.
    """
    cdef Py_ssize_t k = centers.shape[0], width = centers.shape[1], slot, center, column
    cdef Py_ssize_t group_lanes = group_packs * PACK, n_slots = slots.shape[0]
    cdef double length
    arrays = (
        aligned(n_slots * (width + 1), np.float32).reshape(-1, width + 1, PACK),
        np.full((k + GROUP, width), np.inf, np.float32),
        np.empty((3, k), np.float32), np.zeros(n_slots // group_lanes + 1, np.float32),
        np.empty(k, np.int32),
    )
    cdef float[:, :, ::1] packs = arrays[0]  # a pack's last row has its lanes' slack
    cdef float[:, ::1] rows = arrays[1], margins = arrays[2]
    cdef float[::1] group_drifts = arrays[3]
    cdef int32_t[::1] groups = arrays[4]
    for slot in range(n_slots):
        center = slots[slot]
        if center < 0:
            packs[slot // PACK, width, slot % PACK] = -INFINITY
            continue
        length = 0
        for column in range(width):
            rows[center, column] = framed(centers[center, column], origin[column], zoom)
            packs[slot // PACK, column, slot % PACK] = rows[center, column]
            length += <double>rows[center, column] * rows[center, column]
        length = sqrt(length)
        margins[0, center] = 2.0 ** -22 * length + 1e-17
        packs[slot // PACK, width, slot % PACK] = margins[0, center]
        margins[1, center] = 2 * margins[0, center] if length < CLAMP / 4 else INFINITY
        margins[2, center] = 1e-17 + UP * zoom * sqrt(
            squared_distance(&centers[center, 0], &previous[center, 0], width)
        )
        groups[center] = slot // group_lanes
        group_drifts[groups[center]] = max(group_drifts[groups[center]], margins[2, center])
    return arrays


def measure_rows(const real[:, ::1] rows not None, const double[:, ::1] centers not None,
                 const int32_t[::1] labels not None, const double[::1] weights,
                 double[::1] out not None):
    """Write each row's squared distance to its centre, and return their weighted sum."""
    cdef const double* weight = &weights[0] if weights is not None else NULL
    cdef Py_ssize_t row
    cdef double total = 0
    with nogil:
        for row in range(rows.shape[0]):
            out[row] = squared_distance(&rows[row, 0], &centers[labels[row], 0], centers.shape[1])
            total += out[row] * weight[row] if weight else out[row]
    return total


@cython.final
cdef class LloydPass(Assignment):
    """`bounds` has the upper bounds, then each group's lower bounds."""

    def assign(self, const real[:, ::1] rows not None, bint fresh, const double[::1] weights,
               double[:, ::1] sums):
        """Bring the labels up to date, and return how many changed.

        Rows that change are taken out of one cluster's `sums` and put into another's. After the
        columns' sums come the weight, the weighted magnitude and the rows that have weight. With
        `fresh`, the labels and bounds hold nothing yet.
        """
        cdef const double* weight = &weights[0] if weights is not None else NULL
        cdef double* totals = &sums[0, 0] if sums is not None else NULL
        cdef Py_ssize_t start = 0, n_active, done, count, n_changed = 0
        with nogil:
            while start < rows.shape[0]:
                n_active = self.move_bounds(start, min(SPAN, rows.shape[0] - start), fresh)
                done = 0
                while done < n_active:
                    count = min(self.capacity, n_active - done)
                    take_rows(self, &rows[0, 0], self.active + done, count, fresh)
                    self.search(self.active + done, count)
                    n_changed += settle(
                        self, &rows[0, 0], self.active + done, count, weight, totals
                    )
                    done += count
                start += SPAN
        return n_changed

    cdef Py_ssize_t move_bounds(self, Py_ssize_t start, Py_ssize_t count,
                                bint fresh) noexcept nogil:
        """Allow for the centres' drift, and list the rows whose bounds no longer settle them."""
        cdef float least[SPAN]
        cdef float* upper = &self.bounds[0, start]
        cdef float* lower
        cdef const float* drifts = &self.margins[2, 0]
        cdef const int32_t* labels = &self.labels[start]
        cdef int32_t* active = self.active
        cdef float drift
        cdef Py_ssize_t row, group, n_active = 0
        if fresh:
            for row in range(count):
                active[row] = start + row
            return count
        for row in range(count):
            least[row] = drifts[labels[row]]
        for row in range(count):
            upper[row] = (upper[row] + least[row]) * UP
            least[row] = INFINITY
        for group in range(self.n_groups):
            lower = &self.bounds[1 + group, start]
            drift = self.group_drifts[group]
            for row in range(count):
                lower[row] = (lower[row] - drift) * DOWN
                least[row] = min(least[row], lower[row])
        for row in range(count):
            least[row] -= upper[row]
        n_active = list_spent(least, 0, count, active, 0)
        for row in range(n_active):
            active[row] += start
        return n_active

    cdef inline float upper_bound(self, float low, Py_ssize_t center) noexcept nogil:
        """From a lower bound as this class computes them."""
        return (low + self.margins[1, center]) * self.above if low < CLAMP / 4 else INFINITY

    cdef void search(self, const int32_t* active, Py_ssize_t count) noexcept nogil:
        """Meet every pack of each group that a row's bounds do not rule out."""
        cdef const float* upper = &self.bounds[0, 0]
        cdef float* lower
        cdef int32_t* waiting = self.waiting
        cdef Py_ssize_t group, pack, i, n_waiting
        for group in range(self.n_groups):
            lower = &self.bounds[1 + group, 0]
            n_waiting = 0
            for i in range(count):
                waiting[n_waiting] = i
                n_waiting += not lower[active[i]] > upper[active[i]]
            for i in range(n_waiting):
                lower[active[waiting[i]]] = INFINITY
            for i in range(TOGETHER):
                waiting[n_waiting + i] = 0
            for pack in range(group * self.group_packs,
                              min((group + 1) * self.group_packs, self.packs.shape[0])):
                self.meet(pack, lower, active, n_waiting)

    cdef void meet(self, Py_ssize_t pack, float* lower, const int32_t* active,
                   Py_ssize_t n_waiting) noexcept nogil:
        cdef int32_t nearest[2][MOST_BUFFERED + TOGETHER]
        cdef float* upper = &self.bounds[0, 0]
        cdef int32_t* labels = &self.labels[0]
        cdef const int32_t* slots = &self.slots[pack * PACK]
        cdef float* displaced
        cdef float low, high
        cdef Py_ssize_t first = 0, i, row, center
        while first < n_waiting:
            two_nearest(&self.packs[pack, 0, 0], &self.values[0, 0], self.waiting + first,
                        self.width, self.below, &nearest[0][first], &nearest[1][first])
            first += TOGETHER
        for first in range(n_waiting):
            i = self.waiting[first]
            row = active[i]
            center = slots[nearest[0][first] & (PACK - 1)]
            low = float_of(nearest[0][first] & -PACK)
            high = self.upper_bound(low, center)
            if center == labels[row] or high < upper[row] or labels[row] < 0:
                if center != labels[row] and labels[row] >= 0:
                    displaced = &self.bounds[1 + self.groups[labels[row]], row]
                    displaced[0] = min(displaced[0], self.own_low[i])
                labels[row] = center
                upper[row] = high
                self.own_low[i] = low
                low = float_of(nearest[1][first] & -PACK)
            lower[row] = min(lower[row], low)


cdef inline void two_nearest(const float* pack, const float* values, const int32_t* chosen,
                             Py_ssize_t width, float below, int32_t* firsts,
                             int32_t* seconds) noexcept nogil:
    """For some rows, the two lowest lower bounds in a pack, ending in their lanes."""
    cdef float sums[TOGETHER][PACK]
    cdef const float* rows[TOGETHER]
    cdef int32_t entries[PACK]
    cdef float value, gap
    cdef int32_t lane, first
    cdef uint32_t second
    cdef Py_ssize_t row, column
    for row in range(TOGETHER):
        rows[row] = values + chosen[row] * width
        for lane in range(PACK):
            sums[row][lane] = 0
    for column in range(width):
        for row in range(TOGETHER):
            value = rows[row][column]
            for lane in range(PACK):
                gap = pack[column * PACK + lane] - value
                sums[row][lane] = multiply_add(gap, gap, sums[row][lane])
    for row in range(TOGETHER):
        first, second = INT32_MAX, 0xFFFFFFFFU
        for lane in range(PACK):
            value = sqrtf(sums[row][lane]) * below - pack[width * PACK + lane]
            entries[lane] = max(leading_bits(value), 0) & -PACK | lane
            first = min(first, entries[lane])
        for lane in range(PACK):
            second = min(second, <uint32_t>entries[lane] - <uint32_t>(first + 1))  # the first wraps
        firsts[row], seconds[row] = first, second + <uint32_t>(first + 1)


cdef void take_rows(LloydPass self, const real* rows, const int32_t* active, Py_ssize_t count,
                    bint fresh) noexcept nogil:
    """Bring rows into the frame, and renew each one's upper bound."""
    cdef const double* origin = &self.origin[0]
    cdef Py_ssize_t width = self.width, i, row, column, label, group
    cdef double zoom = self.zoom
    cdef float* values
    cdef float square
    for i in range(count):
        row = active[i]
        values = &self.values[i, 0]
        prefetch(rows + active[min(i + 8, count - 1)] * width)
        for column in range(width):
            values[column] = framed(rows[row * width + column], origin[column], zoom)
        self.before[i] = -1 if fresh else self.labels[row]
    for i in range(count):
        row, label = active[i], self.before[i]
        if fresh:
            self.labels[row], self.bounds[0, row] = -1, INFINITY
            for group in range(self.n_groups):
                self.bounds[1 + group, row] = 0
            continue
        square = sum_columns(<Squares*>NULL, <float>0, <const float*>&self.values[i, 0],
                             &self.center_rows[label, 0], width, NULL, NULL, <float*>self.folds)
        self.own_low[i] = max(sqrtf(square) * self.below - self.margins[0, label], <float>0)
        self.bounds[0, row] = self.upper_bound(self.own_low[i], label)


cdef Py_ssize_t settle(LloydPass self, const real* rows, const int32_t* active, Py_ssize_t count,
                       const double* weights, double* sums) noexcept nogil:
    """Decide what the bounds left open, and move the rows whose labels changed."""
    cdef Py_ssize_t width = self.width, i, row, group, n_changed = 0
    cdef Py_ssize_t lanes = self.group_packs * PACK
    cdef int32_t label
    for group in range(self.n_groups):
        for i in range(count):
            row = active[i]
            if not self.bounds[1 + group, row] > self.bounds[0, row]:
                label = nearest_exactly(
                    self, rows + row * width, self.labels[row], group * lanes, (group + 1) * lanes
                )
                if label != self.labels[row]:
                    self.bounds[1 + self.groups[self.labels[row]], row] = 0
                    self.labels[row] = label
    for i in range(count):
        self.waiting[n_changed] = i
        n_changed += self.labels[active[i]] != self.before[i]
    for i in range(n_changed):
        row = active[self.waiting[i]]
        move_row(sums, rows, row, width, weights, self.before[self.waiting[i]], self.labels[row])
    return n_changed

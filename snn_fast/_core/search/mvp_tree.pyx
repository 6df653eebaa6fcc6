# The multi-vantage-point tree (Bozkaya and Özsoyoglu), on flat arrays.
#
# Points are stored in tree order, and a node is a run of them. A node has two vantage points.
# The span to the first cuts the run in two, and the span to the second cuts each half again.
# The cuts fall at fixed ranks: the four children of a node at height h hold LEAF * 4**h points
# each, except at the far end of the tree. So every leaf is at the same depth whatever the
# data, and a node's number follows from its height and its start.
#
# vantages[node, v]           the position of each vantage point
# shells[node, child, v, :]   the least and greatest span from it to the child's points

cimport cython
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t

from snn_fast._core.buffers cimport address
from snn_fast._core.lanes cimport WIDTH, double_of, leading_bits
from snn_fast._core.measures.measure cimport Measure, load_tile
from snn_fast._core.search.nodes cimport TreeNodes, child_size, node_at


cdef inline Run run_from(Run run, Py_ssize_t start) noexcept nogil:
    return Run(run.points + start, run.first + start, run.second + start)


cdef inline (int32_t, int32_t) span_range(const int32_t* spans, Py_ssize_t count) noexcept nogil:
    cdef int32_t low = INT32_MAX, high = 0
    cdef Py_ssize_t i
    for i in range(count):
        low, high = min(low, spans[i]), max(high, spans[i])
    return low, high


cdef (int32_t, int32_t) find_cut(const int32_t* spans, Py_ssize_t count,
                                 int32_t rank) noexcept nogil:
    """A span, and how many of its equals make up `rank` with those below it.

    Counting the spans below a guess vectorises, which quickselect does not. Interpolation
    settles smooth data in a few passes, and bisection bounds the rest.
    """
    cdef int32_t low, high, guess, below, n_low = 0, n_high = count
    cdef Py_ssize_t i, attempt = 0
    cdef double fraction
    low, high = span_range(spans, count)
    high += 1
    while high - low > 1:
        attempt += 1
        if attempt > 6 and attempt % 2:
            guess = low + (high - low) // 2
        else:
            fraction = (rank - n_low + 0.5) / (n_high - n_low + 1)
            guess = leading_bits(double_of(low) + fraction * (double_of(high) - double_of(low)))
            guess = min(max(guess, low + 1), high - 1)
        below = 0
        for i in range(count):
            below += spans[i] < guess
        if below == rank:
            return guess, 0
        if below < rank:
            low, n_low = guess, below
        else:
            high, n_high = guess, below
    return low, rank - n_low


cdef void split_run(Run source, Run target, const int32_t* spans, Py_ssize_t count,
                    Py_ssize_t rank) noexcept nogil:
    """Copy a run so that the `rank` points with the lowest spans come first."""
    cdef int32_t cut = INT32_MAX, n_equal = 0
    cdef Py_ssize_t i, n_low = 0, is_low, place
    if rank < count:
        cut, n_equal = find_cut(spans, count, rank)
    cut += n_equal > 0
    for i in range(count):
        is_low = spans[i] < cut
        if n_equal and spans[i] == cut - 1:
            n_equal -= 1
            cut -= n_equal == 0
        place = rank + i - n_low
        place += (n_low - place) & -is_low
        n_low += is_low
        target.points[place] = source.points[i]
        target.first[place] = source.first[i]
        target.second[place] = source.second[i]


@cython.final
cdef class TreeBuilder:
    """Builds subtrees. Builders of disjoint runs may fraction their arrays and run at once.

    `runs` is six rows of n int32. Row 0 starts as 0..n-1 and ends as the tree order.
    Vantages are written as item numbers, and so are the rows of `paths`, if that is given.
    """

    def __init__(self, Measure measure not None, TreeNodes nodes not None,
                 int32_t[:, ::1] runs not None, paths):
        self.measure = measure
        self.nodes = nodes
        self.arrays = (runs, paths)
        self.main = Run(&runs[0, 0], &runs[1, 0], &runs[2, 0])
        self.spare = Run(&runs[3, 0], &runs[4, 0], &runs[5, 0])
        self.paths = <double*>address(paths)

    def build(self, Py_ssize_t height, Py_ssize_t start, Py_ssize_t lowest):
        """Split the node at this height and start, and its descendants down to `lowest`."""
        with nogil:
            self.split(height, start, lowest)

    cdef int choose_vantages(self, const int32_t* points, Py_ssize_t count,
                             int32_t* chosen) except -1 nogil:
        """The first lies at the rim. The second lies off to the side, so that shells cross."""
        cdef int32_t sample[WIDTH]
        cdef double near[WIDTH]
        cdef double far[WIDTH]
        cdef Py_ssize_t size = min(count, WIDTH), lane
        for lane in range(size):
            sample[lane] = points[lane * count // WIDTH if count > WIDTH else lane]
        load_tile(self.measure, sample, size)
        self.measure.spans(sample[size // 2], far)
        chosen[0] = sample[largest_lane(far, size)]
        self.measure.spans(chosen[0], near)
        self.measure.spans(sample[largest_lane(near, size)], far)
        for lane in range(WIDTH):
            far[lane] = near[lane] + far[lane] - fabs(near[lane] - far[lane]) / 2
        chosen[1] = sample[largest_lane(far, size)]
        return 0

    cdef int measure_run(self, Run run, Py_ssize_t count, const int32_t* vantages,
                         Py_ssize_t depth) except -1 nogil:
        cdef double spans[WIDTH]
        cdef int32_t* leading
        cdef Py_ssize_t done = 0, size, lane, v, stride = 2 * (self.nodes.top + 1)
        while done < count:
            size = min(WIDTH, count - done)
            load_tile(self.measure, run.points + done, size)
            for v in range(2):
                self.measure.spans(vantages[v], spans)
                leading = (run.second if v else run.first) + done
                for lane in range(size):
                    leading[lane] = leading_bits(spans[lane])
                if self.paths:
                    for lane in range(size):
                        self.paths[run.points[done + lane] * stride + 2 * depth + v] = spans[lane]
            done += size
        return 0

    cdef int split(self, Py_ssize_t height, Py_ssize_t start, Py_ssize_t lowest) except -1 nogil:
        cdef Py_ssize_t size = child_size(height), node = node_at(self.nodes, height, start)
        cdef Py_ssize_t count = min(4 * size, self.nodes.n_points - start), child, v, offset
        cdef Run main = run_from(self.main, start), spare = run_from(self.spare, start)
        cdef int32_t* vantages = &self.nodes.vantages[node, 0]
        cdef int32_t low, high
        # Widening the shells by both spans' errors lets the walk compare them as they are.
        cdef double margin = 3 * self.measure.error
        self.choose_vantages(main.points, count, vantages)
        self.measure_run(main, count, vantages, self.nodes.top - height)
        split_run(main, spare, main.first, count, 2 * size)
        for child in range(4):
            offset = child * size
            if offset >= count:
                break
            if child % 2 == 0:
                split_run(run_from(spare, offset), run_from(main, offset), spare.second + offset,
                          min(2 * size, count - offset), size)
            for v in range(2):
                low, high = span_range(
                    (main.second if v else main.first) + offset, min(size, count - offset)
                )
                self.nodes.shells[node, child, v, 0] = double_of(low) * (1 - margin)
                self.nodes.shells[node, child, v, 1] = double_of(high + 1) * (1 + margin)
            if height > lowest:
                self.split(height - 1, start + offset, lowest)
        return 0


cdef inline Py_ssize_t largest_lane(const double* spans, Py_ssize_t count) noexcept nogil:
    cdef int32_t best = 0
    cdef Py_ssize_t lane
    for lane in range(count):
        best = max(best, leading_bits(spans[lane]) & -WIDTH | <int32_t>lane)
    return best & (WIDTH - 1)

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

cdef enum:
    LEAF = 16


cdef inline Py_ssize_t child_size(Py_ssize_t height) noexcept nogil:
    return <Py_ssize_t>LEAF << 2 * height


def level_starts(Py_ssize_t n_points):
    """The number of the first node at each height, and then the number of nodes."""
    starts = [0]
    while len(starts) == 1 or child_size(len(starts) - 1) < n_points:
        starts.append(starts[len(starts) - 1] + (n_points - 1) // child_size(len(starts)) + 1)
    return starts


@cython.final
cdef class TreeNodes:
    """A view of a tree's arrays."""

    cdef int32_t[:, ::1] vantages
    cdef double[:, :, :, ::1] shells
    cdef Py_ssize_t first_node[MAX_LEVELS + 1]
    cdef Py_ssize_t n_points, top

    def __init__(self, Py_ssize_t n_points, vantages, shells):
        starts = level_starts(n_points)
        self.n_points, self.top = n_points, len(starts) - 2
        self.vantages, self.shells = vantages, shells
        for height, start in enumerate(starts):
            self.first_node[height] = start

    cdef inline Py_ssize_t node(self, Py_ssize_t height, Py_ssize_t start) noexcept nogil:
        return self.first_node[height] + (start // LEAF >> 2 * (height + 1))


cdef inline double shell_gap(const double* shell, double first, double second) noexcept nogil:
    """How far outside a child's two shells a query is, given its spans to their centres."""
    return max(max(shell[0] - first, first - shell[1]), max(shell[2] - second, second - shell[3]))


# A run of points while the tree is built: who they are, and their keys to the vantage points.
cdef struct Run:
    int32_t* points
    int32_t* first
    int32_t* second


cdef inline Run run_from(Run run, Py_ssize_t start) noexcept nogil:
    return Run(run.points + start, run.first + start, run.second + start)


cdef inline (int32_t, int32_t) key_range(const int32_t* keys, Py_ssize_t count) noexcept nogil:
    cdef int32_t low = INT32_MAX, high = 0
    cdef Py_ssize_t i
    for i in range(count):
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high


cdef (int32_t, int32_t) find_cut(const int32_t* keys, Py_ssize_t count,
                                 int32_t rank) noexcept nogil:
    """A key, and how many of its equals make up `rank` with those below it.

    Counting the keys below a guess vectorises, which quickselect does not. Interpolation
    settles smooth data in a few passes, and bisection bounds the rest.
    """
    cdef int32_t low, high, guess, below, n_low = 0, n_high = count
    cdef Py_ssize_t i, attempt = 0
    cdef double share
    low, high = key_range(keys, count)
    high += 1
    while high - low > 1:
        attempt += 1
        if attempt > 6 and attempt % 2:
            guess = low + (high - low) // 2
        else:
            share = (rank - n_low + 0.5) / (n_high - n_low + 1)
            guess = to_key(double_of(low) + share * (double_of(high) - double_of(low)))
            guess = min(max(guess, low + 1), high - 1)
        below = 0
        for i in range(count):
            below += keys[i] < guess
        if below == rank:
            return guess, 0
        if below < rank:
            low, n_low = guess, below
        else:
            high, n_high = guess, below
    return low, rank - n_low


cdef void split_run(Run source, Run target, const int32_t* keys, Py_ssize_t count,
                    Py_ssize_t rank) noexcept nogil:
    """Copy a run so that the `rank` points with the lowest keys come first."""
    cdef int32_t cut = INT32_MAX, n_equal = 0
    cdef Py_ssize_t i, n_low = 0, is_low, place
    if rank < count:
        cut, n_equal = find_cut(keys, count, rank)
    cut += n_equal > 0
    for i in range(count):
        is_low = keys[i] < cut
        if n_equal and keys[i] == cut - 1:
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
    """Builds subtrees. Builders of disjoint runs may share their arrays and run at once.

    `runs` is six rows of n int32. Row 0 starts as 0..n-1 and ends as the tree order.
    Vantages are written as item numbers, and so are the rows of `paths`, if that is given.
    """

    cdef Measure measure
    cdef TreeNodes nodes
    cdef object arrays
    cdef Run main, spare
    cdef double* paths

    def __init__(self, Measure measure not None, TreeNodes nodes not None,
                 int32_t[:, ::1] runs not None, paths):
        self.measure, self.nodes, self.arrays = measure, nodes, (runs, paths)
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
        self.measure.take(sample, size)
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
        cdef int32_t* keys
        cdef Py_ssize_t done = 0, size, lane, v, stride = 2 * (self.nodes.top + 1)
        while done < count:
            size = min(WIDTH, count - done)
            self.measure.take(run.points + done, size)
            for v in range(2):
                self.measure.spans(vantages[v], spans)
                keys = (run.second if v else run.first) + done
                for lane in range(size):
                    keys[lane] = to_key(spans[lane])
                for lane in range(size if self.paths else 0):
                    self.paths[run.points[done + lane] * stride + 2 * depth + v] = spans[lane]
            done += size
        return 0

    cdef int split(self, Py_ssize_t height, Py_ssize_t start, Py_ssize_t lowest) except -1 nogil:
        cdef Py_ssize_t size = child_size(height), node = self.nodes.node(height, start)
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
                low, high = key_range(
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
        best = max(best, to_key(spans[lane]) & -WIDTH | <int32_t>lane)
    return best & (WIDTH - 1)

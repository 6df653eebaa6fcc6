# What a measure does unless its metric knows better. measure.pxd describes the interface.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from snn_fast._core.lanes cimport WIDTH, first_bits


cdef class Measure:
    def __cinit__(self):
        self.reads_bounds = True
        self.error = 1e-8  # also covers the tolerance of "within"

    def ask(self, *arrays):
        """Take the items in these arrays as the queries, in place of any before."""
        raise NotImplementedError

    cdef int load(self) except -1 nogil:
        """Lay out the tile. Idle lanes of `query` repeat the first, and may be left out."""
        return 0

    cdef int distances(self, const int32_t* lanes, const int32_t* points, const int32_t* bounds,
                       Py_ssize_t count, double* out) except -1 nogil:
        """The distance of each (lane, point) pair, whose bound is given."""
        with gil:
            raise NotImplementedError

    cdef int64_t bounds(self, const Strip* strip, const int32_t* limits,
                        int32_t* out) except -1 nogil:
        """Write a row of WIDTH bounds for each point of the strip.

        Return a bit for each row written. A row may be left out when every bound in it
        would exceed both its lane's limit and the point's.
        """
        memset(out, 0, strip.count * WIDTH * sizeof(int32_t))
        return first_bits(strip.count)

    cdef int pair_bounds(self, const Strip* strip, const int32_t* lanes,
                         int32_t* out) except -1 nogil:
        """Write one bound for each point of the strip, to the lane that is given for it.

        A bound that would exceed the point's limit may be FAR. Picking it from a whole row suits
        a measure for which a row costs little more than a pair.
        """
        cdef int32_t bounds[WIDTH][WIDTH]
        cdef int32_t no_limits[WIDTH]
        cdef Py_ssize_t lane, row
        cdef int64_t written
        for lane in range(WIDTH):
            no_limits[lane] = -1
        written = self.bounds(strip, no_limits, &bounds[0][0])
        for row in range(strip.count):
            out[row] = bounds[row][lanes[row]] if written >> row & 1 else FAR
        return 0

    cdef int spans(self, Py_ssize_t point, double* out) except -1 nogil:
        """Each lane's span to one point. Idle lanes may be left as they are."""
        cdef int32_t lanes[WIDTH]
        cdef int32_t points[WIDTH]
        cdef int32_t bounds[WIDTH]
        cdef int32_t lane
        for lane in range(WIDTH):
            lanes[lane] = lane
            points[lane] = point
            bounds[lane] = 0
            out[lane] = 0
        return self.distances(lanes, points, bounds, self.n_lanes, out)

    cdef double span_of(self, double distance) noexcept nogil:
        return distance

    cdef int check_in(self) except -1 nogil:
        self.spent = 0
        with gil:
            if self.checkpoint is not None:
                self.checkpoint()
        return 0

    def pairwise(self, double[:, ::1] out not None, block=None):
        """Write each query's distance to each point, or only those in a block of `out`.

        A block is its first and last query and its first and last point.
        """
        cdef int32_t limits[WIDTH]
        cdef int32_t bounds[WIDTH][WIDTH]
        cdef int32_t lanes[WIDTH][WIDTH]
        cdef int32_t lane_bounds[WIDTH]
        cdef Strip strip
        cdef Py_ssize_t start, stop, first, last, point, lane, row
        start, stop, first, last = block or (0, out.shape[0], 0, out.shape[1])
        with nogil:
            strip.limits = limits
            for lane in range(WIDTH):
                limits[lane] = FAR - 1
                lane_bounds[lane] = 0
            for lane in range(min(WIDTH, stop - start)):
                for row in range(WIDTH):
                    lanes[lane][row] = lane
            while start < stop:
                load_run(self, start, min(WIDTH, stop - start))
                point = first
                while point < last:
                    set_run(&strip, point, min(WIDTH, last - point))
                    if self.reads_bounds:
                        self.bounds(&strip, limits, &bounds[0][0])
                    for lane in range(self.n_lanes):
                        if self.reads_bounds:
                            for row in range(strip.count):
                                lane_bounds[row] = bounds[row][lane]
                        self.distances(lanes[lane], strip.ids, lane_bounds, strip.count,
                                       &out[start + lane, point])
                    point += WIDTH
                start += WIDTH

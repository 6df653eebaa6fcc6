# What the two ways through a pass of Lloyd's algorithm share: lloyd.pyx and hamerly.pyx.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from snn_fast._core.buffers cimport aligned

import numpy as np


cdef class Assignment:
    """One block of rows against one set of centres, as `lay_out_centers` leaves them."""

    def __init__(self, const double[:, ::1] centers not None, const double[::1] origin not None,
                 double zoom, const int32_t[::1] slots not None, Py_ssize_t group_packs,
                 tuple layout not None, int32_t[::1] labels not None,
                 float[:, ::1] bounds not None):
        self.centers = centers
        self.width = centers.shape[1]
        self.labels = labels
        self.bounds = bounds
        self.origin = origin
        self.zoom = zoom
        self.slots = slots
        self.n_groups = bounds.shape[0] - 1
        self.group_packs = group_packs
        self.packs, self.center_rows, self.margins, self.group_drifts, self.groups = layout
        if self.n_groups:
            self.capacity = min(max(BUFFERED // self.width, 16 * TOGETHER), MOST_BUFFERED)
        else:
            self.capacity = PITCH
        self.values = aligned(self.capacity * self.width, np.float32).reshape(self.capacity, -1)
        self.below = max(1 - (self.width + 32) * 2.0 ** -23, 0)
        self.above = 1 + (self.width + 32) * 2.0 ** -21 if self.width < 1 << 20 else INFINITY

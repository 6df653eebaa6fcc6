# Numeric rows on their way in: checked, made unit vectors, or moved into a sketch's frame.
#
# The arrays are C-ordered, of float32 or float64. Most are taken by address, because acquiring a
# few memoryviews would take as long as all the rest of one query.

from libc.math cimport INFINITY, M_PI, copysign, cos, fabs, sin, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from snn_fast._core.buffers cimport address
from snn_fast._core.lanes cimport magnitude, real
from snn_fast._core.norms cimport other_real, squared_distance

import numpy as np

cdef double FLOAT32_CLAMP = 1e15  # keeps a sketch's sums of squares finite


cdef bint within(const real* values, Py_ssize_t count, real limit) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t beyond = 0
    for i in range(count):
        beyond |= not magnitude(values[i]) <= limit
    return not beyond


def all_within(values, double limit):
    """Whether every value is a number of at most this magnitude."""
    cdef const void* start = address(values)
    cdef Py_ssize_t count = values.size
    cdef bint single = values.itemsize == 4, found
    with nogil:
        if single:
            found = within(<const float*>start, count, <float>min(limit, 3.4028234e38))
        else:
            found = within(<const double*>start, count, limit)
    return found


cdef Py_ssize_t to_units(const real* values, Py_ssize_t n_rows, Py_ssize_t width,
                         double* out) noexcept nogil:
    cdef Py_ssize_t row, column, part
    cdef double parts[4]
    cdef double scale
    cdef int64_t bits, largest
    for row in range(n_rows):
        largest = 0
        for column in range(width):
            scale = magnitude(values[column])
            memcpy(&bits, &scale, 8)  # a maximum of integers vectorises
            largest = max(largest, bits)
        if not largest:
            return row
        memcpy(&scale, &largest, 8)
        for column in range(width):
            out[column] = values[column] / scale
        parts[0] = parts[1] = parts[2] = parts[3] = 0
        for column in range(0, width - 3, 4):
            for part in range(4):
                parts[part] += out[column + part] * out[column + part]
        for column in range(width & -4, width):
            parts[column & 3] += out[column] * out[column]
        scale = 1 / sqrt((parts[0] + parts[1]) + (parts[2] + parts[3]))
        for column in range(width):
            out[column] *= scale
        values, out = values + width, out + width
    return -1


def unit_rows(values, out):
    """Write the rows at unit length. Returns the first that is all zeros, or -1.

    Dividing by a row's largest magnitude first makes its exact multiples come out equal.
    """
    cdef const void* start = address(values)
    cdef double* units = <double*>address(out, np.float64)
    cdef Py_ssize_t n_rows, width, found
    cdef bint single = values.itemsize == 4
    n_rows, width = values.shape
    with nogil:
        if single:
            found = to_units(<const float*>start, n_rows, width, units)
        else:
            found = to_units(<const double*>start, n_rows, width, units)
    return found


cdef struct Framing:
    Py_ssize_t n_rows, width
    const double* center  # followed by as many zeros
    double zoom, rounding
    float* slack


cdef void to_frame(const Framing* frame, const real* values, other_real* out) noexcept nogil:
    cdef const double* center = frame.center
    cdef double zoom = frame.zoom, bound = FLOAT32_CLAMP / zoom, length
    cdef Py_ssize_t width = frame.width, row, column
    for row in range(frame.n_rows):
        for column in range(width):
            out[column] = min(max(values[column] - center[column], -bound), bound) * zoom
        length = sqrt(squared_distance(out, center + width, width))
        # The floor covers squares that underflow.
        frame.slack[row] = (
            frame.rounding * length + 1e-17 if length < FLOAT32_CLAMP / 2 else INFINITY
        )
        values, out = values + width, out + width


def frame_rows(values, center, double zoom, double rounding, out, slack):
    """Write the rows less `center[0]`, times `zoom`. `center[1]` is zeros.

    A row's slack is `rounding` times its new length, or infinite if it had to be clamped.
    """
    cdef const void* start = address(values)
    cdef void* target = address(out)
    cdef bint single = values.itemsize == 4, single_out = out.itemsize == 4
    cdef Framing frame
    frame.n_rows, frame.width = values.shape
    frame.center, frame.slack = <const double*>address(center), <float*>address(slack)
    frame.zoom, frame.rounding = zoom, rounding
    with nogil:
        if single and single_out:
            to_frame(&frame, <const float*>start, <float*>target)
        elif single:
            to_frame(&frame, <const float*>start, <double*>target)
        elif single_out:
            to_frame(&frame, <const double*>start, <float*>target)
        else:
            to_frame(&frame, <const double*>start, <double*>target)


def place_on_sphere(const double[:, ::1] angles not None, double half_turn,
                    double[:, ::1] units not None):
    """Turn latitudes and longitudes into unit vectors. Return a row out of range, or -1."""
    cdef Py_ssize_t row, bad = -1
    cdef double latitude, longitude, ring, pole = half_turn / 2
    with nogil:
        for row in range(angles.shape[0]):
            latitude, longitude = angles[row, 0], angles[row, 1]
            # The allowance is for radians that were rounded to float32.
            if max(fabs(latitude) * 4, fabs(longitude)) > 2 * half_turn * (1 + 1e-6):
                bad = row
                break
            # One place gets one vector, however its longitude is written.
            if longitude >= half_turn or longitude < -half_turn:
                longitude -= copysign(2 * half_turn, longitude)
            ring = 0 if fabs(latitude) == pole else cos(latitude * (M_PI / half_turn))
            units[row, 0] = ring * cos(longitude * (M_PI / half_turn))
            units[row, 1] = ring * sin(longitude * (M_PI / half_turn))
            units[row, 2] = sin(latitude * (M_PI / half_turn))
    return bad

"""Principal axes, along which a few columns of a sketch rule out most pairs of wide rows."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from ..runtime.threads import single_threaded_blas

SAMPLE_ROWS, PROBED_ROWS = 1024, 128
FEWEST_COLUMNS = 24
FEWEST_ROWS = 1500  # below which finding any axes takes longer than they could save
# Wider rows than twice the most are not turned whole, and get the most only if they are many.
FEW_AXES, MOST_AXES, MANY_ROWS = 12, 95, 6000
EXACT_COST = 6  # of a distance in float64, one pair at a time, against one across the lanes


class Axes(NamedTuple):
    """A sketch has a row's components, and then what they leave out, in `n_rest` columns.

    That is nothing, or its length, or all of it. Only with its length is the sketch a mere bound.
    """

    vectors: Array  # orthonormal columns, by falling variance
    n_rest: int

    @property
    def width(self) -> int:
        return self.vectors.shape[1] + self.n_rest

    def sketch(self, rows: Array, out: Array) -> None:
        count = self.vectors.shape[1]
        out[:, :count] = turned = rows @ self.vectors
        if self.n_rest == 1:
            out[:, -1] = np.sqrt(np.maximum(np.vecdot(rows, rows) - np.vecdot(turned, turned), 0))
        elif self.n_rest:
            np.subtract(rows, turned @ self.vectors.T, out=out[:, count:], casting="same_kind")


def principal_axes(values: Array, center: Array, zoom: float) -> Axes | None:
    """None if the variance is spread too evenly.

    Any orthonormal axes give true bounds, so one round of subspace iteration is enough.
    """
    n_rows, width = values.shape
    if width < FEWEST_COLUMNS or n_rows < FEWEST_ROWS:
        return None
    sample = values[:: max(-(-n_rows // SAMPLE_ROWS), 6)] - center
    sample = sample[np.abs(sample).max(axis=1) < 1e3 / zoom] * zoom
    if len(sample) < PROBED_ROWS:
        return None
    sample -= sample.mean(axis=0)
    count = MOST_AXES if n_rows >= MANY_ROWS else FEW_AXES
    with single_threaded_blas:
        if width <= 2 * count:
            vectors, count = np.linalg.eigh(sample.T @ sample)[1][:, ::-1].copy(), FEW_AXES
        else:
            start = np.random.default_rng(0).standard_normal((width, count * 4 // 3))
            basis = np.linalg.qr(sample.T @ (sample @ start))[0]
            reduced = sample @ basis
            vectors = basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, : -count - 1 : -1]
            if filter_well(sample, Axes(vectors, 1)):
                return Axes(vectors, 1)
        explained = np.square(sample @ vectors[:, :count]).sum() / (np.square(sample).sum() or 1)
    if vectors.shape[1] == width:
        return Axes(vectors, 0) if explained >= 0.5 else None
    return Axes(vectors, width) if explained >= 0.5 + 0.5 * count / width else None


def filter_well(sample: Array, axes: Axes) -> bool:
    """Whether bounds leave far fewer pairs to measure than there are rows near one another.

    They do not where the axes only tell clusters apart, and the rest is noise within each.
    """
    sketches = np.empty((len(sample), axes.width))
    axes.sketch(sample, sketches)
    squares, bounds = probed_squares(sample), probed_squares(sketches)
    reaches = squares.min(axis=1, keepdims=True)
    wasted = np.count_nonzero((bounds <= reaches) & (squares > reaches))
    return bool(EXACT_COST * wasted < np.count_nonzero(squares <= 4 * reaches))


def probed_squares(rows: Array) -> Array:
    """From some of the rows to all the others."""
    step, lengths = len(rows) // PROBED_ROWS, np.vecdot(rows, rows)
    squares = lengths[::step, None] + lengths - 2 * rows[::step] @ rows.T
    np.fill_diagonal(squares[:, ::step], np.inf)
    return squares

"""Rows that each stand for some number of copies."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.reader import Reader
from ..metrics.items import Items
from ..neighbors.neighborhood import Layout
from ..runtime import checks
from ..runtime.arrays import Array
from .label_map import NOISE
from .membership import Scores
from .pipeline import Fit

MOST_ROWS = 10**12  # so that sums of weighted logs stay within int64


def with_counts(
    given: Reader | Layout, sample_weight: Any, keep_ties: bool, fit: Callable[[Any], Fit]
) -> Fit:
    """The fit that as many copies of each row would give."""
    weights = checks.sample_weights(sample_weight)
    if weights is None:
        return fit(given)
    n_rows = given.count_rows() if isinstance(given, Reader) else len(given.point_of_row)
    counts = _checked(weights, n_rows)
    if (counts == 1).all():
        return fit(given)
    if not keep_ties:
        raise ValueError("sample_weight needs ties='keep', under which equal rows are one point")
    if isinstance(given, Reader):
        return _with_zeros_as_noise(fit(_counted(given, counts)), counts)
    if not counts.all():
        raise ValueError(
            f"sample_weight is 0 at row {counts.argmin()}, and a row cannot be left out of a table"
            " or of precomputed distances; drop it first"
        )
    return fit(replace(given, weights=np.bincount(given.point_of_row, counts).astype(np.int64)))


def _checked(weights: Array, n_rows: int) -> Array:
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight has {len(weights):,} values, for {n_rows:,} rows")
    if (is_odd := weights != np.rint(weights)).any():
        raise ValueError(
            f"sample_weight counts the copies of each row, so it needs whole numbers; row"
            f" {is_odd.argmax()} has {weights[is_odd.argmax()]:g}"
        )
    if weights.sum() > MOST_ROWS:
        raise ValueError(f"sample_weight adds up to more than the limit of {MOST_ROWS:,} rows")
    return weights.astype(np.int64)


def _counted(reader: Reader, counts: Array) -> Reader:
    """The rows that count for something."""
    if not counts.all():

        def drop_zeros(items: Items, start: int) -> Items:
            return items.take(np.flatnonzero(counts[start : start + len(items)]))

        reader = reader.changed(drop_zeros, int(np.count_nonzero(counts)))
    reader.counts = counts[counts > 0]
    return reader


def _with_zeros_as_noise(fit: Fit, counts: Array) -> Fit:
    """From a fit of the rows that count for something, the fit of them all."""
    kept = np.flatnonzero(counts)
    if len(kept) == len(counts):
        return fit

    def spread(values: Array, filler: float) -> Array:
        every = np.full(len(counts), filler, values.dtype)
        every[kept] = values
        return every

    labels, levels = fit.clustering.labels, fit.clustering.levels
    labels = replace(labels, of_row=spread(labels.of_row, NOISE))
    levels = levels and levels._replace(finest=spread(levels.finest, NOISE))
    return fit._replace(
        clustering=replace(fit.clustering, labels=labels, levels=levels),
        scores=Scores(spread(fit.scores.probabilities, 0), spread(fit.scores.outliers, 1)),
        representatives=kept[fit.representatives],
    )

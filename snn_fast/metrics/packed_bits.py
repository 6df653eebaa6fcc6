"""Rows of uint8, which may be packed bits, counts or codes. Only their values can tell.

Packed bits use the eight places of a byte about equally. Counts and codes keep to the low ones.
"""

import numpy as np
from scipy.special import bdtr

from ..runtime.arrays import Array

JUDGED_ROWS = 64
FEWEST_JUDGED_BYTES = 16
BY_CHANCE = 1e-6  # how seldom packed bits may be taken for counts
LOPSIDED = 0.25  # of an even share, below which a place counts as hardly used

ALL_BYTES = np.arange(256, dtype=np.uint8)[:, None]
BITS_OF_BYTE = np.unpackbits(ALL_BYTES, axis=1)
REVERSED_BYTE = np.packbits(BITS_OF_BYTE, axis=1, bitorder="little").ravel()


class LowBitFirst(np.ndarray):
    """Packed rows whose bit order is known, since their file's format fixes it."""


def _sample(rows: Array) -> Array:
    """Without the last column, which padding may leave partly unused."""
    step = -(-len(rows) // JUDGED_ROWS)
    return rows[::step, :-1] if rows.shape[1] > 1 else rows[::step]


def _distinct_bytes(sample: Array) -> Array:
    """Each column's distinct values but 0, so that similar rows are no further evidence."""
    ordered = np.sort(sample, axis=0)
    is_new = ordered > 0
    is_new[1:] &= ordered[1:] != ordered[:-1]
    return ordered[is_new]


def look_like_counts(rows: Array) -> bool:
    """Rows of 0 and 1 do not, since their distances are the same either way."""
    sample = _sample(rows)
    has_top_bits = np.count_nonzero(sample >= 128) > LOPSIDED / 4 * np.count_nonzero(sample)
    if sample.max() <= 1 or has_top_bits:
        return False
    values = _distinct_bytes(sample)
    for n_places in (4, 2, 1):
        # A byte that has any bit has one in its top places with at least this chance.
        chance = n_places / 8
        n_high = np.count_nonzero(values >> (8 - n_places))
        is_lopsided = n_high < LOPSIDED * chance * len(values)
        if is_lopsided and bdtr(n_high, len(values), chance) < BY_CHANCE:
            return True
    return False


def look_like_bits(rows: Array) -> bool:
    values = _distinct_bytes(_sample(rows))
    values = values[values < 255]  # which often stands for a missing code
    uses = BITS_OF_BYTE[values].sum(axis=0)
    return len(values) >= FEWEST_JUDGED_BYTES and bool(uses.min() >= LOPSIDED * uses.mean())

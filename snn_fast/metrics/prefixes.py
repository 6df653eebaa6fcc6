"""Signatures for sets, by prefix filtering (Chaudhuri, Ganti and Kaushik, ICDE 2006).

A set of n elements shares at least a = (1 - δ) n of them with any set within δ. Put all elements
in one order, the rarest first. The first n - a + h of each set then have h in common, or a if that
is less. So a set's signatures are its rarest elements, and a candidate needs h hits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..runtime.arrays import Array, offsets_of
from .items import Items
from .signing import TOLERANCE, Joining, Signatures, Signer

HITS = (1, 2, 4, 7)
LONG_SET = 64  # elements
PAIR_SECONDS, ELEMENT_SECONDS = 2e-8, 5e-10  # to measure a candidate


def count_bits(words: Array) -> Array:
    counts = np.empty(len(words), np.int64)
    _core.count_row_bits(words, counts)
    return counts


def bit_positions(words: Array, dtype: type) -> Items:
    offsets = offsets_of(count_bits(words))
    positions: Array = np.empty(offsets[-1] + _core.BITS_PADDING, dtype)
    _core.list_bits(words, positions)
    return Items(positions[: offsets[-1]], offsets)


def _as_runs(items: Items) -> Items:
    return bit_positions(items.values, np.uint64) if items.offsets is None else items


@dataclass
class PrefixJoining(Joining):
    """The survey counts the elements by their hashes. Sharing a slot only makes one seem common."""

    radius: float
    usual_size: float

    def __post_init__(self) -> None:
        self.wants_size_order = self.usual_size < LONG_SET

    def survey(self, items: Items, n_slots: int) -> Array:
        counts = np.zeros(n_slots, np.uint16)
        _core.count_elements(_as_runs(items).values, counts)
        return counts

    def combine(self, survey: Array, other: Array) -> Array:
        return survey + np.minimum(other, ~survey)  # as far as the dtype goes

    def signers(self, survey: Array, sample: Items, is_own: bool) -> Iterator[Signer]:
        seconds = PAIR_SECONDS + ELEMENT_SECONDS * self.usual_size
        # An element that only its own set has, or that no point has, leads nowhere.
        return (Prefixes(self.radius, survey, 2 if is_own else 1, hits, seconds) for hits in HITS)


@dataclass
class Prefixes(Signer):
    radius: float
    counts: Array
    least_count: int
    hits: int
    candidate_seconds: float

    def sign_points(self, items: Items) -> Signatures:
        sets = _as_runs(items)
        assert sets.offsets is not None
        sizes = sets.sizes
        shared = np.ceil((1 - self.radius * TOLERANCE) * sizes).astype(np.int64).clip(1)
        lengths = np.minimum(sizes - shared + self.hits, sizes).clip(1)
        values, offsets = np.empty(lengths.sum(), np.uint32), np.empty(len(sizes) + 1, np.int64)
        room = np.empty(sizes.max() + 1, np.uint64)
        arrays = (sets.values, sets.offsets, lengths, self.counts)
        _core.sign_prefixes(*arrays, self.least_count, room, values, offsets)
        return Signatures(
            values[: offsets[-1]], offsets, shared.clip(1, self.hits).astype(np.uint8)
        )

    def sign_probes(self, items: Items, only_smaller: bool) -> Signatures:
        return self.sign_points(items)

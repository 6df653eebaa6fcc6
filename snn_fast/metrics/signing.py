"""What a metric gives to a join: signatures, of which items within a radius must share some."""

from collections.abc import Iterator
from typing import NamedTuple

from ..runtime.arrays import Array
from .items import Items

TOLERANCE = 1 + 2e-9  # a little more than "within" allows


class Signatures(NamedTuple):
    """Item i has `values[offsets[i]:offsets[i + 1]]`."""

    values: Array  # uint32
    offsets: Array
    # As probes: how many of them must find a point before it is a candidate.
    needed: Array


class Signer:
    """One scheme, for one radius."""

    candidate_seconds: float  # roughly what it takes to measure one

    def sign_points(self, items: Items) -> Signatures:
        raise NotImplementedError

    def sign_probes(self, items: Items, only_smaller: bool) -> Signatures:
        """With `only_smaller`, they need not find points that are larger than their own item."""
        raise NotImplementedError


class Joining:
    """How a metric's items are joined within one radius."""

    wants_size_order = True  # of the points, without which `only_smaller` must mean nothing

    def survey(self, items: Items, n_slots: int) -> Array:
        """Counts that the signers need of all the points, in up to `n_slots`, a power of two."""
        raise NotImplementedError

    def combine(self, survey: Array, other: Array) -> Array:
        """The survey of two collections of points."""
        raise NotImplementedError

    def signers(self, survey: Array, sample: Items, is_own: bool) -> Iterator[Signer]:
        """Schemes that all miss nothing, by rising signatures and falling candidates.

        The sample is of the points. With `is_own`, every query will be one of the points.
        """
        raise NotImplementedError

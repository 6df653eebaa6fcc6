"""Strings under the Levenshtein distance. Items are runs of code points."""

import math
from typing import Any

import numpy as np

from .. import _core
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .base import Prepared, Properties, Space
from .items import Items
from .segments import Edits, SegmentJoining
from .signing import Joining
from .text import TEXT_OPTIONS, TextMetric

MOST_JOINED_SHARE = 0.25  # of a string's length in edits, beyond which segments rule out little


class Levenshtein(TextMetric):
    name = "levenshtein"
    parameters = (*TEXT_OPTIONS, "transpositions", "relative")
    takes_strings = True
    transpositions = False  # two neighbours that are swapped are one edit, if neither has another
    relative = False  # the edits are divided by the longer string's length

    def __init__(self, **flags: bool) -> None:
        self.set_flags(**flags)
        if self.transpositions or self.relative:
            self.properties = Properties(triangle=False)

    def encode(self, chunk: Any, first_row: int) -> Items:
        return self.code_points(chunk, first_row)

    def check_radius(self, name: str, radius: float) -> None:
        if self.relative and 1 < radius < math.inf:
            raise ValueError(
                f"{name}={radius:g} is above 1, the largest relative distance; 97% identity is 0.03"
            )
        if not self.relative and radius < math.inf and abs(radius - round(radius)) > 1e-9:
            raise ValueError(
                f"{name}={radius:g} is not a whole number of edits; for a share of the length, use"
                " metric_params={'relative': True} or --relative, where 97% identity is 0.03"
            )

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return StringSpace(self.properties, self.transpositions, self.relative)


class StringSpace(Space):
    """The bound terms are the kernel's bags of characters."""

    unprobed_route = "scan"

    def __init__(self, properties: Properties, transposes: bool, relative: bool) -> None:
        self.properties = properties
        self.transposes = transposes
        self.relative = relative

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        assert items.offsets is not None
        bags = np.empty(len(items), np.uint32)
        _core.fill_bags(items.values, items.offsets, bags)
        return Prepared(items, bound_terms=Items(bags))

    def sizes(self, prepared: Prepared) -> Array:
        return prepared.items.sizes

    def joining(self, radius: float) -> Joining | None:
        if radius > (MOST_JOINED_SHARE if self.relative else 2**31):
            return None
        return SegmentJoining(Edits(radius, self.relative, self.transposes))

    def query_arrays(self, queries: Prepared) -> tuple[Array, Array, Array, int]:
        items, _, bags = queries
        assert items.offsets is not None
        assert bags is not None
        return items.values, items.offsets, bags.values, items.largest

    def measure_to(self, points: Prepared) -> _core.Measure:
        arrays = self.query_arrays(points)
        return _core.Strings(*arrays, transposes=self.transposes, relative=self.relative)

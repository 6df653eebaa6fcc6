"""Reservoirs: samples that are drawn in one pass, without knowing the stream's length.

Each row gets a random priority from the seed and its number, and the rows with the lowest are kept.
Like the paper's reservoir, that is uniform over all subsets. Unlike it, blocks can be sampled
apart and then merged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.centers import swaps
from ..metrics.items import Items
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .folding import Rows
from .passes import Stream


def seed_for(master: int, number: int) -> int:
    return master << 32 | number


class Sample(NamedTuple):
    """In the order of the priorities, which is a random one."""

    size: int
    priorities: Array
    rows: Array
    items: Items

    @staticmethod
    def lowest(size: int, priorities: Array, rows: Array, items: Items, first_row: int) -> "Sample":
        drawn = np.flatnonzero(rows >= 0)
        order = drawn[np.lexsort((rows[drawn], priorities[drawn]))[:size]]
        return Sample(size, priorities[order], rows[order], items.take(rows[order] - first_row))

    @staticmethod
    def of(rows: Rows, size: int, seed: int, masses: Array | None) -> "Sample":
        """With masses, a row's chance is about in proportion to its mass, and none at 0."""
        n = len(rows.items)
        priorities = np.empty(min(size, n))
        chosen = np.empty(min(size, n), np.int64)
        # The rows so far have `size` priorities below this cutoff, but for a chance of under 1e-20.
        # Higher ones could only fill memory on their way to being dropped.
        cutoff = (size + 10 * size**0.5 + 50) / (rows.start + n)
        swaps.draw(seed, rows.start, rows.start + n, masses, cutoff, priorities, chosen)
        return Sample.lowest(size, priorities, chosen, rows.items, rows.start)

    def merged(self, other: "Sample") -> "Sample":
        priorities = np.concatenate([self.priorities, other.priorities])
        order = np.argsort(priorities, kind="stable")[: self.size]
        rows = np.concatenate([self.rows, other.rows])
        items = Items.join([self.items, other.items])
        return Sample(self.size, priorities[order], rows[order], items.take(order))


def _draw(rows: Rows, workers: Workers, wanted: Sequence[tuple[int, int]]) -> list[Sample]:
    return [Sample.of(rows, size, seed, rows.weights) for size, seed in wanted]


def _merge(a: list[Sample], b: list[Sample]) -> list[Sample]:
    return list(map(Sample.merged, a, b))


def draw_samples(stream: Stream, wanted: Sequence[tuple[int, int]]) -> list[Sample]:
    """One pass, and a sample for each size and seed."""
    return stream.fold(_draw, _merge, wanted)


def check_enough(n_clusters: int, n_rows: int) -> None:
    if n_clusters > n_rows:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the {n_rows} rows (n_samples={n_rows});"
            " ask for fewer"
        )

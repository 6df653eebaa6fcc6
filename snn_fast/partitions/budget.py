"""How much memory and scratch a neighbour search takes, and so how large a partition may be."""

import math
from dataclasses import dataclass

from ..data.reader import Reader
from ..neighbors.lists import ENTRY_BYTES, ListSpec
from ..runtime.context import Context
from ..runtime.memory import SURELY_FREE, TooLargeError, format_size

LINK_BYTES = 15  # for each list entry: a stored link takes 20, and most entries pair up
MOST_WITHIN_DELTA = 2048  # a larger k beside δ is taken to mean "all within δ"
FEWEST_ROWS = 64  # in a partition, however low the limit
# Larger partitions are no faster, and share out worse among threads.
MOST_ROWS = 1 << 20


@dataclass(frozen=True)
class Costs:
    """Bytes for each row."""

    item: float
    n_entries: float  # on a list, allowing for ties
    spec: ListSpec
    keeps_links: bool
    is_wide: bool

    @staticmethod
    def of(reader: Reader, spec: ListSpec, keeps_links: bool) -> "Costs":
        assert reader.head is not None
        is_wide = not reader.metric.is_narrow(reader.head)
        n_entries = spec.k
        if spec.keep_ties and reader.metric.has_ties(reader.head):
            n_entries = spec.cap if is_wide else 2 * spec.k
        if spec.max_distance < math.inf:
            n_entries = min(n_entries, MOST_WITHIN_DELTA)
        n_rows = reader.source.n_rows or n_entries
        return Costs(reader.row_bytes, min(n_entries, n_rows), spec, keeps_links, is_wide)

    @property
    def in_memory(self) -> float:
        entry = ENTRY_BYTES if self.spec.with_distances or self.is_wide else 4
        copies = 2 if self.n_entries > self.spec.k else 1
        links = self.keeps_links * (LINK_BYTES * self.n_entries + 100)
        return (4 if self.is_wide else 2) * self.item + 80 + copies * entry * self.n_entries + links

    @property
    def in_partition(self) -> float:
        """A partition is searched beside another, and its lists are copied once."""
        links = (self.keeps_links or self.is_wide) * LINK_BYTES
        return 5 * self.item + 90 + (2 * ENTRY_BYTES + links) * self.n_entries

    def on_disk(self, partition_rows: int) -> float:
        """What is sure to be needed. Where all points are near an edge, every list is stored."""
        k = self.spec.k if self.spec.max_distance == math.inf else min(self.spec.k, 10)
        all_stored = self.is_wide or partition_rows < 16 * k
        return 2 * self.item + 48 + (self.keeps_links * 10 + all_stored * ENTRY_BYTES) * k


@dataclass(frozen=True)
class Plan:
    partition_rows: int
    block_rows: int  # read and routed at once
    spare_bytes: float  # for lists that are still being chosen

    @staticmethod
    def of(costs: Costs, context: Context, n_rows: int) -> "Plan":
        budget, spec = context.task_budget, costs.spec
        least = max(FEWEST_ROWS, 0 if spec.keep_ties else 2 * min(spec.k + 1, n_rows))
        if (need := least * costs.in_partition) > max(budget, SURELY_FREE):
            raise TooLargeError(
                f"lists of {spec.k:,} neighbours need {format_size(need)} even for {least:,}"
                f" points, and the memory limit leaves {format_size(budget)}; ask for fewer"
            )
        spare = budget * (0.25 if costs.is_wide else 0.1)
        rows = min((budget - spare) / costs.in_partition, MOST_ROWS, n_rows / context.n_tasks / 2)
        block = min(budget / (4 * costs.item + 64), 2 * MOST_ROWS, n_rows / context.n_tasks / 2)
        return Plan(max(int(rows), least), max(int(block), 4 * least), spare)

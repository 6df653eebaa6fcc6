"""How much memory and scratch a neighbour search takes, and so how large a partition may be."""

import math
from dataclasses import dataclass

import numpy as np

from ..data.reader import Reader
from ..metrics.items import Items
from ..neighbors.collecting import expected_length
from ..neighbors.lists import ENTRY_BYTES, ListSpec
from ..neighbors.pairwise import distances_between
from ..neighbors.repeats import DISTINCT, merge_repeats
from ..runtime.context import Context
from ..runtime.memory import SURELY_FREE, TooLargeError, format_size
from ..runtime.threads import Workers

ID_BYTES = 4
LINK_BYTES = 15  # for each list entry: a stored link takes 20, and most entries pair up
# For each point: its rank, place and summary, the tree's share, and a rule's own arrays.
POINT_BYTES, RULE_BYTES = 96, 100
STORED_ROW_BYTES, STORED_LINK_BYTES = 84, 10  # on disk, for each row and each of its neighbours
USUAL_WITHIN_DELTA = 2048  # a larger k beside δ means "all within δ", which a sample then counts
SAMPLED_ROWS, SAMPLED_IF_EXPENSIVE = 1024, 128
# A stream's block is in memory as chunks, joined, routed, and beside the last one and the sample.
BLOCK_COPIES, ROUTING_BYTES = 6, 32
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
    def of(reader: Reader, spec: ListSpec, keeps_links: bool, workers: Workers) -> "Costs":
        assert reader.head is not None
        is_wide = not reader.metric.is_narrow(reader.head)
        n_entries: float = spec.k
        if spec.keep_ties and reader.metric.has_ties(reader.head):
            n_entries = spec.cap if is_wide else 2 * spec.k
        n_entries = min(n_entries, reader.source.n_rows or n_entries)
        if spec.max_distance < math.inf and n_entries > USUAL_WITHIN_DELTA:
            crowd = largest_crowd(reader, spec.max_distance, workers)
            n_entries = min(n_entries, max(crowd, USUAL_WITHIN_DELTA))
        return Costs(reader.row_bytes, n_entries, spec, keeps_links, is_wide)

    @property
    def in_memory(self) -> float:
        items = (4 if self.is_wide else 2) * self.item
        entry = ENTRY_BYTES if self.spec.with_distances or self.is_wide else ID_BYTES
        copies = 2 if self.n_entries > expected_length(self.spec) else 1  # as `collect` makes them
        lists = copies * entry * self.n_entries
        links = LINK_BYTES * self.n_entries + RULE_BYTES if self.keeps_links else 0
        return items + POINT_BYTES + lists + links

    @property
    def in_partition(self) -> float:
        """A partition is searched beside another, and its lists are copied once."""
        link = LINK_BYTES if self.keeps_links or self.is_wide else 0
        return 5 * self.item + POINT_BYTES + (2 * ENTRY_BYTES + link) * self.n_entries

    def on_disk(self, partition_rows: int) -> float:
        """What is sure to be needed. Where all points are near an edge, every list is stored."""
        k = self.spec.k if self.spec.max_distance == math.inf else min(self.spec.k, 10)
        each = STORED_LINK_BYTES if self.keeps_links else 0
        if self.is_wide or partition_rows < 16 * k:
            each += ENTRY_BYTES
        return 2 * self.item + STORED_ROW_BYTES + each * k


def load_if_it_fits(reader: Reader, costs: Costs, context: Context) -> Items | None:
    if context.is_remote:
        return None
    n_rows = reader.source.n_rows
    if n_rows is not None and context.fits(n_rows * costs.in_memory):
        return reader.load_all(context.workers)
    return reader.load(context.workers, context.budget / costs.in_memory)


def largest_crowd(reader: Reader, radius: float, workers: Workers) -> float:
    """How many points a sample shows, beyond its own noise, to lie within the radius of one."""
    metric, n_rows = reader.metric, reader.count_rows()
    size = min(SAMPLED_IF_EXPENSIVE if metric.properties.expensive else SAMPLED_ROWS, n_rows)
    rows = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
    points = merge_repeats(metric, metric.encode(reader.source.rows(rows), 0), DISTINCT, workers)
    n_points: float = n_rows
    if points.weights is not None:  # Chao's estimate of the distinct items
        once, twice = np.count_nonzero(points.weights == 1), np.count_nonzero(points.weights == 2)
        n_points = min(len(points) + once * (once - 1) / (2 * twice + 2), n_rows)
    space = metric.space(points.items, alike_everywhere=True)
    sample = space.prepare(points.items, workers)
    near = (distances_between(space, sample, sample, workers) <= radius).sum(axis=1).max() - 1
    return (near - 3 * math.sqrt(max(near, 0))) * n_points / len(points)


@dataclass(frozen=True)
class Budget:
    partition_rows: int
    block_rows: int  # read and routed at once
    spare_bytes: float  # for lists that are still being chosen

    @staticmethod
    def of(costs: Costs, context: Context, n_rows: int) -> "Budget":
        room, spec = context.task_budget, costs.spec
        least = FEWEST_ROWS
        if spec.max_distance < math.inf and costs.n_entries > USUAL_WITHIN_DELTA:
            least = int(
                costs.n_entries
            )  # in less than one crowd, all would meet all, again and again
            lists = f"lists of some {least:,} points within max_distance={spec.max_distance:g}"
            remedy = "lower max_distance or n_neighbors"
        else:
            lists, remedy = f"lists of {spec.k:,} neighbours", "ask for fewer"
        if not spec.keep_ties:
            least = max(least, 2 * min(spec.k + 1, n_rows))
        if (need := least * costs.in_partition) > max(room, SURELY_FREE):
            raise TooLargeError(
                f"{lists} need {format_size(need)} even for {least:,} points, and the memory limit"
                f" leaves {format_size(room)}; {remedy}"
            )
        spare = room * (0.25 if costs.is_wide else 0.1)
        fair_share = n_rows / context.n_tasks / 2
        partition = min((room - spare) / costs.in_partition, MOST_ROWS, fair_share)
        block = min(room / (BLOCK_COPIES * costs.item + ROUTING_BYTES), 2 * MOST_ROWS, fair_share)
        return Budget(max(int(partition), least), max(int(block), 4 * least), spare)

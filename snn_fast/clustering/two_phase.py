"""The two-phase scheme of Lodi, Reami and Sartori. The step numbers are the paper's.

The circular lists C are the rings of `Thresholds.components`, and CS and M are the label map.
P, the partial labels, is a file for each run of partitions.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.graph import merging
from ..data.reader import Block, Reader
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.lists import ListSpec
from ..neighbors.neighborhood import find_neighborhood
from ..runtime.arrays import Array, offsets_of
from ..runtime.context import Context
from ..runtime.store import Store
from ..runtime.threads import Workers, ranges
from .label_map import ALONE, NOISE, UNNUMBERED, LabelMap, Labels, final_labels
from .thresholds import Thresholds

AUTOMATIC_SHARE = 0.01  # of each cluster, beside the floor of 2k points
REMOTE_ROWS = 1 << 19  # in a Dask task, so that its overhead is small
LABELS_IN_MEMORY = 1 << 24  # bytes


@dataclass(frozen=True)
class Scheme:
    metric: Metric
    spec: ListSpec
    thresholds: Thresholds
    partition_size: int  # NMax
    sample_size: int | None  # SampleSize, or None for "auto"
    algorithm: str
    seed: int
    n_rows: int | None  # where that is known beforehand

    def components(
        self, items: Items, spec: ListSpec, workers: Workers, n_searches: float
    ) -> tuple[Array, Array]:
        """Steps 1b to 1e, and 2a to 2c-ii: each row's component, and its point."""
        found = find_neighborhood(
            self.metric, items, lambda _: spec, self.algorithm, workers, n_searches=n_searches
        )
        linker = self.thresholds.linker(spec, found.symmetric)
        components = self.thresholds.components(found.lists, linker, workers)
        components = components.take(found.point_of_row)
        if found.is_surplus is not None:
            components[found.is_surplus] = ALONE
        return components, found.point_of_row

    def bounds(self, n_rows: int) -> list[tuple[int, int]]:
        """A short last partition would link clusters that are far apart, so "auto" evens it out."""
        bounds = ranges(n_rows, self.partition_size)
        if self.is_short(*bounds[-1]) and len(bounds) > 1:
            middle = (bounds[-2][0] + n_rows) // 2
            bounds[-2:] = [(bounds[-2][0], middle), (middle, n_rows)]
        return bounds

    def is_short(self, start: int, stop: int) -> bool:
        return self.sample_size is None and 2 * (stop - start) < self.partition_size


class Digest(NamedTuple):
    """What phase two needs of a run of partitions. Labels count from the run's first."""

    start: int
    sizes: Array
    sample_rows: Array
    sample_labels: Array
    samples: Items


def _partition(
    scheme: Scheme, start: int, items: Items, workers: Workers
) -> tuple[Array, Array, Array]:
    """Step 1: the rows' partial labels, each label's size, and the rows that are sampled."""
    # The first partition forecasts for them all.
    n_searches = 0 if start else (scheme.n_rows or len(items)) / len(items)
    components, points = scheme.components(items, scheme.spec, workers, n_searches)
    sizes, min_size = np.zeros(len(items), np.int64), scheme.thresholds.min_size
    merging.tally(components, None, sizes)
    numbers = np.where(sizes >= min_size, np.int32(UNNUMBERED), np.int32(NOISE))  # 1f-i
    labels = np.empty(len(items), np.int32)
    count = merging.relabel(components, None, numbers, 0, min_size == 1, labels)  # 1f-iv
    sizes = np.zeros(count, np.int64)
    merging.tally(labels, None, sizes)
    if scheme.sample_size is None:
        quotas = np.maximum(np.ceil(AUTOMATIC_SHARE * sizes), 2 * scheme.spec.k).astype(np.int64)
    else:
        quotas = -(-scheme.sample_size * sizes // scheme.partition_size)  # 1f-ii
    order = np.random.default_rng([scheme.seed, start]).permutation(len(items))
    if not scheme.spec.keep_ties:
        points = np.arange(len(items), dtype=np.int32)
    chosen = np.zeros(len(items), bool)
    merging.fill_quotas(order, labels, points, quotas, chosen.view(np.uint8))  # 1f-iii
    return labels, sizes, np.flatnonzero(chosen)


def _phase_one(block: Block, workers: Workers, scheme: Scheme, store: Store) -> Digest:
    items, labels, sizes, rows, n_labels = block.load(), [], [], [], 0
    for start, stop in scheme.bounds(len(items)):
        found = _partition(scheme, block.start + start, items.run(start, stop), workers)
        labels.append(found[0] + (found[0] >= 0) * np.int32(n_labels) if n_labels else found[0])
        sizes.append(found[1])
        rows.append(found[2] + start)
        n_labels += len(found[1])
    partial, chosen = np.concatenate(labels), np.concatenate(rows)
    store.save(f"labels.{block.start}", partial.astype(np.min_scalar_type(-n_labels - 1)))  # 1g
    return Digest(
        block.start,
        np.concatenate(sizes),
        chosen + block.start,
        partial[chosen],
        items.take(chosen),
    )


def _with_short_end_joined(blocks: Iterable[Block], scheme: Scheme) -> Iterator[Block]:
    held = None
    for block in blocks:
        if held is not None and scheme.is_short(block.start, block.stop):
            streamed = isinstance(held.origin, Items)
            origin = Items.join([held.load(), block.load()]) if streamed else held.origin
            block = replace(held, stop=block.stop, origin=origin)
        elif held is not None:
            yield held
        held = block
    if held is not None:
        yield held


def cluster_by_samples(
    reader: Reader, scheme: Scheme, store: Store, context: Context
) -> tuple[Labels, Array]:
    """The labels, and the rows that were sampled."""
    size = scheme.partition_size
    if context.is_remote:
        share = (reader.source.n_rows or REMOTE_ROWS) // (4 * context.n_tasks)
        size *= max(1, min(share, REMOTE_ROWS, reader.rows_in(context.task_budget / 4)) // size)
    blocks = reader.blocks(size)
    jobs: Iterable[Block] = _with_short_end_joined(blocks, scheme)
    jobs = list(jobs) if isinstance(blocks, list) else jobs
    digests = context.map(_phase_one, jobs, scheme, store, phase="clustering partitions")
    n_rows, spill = reader.count_rows(), context.spill_arrays(16 * LABELS_IN_MEMORY)
    offsets = offsets_of(np.array([len(digest.sizes) for digest in digests]))
    label_map = LabelMap(int(offsets[-1]), spill)
    if n_rows > scheme.partition_size and offsets[-1]:
        samples = Items.join([digest.samples for digest in digests])
        labels = np.concatenate(
            [d.sample_labels + int(o) for d, o in zip(digests, offsets, strict=False)]
        )
        components, _ = scheme.components(
            samples, replace(scheme.spec, max_distance=np.inf), context.workers, 1
        )
        labels, components = labels[components >= 0], components[components >= 0]
        leaders = np.empty(len(samples), np.int32)
        leaders[components] = labels
        label_map.merge(np.column_stack([labels, leaders[components]]))  # 2c-iii

    def partial_labels() -> Iterator[tuple[slice, Array]]:  # 2d
        for digest, offset in zip(digests, offsets, strict=False):
            values = store.load(f"labels.{digest.start}").astype(np.int32)
            yield (
                slice(digest.start, digest.start + len(values)),
                values + (values >= 0) * np.int32(offset),
            )

    sizes = [np.concatenate([digest.sizes for digest in digests])]
    found, _ = final_labels(label_map.roots, sizes, 1, partial_labels(), n_rows, spill)
    return found, np.concatenate([digest.sample_rows for digest in digests])

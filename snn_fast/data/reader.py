"""A source read through a metric: blocks of encoded items."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..metrics import Metric
from ..metrics.columns import is_table
from ..metrics.items import Items
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers, ranges
from .frames import read_for
from .sources import NpyFile, Sliced, Source, count_rows

HEAD_ROWS = 64
ENCODED_AT_ONCE = 1 << 20  # bytes
MOST_PROBES, ROWS_PER_PROBE = 16, 64 * HEAD_ROWS  # for the size of items that differ in length
# Rows in a block that is being loaded. A DataFrame's slice costs the same for thousands as for few.
FEWEST_LOADED, FEWEST_LOADED_OF_TABLE = 256, 8192
FEWEST_COMPUTED = 64  # rows in a block of `compute`
WORTH_A_THREAD = 1 << 13  # rows, however small they are


def encode(metric: Metric, chunk: Any, first_row: int) -> Items:
    return metric.encode(metric.fitted_columns(chunk), first_row)


@dataclass
class Block:
    """Rows start..stop. Where the source allows, reading waits for the thread that wants them."""

    start: int
    stop: int
    metric: Metric
    origin: Sliced | Items

    def load(self) -> Items:
        if isinstance(self.origin, Items):
            return self.origin
        return encode(self.metric, self.origin.read(self.start, self.stop), self.start)

    def load_rows(self) -> tuple[Array, Items]:
        return np.arange(self.start, self.stop), self.load()

    def remote_rows(self, client: Any) -> Any:
        """For a Dask array, the future of these rows, which workers then pass among themselves."""
        if not isinstance(self.origin, Sliced) or not self.origin.is_dask:
            return None
        if self.origin.owner not in (None, client):
            return self.origin.read(self.start, self.stop)
        return client.compute(self.origin.data[self.start : self.stop])

    def given(self, rows: Any) -> "Block":
        return Block(self.start, self.stop, self.metric, encode(self.metric, rows, self.start))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task gets a file's name, or else only its own rows."""
        origin = self.origin
        if isinstance(origin, Sliced) and not isinstance(origin, NpyFile):
            origin = Items(np.empty(0)) if origin.is_dask else self.load()
        return Block, (self.start, self.stop, self.metric, origin)


class Reader:
    """With `fitting`, the metric first learns from the source, and no rows at all is an error."""

    counts: Array | None = None  # the copies that each row stands for, if not always 1

    def __init__(self, source: Source, metric: Metric, fitting: bool = True) -> None:
        self.source = source = read_for(source, metric, fitting)
        self.metric = metric
        self._fitting = fitting
        if fitting:
            metric.learn(source.chunks)
        # A stream's first pass is begun here, and carried on by whoever reads next.
        self._begun: Iterator[Items] | None = None
        self._whole: Items | None = None  # a small source, which is encoded only once
        self.is_as_read = False  # whether encoding leaves the rows as they are
        if isinstance(source, Sliced):
            n_first = source.n_rows if source.is_small else HEAD_ROWS
            raw = source.read(0, n_first) if source.n_rows else None
            first = None if raw is None else encode(metric, raw, 0)
            self._whole = first if n_first >= source.n_rows else None
            if first and isinstance(raw, np.ndarray):
                self.is_as_read = np.may_share_memory(first.values, raw)
        else:
            rest = self._encoded_chunks()
            first = next(rest, None)
            self._begun = chain([first] if first else [], rest)
        if first is None and fitting:
            raise ValueError("X has 0 rows (0 samples), and at least 1 is needed")
        self.head = first and first.take(np.arange(min(len(first), HEAD_ROWS)))
        self.row_bytes = 1.0 if first is None else metric.bytes_of(first) / len(first)
        if first and first.offsets is not None and isinstance(source, Sliced) and not self._whole:
            # Lengths may drift along a sorted file.
            step = max(source.n_rows // MOST_PROBES, ROWS_PER_PROBE)
            starts = range(HEAD_ROWS, source.n_rows, step)
            sample = [first, *(encode(metric, source.read(s, s + HEAD_ROWS), s) for s in starts)]
            self.row_bytes = sum(map(metric.bytes_of, sample)) / sum(map(len, sample))

    def count_rows(self) -> int:
        if self.source.n_rows is None:
            rest, self._begun = self._begun or self.source.chunks(), None
            deque(rest, maxlen=0)
        assert self.source.n_rows is not None
        return self.source.n_rows

    def fingerprint(self) -> int:
        """A cheap sign of whether the data have changed: their length and their first rows."""
        if self.head is None or not self.metric.scatters_alike:
            return self.count_rows()
        hashes = self.metric.scatter(self.head, None, Workers())
        return hash((self.count_rows(), *hashes.tolist()))

    def compute(
        self,
        function: Callable[[Items, Workers], Array],
        shape: tuple[int, ...],
        dtype: Any,
        context: Context,
        working_bytes: float = 0,
    ) -> Array:
        """The function's values for every row, in a mapped file if they do not fit.

        It is given small blocks, one to a thread, unless it says what it needs for each row in
        `working_bytes`. Then it is given every thread, and blocks as large as will fit.
        """
        n_rows = self.count_rows()
        out_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        workers = context.workers
        spill = SpillArrays()
        if not context.fits(2 * n_rows * out_bytes):
            spill = context.spill_arrays(0)
        out = spill.zeros((n_rows, *shape), dtype)
        each = 4 * self.row_bytes + out_bytes + working_bytes

        def fill(block: Block) -> None:
            inner = workers if working_bytes else workers.child()
            out[block.start : block.stop] = function(block.load(), inner)
            spill.release()

        least = min(self.rows_in(ENCODED_AT_ONCE / 2, out_bytes + 64), WORTH_A_THREAD)
        size: float = workers.block_size(n_rows, least, int(8 * ENCODED_AT_ONCE / each) + 1, 1)
        if working_bytes:
            size = n_rows if context.fits(4 * n_rows * each) else context.budget / 4 / each
        is_one_at_a_time = working_bytes or self.metric.properties.needs_gil
        outer = workers.child(1, with_progress=True) if is_one_at_a_time else workers
        outer.map(fill, self.blocks(max(int(size), FEWEST_COMPUTED)), "labelling")
        return out

    def rows_in(self, n_bytes: float, extra_per_row: float = 0) -> int:
        return max(1, int(n_bytes / (self.row_bytes + extra_per_row)))

    def _encoded_chunks(self) -> Iterator[Items]:
        start = 0
        for chunk in self.source.chunks():
            if isinstance(chunk, Items):
                yield chunk
            elif self._fitting:  # a column that only later chunks have must not be dropped unseen
                yield self.metric.encode(chunk, start)
            else:
                yield encode(self.metric, chunk, start)
            start += count_rows(chunk)

    def blocks(self, size: int) -> Iterable[Block]:
        """One pass. Every block but the last has `size` rows, however the source is chunked."""
        if isinstance(self.source, Sliced):
            source, runs = self.source.for_pass(), ranges(self.source.n_rows, size)
            if self._whole is not None:
                return [Block(*run, self.metric, self._whole.run(*run)) for run in runs]
            return [Block(*run, self.metric, source) for run in runs]
        chunks, self._begun = self._begun or self._encoded_chunks(), None
        return self._rechunked(chunks, size)

    def small_blocks(self) -> Iterator[tuple[int, Items]]:
        """Each with its first row."""
        return ((block.start, block.load()) for block in self.blocks(self.rows_in(1 << 20)))

    def changed(self, change: Callable[[Items, int], Items], n_rows: int | None = None) -> "Reader":
        """Each block changed by a function of it and its first row, leaving `n_rows` in all."""
        reader = Reader(_Changed(self, change, n_rows), self.metric, fitting=False)
        reader.counts = self.counts
        return reader

    def _rechunked(self, chunks: Iterator[Items], size: int) -> Iterator[Block]:
        held: list[Items] = []
        start = stop = 0
        for items in chunks:
            while len(items):
                wanted = min(start + size - stop, len(items))
                held.append(items.run(0, wanted))
                items = items.run(wanted, len(items))
                stop += wanted
                if stop - start == size:
                    yield Block(start, stop, self.metric, Items.join(list(drained(held))))
                    start = stop
        if held:
            yield Block(start, stop, self.metric, Items.join(held))

    def load(self, workers: Workers, most_rows: float = math.inf) -> Items | None:
        """All the items, or None if there are more than `most_rows`."""
        if isinstance(self.source, Sliced):
            n_rows = self.source.n_rows
            if n_rows > most_rows:
                return None
            if self._whole is not None:
                return self._whole
            advice = "SNN and the streaming estimators can work from disk"
            memory.require(2 * n_rows * self.row_bytes, f"holding {n_rows:,} rows", advice)
            if self.is_as_read:
                return Block(0, n_rows, self.metric, self.source).load()
            return self._load_in_blocks(self.source, workers)
        held: list[Items] = []
        rest, self._begun = self._begun or self._encoded_chunks(), None
        n_rows = 0
        for items in rest:
            held.append(items)
            n_rows += max(len(items), int(self.metric.bytes_of(items) / self.row_bytes))
            if n_rows > most_rows:
                self._begun = chain(drained(held), rest)
                return None
        return Items.join(held)

    def _load_in_blocks(self, source: Sliced, workers: Workers) -> Items:
        assert self.head is not None
        least = FEWEST_LOADED_OF_TABLE if is_table(source.data) else FEWEST_LOADED
        blocks = self.blocks(max(self.rows_in(ENCODED_AT_ONCE), least))
        values = self.head.values
        may_widen = isinstance(source.data, list) or source.vector_length  # in dtype
        if values.ndim == 1 or may_widen:
            return Items.join(workers.map(Block.load, blocks, "reading"))
        whole = np.empty((source.n_rows, values.shape[1]), values.dtype)

        def fill(block: Block) -> None:
            whole[block.start : block.stop] = block.load().values

        workers.map(fill, blocks, "reading")
        return Items(whole)

    def load_all(self, workers: Workers) -> Items:
        items = self.load(workers)
        assert items is not None
        return items


class _Changed(Source):
    def __init__(
        self, reader: Reader, change: Callable[[Items, int], Items], n_rows: int | None
    ) -> None:
        self._reader = reader
        self._change = change
        self.n_rows = n_rows or reader.count_rows()

    def chunks(self) -> Iterator[Items]:
        changed = (self._change(items, start) for start, items in self._reader.small_blocks())
        return filter(len, changed)


def drained(held: list[Items]) -> Iterator[Items]:
    """Lets go of each as it is read."""
    held.reverse()
    while held:
        yield held.pop()

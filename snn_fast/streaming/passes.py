"""Passes over a source, whose results depend on nothing but its rows.

A pass maps a step over blocks of a fixed size, and folds the results. A step may keep state for its
block from one pass to the next.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from ..data.reader import Block, Reader
from ..data.sources import NpyFile, Sliced, Streamed
from ..metrics.items import Items
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.dask import DaskContext
from ..runtime.spill import SpillArrays
from ..runtime.store import Store
from ..runtime.threads import Workers, ranges
from .folding import Fold, Rows, Step, Subtree, joined, total
from .resident import Shards

# A block has about this many values, within these numbers of rows. Changing any changes the
# last digits of the results.
BLOCK_VALUES = 1 << 19
FEWEST_BLOCK_ROWS = 256
MOST_BLOCK_ROWS = 1 << 17
RAGGED_BLOCK_ROWS = 1 << 12
TASK_BYTES = 1 << 25  # of rows in a remote task, so that its overhead is small
LOCAL_TASK_BLOCKS = 16
TASKS_PER_THREAD = 4  # in a pass, at the least, so that the threads end together
RESULTS_PER_THREAD = 16  # that may wait to be folded
# Held blocks that are read together. One large array gets huge pages, and far fewer faults.
BLOCKS_PER_READ = 8


@dataclass
class Staged:
    """A block that was encoded once and stored where every worker can read it."""

    start: int
    store: Store

    def load(self) -> Items:
        return self.store.load(f"block.{self.start}", mapped=True)


@dataclass
class Task:
    number: int
    block: Block | Staged
    weights: Array | None
    state: dict[Any, Any] | None  # None where it is in the store


@dataclass
class StoredState:
    """Where a pass finds each block's state, and leaves it, when that does not fit in memory."""

    store: Store
    old_name: str | None
    new_name: str

    def load(self, start: int) -> dict[Any, Any]:
        return self.store.load(f"{self.old_name}.{start}") if self.old_name else {}

    def save(self, start: int, state: dict[Any, Any]) -> None:
        self.store.save(f"{self.new_name}.{start}", state)


def _work(
    tasks: list[Task],
    workers: Workers,
    step: Step,
    fold: Fold,
    args: Any,
    stored: StoredState | None,
) -> list[Subtree]:
    def run(task: Task) -> Subtree:
        workers.checkpoint()
        start, state = task.block.start, task.state
        if state is None:
            state = stored.load(start) if stored else {}
        result = step(Rows(start, task.block.load(), task.weights, state), workers, *args)
        if stored:
            stored.save(start, state)
        return Subtree(task.number, 1, result)

    return joined(map(run, tasks), fold)


def _stage(block: Block, workers: Workers, store: Store) -> Staged:
    store.save(f"block.{block.start}", block.load())
    return Staged(block.start, store)


class Stream:
    """Blocks and their state are held in memory where they fit, and else read on every pass."""

    def __init__(
        self,
        reader: Reader,
        context: Context,
        stack: ExitStack,
        state_bytes: float,
        weights: Array | None = None,
    ) -> None:
        """`state_bytes` is what the steps keep for each row."""
        assert reader.head is not None
        self.reader = reader
        self.context = context
        self.weights = weights
        self.n_passes = 0
        values = reader.head.values
        self.size = RAGGED_BLOCK_ROWS
        if values.ndim == 2:
            self.size = min(
                max(BLOCK_VALUES // values.shape[1], FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS
            )
        self._stack = stack
        self._state_bytes = state_bytes
        self._store: Store | None = None
        self._held: list[Any] | None = None
        self._states: dict[int, dict[Any, Any]] = {}
        self._state_name: str | None = None
        self._shards: Shards | None = None
        if isinstance(context, DaskContext):
            self._hand_out(context)
        elif isinstance(reader.source, Sliced) and reader.source.n_rows <= self.size:
            self._hold()

    def _hand_out(self, context: DaskContext) -> None:
        """Leave the rows with the workers if they fit, and else where the workers can read them."""
        source, store = self.reader.source, self.store()

        def fits() -> bool:
            need = 2 * self.n_rows * (self.reader.row_bytes + self._state_bytes)
            return need <= context.n_tasks * context.task_budget

        is_dask = isinstance(source, Sliced) and source.is_dask
        if not (isinstance(source, NpyFile) or (is_dask and fits())):
            self._held = context.map(_stage, self.reader.blocks(self.size), store, phase="storing")
        if fits():
            n_blocks = -(-self.n_rows // self.size)
            each = -(-n_blocks // context.n_tasks)
            if self._held is None:
                sources = [[block] for block in self.reader.blocks(each * self.size)]
            else:
                sources = [self._held[slice(*run)] for run in ranges(n_blocks, each)]
            self._shards = Shards(sources, self.size, self.weights, store, context)

    @property
    def n_rows(self) -> int:
        return self.reader.count_rows()

    def store(self) -> Store:
        if self._store is None:
            need = 2 * self._state_bytes * (self.reader.source.n_rows or 0)
            self._store = self._stack.enter_context(self.context.open_store(need))
        return self._store

    def _fits(self, row_bytes: float) -> bool:
        """Half of the budget is left for the blocks that are being worked on."""
        return not self.context.is_remote and self.context.fits(2 * self.n_rows * row_bytes)

    def _hold(self) -> None:
        def hold(stretch: Block) -> list[Block]:
            items = stretch.load()
            return [
                Block(
                    stretch.start + start,
                    stretch.start + stop,
                    stretch.metric,
                    items.run(start, stop),
                )
                for start, stop in ranges(len(items), self.size)
            ]

        is_plain_file = isinstance(self.reader.source, NpyFile) and self.reader.is_as_read
        stretches = self.reader.blocks(self.size * (BLOCKS_PER_READ if is_plain_file else 1))
        self._held = list(chain.from_iterable(self.context.workers.map(hold, stretches, "reading")))

    def _tasks(self, in_memory: bool) -> Iterator[Task]:
        source = self.reader.source
        may_hold = self._held is None and source.n_rows and not isinstance(source, Streamed)
        if may_hold and self._fits(self.reader.row_bytes + self._state_bytes):
            self._hold()
        for number, block in enumerate(self._held or self.reader.blocks(self.size)):
            weights = None
            if self.weights is not None:
                weights = self.weights[block.start : block.start + self.size]
            state = self._states.setdefault(block.start, {}) if in_memory else None
            yield Task(number, block, weights, state)

    def fold(self, step: Step, fold: Fold, *args: Any, keeps_state: bool = False) -> Any:
        """One pass of `step(rows, workers, *args)`. Only with `keeps_state` does state last."""
        self.n_passes += 1
        self.reader.source.check_whole()
        if self.weights is not None and len(self.weights) != self.n_rows:
            raise ValueError(
                f"sample_weight has {len(self.weights)} values, for {self.n_rows} rows"
            )
        if self._shards is not None:
            return self._shards.fold(step, fold, args, keeps_state)
        in_memory = False
        if keeps_state and not self._state_name:
            in_memory = bool(self._states) or self._fits(self._state_bytes)
        stored = None
        if keeps_state and not in_memory:
            stored = StoredState(self.store(), self._state_name, f"state{self.n_passes}")
        tasks = self._tasks(in_memory)
        if self._held is not None and len(self._held) == 1 and not self.context.is_remote:
            result = _work(list(tasks), self.context.workers, step, fold, args, stored)[0].result
        else:
            result = total(self._map(tasks, step, fold, args, stored), fold)
        if stored:
            stored.store.delete(f"{stored.old_name}.*")
            self._state_name = stored.new_name
        return result

    def _map(self, tasks: Iterator[Task], *args: Any) -> Iterator[Subtree]:
        """The tasks' results, a few at a time, so that they never pile up."""
        context, run_length = self.context, 1
        if not isinstance(self.reader.source, Sliced) and self._held is None:
            n_blocks = None  # the tasks carry their rows, and must be drawn as they are needed
        else:
            n_blocks = -(-self.n_rows // self.size)
            most = (
                TASK_BYTES / (self.size * self.reader.row_bytes)
                if context.is_remote
                else LOCAL_TASK_BLOCKS
            )
            run_length = max(int(min(most, n_blocks / context.n_tasks / TASKS_PER_THREAD)), 1)
        runs = iter(lambda: list(islice(tasks, run_length)), [])
        with context.workers.bar(f"pass {self.n_passes}", n_blocks) as report:
            done = 0
            for first in runs:
                others = islice(runs, RESULTS_PER_THREAD * context.n_tasks - 1)
                results = context.map(_work, chain([first], others), *args)
                yield from chain.from_iterable(results)
                done += len(results) * run_length
                report(min(done, n_blocks or done))

    def _labels(self, key: Any) -> Iterator[Array]:
        if self._shards is not None:
            return self._shards.labels(key)
        if self._state_name is None:
            return (self._states[start][key] for start in range(0, self.n_rows, self.size))
        files = (f"{self._state_name}.{start}" for start in range(0, self.n_rows, self.size))
        return (self.store().load(file, mapped=True)[key] for file in files)

    def collect(self, key: Any) -> Array:
        """The labels that the last pass left under this key in each block's state."""
        spill = SpillArrays()
        if not self._states:
            spill = self.context.spill_arrays(4 * self.context.budget)
        labels = spill.zeros(self.n_rows, np.int32)
        for number, values in enumerate(self._labels(key)):
            labels[number * self.size :][: self.size] = values
            spill.release()
        return labels


@contextmanager
def open_stream(
    reader: Reader,
    context: Context,
    state_bytes: float = 0,
    weights: Array | None = None,
) -> Iterator[Stream]:
    with ExitStack() as stack:
        yield Stream(reader, context, stack, state_bytes, weights)

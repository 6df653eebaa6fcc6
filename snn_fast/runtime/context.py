"""What a job runs on: its threads, its memory, its scratch and, with `DaskContext`, a cluster.

A task is `step(job, workers, *args)`. It reads and writes scratch files, and returns little.
"""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from . import memory
from .scratch import PathLike, private_folder, require_room, scratch_root
from .spill import SpillArrays
from .store import Store
from .threads import Workers

Step = Callable[..., Any]

RESERVE = 16_000_000  # bytes of the limit for buffers that do not grow with the job
SMALLEST_TASK_BUDGET = 20_000_000  # below this, fewer tasks run at once, with more threads


@cache
def _malloc_trim() -> Any:
    return getattr(ctypes.CDLL(None), "malloc_trim", lambda pad: None)


def return_free_memory() -> None:
    """glibc keeps what one task freed, where another thread's next task cannot use it."""
    _malloc_trim()(0)


class Context:
    """`budget` is the memory for the whole job here, and `task_budget` for each task."""

    is_remote = False

    def __init__(
        self,
        workers: Workers,
        memory_limit: float | str | None = None,
        scratch_dir: PathLike | None = None,
    ) -> None:
        self.workers = workers
        self.scratch_dir = scratch_dir
        self._limit = None if memory_limit is None else memory.parse_size(memory_limit)
        self._budget: float | None = None

    @property
    def budget(self) -> float:
        if self._budget is None:
            limit = self._limit or memory.DEFAULT_SHARE * memory.free_memory()
            self._budget = max(limit - RESERVE, limit / 2)
        return self._budget

    def fits(self, n_bytes: float) -> bool:
        """Small jobs do not stop to ask the system what is free."""
        return (self._limit is None and n_bytes <= memory.SURELY_FREE) or n_bytes <= self.budget

    @property
    def n_tasks(self) -> int:
        """How many run at once."""
        return int(min(max(self.budget // SMALLEST_TASK_BUDGET, 1), self.workers.n_threads))

    @property
    def task_budget(self) -> float:
        return self.budget / self.n_tasks

    def spill_arrays(self, budget: float) -> SpillArrays:
        return SpillArrays(scratch_root(self.scratch_dir), budget)

    @contextmanager
    def open_store(self, n_bytes: float) -> Iterator[Store]:
        """A store for the tasks, if there is room for `n_bytes` in it."""
        root = scratch_root(self.scratch_dir)
        with private_folder(root) as folder:
            self.check_folder(folder)
            require_room(root, n_bytes)
            yield Store(folder)

    def check_folder(self, folder: Path) -> None:
        """Make sure that every task can use this folder."""

    def close(self) -> None:
        """Let go of whatever was left elsewhere."""

    def map(
        self, step: Step, jobs: Iterable[Any], *args: Any, phase: str | None = None
    ) -> list[Any]:
        n_tasks = min(self.n_tasks, len(jobs)) if isinstance(jobs, Sized) else self.n_tasks

        def run(job: Any) -> Any:
            with self.workers.child(self.workers.n_threads // n_tasks) as workers:
                return step(job, workers, *args)

        return self.workers.map(run, jobs, phase, n_tasks)

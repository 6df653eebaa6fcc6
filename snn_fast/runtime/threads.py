"""The one thread helper. Threads belong to a call, so `fork` is safe between calls."""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from . import cgroups

Job = TypeVar("Job")
Result = TypeVar("Result")

BAR_DELAY = 1.0  # seconds of work before progress="auto" shows anything


@cache
def _usable_cores(affinity: int) -> int:
    """Cached, since reading the CPU quota costs as much as a small fit."""
    return min([joblib.cpu_count(), *cgroups.cpu_quotas()])


def count_threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a positive integer, or -1 for every core; got {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    cores = _usable_cores(len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0)
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        cores = min(cores, int(asked))
    return max(1, cores + 1 + int(n_jobs))


class Workers:
    """Runs jobs on the calling thread and its helpers, with progress and cancellation."""

    def __init__(self, n_jobs: int | None = 1, progress: bool | str = False) -> None:
        if progress not in ("auto", True, False):
            raise ValueError(f"progress must be 'auto', True or False; got {progress!r}")
        self.n_threads = count_threads(n_jobs)
        self._progress = progress
        self._quiet_until = time.monotonic() + (BAR_DELAY if progress == "auto" else 0)
        self._pool: ThreadPoolExecutor | None = None
        self._stopped = False
        self._parent: Workers | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def child(self, n_threads: int = 1, with_progress: bool = False) -> "Workers":
        """Workers for use inside a job, which are cancelled together with this call."""
        inner = Workers(n_threads, with_progress and self._progress)
        inner._parent = self
        inner._quiet_until = self._quiet_until
        return inner

    def checkpoint(self) -> None:
        """Long kernels call this. On the main thread that is also where Ctrl-C arrives."""
        if self._stopped:
            raise CancelledError
        if self._parent is not None:
            self._parent.checkpoint()

    def blocks(self, n: int, least: int, most: int, step: int = 1) -> list[tuple[int, int]]:
        """Ranges that cover 0..n: a few for each thread, of between `least` and `most`."""
        return ranges(n, -(-self.block_size(n, least, most) // step) * step)

    def block_size(self, n: int, least: int, most: int, per_thread: int = 6) -> int:
        size = n if self._is_light(n, least) else -(-n // (per_thread * self.n_threads))
        return min(max(size, least), most)

    def _is_light(self, n: int, least: int) -> bool:
        """Starting the helpers and ending them takes as long as two or so of the least blocks."""
        return n <= (least if self._pool else 3 * least)

    def cover(self, n: int, least: int, most: int, kernel: Callable[..., Any], *args: Any) -> None:
        """Call `kernel(*args, start, stop)` for each of the `blocks`."""
        if 0 < n <= most and self._is_light(n, least):
            kernel(*args, 0, n)
        else:
            self.map(lambda block: kernel(*args, *block), self.blocks(n, least, most))

    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        phase: str | None = None,
        at_once: int | None = None,
    ) -> list[Result]:
        """The results in the jobs' order. A job is drawn only when a thread is free for it."""
        total = len(jobs) if isinstance(jobs, Sized) else None
        if total == 1 and self._progress is not True:
            self.checkpoint()
            return [work(job) for job in jobs]
        queue = enumerate(jobs)
        lock = threading.Lock()
        results: dict[int, Result] = {}
        errors: list[BaseException] = []

        def drain(report: Callable[[int], None] | None = None) -> None:
            try:
                while True:
                    self.checkpoint()
                    with lock:
                        drawn = next(queue, None)
                    if drawn is None:
                        return
                    results[drawn[0]] = work(drawn[1])
                    del drawn
                    if report:
                        report(len(results))
            except BaseException as error:
                errors.append(error)
                self._stopped = True

        n_helpers = min(at_once or self.n_threads, self.n_threads if total is None else total) - 1
        if n_helpers > 0 and self._pool is None:
            self._pool = ThreadPoolExecutor(self.n_threads - 1, "snn_fast")
        helpers: list[Future[None]] = []
        # A cancelled helper stays queued until its thread wakes, and must not keep the jobs alive.
        weak_drain = weakref.proxy(drain)
        try:
            while self._pool is not None and len(helpers) < n_helpers:
                helpers.append(self._pool.submit(weak_drain))
            with self.bar(phase, total) as report:
                drain(report)
                wait([helper for helper in helpers if not helper.cancel()])
        except BaseException:  # Ctrl-C between jobs: no helper may outlive the scratch it writes to
            self.__exit__()
            raise
        if errors:
            self._stopped = False  # every helper has ended, and the caller may try another way
            raise errors.pop(0)
        return [results[position] for position in range(len(results))]

    @contextmanager
    def bar(self, phase: str | None, total: int | None) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the number of steps done so far."""
        shown: list[Any] = []

        def report(done: int) -> None:
            if not shown and phase and self._progress and time.monotonic() >= self._quiet_until:
                from tqdm.auto import tqdm

                hidden = None if self._progress == "auto" else False  # None: unless a terminal
                shown.append(tqdm(desc=phase, total=total, leave=False, disable=hidden))
            if shown:
                shown[0].update(done - shown[0].n)

        try:
            yield report
        finally:
            for bar in shown:
                bar.close()


def ranges(n: int, size: int) -> list[tuple[int, int]]:
    return [(start, min(start + size, n)) for start in range(0, n, size)]


def per_thread(make: Callable[[], Result]) -> Callable[[], Result]:
    """Calls `make` once on each thread that asks."""
    made: dict[int, Result] = {}

    def get() -> Result:
        if (thread := threading.get_ident()) not in made:
            made[thread] = make()
        return made[thread]

    return get


class _SingleThreadedBlas:
    """Keeps BLAS's own threads out of the way of ours, until the last call that asked ends."""

    def __init__(self) -> None:
        self._controller = cache(ThreadpoolController)
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()

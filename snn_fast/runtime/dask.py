"""Tasks on a Dask cluster whose workers share the scratch folder with the client."""

import asyncio
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sized
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from .. import _core
from . import memory
from .context import Context, Step
from .scratch import PathLike
from .threads import Workers

WORKER_SHARE = 0.4  # of a Dask worker's own limit, which it starts to enforce at 0.6
# Seconds after the start of one round of tasks in which visits need none. The scheduler must see
# some, or it would take the cluster for idle.
TASKLESS = 1.0
PATIENCE = 1.0  # seconds of waiting between looks for stranded tasks


class DaskContext(Context):
    """`memory_limit` holds for each worker process. Every task has one thread."""

    is_remote = True

    def __init__(
        self,
        workers: Workers,
        memory_limit: float | str | None,
        scratch_dir: PathLike | None,
        client: Any,
    ) -> None:
        super().__init__(workers, memory_limit, scratch_dir)
        if not hasattr(client, "scheduler_info"):
            raise TypeError(f"client must be a dask.distributed.Client, not {client!r}")
        self.client = client
        self._threads: dict[str, int] = client.nthreads()
        self._held: list[Any] = []
        self._taskless_until = 0.0
        if not self._threads:
            raise ValueError("the Dask cluster has no workers; see client.wait_for_workers")

    @property
    def n_tasks(self) -> int:
        return sum(self._threads.values())

    @property
    def task_budget(self) -> float:
        if self._limit is not None:
            return self.budget / max(self._threads.values())
        if not hasattr(self, "_task_budget"):
            self._task_budget = min(self.client.run(_worker_budget).values())
        return self._task_budget

    def check_folder(self, folder: Path) -> None:
        token = folder / uuid.uuid4().hex
        token.touch()
        reports = self.client.run(_worker_report, token)
        if blind := [address for address, (sees, _) in reports.items() if not sees]:
            raise ValueError(
                f"scratch_dir must be a folder that the client and all workers share, and"
                f" {blind[0]} cannot use {folder.parent}"
            )
        # Rows are routed by rounded distances, so equal rows must be rounded alike everywhere.
        if len({variant == "baseline" for _, variant in reports.values()}) > 1:
            raise ValueError("only some workers have AVX2; set SNN_FAST_CPU=baseline on them all")

    def map(
        self, step: Step, jobs: Iterable[Any], *args: Any, phase: str | None = None
    ) -> list[Any]:
        from distributed import wait

        running: dict[Any, int] = {}
        results: dict[int, Any] = {}

        def collect() -> None:
            with self.client.as_current():
                done = wait(list(running), return_when="FIRST_COMPLETED").done
            for future in done:
                results[running.pop(future)] = pickle.loads(future.result())
            report(len(results))

        with self.workers.bar(phase, len(jobs) if isinstance(jobs, Sized) else None) as report:
            try:
                for number, job in enumerate(jobs):
                    running[self._submit(seal, step, job, args)] = number
                    while len(running) >= 3 * self.n_tasks:
                        collect()
                while running:
                    collect()
            finally:
                with suppress(Exception):
                    self.client.cancel(list(running))
        return [results[number] for number in range(len(results))]

    def hold(self, step: Step, jobs: list[Any], *args: Any) -> None:
        """Run a job on each of the cluster's threads, and leave its result there for `visit`."""
        self._held = [
            self._submit(Held, step, job, args, **place)
            for job, place in zip(jobs, self._places(), strict=False)
        ]

    def _places(self) -> list[dict[str, Any]]:
        """One for each thread. Unless told, Dask deals out like tasks wherever their data lie."""
        homes = [address for address, count in self._threads.items() for _ in range(count)]
        return [{"workers": [home], "allow_other_workers": True} for home in homes]

    def visit(self, step: Step, *args: Any) -> list[Any]:
        """Like `map`, with the held results as the jobs. A job may be run twice.

        Tasks take some 10 ms to schedule, so in a series of quick visits the workers are called on
        instead. Whatever that leaves undone, as when one has died, still goes as a task.
        """
        task, keys = seal((step, args)), [held.key for held in self._held]
        results: dict[str, bytes] = {}
        if (now := time.monotonic()) < self._taskless_until:
            for found in self.client.run(_visit_here, keys, task, on_error="ignore").values():
                results.update(found)
        else:
            self._taskless_until = now + TASKLESS
        name = f"{step.__name__}-{uuid.uuid4().hex}"
        futures = {
            held.key: self.client.submit(_visit, held, task, key=f"{name}-{number}", **place)
            for number, (held, place) in enumerate(zip(self._held, self._places(), strict=False))
            if held.key not in results
        }
        if futures:
            results.update(self.client.sync(self._gather_placed, futures))
        return [pickle.loads(results[key]) for key in keys]

    async def _gather_placed(self, futures: dict[str, Any]) -> dict[str, bytes]:
        gathering = asyncio.ensure_future(self.client.gather(futures, asynchronous=True))
        while not (await asyncio.wait([gathering], timeout=PATIENCE))[0]:
            await self.client.run_on_scheduler(_wake_stranded)
        return gathering.result()

    def close(self) -> None:
        for future in self._held:
            future.release()

    def _submit(self, wrap: Any, step: Step, job: Any, args: Any, **placement: Any) -> Any:
        rows = job.remote_rows(self.client, **placement) if hasattr(job, "remote_rows") else None
        task, key = seal((step, job, args)), f"{step.__name__}-{uuid.uuid4().hex}"
        return self.client.submit(_run_sealed, task, rows, wrap, key=key, **placement)


class Held:
    """A result that stays on its worker. Its size tells Dask that moving it would cost much."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.lock = threading.Lock()  # a call whose connection broke may still be at work on it

    def __sizeof__(self) -> int:
        return self.value.nbytes

    def __getstate__(self) -> bytes:
        return seal(self.value)

    def __setstate__(self, sealed: bytes) -> None:
        self.value, self.lock = pickle.loads(sealed), threading.Lock()


def seal(value: Any) -> bytes:
    """Left to Dask, arrays would arrive unaligned, and tuples be searched for graph keys."""
    return import_module("cloudpickle").dumps(value, protocol=4)


def _run_sealed(task: bytes, rows: Any, wrap: Callable[[Any], Any]) -> Any:
    step, job, args = pickle.loads(task)
    return wrap(step(job if rows is None else job.given(rows), Workers(), *args))


def _visit(held: Held, task: bytes) -> bytes:
    step, args = pickle.loads(task)
    with held.lock:
        return seal(step(held.value, Workers(), *args))


async def _visit_here(keys: list[str], task: bytes, dask_worker: Any) -> dict[str, bytes]:
    """Visit those results that this worker holds, on the threads that run its tasks."""
    loop, data = asyncio.get_running_loop(), dask_worker.data
    here = [key for key in keys if key in data]
    visits = (loop.run_in_executor(dask_worker.executor, _visit, data[key], task) for key in here)
    return dict(zip(here, await asyncio.gather(*visits), strict=True))


def _wake_stranded(dask_scheduler: Any) -> None:
    """If every worker was gone for a moment, Dask keeps placed tasks waiting for the old addresses.

    It does so even where other workers are allowed.
    """
    stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"wake-{uuid.uuid4().hex}")


def _worker_budget(dask_worker: Any) -> float:
    limit = dask_worker.memory_manager.memory_limit or memory.free_memory()
    return WORKER_SHARE * limit / dask_worker.state.nthreads


def _worker_report(token: Path) -> tuple[bool, str]:
    try:
        token.with_name(f"{token.name}-{uuid.uuid4().hex}").write_bytes(token.read_bytes())
    except OSError:
        return False, _core.variant
    return True, _core.variant

"""Tasks on a Dask cluster whose workers share the scratch folder with the client."""

import asyncio
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import Any

from .. import _core
from . import memory
from .context import Context, Step
from .scratch import PathLike
from .threads import Workers

WORKER_FRACTION = 0.4  # of a Dask worker's own limit, which it starts to enforce at 0.6
TASKS_PER_THREAD = 3  # that are submitted ahead; the backlog makes an adaptive cluster grow
PATIENCE = 1.0  # seconds between looks at which workers there are
QUIET_WAIT = 30.0  # seconds of waiting for a first worker before we say so


@dataclass
class Holding:
    """A result that is kept on the cluster, with what it takes to make it again."""

    step: Step
    job: Any
    args: Any
    home: str = ""  # its worker's address, if there was a worker
    future: Any = None

    @property
    def placement(self) -> dict[str, Any]:
        """Unless told, Dask deals out like tasks wherever their data lie."""
        return {"workers": [self.home], "allow_other_workers": True} if self.home else {}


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
        self._holdings: list[Holding] = []
        self._first_task: Any = None
        # The job is planned for the workers that there are now. Later ones join in its tasks.
        self._members = self._wait_for_members()

    def _wait_for_members(self) -> list[dict[str, Any]]:
        """What the scheduler knows of each worker, once there is one."""
        while not (members := self.client.scheduler_info(n_workers=-1)["workers"]):
            # An adaptive cluster starts a worker only for a task, and keeps one for its result.
            self._first_task = self.client.submit(int, pure=False)
            try:
                self._first_task.result(QUIET_WAIT)
            except TimeoutError:
                warnings.warn("the Dask cluster has no workers; waiting for one", stacklevel=2)
                self._first_task.result()
        return list(members.values())

    @property
    def n_tasks(self) -> int:
        return sum(member["nthreads"] for member in self._members)

    @cached_property
    def task_budget(self) -> float:
        if self._limit is not None:
            return self.budget / max(member["nthreads"] for member in self._members)
        free = 0
        if not all(member["memory_limit"] for member in self._members):
            reports = self.client.run(memory.free_memory).values()
            free = min(reports, default=0) or memory.free_memory()
        return WORKER_FRACTION * min(
            (member["memory_limit"] or free) / member["nthreads"] for member in self._members
        )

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

        n_threads = self.n_tasks
        counted_at = -PATIENCE
        with self.workers.bar(phase, len(jobs) if isinstance(jobs, Sized) else None) as report:
            try:
                for number, job in enumerate(jobs):
                    running[self._submit(pickled, step, job, args)] = number
                    while len(running) >= TASKS_PER_THREAD * n_threads:
                        collect()
                        if time.monotonic() > counted_at + PATIENCE:
                            n_threads = sum(self.client.nthreads().values()) or n_threads
                            counted_at = time.monotonic()
                while running:
                    collect()
            finally:
                with suppress(Exception):
                    self.client.cancel(list(running))
        return [results[number] for number in range(len(results))]

    def hold(self, step: Step, jobs: list[Any], *args: Any) -> None:
        """Run a job on each of the cluster's threads, and leave its result there for `visit`."""
        self._holdings = [Holding(step, job, args) for job in jobs]
        self._settle(self._holdings)

    def _settle(self, homeless: list[Holding]) -> None:
        """Make these results on the threads that hold the fewest."""
        taken = [holding.home for holding in self._holdings]
        threads = [
            (thread - taken.count(address), address)
            for address, count in self.client.nthreads().items()
            for thread in range(count)
        ]
        homes = [address for _, address in sorted(threads)] or [""]
        for holding, home in zip(homeless, cycle(homes)):
            holding.home = home
            holding.future = self._submit(
                Held, holding.step, holding.job, holding.args, **holding.placement
            )

    def visit(self, step: Step, *args: Any) -> list[Any]:
        """Like `map`, with the held results as the jobs. A job may be run twice.

        If every worker was gone for a moment, Dask keeps a placed task waiting for its old address,
        even where others are allowed. So a result that has lost its home is made again elsewhere.
        """
        task = pickled((step, args))

        def submit(holding: Holding) -> Any:
            key = f"{step.__name__}-{uuid.uuid4().hex}"
            return self.client.submit(_visit, holding.future, task, key=key, **holding.placement)

        visits = list(map(submit, self._holdings))
        while True:
            results, lost = self.client.sync(self._gather_unless_lost, visits)
            if not lost:
                for visit in visits:
                    visit.release()
                return list(map(pickle.loads, results))
            homeless = [self._holdings[number] for number in lost]
            self.client.cancel([visits[number] for number in lost])
            self.client.cancel([holding.future for holding in homeless])
            self._settle(homeless)
            for number in lost:
                visits[number] = submit(self._holdings[number])

    async def _gather_unless_lost(self, visits: list[Any]) -> tuple[list[bytes], list[int]]:
        """The results, or else which holdings have lost their workers, once there are others."""
        gathering = asyncio.ensure_future(self.client.gather(visits, asynchronous=True))
        while not (await asyncio.wait([gathering], timeout=PATIENCE))[0]:
            alive = await self.client.nthreads(asynchronous=True)
            lost = [n for n, holding in enumerate(self._holdings) if holding.home not in alive]
            if alive and lost:
                # It will fail with those visits, and asyncio logs a failure that nobody reads.
                gathering.add_done_callback(lambda task: task.cancelled() or task.exception())
                return [], lost
        return gathering.result(), []

    def close(self) -> None:
        for future in (self._first_task, *(holding.future for holding in self._holdings)):
            if future is not None:
                future.release()

    def _submit(self, wrap: Any, step: Step, job: Any, args: Any, **placement: Any) -> Any:
        # Only our own keys are placed. An array's may be shared, so we could not place them again.
        rows = job.remote_rows(self.client) if hasattr(job, "remote_rows") else None
        task = pickled((step, job, args))
        key = f"{step.__name__}-{uuid.uuid4().hex}"
        return self.client.submit(_run, task, rows, wrap, key=key, **placement)


class Held:
    """A result that stays on its worker. Its size tells Dask that moving it would cost much."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return self.value.nbytes

    def __getstate__(self) -> bytes:
        return pickled(self.value)

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)


def pickled(value: Any) -> bytes:
    """Left to Dask, arrays would arrive unaligned, and tuples be searched for graph keys."""
    return import_module("cloudpickle").dumps(value, protocol=4)


def _run(task: bytes, rows: Any, wrap: Callable[[Any], Any]) -> Any:
    step, job, args = pickle.loads(task)
    return wrap(step(job if rows is None else job.given(rows), Workers(), *args))


def _visit(held: Held, task: bytes) -> bytes:
    step, args = pickle.loads(task)
    return pickled(step(held.value, Workers(), *args))


def _worker_report(token: Path) -> tuple[bool, str]:
    try:
        token.with_name(f"{token.name}-{uuid.uuid4().hex}").write_bytes(token.read_bytes())
    except OSError:
        return False, _core.variant
    return True, _core.variant

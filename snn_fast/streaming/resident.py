"""Rows that stay in a Dask cluster's memory from pass to pass: one shard for each of its threads.

A shard's state is only a cache. The passes that made it are logged in the store, and a shard that
has been moved, or made again after its worker died, first goes through those that it has missed.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.dask import DaskContext, pickled
from ..runtime.store import Store
from ..runtime.threads import Workers, ranges
from .folding import Fold, Rows, Step, Subtree, joined, total


@dataclass
class Shard:
    blocks: list[Rows]
    size: int  # of a block
    n_logged: int = 0  # passes that the state has seen

    @property
    def nbytes(self) -> int:
        return sum(rows.items.nbytes for rows in self.blocks)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, ([rows._replace(state={}) for rows in self.blocks], self.size)

    def catch_up(self, workers: Workers, store: Store, n_logged: int) -> None:
        if self.n_logged > n_logged:  # a task is being run for a second time
            self.blocks = [rows._replace(state={}) for rows in self.blocks]
            self.n_logged = 0
        for number in range(self.n_logged, n_logged):
            step, args = pickle.loads(store.load(f"pass.{number}"))
            for rows in self.blocks:
                step(rows, workers, *args)
        self.n_logged = n_logged


@dataclass
class ShardSource:
    """The stretches of rows that will make a shard. Each starts where a block does."""

    stretches: list[Any]
    has_weights: bool

    def remote_rows(self, client: Any) -> Any:
        first = self.stretches[0]
        return first.remote_rows(client) if hasattr(first, "remote_rows") else None

    def given(self, rows: Any) -> "ShardSource":
        return replace(self, stretches=[self.stretches[0].given(rows)])


def _make_shard(source: ShardSource, workers: Workers, size: int, store: Store) -> Shard:
    weights = store.load("weights", mapped=True) if source.has_weights else None
    blocks = []
    for stretch in source.stretches:
        items = stretch.load()
        for start, stop in ranges(len(items), size):
            first = stretch.start + start
            own = None if weights is None else weights[first : first + size]
            blocks.append(Rows(first, items.run(start, stop), own, {}))
    return Shard(blocks, size)


def _pass(
    shard: Shard, workers: Workers, step: Step, fold: Fold, args: Any, log: tuple[Store, int] | None
) -> list[Subtree]:
    if log:
        shard.catch_up(workers, *log)
        shard.n_logged += 1
    blocks = shard.blocks if log else (rows._replace(state={}) for rows in shard.blocks)
    results = (Subtree(rows.start // shard.size, 1, step(rows, workers, *args)) for rows in blocks)
    return joined(results, fold)


def _store_labels(shard: Shard, workers: Workers, key: Any, store: Store, n_logged: int) -> str:
    shard.catch_up(workers, store, n_logged)
    labels = (rows.state[key] for rows in shard.blocks)
    name = f"labels.{shard.blocks[0].start}"
    store.save(name, [values.astype(np.min_scalar_type(values.max())) for values in labels])
    return name


class Shards:
    def __init__(
        self,
        sources: list[list[Any]],
        size: int,
        weights: Array | None,
        store: Store,
        context: DaskContext,
    ) -> None:
        self.store = store
        self.context = context
        self.n_logged = 0
        if weights is not None:
            store.save("weights", weights)
        jobs = [ShardSource(stretches, weights is not None) for stretches in sources]
        context.hold(_make_shard, jobs, size, store)

    def fold(self, step: Step, fold: Fold, args: Any, keeps_state: bool) -> Any:
        log = (self.store, self.n_logged) if keeps_state else None
        found = self.context.visit(_pass, step, fold, args, log)
        if keeps_state:
            self.store.save(f"pass.{self.n_logged}", pickled((step, args)))
            self.n_logged += 1
        return total(chain.from_iterable(found), fold)

    def labels(self, key: Any) -> Iterator[Array]:
        """Block by block."""
        for name in self.context.visit(_store_labels, key, self.store, self.n_logged):
            yield from self.store.load(name, mapped=True)

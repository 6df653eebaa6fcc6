"""Gathering the lists that kernels write, block by block, and summing each one up.

A list's summary is what a fitted model needs of its distances: the point's reach, and its
looseness, which is its mean distance to its own rows and those on its list.
"""

import math
from collections.abc import Callable

import numpy as np

from .. import _core
from .._core.graph import summaries as kernels
from ..runtime import memory
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers, per_thread
from .lists import ENTRY_BYTES, Lists, ListSpec

Block = tuple[int, int]
# Finds the lists of a block of queries, and writes them out or, with no output, leaves them open.
Fill = Callable[[int, int, _core.Output | None], None]

EXPECTED_WITHIN_DELTA = 32  # entries that a list is given room for, where δ may cut it short
TIE_ROOM = 64  # further entries for each block


def expected_length(spec: ListSpec) -> int:
    return spec.k if spec.max_distance == math.inf else min(spec.k, EXPECTED_WITHIN_DELTA)


def collect(
    fill: Callable[[int, int, _core.Output], None],
    blocks: list[Block],
    spec: ListSpec,
    workers: Workers,
    phase: str | None = None,
    most: Array | None = None,
    weights: Array | None = None,
) -> Lists:
    """Gather what `fill(start, stop, output)` writes for each block of queries.

    Each block writes straight into its run of the result. Only if ties overrun some run are the
    blocks copied together afterwards. `most` bounds each list's length, if that is known.
    `weights` has the points' rows, for summaries.
    """
    n = blocks[-1][1] if blocks else 0
    expected = expected_length(spec)
    what, advice = f"lists of {spec.k:,} neighbours for {n:,} points", "ask for fewer neighbours"
    memory.require(n * expected * ENTRY_BYTES, what, advice)
    if most is None:
        spare = TIE_ROOM if spec.keep_ties else 0
        runs = offsets_of(np.array([(stop - start) * expected + spare for start, stop in blocks]))
    else:
        runs = offsets_of(most)[[0, *(stop for _, stop in blocks)]]
    lists = Lists.empty(n, runs[-1], spec.with_distances)
    if spec.keeps == "summaries":
        lists.summaries = np.empty((2, n))
    passing_distances = per_thread(lambda: np.empty(np.diff(runs).max()))
    overruns: list[int] = []

    def work(number: int) -> tuple[Array, Array | None]:
        run = slice(runs[number], runs[number + 1])
        if spec.with_distances:
            output = lists.output(run)
        elif lists.summaries is None:
            output = lists.output_beside(run, None)
        else:
            output = lists.output_beside(run, passing_distances()[: run.stop - run.start])
        fill(*blocks[number], output)
        if output.room > run.stop - run.start:
            overruns.append(output.used)
            memory.require(sum(overruns) * ENTRY_BYTES, what, advice)
        points, distances = output.points[: output.used], output.distances
        if distances is not None and lists.summaries is not None:
            block = Lists(lists.starts, lists.counts, points, distances, lists.capped)
            summarize_block(block, spec, weights, None, lists.summaries, *blocks[number])
            distances = None
        return points, None if distances is None else distances[: output.used]

    written = workers.map(work, range(len(blocks)), phase)
    if overruns:
        points, distances = zip(*written, strict=True)
        runs = offsets_of(np.array([len(piece) for piece in points]))
        lists.points = np.concatenate(points)
        if spec.with_distances:
            lists.distances = np.concatenate(distances)
    for (start, stop), first_entry in zip(blocks, runs[:-1], strict=True):
        lists.starts[start:stop] += first_entry
    return lists


def summarize_block(
    lists: Lists,
    spec: ListSpec,
    weights: Array | None,
    listed_weights: Array | None,
    out: Array,
    start: int,
    stop: int,
) -> None:
    arrays = (lists.starts, lists.counts, lists.points, lists.distances, weights, listed_weights)
    kernels.summarize(
        *arrays, spec.k, spec.max_distance, spec.n_points, out[0], out[1], start, stop
    )


def summarize(
    lists: Lists,
    spec: ListSpec,
    weights: Array | None,
    listed_weights: Array | None,
    workers: Workers,
) -> Array:
    """A row of reaches and a row of loosenesses.

    `listed_weights` lies beside `lists.points`. It is needed where those name other parts' points.
    """
    if lists.summaries is not None:
        return lists.summaries
    out = np.empty((2, len(lists)))
    arguments = (lists, spec, weights, listed_weights, out)
    workers.cover(len(lists), 4096, 1 << 16, summarize_block, *arguments)
    return out


def choose(
    candidates: Lists,
    spec: ListSpec,
    ranks: Array,
    own_ranks: Array | None,
    workers: Workers,
    copies: Array | None = None,
) -> Lists:
    """Make lists from candidates in any order. `ranks` settles ties, as in the search.

    With `copies`, candidate p stands for the points from `copies[p]` up to `copies[p + 1]`.
    """
    longest = int(candidates.counts.max(initial=0)) + 1
    spec = spec.among(longest if copies is None else len(ranks))
    arrays = (candidates.starts, candidates.counts, candidates.points, candidates.distances)

    def fill(start: int, stop: int, output: _core.Output) -> None:
        spec.selection(1, ranks, own_ranks).choose(*arrays, copies, start, stop, output)

    least = max(1, (1 << 16) // longest)
    lists = collect(fill, workers.blocks(len(candidates), least, 16 * least), spec, workers)
    lists.exact = candidates.exact
    return lists

"""The join across partitions, in which no partition is searched against another.

Signatures are shuffled into bands by their top bits. Each band finds its hits, a query beside a
point that has one of its signatures, and sends them to the query's partition. That one counts them,
fetches the candidates' items, and measures them. A file has a record for each of its readers:

    p.signed    for each band: the partition's entries and its probes
    p.needed    the hits that each of its points needs, as a query
    hits.<b>    for each partition: query ids above point ids, sorted
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..metrics.items import Items
from ..metrics.signing import Signer
from ..neighbors.balls import Pairs, as_lists
from ..neighbors.index import measures
from ..neighbors.jobs import own_job
from ..neighbors.lists import Lists, ListSpec
from ..neighbors.postings import (
    SIGNED_AT_ONCE,
    Forecast,
    Postings,
    as_entries,
    best_signer,
    sample_of,
    sample_size,
)
from ..neighbors.routes.join import QUICKEST_PAIR_SECONDS, count_slots
from ..neighbors.routes.scan import Scan
from ..runtime.arrays import Array, gather_runs, offsets_of
from ..runtime.context import Context
from ..runtime.scratch import require_room
from ..runtime.threads import Workers, ranges
from .index import PartitionedIndex

ENTRY_BYTES = 8
BAND_COPIES, SIGNED_COPIES = 4, 3  # of entries in memory, while they are sorted and looked up
HIT_BYTES, ITEM_COPIES = 64, 5  # in memory, while candidates are counted and measured
HIT_SECONDS = 4e-8  # to sort a hit twice, and to store it
MOST_BAND_BITS = 12
ID = np.uint64(32)  # the shift between the two halves of an entry or a hit


@dataclass
class Join:
    index: PartitionedIndex
    radius: float
    records: Array  # where each band's record for each partition starts
    n_hits: Array  # of each partition

    def balls(self, number: int, workers: Workers) -> Iterator[tuple[slice, Lists]]:
        """Runs of a partition's points, and the ids and distances within the radius of each."""
        index, first = self.index, int(self.index.firsts[number])
        own, needed = index.index(number).points.items, index.load(number, "needed")
        each = HIT_BYTES + ITEM_COPIES * own.nbytes / len(own)
        n_runs = math.ceil(self.n_hits[number] * each / (2 * index.budget.spare_bytes) + 1e-9)
        for start, stop in ranges(len(own), -(-len(own) // n_runs)):
            workers.checkpoint()
            hits = np.sort(np.concatenate([*self._hits(number, first + start, first + stop)]))
            firsts = np.flatnonzero(np.append(True, hits[1:] != hits[:-1]))[: len(hits)]
            counts, hits = np.diff(firsts, append=len(hits)), hits[firsts]
            queries = (hits >> ID).astype(np.int32) - first
            is_candidate = counts >= needed[queries]
            queries, points = queries[is_candidate], hits[is_candidate].astype(np.int32)
            found = [self._measured(own, queries, points, workers)] if len(points) else []
            found = [pairs._replace(queries=pairs.queries - start) for pairs in found]
            yield slice(start, stop), as_lists(found, stop - start)

    def _hits(self, number: int, low: int, high: int) -> Iterator[Array]:
        bounds = np.array([low, high], np.uint64) << ID
        for band, start in enumerate(self.records[:, number].tolist()):
            hits = self.index.store.load(f"hits.{band}", start, mapped=True)
            yield hits[slice(*np.searchsorted(hits, bounds))].copy()

    def _measured(self, own: Items, queries: Array, points: Array, workers: Workers) -> Pairs:
        """Those of the candidates that are within the radius. The queries ascend."""
        starts = np.flatnonzero(np.diff(queries, prepend=-1))
        asking, offsets = queries[starts], np.append(starts, len(queries))
        ids, places = np.unique(points, return_inverse=True)
        fetched = self.index.items_of(ids)
        space = self.index.metric.space(fetched)
        prepared = (space.prepare(items, workers) for items in (own.take(asking), fetched))
        measure = measures(space, next(prepared), next(prepared), workers)()
        selection = ListSpec(1, self.radius).selection(_core.TILE, np.empty(0, np.uint64), None)
        search = _core.Search(measure, selection, np.zeros(len(asking), np.int32), None, 0)
        search.keep_pairs(kept := _core.FoundPairs(2**62), False)
        search.meet_each(np.arange(len(asking), dtype=np.int32), places.astype(np.int32), offsets)
        found = Pairs(*kept.found())
        return Pairs(asking[found.queries], ids[found.points], found.distances)


def join_partitions(
    index: PartitionedIndex, radius: float, algorithm: str, context: Context
) -> Join | None:
    """None where the metric has no join, or a scan would be quicker."""
    forecast = _forecast(index, radius, context) if algorithm in ("auto", "join") else None
    if forecast is None:
        return None
    seconds = forecast.seconds + HIT_SECONDS * forecast.n_hits
    if algorithm == "auto" and _scan_is_quicker(index, radius, seconds, context.workers):
        return None
    n_entries = forecast.n_posted + forecast.n_probes
    require_room(index.store.folder.parent, ENTRY_BYTES * (n_entries + forecast.n_hits))
    n_bands = BAND_COPIES * ENTRY_BYTES * (forecast.n_posted + forecast.n_hits / len(index.leaves))
    n_bands = max(n_bands / context.task_budget, context.n_tasks, 2)
    n_bits = min(math.ceil(math.log2(n_bands)), MOST_BAND_BITS)
    numbers = range(len(index.leaves))
    signed = context.map(_sign, numbers, index, forecast.signer, n_bits, phase="signing")
    bands = list(enumerate(np.transpose(signed)))
    records, counts = zip(*context.map(_match, bands, index, n_bits, phase="joining"), strict=True)
    index.store.delete("*.signed")
    return Join(index, radius, np.array(records), np.sum(counts, axis=0))


def _forecast(index: PartitionedIndex, radius: float, context: Context) -> Forecast | None:
    joining = index.index(0).space.joining(radius) if radius < math.inf else None
    if joining is None:
        return None
    sizes = np.diff(index.firsts)
    n_bytes = index.index(0).points.items.nbytes * index.n_points / sizes[0]
    n_slots = count_slots(min(n_bytes, context.task_budget / 2))
    share = sample_size(index.n_points) / index.n_points
    survey, samples = None, []
    for number in range(len(sizes)):
        items = index.index(number).points.items
        own = joining.survey(items, n_slots)
        survey = own if survey is None else joining.combine(survey, own)
        samples.append(sample_of(items, math.ceil(share * len(items))))
    assert survey is not None
    most_each = context.task_budget / (SIGNED_COPIES * ENTRY_BYTES) / sizes.max() / 2
    n, sample = index.n_points, Items.join(samples)
    return best_signer(
        joining.signers(survey, sample, True), sample, n, None, n, max(most_each, 8) * n
    )


def _scan_is_quicker(
    index: PartitionedIndex, radius: float, join_seconds: float, workers: Workers
) -> bool:
    if join_seconds < QUICKEST_PAIR_SECONDS * index.n_points**2:
        return False
    job = own_job(index.index(0), ListSpec(1, radius), index.load(0, "ranks"))
    scale = 2 * (index.n_points / len(job)) ** 2  # across partitions, a pair is met from both ends
    return Scan().estimate(job, workers, join_seconds / scale).seconds * scale < join_seconds


def _sign(
    number: int, workers: Workers, index: PartitionedIndex, signer: Signer, n_bits: int
) -> list[int]:
    items, first = index.index(number).points.items, int(index.firsts[number])
    entries, probes, needed = [], [], []
    for start, stop in ranges(len(items), 4 * SIGNED_AT_ONCE):
        workers.checkpoint()
        some = items.run(start, stop)
        entries.append(as_entries(signer.sign_points(some), first + start))
        signatures = signer.sign_probes(some, False)
        probes.append(as_entries(signatures, first + start))
        needed.append(signatures.needed)
    name = index.leaves[number].name
    index.store.save(f"{name}.needed", np.concatenate(needed))
    records = zip(_by_band(entries, n_bits), _by_band(probes, n_bits), strict=True)
    return index.store.save_each(f"{name}.signed", records)


def _by_band(pieces: list[Array], n_bits: int) -> list[Array]:
    entries = np.concatenate(pieces)
    pieces.clear()
    entries.sort()
    lowest = np.arange(1, 2**n_bits, dtype=np.uint64) << np.uint64(64 - n_bits)
    return np.split(entries, np.searchsorted(entries, lowest))


def _match(
    job: tuple[int, Array], workers: Workers, index: PartitionedIndex, n_bits: int
) -> tuple[list[int], list[int]]:
    """Returns where each partition's hits start, and how many they are."""
    band, starts = job

    def signed(number: int, column: int) -> tuple[Array, Array]:
        """Signatures without the bits that the whole band shares, and ids."""
        name = f"{index.leaves[number].name}.signed"
        entries = index.store.load(name, int(starts[number]), mapped=True)[column]
        return (entries >> np.uint64(32)).astype(np.uint32) << n_bits, entries.astype(np.uint32)

    numbers = range(len(starts))
    posted = (signed(number, 0) for number in numbers)
    postings = Postings([values.astype(np.uint64) << ID | ids for values, ids in posted], workers)
    n_hits = []

    def hits_of(number: int) -> Array:
        workers.checkpoint()
        values, ids = signed(number, 1)
        runs, counts = postings.locate(values, np.array([0, len(values)]))
        points = gather_runs(postings.entries, runs.astype(np.int64), offsets_of(counts))
        points, queries = points.astype(np.uint32), np.repeat(ids, counts)
        is_other = points != queries
        hits = queries[is_other].astype(np.uint64) << ID | points[is_other]
        hits.sort()
        n_hits.append(len(hits))
        return hits

    return index.store.save_each(f"hits.{band}", map(hits_of, numbers)), n_hits

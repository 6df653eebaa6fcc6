"""The points by their signatures, and the choice of the scheme that signs them."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .. import _core
from ..metrics.items import Items
from ..metrics.signing import Signatures, Signer
from ..runtime.arrays import Array
from ..runtime.threads import Workers

ENTRIES_IN_A_SLOT = 3  # of the directory, at most, on average
MOST_ENTRIES = 2**32 - 1
POSTED_BYTES = 16  # for each of the points' signatures, while they are sorted
SIGNED_AT_ONCE = 1 << 13  # items
SPARE_CANDIDATES = 1 << 16  # room for a batch, beside the most that one query can have
# What each step takes: to sign and sort a point's signature, to sign and look up a probe's, and to
# count a hit.
POSTING_SECONDS, PROBE_SECONDS, HIT_SECONDS = 1.2e-8, 6e-9, 1.5e-9
SAMPLE_FACTOR = 4  # times the root of the points, which holds a few pairs for each one a point has


class Postings:
    """Entries are signatures above ids, as postings.pyx has them."""

    def __init__(self, pieces: list[Array], workers: Workers) -> None:
        """The pieces are entries in any order, and are used up."""
        padding = np.full(_core.ENTRY_PADDING, np.iinfo(np.uint64).max)
        self.entries = np.concatenate([*pieces, padding])
        pieces.clear()
        entries = self.entries[: -len(padding)]
        n_parts = workers.n_threads if len(entries) > 1 << 18 else 1
        cuts = [len(entries) * part // n_parts for part in range(1, n_parts)]
        for start, cut in zip([0, *cuts], cuts, strict=False):
            entries[start:].partition(cut - start)
        workers.map(np.ndarray.sort, np.split(entries, cuts))
        self.n_bits = max((len(entries) // ENTRIES_IN_A_SLOT).bit_length(), 1)
        self.directory = np.zeros(2**self.n_bits + 1, np.uint32)
        _core.fill_directory(entries, self.n_bits, self.directory)

    @staticmethod
    def of(signer: Signer, points: Items, workers: Workers) -> "Postings":
        def entries_of(block: tuple[int, int]) -> Array:
            return as_entries(signer.sign_points(points.run(*block)), block[0])

        blocks = workers.blocks(len(points), SIGNED_AT_ONCE, 4 * SIGNED_AT_ONCE)
        return Postings(workers.map(entries_of, blocks), workers)

    def locate(self, values: Array, offsets: Array, first_id: int = -1) -> tuple[Array, Array]:
        """Each signature's run of entries. From `first_id`, items find only ids below theirs."""
        starts, counts = np.empty((2, len(values)), np.uint32)
        index = (self.entries, self.directory, self.n_bits)
        _core.locate(*index, values, offsets, first_id, starts, counts)
        return starts, counts


def as_entries(signatures: Signatures, first_id: int) -> Array:
    entries = np.empty(len(signatures.values), np.uint64)
    _core.write_entries(signatures.values, signatures.offsets, first_id, entries)
    return entries


class Sifter:
    """One thread's way from probes to distinct candidates."""

    def __init__(self, postings: Postings, n_points: int) -> None:
        self.postings = postings
        self.n_hits = 0
        self._hits = np.zeros(n_points, np.uint8)
        self._room = np.empty(n_points + SPARE_CANDIDATES, np.int32)

    def candidates(self, probes: Signatures, first_id: int) -> Iterator[tuple[int, Array, Array]]:
        """Batches that last until the next: the first item's place, candidates, and offsets."""
        starts, counts = self.postings.locate(probes.values, probes.offsets, first_id)
        self.n_hits += int(counts.sum(dtype=np.int64))
        offsets = np.empty_like(probes.offsets)
        done = 0
        while done < len(probes.needed):
            runs = (self.postings.entries, starts, counts, probes.offsets[done:])
            count = _core.sift_hits(*runs, probes.needed[done:], self._hits, self._room, offsets)
            yield done, self._room[: offsets[count]], offsets[: count + 1]
            done += count


class Forecast(NamedTuple):
    signer: Signer
    seconds: float
    n_posted: float  # signatures
    n_probes: float
    n_hits: float


def sample_size(n: int) -> int:
    return min(n, max(SAMPLE_FACTOR * math.isqrt(n), 256))


def sample_of(items: Items, size: int, seed: int = 0) -> Items:
    rng = np.random.default_rng(seed)
    return items.take(np.sort(rng.choice(len(items), size, replace=False, shuffle=False)))


def best_signer(
    signers: Iterable[Signer],
    points: Items,
    n_points: int,
    queries: Items | None,
    n_queries: int,
    most_posted: float,
) -> Forecast | None:
    """The quickest scheme, by samples of the points and of the queries, or None for the points."""
    point_scale, query_scale = n_points / len(points), n_queries / len(queries or points)
    best = None
    for signer in signers:
        posted = signer.sign_points(points)
        probes = signer.sign_probes(queries or points, False)
        n_posted, n_probes = point_scale * len(posted.values), query_scale * len(probes.values)
        seconds = POSTING_SECONDS * n_posted + PROBE_SECONDS * n_probes
        if n_posted > min(most_posted, MOST_ENTRIES) or (best and seconds > best.seconds):
            break
        sifter = Sifter(Postings([as_entries(posted, 0)], Workers()), len(points))
        found = sifter.candidates(probes, 0 if queries is None else -1)
        n_candidates = sum(len(candidates) for _, candidates, _ in found)
        pair_scale = point_scale * query_scale * (2 if queries is None else 1)
        pair_seconds = HIT_SECONDS * sifter.n_hits + signer.candidate_seconds * n_candidates
        total = seconds + pair_scale * pair_seconds
        if best is None or total < best.seconds:
            best = Forecast(signer, total, n_posted, n_probes, pair_scale * sifter.n_hits)
        if total < 1.2 * seconds:  # no more signatures could save much
            break
    return best

"""Signatures for edit distances, by the pigeonhole principle.

A point that may be d edits from a neighbour is cut into d + s segments, of which the edits leave
at least s whole. Those appear in the neighbour, shifted by no more than the edits before them.
A signature is a hash of some segments. A point has one for each choice of so many, and a probe one
for each choice and each way in which they may be shifted.

With s = 1, these are the segments that suit long sequences. As s grows, segments shrink to single
characters, and the signatures become the deletion variants that suit short strings.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from .. import _core
from ..runtime.arrays import Array, offsets_of
from .items import Items
from .signing import TOLERANCE, Joining, Signatures, Signer

MOST_EDITS = 16  # beyond which there are too many ways to shift a segment
LONGEST_WINDOWED, WINDOW_SPARES = 100_000, (1, 3, 8)
MOST_PATTERNS = 2000  # for one length against another
MOST_LENGTH_PAIRS = 20_000  # each of which takes some steps in Python
# Spare segments, and how many a signature has. Where that is fewer, a candidate needs several hits.
SCHEMES = ((1, 1), (2, 1), (3, 1), *((spare, spare) for spare in (2, 4, 8, 16)))
FEWEST_SAMPLED, LONGEST_LEARNT, LEAST_VARIETY = 24, 200, 0.05
PAIR_SECONDS, CELL_SECONDS = 2e-8, 3e-9  # to measure a candidate, and for each edit squared


class Edits(NamedTuple):
    """The edits that a radius allows."""

    radius: float
    relative: bool = False  # to the longer string's length
    transposes: bool = False
    shifts: bool = True  # insertions and deletions count, and not only substitutions

    def between(self, length: int, other: int) -> int:
        return int(self.radius * TOLERANCE * (max(length, other) if self.relative else 1))

    def most(self, length: int) -> int:
        """Between a string of this length and any other."""
        if not (self.relative and self.shifts):
            return self.between(length, length)
        return self.between(length, int(length / (1 - self.radius * TOLERANCE)))


class Patterns(NamedTuple):
    """The kernel's recipe for the signatures of the strings of one length."""

    stretches: Array
    targets: Array
    needed: int


@dataclass
class SegmentJoining(Joining):
    """The survey counts the strings of each length. `as_text` gives items as runs of uint32."""

    edits: Edits
    as_text: Callable[[Items], Items] | None = None
    _variety: dict[int, Array] = field(default_factory=dict)  # of each place, for some lengths

    def text_of(self, items: Items) -> Items:
        return items if self.as_text is None else self.as_text(items)

    def survey(self, items: Items, n_slots: int) -> Array:
        if items.offsets is None:
            return np.bincount([items.values.shape[1]])
        return np.bincount(items.sizes)

    def combine(self, survey: Array, other: Array) -> Array:
        size = max(len(survey), len(other))
        return np.pad(survey, (0, size - len(survey))) + np.pad(other, (0, size - len(other)))

    def cuts(self, length: int, n_segments: int) -> Array:
        """Segments that tell strings apart about equally, so a shared prefix is part of one."""
        numbers = np.arange(n_segments + 1)
        if length not in self._variety:
            return numbers * length // n_segments
        totals = np.append(0, np.cumsum(self._variety[length]))
        cuts = np.abs(totals - totals[-1] * numbers[:, None] / n_segments).argmin(axis=1)
        return np.maximum.accumulate((cuts - numbers).clip(0, length - n_segments)) + numbers

    def _learn_variety(self, sample: Items) -> None:
        """A place's variety is the log of the odds against two strings agreeing there."""
        text = self.text_of(sample)
        for length in np.flatnonzero(np.bincount(text.sizes) >= FEWEST_SAMPLED).tolist():
            if 0 < length <= LONGEST_LEARNT:
                rows = text.take(np.flatnonzero(text.sizes == length)).values
                rows = np.random.default_rng(0).permutation(rows.reshape(-1, length))
                agreeing = (rows[1:] == rows[:-1]).sum(axis=0) + 1
                self._variety[length] = np.log(len(rows) / agreeing) + LEAST_VARIETY

    def signers(self, survey: Array, sample: Items, is_own: bool) -> Iterator[Signer]:
        self._learn_variety(sample)
        lengths = np.flatnonzero(survey)
        longest = int(lengths[-1])
        most = self.edits.most(longest)
        if most > MOST_EDITS or len(lengths) * (2 * most + 1) > MOST_LENGTH_PAIRS:
            if longest <= LONGEST_WINDOWED:
                yield from (Windows(self, survey, spare, 1) for spare in WINDOW_SPARES)
            return
        for spare, kept in SCHEMES:
            is_useful = (most > 2 or spare == kept) and (most > 0 or spare == 1)
            if not is_useful:
                continue
            shifts = most if self.edits.shifts else 0
            if _shapes(most + spare, kept, shifts, 0) is not None:
                yield Segments(self, survey, spare, kept)
            if most + spare >= longest:
                return


@dataclass
class Segments(Signer):
    joining: SegmentJoining
    survey: Array
    spare: int
    kept: int
    _known: dict[tuple[int, int, int], Patterns] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.lengths = np.flatnonzero(self.survey)
        # The points of one length have a range of signatures to themselves, which stays in cache.
        self._lowest = (offsets_of(self.survey) / self.survey.sum() * (2**32 - 2)).astype(np.int64)
        most = self.joining.edits.most(int(np.median(self.lengths)))
        self.candidate_seconds = PAIR_SECONDS + CELL_SECONDS * (most + 1) ** 2

    def sign_points(self, items: Items) -> Signatures:
        return self._sign(items, lambda length: (length, -1, -1))

    def sign_probes(self, items: Items, only_smaller: bool) -> Signatures:
        def partners(length: int) -> tuple[int, int, int]:
            gap = self.joining.edits.most(length) if self.joining.edits.shifts else 0
            return length, max(length - gap, 0), length if only_smaller else length + gap

        return self._sign(items, partners)

    def _sign(self, items: Items, key_for: Callable[[int], tuple[int, int, int]]) -> Signatures:
        text = self.joining.text_of(items)
        assert text.offsets is not None
        sizes = text.sizes
        order = np.argsort(sizes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1)
        recipes = [self._patterns(key_for(int(sizes[group[0]]))) for group in groups]
        counts, needed = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.uint8)
        for group, patterns in zip(groups, recipes, strict=True):
            counts[group] = len(patterns.targets)
            needed[group] = patterns.needed
        offsets = offsets_of(counts)
        values = np.empty(offsets[-1], np.uint32)
        for group, (stretches, targets, _) in zip(groups, recipes, strict=True):
            starts, length = text.offsets[group], sizes[group[0]]
            _core.sign_segments(
                text.values, starts, length, stretches, targets, offsets[group], values
            )
        return Signatures(values, offsets, needed)

    def _patterns(self, key: tuple[int, int, int]) -> Patterns:
        """For a length, against points from one length to another. From -1, for a point itself."""
        if key not in self._known:
            length, shortest, longest = key
            edits = self.joining.edits
            if shortest < 0:
                parts = [self._against(length, length, 0)]
            else:
                others = self.lengths[(shortest <= self.lengths) & (self.lengths <= longest)]
                parts = [
                    self._against(length, other, allowed if edits.shifts else 0)
                    for other in others.tolist()
                    if (allowed := edits.between(length, other)) >= abs(length - other)
                ]
            self._known[key] = _joined(parts)
        return self._known[key]

    def _against(self, length: int, other: int, shifts: int) -> Patterns:
        """Where a string of one length would have the segments of a point of the other."""
        edits = self.joining.edits
        n_segments = min(edits.most(other) + self.spare, other)
        spare = n_segments - edits.most(other)
        if spare < 1:  # the edits may leave nothing, so every point of that length is a candidate
            return Patterns(
                np.zeros((1, 1, 3), np.uint32), self._targets(other, np.zeros(1, int)), 1
            )
        found = _shapes(n_segments, min(self.kept, spare), shifts, length - other)
        assert found is not None
        choices, (firsts, lasts, moves) = found
        cuts = self.joining.cuts(other, n_segments)
        starts, stops = cuts[firsts], cuts[lasts]
        if edits.transposes:  # one that crosses into a stretch counts against the segment before
            starts += firsts > 0
        starts, stops = starts + moves, stops + moves
        fits = ((starts >= 0) & (stops <= length)).all(axis=1)
        stretches = np.stack([starts, stops, _UNDO_SHIFT[moves]], axis=2)[fits].astype(np.uint32)
        return Patterns(
            stretches, self._targets(other, choices[fits]), spare if self.kept == 1 else 1
        )

    def _targets(self, length: int, choices: Array) -> Array:
        lowest, stop = self._lowest[length : length + 2]
        targets = np.empty((len(choices), 3), np.uint32)
        targets[:, 0], targets[:, 1:] = (choices + 1) * 0x2545F491, (lowest, stop - lowest)
        return targets


class Windows(Segments):
    """For many edits. Segments have one of a few sizes, and every such stretch is a probe."""

    def _size(self, length: int) -> int:
        """Of a point's segments, rounded down to two bits. 0 if none is sure to last."""
        size = length // (self.joining.edits.most(length) + self.spare)
        if size < 2:  # a transposition may take a segment's first character
            return 0
        dropped = size.bit_length() - 2
        return size >> dropped << dropped

    def _patterns(self, key: tuple[int, int, int]) -> Patterns:
        length, shortest, longest = key
        if shortest < 0:
            size, count = self._size(length), self.joining.edits.most(length) + self.spare
            return self._windows(size * np.arange(count if size else 1), size)
        others = self.lengths[(shortest <= self.lengths) & (self.lengths <= longest)]
        sizes = set(map(self._size, others.tolist()))
        return _joined(
            [self._windows(np.arange(length - size + 1 if size else 1), size) for size in sizes]
        )

    def _windows(self, starts: Array, size: int) -> Patterns:
        firsts = starts + (self.joining.edits.transposes and size > 0)
        steps = np.full(starts.max(initial=0) + 1, _UNDO_SHIFT[1], np.uint32)
        undone = np.cumprod(steps, dtype=np.uint32)[starts]
        stretches = np.column_stack([firsts, starts + size, undone]).astype(np.uint32)
        targets = np.tile(np.array([size, 0, 2**32 - 2], np.uint32), (len(starts), 1))
        return Patterns(stretches[:, None], targets, self.spare if size else 1)


# Indexed by a shift, negative ones from the end.
_UNDO_SHIFT = np.array(
    [
        pow(_core.SEGMENT_BASE, -shift, 2**32)
        for shift in (*range(MOST_EDITS + 1), *range(-MOST_EDITS, 0))
    ]
)


def _joined(parts: list[Patterns]) -> Patterns:
    """Patterns with fewer stretches than others are filled up with empty ones."""
    width = max((part.stretches.shape[1] for part in parts), default=1)
    targets = np.concatenate([np.empty((0, 3), np.uint32), *(part.targets for part in parts)])
    stretches = np.zeros((len(targets), width, 3), np.uint32)
    start = 0
    for part in parts:
        stretches[start : start + len(part.targets), : part.stretches.shape[1]] = part.stretches
        start += len(part.targets)
    return Patterns(stretches, targets, min((part.needed for part in parts), default=1))


@lru_cache(maxsize=4096)
def _shapes(n_segments: int, kept: int, shifts: int, growth: int) -> tuple[Array, Array] | None:
    """Every choice of segments, shifted in every way that makes a string longer by `growth`.

    Returns each one's choice, and its stretches' first segments, ends and shifts. A stretch is
    chosen segments in a row. None if there are too many.
    """
    if math.comb(n_segments, kept) > MOST_PATTERNS:
        return None
    every = (
        (number, shifted)
        for number, chosen in enumerate(combinations(range(n_segments), kept))
        for shifted in _shifted(_stretches(chosen), n_segments, shifts, 0, growth)
    )
    found = list(islice(every, MOST_PATTERNS + 1 if not growth else None))
    if not growth and len(found) > MOST_PATTERNS:
        return None
    shapes = np.zeros((len(found), max((len(shifted) for _, shifted in found), default=1), 3), int)
    for shape, (_, shifted) in zip(shapes, found, strict=True):
        shape[: len(shifted)] = shifted
    return np.array([number for number, _ in found], int), shapes.transpose(2, 0, 1)


def _stretches(chosen: tuple[int, ...]) -> list[tuple[int, int]]:
    firsts = [segment for segment in chosen if segment - 1 not in chosen]
    ends = [segment + 1 for segment in chosen if segment + 1 not in chosen]
    return list(zip(firsts, ends, strict=True))


def _shifted(
    stretches: list[tuple[int, int]], n_segments: int, left: int, shift: int, growth: int
) -> Iterator[list[tuple[int, int, int]]]:
    """A shift changes only across a gap, by one for each edit there, and ends as the growth."""
    if not stretches:
        yield []
        return
    (first, end), rest = stretches[0], stretches[1:]
    for new in range(shift - left, shift + left + 1) if first else [0]:
        still_left = left - abs(new - shift)
        if abs(growth - new) <= (0 if end == n_segments else still_left):
            for shifted in _shifted(rest, n_segments, still_left, new, growth):
                yield [(first, end, new), *shifted]

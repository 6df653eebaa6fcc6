"""What the command does to a table when no metric is named.

Columns in different units get one scale, a wild cell is pulled in, and a rare blank is filled.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..metrics.columns import are_numbered, is_table, select
from ..metrics.ranges import FEWEST_CELLS, Extremes
from ..runtime.arrays import Array
from ..runtime.extras import need
from .columns import place_pairs, words_of
from .filling import filled
from .sources import Source

# Blanks that are filled, as a share of the rows. In a mixed table a blank is a value of its own.
FEW_AMONG_NUMBERS, FEW_AMONG_MIXED = 0.05, 0.002
# The ratio of ranges above which columns are taken to have different units.
NAMED_RATIO, NUMBERED_RATIO = 3, 10
MOST_NUMBERED = 32  # more columns than this, of one name, are an embedding, a spectrum or an image
COMPONENT = re.compile(r"(x_?)?(pca?|umap|t_?sne|dim|comp|component|emb|embedding|mds|ica?)?_?")
AXES = {"x", "y", "z", "easting", "northing", "east", "north"}


class Survey:
    """One pass over a table: its numbers' ranges, its blanks, and its constant columns."""

    def __init__(self, chunks: Iterable[Any], numeric: list[Any]) -> None:
        self.extremes = {name: Extremes() for name in numeric}
        self.sums = dict.fromkeys(numeric, 0.0)
        self.n_rows = 0
        self.n_blanks: Counter[Any] = Counter()
        self._constant: dict[Any, Any] = {}  # and the one value of each
        for chunk in chunks:
            if not self.n_rows and is_table(chunk):
                self._constant = {name: column.iloc[:1] for name, column in chunk.items()}
            self._add(chunk)

    def idle(self) -> set[Any]:
        """The columns that tell no rows apart, or have next to nothing in them."""
        most = max(self.n_rows // 1000, 1) if self.n_rows >= FEWEST_CELLS else 0
        nearly_empty = (name for name, n in self.n_blanks.items() if self.n_rows - n <= most)
        return {*self._constant, *nearly_empty}

    def fillable(self, names: list[Any]) -> list[Any]:
        """The columns whose blanks are together so few that they are slips, and not a pattern."""
        names = sorted(names, key=self.n_blanks.__getitem__)
        totals = np.cumsum([self.n_blanks[name] for name in names])
        share = FEW_AMONG_NUMBERS if self.extremes.keys() >= set(names) else FEW_AMONG_MIXED
        return names[: np.count_nonzero(totals <= max(1, share * self.n_rows))]

    def spans(self, names: list[Any]) -> Array:
        lows, highs = np.array([self.extremes[name].tame() for name in names]).T
        return highs - lows

    def _add(self, chunk: Any) -> None:
        self.n_rows += len(chunk)
        for name, first in list(self._constant.items()):
            column = chunk[name]
            pieces = (column.iloc[:8], column)  # the first rules out most columns
            if not all((p.isna() if first.hasnans else p.isin(first)).all() for p in pieces):
                del self._constant[name]
        names = list(self.extremes)
        for name in chunk.columns if is_table(chunk) else ():
            if name not in self.extremes:
                self.n_blanks[name] += int(chunk[name].isna().sum())
        columns = numbers_of(chunk, names).T if names else ()
        for name, numbers in zip(names, columns, strict=True):
            is_present = np.isfinite(numbers)
            present = numbers if is_present.all() else numbers[is_present]
            self.n_blanks[name] += len(numbers) - len(present)
            self.extremes[name].add(present)
            self.sums[name] += present.sum()


def numbers_of(chunk: Any, names: list[Any]) -> Array:
    if not hasattr(chunk, "iloc"):
        return np.asarray(chunk, np.float64)
    if not are_numbered(names):
        chunk = select(chunk, list(chunk.columns), names)
    return chunk.to_numpy(np.float64, na_value=np.nan)


def have_different_units(survey: Survey, names: list[Any]) -> bool:
    """Coordinates and principal components have one unit, however their ranges differ."""
    names = [name for name, span in zip(names, survey.spans(names), strict=True) if span > 0]
    if len(names) < 2:
        return False
    spans = survey.spans(names)
    words = [words_of(name) for name in names]
    stems = {re.sub(r"\d+", "", "_".join(parts)).strip("_") for parts in words}
    placed = {name for pair in place_pairs(names) for name in pair}
    if all(AXES & set(parts) and not parts[-1].isdecimal() for parts in words) or placed == set(
        names
    ):
        return False
    if len(stems) > 1:
        return bool(spans.max() > NAMED_RATIO * spans.min())
    stem = stems.pop()
    if (stem and COMPONENT.fullmatch(stem)) or len(names) > MOST_NUMBERED:
        return False
    means = np.array([survey.sums[name] / survey.extremes[name].n_cells for name in names])
    are_components = (np.abs(means) < spans / 100).all() and spans.argmax() < len(spans) / 2
    return not are_components and bool(spans.max() > NUMBERED_RATIO * spans.min())


def bounds(survey: Survey, names: list[Any], scales: bool, tames: bool) -> dict[str, Array]:
    """Plain data for `Scaled`. A scaled column runs from 0 to 1, but for its wild cells."""
    lows, highs = np.array([survey.extremes[name].tame() for name in names]).T
    least, most = np.array([survey.extremes[name].whole() for name in names]).T
    spans = np.where(highs > lows, highs - lows, 1)
    return {
        "shifts": lows if scales else np.zeros(len(names)),
        "spans": spans if scales else np.ones(len(names)),
        # Only a side that has a wild cell is bounded.
        "floors": np.where(tames & (least < lows), lows - spans, -np.inf),
        "ceilings": np.where(tames & (most > highs), highs + spans, np.inf),
    }


class Scaled(Source):
    """A table's rows by a plan: its `columns`, and perhaps `donors` to fill blanks, and bounds."""

    def __init__(self, raw: Source, scaling: dict[str, Any]) -> None:
        self.raw, self.scaling = raw, scaling
        self.n_rows = raw.n_rows

    def chunks(self) -> Iterator[Any]:
        yield from map(self._scaled, self.raw.chunks())
        self.n_rows = self.raw.n_rows

    def rows(self, chosen: Array) -> Any:
        return self._scaled(self.raw.rows(chosen))

    def _scaled(self, chunk: Any) -> Any:
        scaling, names = self.scaling, self.scaling["columns"]
        if is_table(chunk) and not are_numbered(names):
            chunk = select(chunk, list(chunk.columns), names)
        elif np.shape(chunk)[1:] != (len(names),):
            raise ValueError(f"these rows do not have the {len(names)} columns that were fitted")
        if "donors" in scaling:
            chunk = filled(chunk, scaling["donors"], scaling["fillable"])
        if "spans" not in scaling:
            return chunk
        numbers = numbers_of(chunk, names).clip(scaling["floors"], scaling["ceilings"])
        numbers -= scaling["shifts"]
        numbers /= scaling["spans"]
        if are_numbered(names):
            return numbers
        return need("pandas", "cli").DataFrame(numbers, columns=names, copy=False)

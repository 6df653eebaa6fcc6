"""Cells to values, by the type that their column was given. Python sees each distinct cell once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.extras import need
from . import cells
from .columns import Column

MOST_SPELLINGS = 100_000  # of one column; values that first come later are left as they are


class Misfit(ValueError):
    """A cell that its column cannot hold. The message follows the name of its row."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


class Converter:
    """`merged` has, for each column, the spellings that were replaced and what replaced them."""

    def __init__(self, missing: Sequence[str] = ()) -> None:
        self.missing = {*cells.MISSING, *missing}
        self.merged: dict[Any, dict[str, str]] = {}
        self.missing_numbers = []
        for word in missing:
            with suppress(ValueError):
                self.missing_numbers.append(float(word))

    def values(self, column: Column, given: Any) -> Any:
        """An array for a pandas Series. Values that have a type of their own keep it."""
        if column.type == "category" and column.form:  # numbers that are codes
            column = replace(column, type="number")
        if column.type == "number" and given.dtype.kind in "iuf":
            if self.missing_numbers:
                given = given.mask(given.isin(self.missing_numbers))
            is_infinite = np.isinf(given.to_numpy(np.float64, na_value=np.nan))
            if is_infinite.any():
                row = int(is_infinite.argmax())
                raise Misfit(row, self._explain(column, str(given.iloc[row])))
            return given.array
        if not self.is_text(column, given):
            return given.array
        codes, distinct = given.array.factorize()
        texts = [cells.tidy(cells.as_text(cell)) for cell in distinct.tolist()] + [""]
        if column.type in ("text", "smiles"):
            return np.array(texts, object)[codes]
        if column.type in ("category", "empty"):
            return self._categories(column, texts)[codes]
        values = self._parsed(column, texts)
        is_blank = need("pandas", "cli").isna(values)
        for place in np.flatnonzero(is_blank):
            if texts[place] not in self.missing and not cells.NO_VALUE.fullmatch(texts[place]):
                raise Misfit(int(np.argmax(codes == place)), self._explain(column, texts[place]))
        if column.type == "boolean" and not is_blank[codes].any():
            return values[codes].astype(bool)
        return values[codes]

    def is_text(self, column: Column, given: Any) -> bool:
        if column.type in ("text", "smiles") or column.spellings:
            return True
        if column.type in ("vector", "set", "other") or given.dtype.kind not in "OU":
            return False
        if column.type in ("category", "empty"):
            return not str(given.dtype).startswith("categor")
        held = need("pandas", "cli").api.types.infer_dtype(given)
        return held in ("string", "mixed", "mixed-integer", "empty", "categorical")

    def _parsed(self, column: Column, texts: list[str]) -> Array:
        """With NaN, NaT or None for what is missing or does not fit."""
        texts = ["" if text in self.missing else text for text in texts]
        if column.type == "date":
            return cells.dates_in(texts, column.form or cells.ISO)
        if column.type == "time":
            return cells.times_in(texts)
        if column.type == "boolean":
            return np.array([cells.ANSWERS.get(text.lower()) for text in texts], object)
        found = (cells.number_in(text, column.form or ".") for text in texts)
        numbers = np.array([n[0] if n and n[1] in ("", column.unit) else np.nan for n in found])
        return np.where(np.isinf(numbers), np.nan, numbers)

    def _categories(self, column: Column, texts: list[str]) -> Array:
        spellings = column.spellings
        values = np.array([None if text in self.missing else text for text in texts], object)
        if spellings is None:
            return values
        for place, text in enumerate(values):
            if text is None:
                values[place] = spellings.get("")
                continue
            key = cells.folded(text)
            if len(spellings) < MOST_SPELLINGS:
                spellings.setdefault(key, text)
            values[place] = spellings.get(key, text)
            if values[place] != text:
                self.merged.setdefault(column.name, {})[text] = values[place]
        return values

    def _explain(self, column: Column, text: str) -> str:
        holds = f"{column.type}s"
        if column.type == "date":
            holds = f"dates like {column.form or cells.ISO} (see --date-format)"
        elif column.unit:
            holds = f"numbers in {column.unit}"
        elif column.type == "number" and cells.number_in(text, "," if column.form != "," else "."):
            holds = f"numbers with the decimal mark {column.form or '.'!r} (see --decimal)"
        return (
            f"has {text!r:.40} in column {column.name!r}, which holds {holds}; correct it, name it"
            " with --missing, or give the column to --categorical or --exclude"
        )

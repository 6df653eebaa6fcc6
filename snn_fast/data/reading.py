"""How one table is read: the user's choices, the columns' types and roles, and the conversion."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..metrics import Metric
from ..runtime.arrays import Array
from ..runtime.extras import need
from .columns import (
    TABLE_METRICS,
    USED,
    Ambiguous,
    Choice,
    Column,
    Sample,
    find_column,
    settle_like,
)
from .columns import settle as settle_afresh
from .conversion import Converter, Misfit
from .fingerprints import fingerprints


class Reading:
    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self.fitted: list[dict[str, Any]] | None = None  # the columns that new rows must have
        self.converter = Converter(choice.missing)
        self.columns: list[Column] = []
        self.id_name: Any = None
        self.untouched: set[Any] = set()  # columns that are known to need no conversion
        # What is left out, and so is no error: a molecule that cannot be read, and a record with
        # a blank in a column of these roles.
        self.skips_molecules = False
        self.skips_blanks_in: Sequence[str] = ()

    def suit(self, metric: Metric) -> None:
        """Under `levenshtein` a phone number is text, and under `jaccard` "yes" is true."""
        choice = self.choice
        choice.metric = choice.metric or ("levenshtein" if metric.takes_strings else metric.name)
        given = getattr(metric, "categorical", ())
        given = given if isinstance(given, list | tuple | set) else [given]
        named = (name for name in given if isinstance(name, str))
        choice.categorical = [*choice.categorical, *named]
        if isinstance(weights := getattr(metric, "given_weights", None), Mapping):
            choice.weighted = [name for name in weights if isinstance(name, str)]

    def settle(self, sample: Sample, title: str) -> None:
        try:
            if self.fitted is None:
                self.columns = settle_afresh(sample, self.choice)
            else:
                fitted = [Column(**fields) for fields in self.fitted]
                self.columns = settle_like(fitted, sample, self.choice)
        except Ambiguous:
            raise
        except ValueError as error:
            raise ValueError(f"in {title}, {error}") from None
        ids = [column.name for column in self.columns if column.role == "id"]
        if self.choice.id is not None:
            ids = [find_column(self.choice.id, list(sample.cells))]
        self.id_name = ids[0] if ids else None

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.role in USED]

    def names(self) -> list[Any]:
        """Of the used columns, as the fit spelled them."""
        if self.fitted is None:
            return [column.name for column in self.used]
        return [fields["name"] for fields in self.fitted if fields["role"] in USED]

    def recipe(self) -> dict[str, Any]:
        """Plain data. The spellings are the columns' own, which fill up as rows are read."""
        ids = [Column(self.id_name, "text", "id")] * (self.id_name is not None)
        columns = [vars(column) | {"example": ""} for column in self.used + ids]
        return {"columns": columns, "missing": list(self.choice.missing)}

    def follow(self, recipe: Mapping[str, Any]) -> None:
        self.fitted = recipe.get("columns") or None
        self.choice.missing = [*self.choice.missing, *recipe.get("missing", ())]
        self.converter = Converter(self.choice.missing)

    def convert(self, given: Mapping[Any, Any]) -> tuple[Any, Array | None, Array | None]:
        """The rows, their counts, and whether each record is among the rows (None if all are)."""
        used = self.used
        values = [
            given[column.name].array
            if column.name in self.untouched
            else self.converter.values(column, given[column.name])
            for column in used
        ]
        rows, is_clustered = self._rows(used, values)
        counts = None
        for column in self.columns:
            if column.role == "count":
                counts = self._counts(column, given[column.name])
                counts = counts if is_clustered is None else counts[is_clustered]
        return rows, counts, is_clustered

    def _rows(self, used: list[Column], values: list[Any]) -> tuple[Any, Array | None]:
        lone = used[0].type if len(used) == 1 and self.choice.metric not in TABLE_METRICS else None
        if lone == "smiles":
            return fingerprints(values[0].tolist(), self.skips_molecules)
        if lone == "vector":
            return list(values[0]), None
        if lone == "set":
            return [set(cell) if np.ndim(cell) else set() for cell in values[0]], None
        named = dict(zip(self.names(), values, strict=True))
        rows = need("pandas", "cli").DataFrame(named, copy=False)
        if used[0].role in self.skips_blanks_in:
            is_whole = rows.notna().all(axis=1).to_numpy()
            if not is_whole.all():
                return rows[is_whole], is_whole
        return rows, None

    def _counts(self, column: Column, given: Any) -> Array:
        values = need("pandas", "cli").Series(self.converter.values(column, given))
        counts = values.to_numpy(np.float64, na_value=np.nan)
        is_sound = (counts >= 0) & (counts < 2**53) & (counts == np.floor(counts))
        if not is_sound.all():
            row = int(is_sound.argmin())
            raise Misfit(
                row,
                f"has {counts[row]:g} in column {column.name!r}, and a count must be a whole number"
                " from 0 up",
            )
        return counts.astype(np.int64)

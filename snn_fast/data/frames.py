"""A table, from a file or in memory, read for a metric by the columns' rule.

A fit leaves its recipe with the metric, and new rows are read and scaled by that.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..metrics import Metric
from ..metrics.columns import are_numbered, is_table
from ..runtime.extras import need
from .columns import TABLE_METRICS, Ambiguous, Choice, Column, Sample, as_plain_words, may_be_ids
from .conversion import Misfit
from .files.records import Records
from .reading import Reading
from .scaling import Scaled
from .sources import Sliced, Source, Spooled, Streamed

SAMPLED_ROWS, MOST_WORDS = 2048, 256


def read_for(source: Source, metric: Metric, fitting: bool) -> Source:
    if isinstance(source, Scaled):
        if fitting:
            read_for(source.raw, metric, fitting)
            metric.recipe = (metric.recipe or {}) | {"scaling": source.scaling}
        return source
    recipe = None if fitting else metric.recipe
    if isinstance(source, Records):
        source.suit(metric)
        if fitting:
            metric.recipe = source.recipe()
        elif recipe:
            source.follow(recipe)
    elif type(source) is Sliced and _is_named_table(source):
        has_columns = metric.name != "callable" if fitting else recipe and recipe.get("columns")
        source = _read_frame(source, metric, recipe) if has_columns else source
    is_users = isinstance(source, Sliced | Streamed | Spooled)  # and not a model's own items
    if recipe and "scaling" in recipe and is_users:
        return Scaled(source, recipe["scaling"])
    return source


def _is_named_table(source: Sliced) -> bool:
    data = source.data
    if not is_table(data) or not source.n_rows or source.vector_length:
        return False
    names = getattr(data, "column_names", None) if not hasattr(data, "iloc") else None
    names = list(names or data.columns)
    has_pandas = hasattr(data, "iloc") or find_spec("pandas") is not None
    return has_pandas and len(set(names)) == len(names) > 0


def _read_frame(source: Sliced, metric: Metric, recipe: Mapping[str, Any] | None) -> Source:
    """A frame that the rule would leave as it is costs next to nothing.

    Under a metric for vectors, the caller's numbers are all features, unless one is named as an id.
    """
    takes_words = metric.name in TABLE_METRICS
    reading = Reading(Choice(finds_serials=takes_words))
    head = source.read(0, SAMPLED_ROWS)
    if recipe is not None:
        if are_numbered(list(head.columns)) and recipe.get("options"):
            return source
        reading.follow(recipe)
    elif not _needs_the_rule(head, metric):
        return source
    reading.suit(metric)
    cells = dict(as_pandas(head).items())
    texts = [name for name, c in cells.items() if c.dtype.kind in "OU" and c.dtype != "category"]
    distinct = {name: _distinct(source.data[name]) for name in texts} if takes_words else {}
    sample = _sample_of(source, cells, distinct if recipe is None else {})
    try:
        reading.settle(sample, "the table")
    except Ambiguous as error:
        problem = str(error).partition("; pass")[0]
        raise ValueError(f"the table {problem}; convert that column first") from None
    if recipe is None:
        _keep_given_columns(reading, metric, list(cells))
        metric.recipe = reading.recipe()
    for column in reading.used:
        name = column.name
        if name in sample.words or _is_untouched(column, cells[name], distinct.get(name), reading):
            reading.untouched.add(name)
    is_as_it_was = list(cells) == [name for name in reading.names() if name in reading.untouched]
    return (
        source if is_as_it_was and len(cells) == len(reading.used) else Frame(source.data, reading)
    )


def _sample_of(source: Sliced, cells: dict[Any, Any], distinct: dict[Any, list[Any]]) -> Sample:
    def spread(names: list[Any]) -> Mapping[Any, Any]:
        rows = np.random.default_rng(0).integers(source.n_rows, size=SAMPLED_ROWS)
        is_long = source.n_rows > SAMPLED_ROWS and hasattr(source.data, "iloc")
        return {name: source.data[name].iloc[rows] for name in names if is_long}

    few = min(source.n_rows // 2, MOST_WORDS)
    found = {name: as_plain_words(d) for name, d in distinct.items() if len(d) <= few}
    return Sample(cells, spread, None, {name: words for name, words in found.items() if words})


def _distinct(column: Any) -> list[Any]:
    """In the rows' order. Values that cannot be hashed, such as vectors, give none."""
    try:
        if hasattr(column, "iloc"):
            return column.array.unique().tolist()
        if hasattr(column, "to_arrow"):  # Polars'
            return column.unique(maintain_order=True).to_list()
        return column.unique().to_pylist()
    except (TypeError, NotImplementedError):
        return []


def _is_untouched(column: Column, head: Any, distinct: list[Any] | None, reading: Reading) -> bool:
    """This also learns a category's spellings, before any threads read the rows."""
    if column.type in ("vector", "set", "other"):
        return True
    if head.dtype.kind not in "OU" or head.dtype == "category":
        return not reading.converter.is_text(column, head) and not reading.converter.missing_numbers
    if column.type not in ("category", "empty") or not distinct:
        return False
    if column.spellings and set(distinct) <= set(column.spellings.values()):
        return True
    given = need("pandas", "cli").Series(distinct, dtype=object)
    values = reading.converter.values(column, given).tolist()
    return values == given.where(given.notna(), None).tolist()


def _needs_the_rule(head: Any, metric: Metric) -> bool:
    if metric.takes_strings and len(head.columns) == 1:
        return False
    if not hasattr(head, "iloc"):
        is_text = any(str(dtype) in ("String", "Object") for dtype in head.dtypes)
        return is_text or may_be_ids(list(head.columns), None)
    has_text = any(dtype.kind in "OU" for dtype in head.dtypes.tolist())
    return has_text or may_be_ids(
        list(head.columns), head if metric.name in TABLE_METRICS else None
    )


def _keep_given_columns(reading: Reading, metric: Metric, names: list[Any]) -> None:
    """Weights or a mask that go by position are the user's word on every column."""
    weights = getattr(metric, "given_weights", None)
    categorical = getattr(metric, "categorical", None)
    given = [*(weights if isinstance(weights, Mapping) else ())]
    given += [] if categorical is None else np.atleast_1d(np.array(categorical, object)).tolist()
    is_by_position = any(isinstance(one, bool) or one not in names for one in given)
    if is_by_position or not (weights is None or isinstance(weights, Mapping)):
        by_name = {column.name: column for column in reading.columns}
        reading.columns, reading.id_name = [by_name[name] for name in names], None
        for column in reading.columns:
            column.role = "feature"


def as_pandas(chunk: Any) -> Any:
    """Polars' own conversion needs Arrow, and makes floats of whole numbers that have gaps."""
    if hasattr(chunk, "iloc"):
        return chunk
    pandas = need("pandas", "cli")

    def column(series: Any) -> Any:
        kind = str(series.dtype).lower()
        if kind.startswith(("categor", "enum")):
            return pandas.Categorical(series.to_list())
        if series.null_count() and kind.startswith(("int", "uint")):
            return pandas.array(series.to_list(), str(series.dtype))
        return series.to_numpy()

    return pandas.DataFrame({name: column(chunk[name]) for name in chunk.columns})


class Frame(Sliced):
    """A table in memory whose rows are converted as they are read."""

    def __init__(self, data: Any, reading: Reading) -> None:
        super().__init__(data)
        self.reading = reading

    def converted(self, chunk: Any) -> Any:
        given = as_pandas(chunk)
        rows = self.reading.convert(given)[0]
        return rows.set_axis(given.index) if is_table(rows) else rows

    def read(self, start: int, stop: int) -> Any:
        try:
            return self.converted(super().read(start, stop))
        except Misfit as error:
            problem = str(error).partition("; correct it")[0]
            advice = "correct it, or give the column the dtype 'category'"
            raise ValueError(f"row {start + error.row} {problem}; {advice}") from None

"""A parsed file as a source. It is read once, and spooled for later passes."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...metrics import Metric
from ...runtime.arrays import Array
from ...runtime.scratch import PathLike
from ...runtime.spool import Spool
from ..columns import find_column
from ..reading import Reading
from ..sources import Spooled, count_rows
from . import report
from .text import Account, Batch


class Options(NamedTuple):
    """What the user has said about a file's layout. See `open_file`."""

    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    encoding: str | None
    sheet: str | int | None
    key: str | None


class Records(Spooled):
    """Nothing is read until rows are asked for, so the metric can still have its say.

    What goes along with the rows is in `carried`, which fills up as they are first read.
    """

    def __init__(
        self,
        read: Callable[["Records"], Iterator[Batch]],
        title: str,
        options: Options,
        reading: Reading,
        scratch_dir: PathLike | None,
    ) -> None:
        self.title, self.reading, self.scratch_dir = title, reading, scratch_dir
        self.options = options
        self.account = Account()
        self.keep: Sequence[str] = ()  # the columns to carry, or "all"
        self.n_threads = 1  # with more, DuckDB's memory grows with the file
        # Batches that have their number of records in place of rows.
        self.carried: Spool | list[Batch] = Spool(scratch_dir)
        self.kept_types: dict[str, str] = {}
        self.has_ids = False
        self.n_records = 0
        self._counts: list[Array] = []
        self._is_begun = False
        super().__init__(self._rows(read), scratch_dir)

    def hold_in_memory(self, n_threads: int) -> None:
        """For a file that is known to fit, before it is read."""
        self.n_threads = n_threads
        self._kept, self.carried = [], []

    def suit(self, metric: Metric) -> None:
        if not self._is_begun:
            self.reading.suit(metric)

    def recipe(self) -> dict[str, Any]:
        """Plain data by which other rows can be read as these are."""
        next(self.chunks(), None)
        options = self.options._asdict()
        if self.account.is_text_table:
            options["header"] = self.account.header_line is not None
        return self.reading.recipe() | {"options": options}

    def follow(self, recipe: Mapping[str, Any]) -> None:
        """An option that was given for this file comes before the recipe's."""
        if not self._is_begun:
            self.reading.follow(recipe)
            given = {k: v for k, v in self.options._asdict().items() if v is not None}
            self.options = self.options._replace(**recipe.get("options", {}) | given)

    def read_through(self) -> None:
        if self.n_rows is None:
            deque(self.chunks(), maxlen=0)

    def __str__(self) -> str:
        self.read_through()
        return "\n".join(report.lines_on(self.title, self.n_records, self.account, self.reading))

    @property
    def id_name(self) -> str | None:
        return str(self.reading.id_name or "id") if self.has_ids else None

    @property
    def counts(self) -> Array | None:
        """The count column."""
        self.read_through()
        return np.concatenate(self._counts) if self._counts else None

    def _rows(self, read: Callable[["Records"], Iterator[Batch]]) -> Iterator[Any]:
        self._is_begun = True
        offered: dict[str, None] = {}
        for batch in read(self):
            is_whole = batch.is_clustered is None
            n_records = count_rows(batch.rows) if is_whole else len(batch.is_clustered)
            self.n_records += n_records
            self.has_ids |= batch.ids is not None
            offered |= dict.fromkeys(batch.kept or ())
            kept = batch.kept if self.keep else None
            self.carried.append(Batch(n_records, batch.ids, kept, None, batch.is_clustered))
            if batch.counts is not None:
                self._counts.append(batch.counts)
            if count_rows(batch.rows):
                yield batch.rows
        if self.keep and self.n_records and not self.kept_types:
            self.kept_types = dict.fromkeys(chosen_to_keep(self.keep, list(offered)), "VARCHAR")


def chosen_to_keep(keep: Sequence[str], names: list[str]) -> list[str]:
    if "all" in keep and "all" not in names:
        return names
    return list(dict.fromkeys(find_column(name, names) for name in keep))

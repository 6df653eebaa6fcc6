"""Text as people type it: the differences that do not count, and strings as code points."""

import re
import unicodedata
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .. import _core
from ..runtime.arrays import offsets_of
from ..runtime.checks import flag
from .base import Metric
from .items import Items
from .validation import as_list, refuse_rows, suggestion

LONGEST_STRING = 1_000_000  # one distance between two of these takes about a minute
TEXT_OPTIONS = ("ignore_case", "ignore_accents", "ignore_word_order")
# The blocks of marks that Latin, Greek and Cyrillic letters take. Other scripts' marks are letters.
ACCENTS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff]")
WORD = re.compile(r"[^\s,;]+")


@cache
def _stroked_letters() -> dict[int, str]:
    """Letters such as ø and ł, which Unicode does not take apart, and their plain ones."""
    names = ((point, unicodedata.name(chr(point), "")) for point in range(0xC0, 0x250))
    found = (
        (point, re.match(r"LATIN (\w+) LETTER (?:DOTLESS )?(\w)(?: WITH .*)?$", name))
        for point, name in names
    )
    return {point: m[2] if m[1] == "CAPITAL" else m[2].lower() for point, m in found if m}


def without_accents(text: str) -> str:
    return ACCENTS.sub("", unicodedata.normalize("NFD", text)).translate(_stroked_letters())


def in_word_order(text: str) -> str:
    """Commas go too, since they mark an order, as in "Lovelace, Ada"."""
    return " ".join(sorted(WORD.findall(text)))


class TextMetric(Metric):
    """A metric that can take strings. Composed and decomposed accents are always equal."""

    kind: type | None = None  # str or bytes, fixed by the first row
    ignore_case = ignore_accents = ignore_word_order = False

    def set_flags(self, **flags: Any) -> None:
        for name, value in flags.items():
            if flag(name, value):
                setattr(self, name, True)

    @property
    def has_text_options(self) -> bool:
        return any(getattr(self, name) for name in TEXT_OPTIONS)

    def code_points(self, chunk: Any, first_row: int) -> Items:
        strings = self._checked(chunk, first_row)
        if self.kind is bytes:
            offsets = offsets_of(np.fromiter(map(len, strings), np.int64, len(strings)))
        else:
            offsets = np.empty(len(strings) + 1, np.int64)
            bad_row, is_ascii = _core.measure_strings(strings, offsets)
            if bad_row >= 0:
                raise self._other_kind(strings, first_row)
            if self.has_text_options or not is_ascii:
                strings = self._tidied(strings, is_ascii)
                _core.measure_strings(strings, offsets)
        if offsets[-1] > LONGEST_STRING:
            problem = f"is longer than the limit of {LONGEST_STRING:,} characters"
            refuse_rows(np.diff(offsets) > LONGEST_STRING, first_row, problem)
        if self.kind is bytes:
            return Items(np.frombuffer(b"".join(strings), np.uint8).astype(np.uint32), offsets)
        text = np.empty(offsets[-1], np.uint32)
        _core.pack_strings(strings, offsets, text)
        return Items(text, offsets)

    def _checked(self, chunk: Any, first_row: int) -> list[Any]:
        strings: list[Any] = [None] if issparse(chunk) else as_list(chunk)
        if self.kind is None:
            if not any(isinstance(item, str | bytes) for item in strings):
                raise ValueError(f"metric={self.name!r} needs strings; {suggestion(chunk)}")
            self.kind = bytes if isinstance(strings[0], bytes) else str
        if self.kind is bytes:
            if self.has_text_options:
                raise ValueError("the options that ignore differences need str; decode the bytes")
            if not all(issubclass(kind, bytes) for kind in set(map(type, strings))):
                raise self._other_kind(strings, first_row)
        return strings

    def _other_kind(self, strings: list[Any], first_row: int) -> ValueError:
        kind = self.kind or str
        row = next(row for row, item in enumerate(strings) if not isinstance(item, kind))
        return ValueError(
            f"row {first_row + row} is {strings[row]!r:.40}, and metric={self.name!r} needs"
            f" every row to be {kind.__name__}; drop or fill missing values"
        )

    def _tidied(self, strings: list[str], is_ascii: bool) -> list[str]:
        found: Any = strings
        if self.ignore_case and not is_ascii:  # which makes the folding the same for both forms
            found = map(partial(unicodedata.normalize, "NFD"), found)
        if self.ignore_case:
            found = map(str.casefold, found)
        if self.ignore_accents and not is_ascii:
            found = map(without_accents, found)
        if not is_ascii:
            found = map(partial(unicodedata.normalize, "NFC"), found)
        if self.ignore_word_order:
            found = map(in_word_order, found)
        return list(found)

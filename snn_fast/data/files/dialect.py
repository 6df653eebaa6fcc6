"""A text table's separator and quotes, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from .. import cells
from ..forms import MOSTLY, NEARLY_ALL
from .text import FENCE, LONGEST_LINE

DELIMITERS = "\t;|, "  # the first of those that split equally well; a comma may be a decimal mark
NO_DELIMITER = "\x1f"

kind_of = lru_cache(1 << 12)(cells.kind_of)


class Row(NamedTuple):
    line: int  # its first, counted from 0
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str = '"'

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        lines = (line.replace("\r", " ") for line in lines)  # any that is left is within a cell
        if len(self.delimiter) > 1:
            lines = (line.replace(self.delimiter, NO_DELIMITER) for line in lines)
        return csv.reader(
            (line.strip() if self.delimiter == " " else line for line in lines),
            delimiter=self.delimiter if len(self.delimiter) == 1 else NO_DELIMITER,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar="\\" if self.escape == "\\" else None,
            skipinitialspace=True,
            strict=strict,
        )

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        reader, line = self.reader(lines), 0
        # Only a quote that runs on past any cell's size is an error here, and DuckDB reports that.
        with suppress(csv.Error):
            for row in reader:
                yield Row(line, [cells.tidy(c if self.quote else unquoted(c)) for c in row])
                line = reader.line_num


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows[len(rows) // 2 :] if row.filled)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def evenness(dialect: Dialect, lines: list[str]) -> tuple[float, list[Row]]:
    """The share of the rows that have the usual width, if that is above 1."""
    rows = [row for row in dialect.rows(lines) if row.filled and FENCE not in row.cells[0]]
    width = usual_width(rows)
    even = [row for row in rows if len(row.cells) == width > 1]
    return len(even) / max(len(rows), 1), even


def find_dialect(lines: list[str], delimiter: str | None, decimal: str | None) -> Dialect:
    if delimiter is None and (told := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        delimiter = told[1]
    if delimiter is None:
        delimiter = _find_delimiter(lines, decimal)
    dialect = Dialect(delimiter)
    if not _is_well_quoted(dialect, lines):
        others = Dialect(delimiter, escape="\\"), Dialect(delimiter, quote="")
        if any('\\"' in line for line in lines) and _is_well_quoted(others[0], lines):
            return others[0]
        if evenness(others[1], lines)[0] >= evenness(dialect, lines)[0]:
            return others[1]
    return dialect


def _is_well_quoted(dialect: Dialect, lines: list[str]) -> bool:
    try:
        list(dialect.reader(lines, strict=True))
    except csv.Error as error:
        return "end of data" in str(error)  # the lines may stop within a cell
    return True


def splits_evenly(lines: Iterable[str], delimiter: str, width: int) -> bool:
    """Whether separators alone give every line its cells, so that quotes protect nothing."""
    return all(line.count(delimiter) + 1 == width for line in lines if line.strip())


def _find_delimiter(lines: list[str], decimal: str | None) -> str:
    texts = [line.strip() for line in lines if line.strip()]
    if all(cells.number_in(text, ",") and " " not in text for text in texts[1:]):
        has_one_name = texts and kind_of(texts[0]) == "word" and "," not in texts[0]
        are_decimals = any(re.match(r"-0,|.*,0\d", text) for text in texts)  # as no two numbers are
        if decimal == "," or are_decimals or (has_one_name and len(texts[0].split()) == 1):
            return NO_DELIMITER
    last = [text.split() for text in texts[-20:]]
    are_spaced = all(len(row) == len(last[0]) > 1 for row in last) and "\t" not in "".join(texts)
    if are_spaced and all(re.fullmatch(r"-?\d+,\d+", cell) for row in last for cell in row):
        return " "
    shares: dict[str, float] = {}
    for delimiter in DELIMITERS:
        if any(delimiter in text for text in lines):
            tried = (evenness(Dialect(delimiter, quote), lines) for quote in ('"', ""))
            share, even = max(tried, key=lambda found: found[0])
            if delimiter != " " or (not any(shares.values()) and _are_spaced_values(even, lines)):
                shares[delimiter] = share
    best = max(shares, key=shares.__getitem__, default=NO_DELIMITER)
    if best != NO_DELIMITER and not evenness(Dialect(best), lines)[0]:
        is_quoted = all(text[0] == text[-1] == '"' for text in texts if best in text)
        return NO_DELIMITER if is_quoted or not shares[best] else best
    return best


def _are_spaced_values(even: list[Row], lines: list[str]) -> bool:
    """Spaces part numbers and quoted cells, and not the words of a name."""
    if len(even) < MOSTLY * sum(bool(line.strip()) for line in lines):
        return False
    if all(re.search('" +\\S', lines[row.line]) for row in even):
        return True
    if all(kind_of(lines[row.line].strip()) == "date" for row in even[-5:]):
        return False
    last = [cell for row in even[-20:] for cell in row.cells]
    numbers = [cell for cell in last if kind_of(cell) == "number"]
    is_phone = all(re.fullmatch(r"[+(]?\d+\)?", cell) for cell in last) and any(
        re.match(r"[+(]|0\d", cell) for cell in last
    )
    return len(numbers) > len(last) / 2 and not is_phone


def is_table(lines: list[str], decimal: str | None) -> bool:
    """Whether lines that might be strings are rather a table's rows."""
    texts = [line.strip() for line in lines if line.strip() and FENCE not in line]
    dialect = find_dialect(lines, None, decimal)
    if dialect.delimiter == NO_DELIMITER:  # whole numbers alone may be codes
        measured = (re.fullmatch(r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?", text) for text in texts)
        return sum(map(bool, measured)) > MOSTLY * len(texts)
    share, even = evenness(dialect, lines)
    if share < NEARLY_ALL and len(texts) - len(even) > min(5, len(even) / 2):
        return False
    last = [cell for row in even[-20:] for cell in row.cells]
    is_prose = all(f"{dialect.delimiter} " in lines[row.line] for row in even[-20:])
    return not is_prose or sum(kind_of(cell) != "word" for cell in last) >= len(last) / 2

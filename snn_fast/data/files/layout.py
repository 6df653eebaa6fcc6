"""Where a text table's separator, header, records and footer are, from its first and last lines."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from .. import cells
from ..columns import MOSTLY, NEARLY_ALL
from .text import FENCE, LONGEST_LINE

DELIMITERS = "\t;|, "  # the first of those that split equally well; a comma may be a decimal mark
NO_DELIMITER = "\x1f"
JUDGED_CELLS = 1 << 12
UNITS = re.compile(rf"[(\[].*[)\]]|{cells.CURRENCY}|{cells.UNIT}|(?i:years?|days?|units?)|-")
TOTAL = re.compile(r"(grand |sub)?(total[es]?|totaal|sum|summe|somme|gesamt\w*|合计|合計):?", re.I)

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

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[Row]:
        reader, line = self.reader(lines, strict), 0
        for row in reader:
            yield Row(line, [cells.tidy(cell if self.quote else unquoted(cell)) for cell in row])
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
        list(dialect.rows(lines, strict=True))
    except csv.Error as error:
        return "end of data" in str(error)  # the lines may stop within a cell
    return True


def splits_evenly(lines: Iterable[str], width: int) -> bool:
    """Whether tabs alone give every line its cells, so that quotes protect nothing."""
    return all(line.count("\t") + 1 == width for line in lines if line.strip())


def _find_delimiter(lines: list[str], decimal: str | None) -> str:
    texts = [line.strip() for line in lines if line.strip()]
    if all(cells.number_in(text, ",") for text in texts[1:]):
        has_one_name = texts and kind_of(texts[0]) == "word" and "," not in texts[0]
        if decimal == "," or (has_one_name and len(texts[0].split()) == 1):
            return NO_DELIMITER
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


class Body:
    """What the records are like, by which the lines above and below them are known."""

    def __init__(self, rows: list[Row]) -> None:
        rows = [row for row in rows if row.filled and FENCE not in row.cells[0]]
        self.width = width = usual_width(rows)
        even = [row.cells for row in rows[min(len(rows) // 2, 30) :] if len(row.cells) == width]
        self.records = even[: max(JUDGED_CELLS // width, 5)]
        self.columns = list(zip(*self.records, strict=True)) or [()] * width
        self.used = [place for place, column in enumerate(self.columns) if any(column)] or [0]
        self.n_filled = min((sum(map(bool, record)) for record in self.records), default=1)
        self.kinds = {}  # of the columns that hold numbers or dates
        for place, column in enumerate(self.columns):
            kinds = Counter(kind for kind in map(kind_of, column) if kind != "blank")
            for kind in ("number", "date"):
                if kinds[kind] > MOSTLY * kinds.total():
                    self.kinds[place] = kind

    def count(self, row: Row) -> tuple[int, int]:
        """Of the row's cells in columns of numbers or dates: those that fit, and the others."""
        pairs = [(kind_of(row.cells[p]), k) for p, k in self.kinds.items() if p < len(row.cells)]
        n_fitting = sum(found == kind for found, kind in pairs)
        return n_fitting, sum(found != "blank" for found, _ in pairs) - n_fitting

    def is_title(self, row: Row) -> bool:
        if not row.filled or len(row.cells) <= self.used[-1] or FENCE in row.cells[0]:
            return True
        first = row.cells[self.used[0]]
        is_sparse = len(row.filled) < self.n_filled and 2 * len(row.filled) <= len(self.used)
        return bool(first) and (is_sparse or (first.endswith(":") and len(self.used) == 2))

    def is_record(self, row: Row) -> bool:
        n_fitting, n_others = self.count(row)
        return not self.is_title(row) and not n_others and (n_fitting > 0 or not self.kinds)

    def with_corner(self, row: Row) -> Row:
        """R leaves out the header's cell above the row names."""
        names = self.columns[0]
        if len(row.cells) != self.width - 1 or self.used[-1] != self.width - 1 or not row.filled:
            return row
        are_names = len(set(names)) == len(names) and not any(
            re.fullmatch(r"-?\d*[.,]\d+|-\d+", name) for name in names
        )
        is_note = FENCE in row.cells[0] or row.cells[0].startswith(("#", "sep="))
        return Row(row.line, ["", *row.cells]) if are_names and not is_note else row


class Top(NamedTuple):
    header: Row | None
    first_line: int  # of the records


def find_top(rows: list[Row], body: Body, header: bool | None, where: Callable[[int], str]) -> Top:
    end = rows[-1].line + 1 if rows else 0
    first = next((i for i, row in enumerate(rows) if body.is_record(row)), len(rows))
    above = rows[:first]
    while above and not above[-1].filled:
        above.pop()
    if above and not any(
        len(row.cells) > body.used[-1] and not body.is_title(row) for row in above
    ):
        is_header_below = not body.kinds and body.width == 2
        above[-1] = above[-1] if is_header_below else body.with_corner(above[-1])
    names = _best_names(above, body) if header is not False else None
    if names is not None:
        below = [row for row in rows[:first] if row.line > names.line]
        start = next((row for row in below if not _is_units(row, body)), None)
        return Top(names, start.line if start else _line_of(rows, first, end))
    # A record that has gaps, or a wrong cell, is still a record.
    for place, row in enumerate(above):
        if len(row.cells) > body.used[-1] and (
            not body.is_title(row) or _is_sparse_record(row, body)
        ):
            first = place
            break
    if first == len(rows):
        return Top(None, end)
    if header is None:
        header = _is_header(rows[first], rows[first + 1 :], body, where)
    if header:
        return Top(rows[first], _line_of(rows, first + 1, end))
    for row in rows[:first]:
        is_note = not row.filled or row.cells[0].startswith("#")
        if not is_note and (len(row.filled) > 1 or body.count(row)[0]):
            raise ValueError(
                f"{where(row.line)} has {len(row.cells)} columns, and the rows below have"
                f" {body.width}; if it is no record, leave it out with --skip-rows"
            )
    return Top(None, rows[first].line)


def _line_of(rows: list[Row], place: int, end: int) -> int:
    return rows[place].line if place < len(rows) else end


def _is_sparse_record(row: Row, body: Body) -> bool:
    return body.count(row) == (len(row.filled), 0) and bool(row.filled)


def _best_names(above: list[Row], body: Body) -> Row | None:
    """Of the rows above the records, the one that names the most columns."""
    gaps = [row.line for row in above if not row.filled]

    def rank(row: Row) -> tuple[int, ...]:
        paragraph = sum(line < row.line for line in gaps)
        is_first = not _is_units(row, body, strictly=True)
        return is_first, len(set(row.filled)), body.count(row)[1], paragraph, -row.line

    named = (row for row in above if not body.is_title(row) and _has_names(row, body))
    return max(named, key=rank, default=None)


def _has_names(row: Row, body: Body) -> bool:
    """A record with one wrong cell has none, though a header may have years among its words."""
    n_fitting, n_others = body.count(row)
    if not n_fitting or n_others > n_fitting:
        return bool(n_others or not body.kinds)
    places = [p for p, kind in body.kinds.items() if kind_of(row.cells[p]) == kind == "number"]
    numbers = _numbers(row.cells, places)
    columns = ([_number(cell) for cell in body.columns[place]] for place in places)
    are_names = _is_run(numbers) or any(map(_stands_out, [""] * len(places), numbers, columns))
    return bool(n_others) and (are_names or not places)


def _is_units(row: Row, body: Body, strictly: bool = False) -> bool:
    """Whether a row between the header and the records gives units, or is a ruled line."""
    n_fitting, n_others = body.count(row)
    if not any(re.search(r"[^-=+|: ]", cell) for cell in row.cells):
        return True
    if n_fitting or not n_others:
        return False
    is_known = sum(bool(UNITS.fullmatch(cell)) for cell in row.filled) > len(row.filled) / 2
    return is_known or (not strictly and (n_others > 2 or len(row.filled) < body.n_filled))


def _is_header(row: Row, below: list[Row], body: Body, where: Callable[[int], str]) -> bool:
    """For a first row that would pass as a record."""
    records = [other.cells for other in below if len(other.cells) == len(row.cells)]
    if not body.kinds:  # a value recurs, and a name does not
        n_recurring = sum(any(r[p] == row.cells[p] for r in records) for p in body.used)
        has_gap = not all(row.cells[place] for place in body.used[1:])
        return 2 * n_recurring <= len(body.used) and not (has_gap and n_recurring)
    places = [p for p, kind in body.kinds.items() if kind == "number" and row.cells[p]]
    run = _numbers(row.cells, places)
    if not _is_run(run) or len(records) < 5:
        return False
    if not row.cells[0] and all(record[0] for record in records):
        return True
    columns = zip(*(_numbers(record, places) for record in records[:200]), strict=True)
    if any(map(_stands_out, [row.cells[place] for place in places], run, columns)):
        return True
    others = (_numbers(record, places) for record in records[:200])
    n_alike = sum(other == run if run[0] == 0 else _is_run(other) for other in others)
    if n_alike > min(len(records), 200) / 20 or (len(run) < 5 and run[0] != 0):
        return False
    if len(run) >= 5 and not n_alike:
        return True
    raise ValueError(
        f"{where(row.line)}, {', '.join(row.cells):.40}, may be the header or a record; pass"
        " --header or --no-header"
    )


def _number(text: str) -> float:
    found = cells.number_in(text, ".") or cells.number_in(text, ",")
    return found[0] if found else math.nan


def _numbers(record: list[str], places: list[int]) -> list[float]:
    return [_number(record[place]) for place in places]


def _is_run(numbers: list[float]) -> bool:
    """As positions, years or wavelengths are."""
    steps = [after - before for before, after in pairwise(numbers)]
    if numbers in ([0], [0, 1], [1, 2]):
        return True
    if not steps or not (min(steps) > 0 or max(steps) < 0):
        return False
    are_years = all(1800 <= number <= 2200 and number % 1 == 0 for number in numbers)
    return are_years or (len(steps) > 1 and math.isclose(min(steps), max(steps), rel_tol=0.01))


def _stands_out(text: str, number: float, column: Sequence[float]) -> bool:
    present = [value for value in column if value == value]
    if not present:
        return False
    if text.isdecimal() and sum(value % 1 != 0 for value in present) > MOSTLY * len(present):
        return True
    span = max(max(present) - min(present), 1)
    return not min(present) - span <= number <= max(present) + span


def count_footer(
    lines: list[str], dialect: Dialect, body: Body, sums: Callable[[int], dict[int, float]]
) -> list[str]:
    """Why each of the last lines is no record, from the last one up.

    `sums` adds up the columns of numbers, without that many last lines.
    """
    reasons: list[str] = []
    for place in reversed(range(1, len(lines))):
        line = lines[place]
        row = next(dialect.rows([line]), Row(0, []))
        if dialect.quote and line.count('"') % 2:
            break
        if not row.filled:
            reasons.append("blank")
        elif _is_note(row, body, lines, place, dialect):
            reasons.append("below the records")
        elif "as a total" not in reasons and _is_total(row, body, lambda: sums(len(reasons) + 1)):
            reasons.append("as a total")
        else:
            break
    return reasons


def _is_note(row: Row, body: Body, lines: list[str], place: int, dialect: Dialect) -> bool:
    """A line that merely stops short, with no line end, is rather a sign of a truncated file."""
    if FENCE in row.cells[0]:
        return True
    if len(row.filled) > 1 or len(body.used) == 1 or kind_of(row.filled[0]) != "word":
        return False
    follows_gap = any(not r.filled for r in dialect.rows(lines[max(place - 3, 1) : place]))
    is_sentence = bool(re.search(r": |^[(#*]", row.filled[0]))
    is_short = len(row.cells) == 1 and lines[place].endswith("\n") and " " in row.cells[0]
    return is_sentence or is_short or (follows_gap and " " in row.filled[0])


def _is_total(row: Row, body: Body, sums: Callable[[], dict[int, float]]) -> bool:
    if len(row.cells) <= body.used[-1]:
        return False
    labels = [place for place, cell in enumerate(row.cells) if TOTAL.fullmatch(cell)]
    if labels and (labels[0] in body.kinds or len(row.filled) < len(body.used) - 1):
        return True
    numbers = {p: _number(row.cells[p]) for p, kind in body.kinds.items() if kind == "number"}
    numbers = {place: number for place, number in numbers.items() if number == number and number}
    others = [record for record in body.records if record != row.cells]
    is_large = len(others) >= 5 and any(
        all(abs(number) > 2 * abs(_number(record[place])) for record in others if record[place])
        for place, number in numbers.items()
    )
    if not numbers or not (labels or is_large):
        return False
    totals = sums()
    matches = [math.isclose(n, totals[p], rel_tol=1e-4, abs_tol=0.01) for p, n in numbers.items()]
    return any(matches) if labels else all(matches)


def column_sums(rows: Iterable[Row], body: Body) -> dict[int, float]:
    """Each column by the decimal mark that reads more of it."""
    marks = {
        place: max(".,", key=lambda mark: sum(bool(cells.number_in(c, mark)) for c in column))
        for place, column in enumerate(body.columns)
        if body.kinds.get(place) == "number"
    }
    sums = dict.fromkeys(marks, 0.0)
    for row in rows:
        for place, mark in marks.items() if len(row.cells) > body.used[-1] else ():
            sums[place] += (cells.number_in(row.cells[place], mark) or (0.0,))[0]
    return sums

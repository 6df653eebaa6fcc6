"""Which of a text table's first lines is the header, and where its records begin."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from .. import cells
from ..forms import MOSTLY, are_smiles
from .dialect import Row, kind_of, usual_width
from .text import FENCE

JUDGED_CELLS = 1 << 12
UNITS = re.compile(rf"[(\[].*[)\]]|{cells.CURRENCY}|{cells.UNIT}|(?i:years?|days?|units?)|-")
# The chance that a record reads 0, 1, 2 and so on. Between these, such a first line is ambiguous.
RARE, COMMON = 0.001, 0.1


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
        _refuse_records([row for row in above if row.line < names.line], names, where)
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


def _refuse_records(above: list[Row], header: Row, where: Callable[[int], str]) -> None:
    """Titles are words. Rows of numbers above the header may be another table's."""
    for row in above:
        n_numbers = sum(kind_of(cell) == "number" for cell in row.filled)
        if n_numbers > max(1, len(row.filled) / 2):
            raise ValueError(
                f"{where(row.line)} looks like a record, and {where(header.line)} like the header;"
                " to leave out the lines above the header, give their number to --skip-rows"
            )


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
        is_plain = not row.cells[0].startswith("#")
        return is_first, len(set(row.filled)), body.count(row)[1], is_plain, paragraph, -row.line

    named = (row for row in above if not body.is_title(row) and _has_names(row, body))
    return max(named, key=rank, default=None)


def _has_names(row: Row, body: Body) -> bool:
    """A record with one wrong cell has none, though a header may have years among its words."""
    n_fitting, n_others = body.count(row)
    if list(body.kinds) == [0] and not row.cells[0]:  # the corner above an index
        return _are_names(row, body.records, body)
    if not n_fitting or n_others > n_fitting:
        return bool(n_others or not body.kinds)
    places = [p for p, kind in body.kinds.items() if kind_of(row.cells[p]) == kind == "number"]
    numbers = _numbers(row.cells, places)
    columns = ([number_of(cell) for cell in body.columns[place]] for place in places)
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
    filled = row.cells[not row.cells[0] :]
    are_positions = filled == list(map(str, range(len(filled))))  # as pandas writes them
    if not body.kinds:
        return _are_names(row, records, body)
    if are_positions and len(body.kinds) < len(body.used):
        return True
    places = [p for p, kind in body.kinds.items() if kind == "number" and row.cells[p]]
    run = _numbers(row.cells, places)
    if not _is_run(run) or len(records) < 5:
        return False
    if not row.cells[0] and all(record[0] for record in records):
        return True
    others = [_numbers(record, places) for record in records[:200]]
    columns = list(zip(*others, strict=True))
    if any(map(_stands_out, [row.cells[place] for place in places], run, columns)):
        return True
    if not are_positions:
        return (len(run) >= 5 or _are_years(run)) and not any(map(_is_run, others))
    chance = math.prod((c.count(n) + 1) / len(c) for n, c in zip(run, columns, strict=True))
    if not RARE < chance < COMMON:
        return chance <= RARE
    raise ValueError(
        f"{where(row.line)}, {', '.join(row.cells):.40}, may be the header or a record; pass"
        " --header or --no-header"
    )


def _are_names(row: Row, records: list[list[str]], body: Body) -> bool:
    """Among words: a value recurs below, or has the others' telling shape, and a name does not."""

    def is_value(place: int) -> bool:
        cell, column = row.cells[place], [record[place] for record in records]
        shape = _shape(cell)
        is_alike = sum(_shape(other) == shape for other in column) > MOSTLY * len(column)
        is_telling = re.search(r"[9@]", shape) or (cell.isupper() and len(cell) > 10)
        return cell in column or (is_alike and bool(is_telling)) or are_smiles([cell])

    places = [place for place in body.used if place not in body.kinds]
    n_values = sum(map(is_value, places))
    has_gap = not all(row.cells[place] for place in body.used[1:])
    return 2 * n_values <= len(places) and not (has_gap and n_values)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def _are_years(numbers: list[float]) -> bool:
    return all(1800 <= number <= 2200 and number % 1 == 0 for number in numbers)


def number_of(text: str) -> float:
    found = cells.number_in(text, ".") or cells.number_in(text, ",")
    return found[0] if found else math.nan


def _numbers(record: list[str], places: list[int]) -> list[float]:
    return [number_of(record[place]) for place in places]


def _is_run(numbers: list[float]) -> bool:
    """As positions, years or wavelengths are."""
    steps = [after - before for before, after in pairwise(numbers)]
    if numbers in ([0], [0, 1], [1, 2]):
        return True
    if not steps or not (min(steps) > 0 or max(steps) < 0):
        return False
    are_even = len(steps) > 1 and math.isclose(min(steps), max(steps), rel_tol=0.01)
    return are_even or _are_years(numbers)


def _stands_out(text: str, number: float, column: Sequence[float]) -> bool:
    present = [value for value in column if value == value]
    if not present:
        return False
    if text.isdecimal() and sum(value % 1 != 0 for value in present) > MOSTLY * len(present):
        return True
    span = max(max(present) - min(present), 1)
    return not min(present) - span <= number <= max(present) + span

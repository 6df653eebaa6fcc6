"""Which of a text table's last lines are totals and notes, and not records."""

import math
import re
from collections.abc import Callable, Iterable

from .. import cells
from .dialect import Dialect, Row, kind_of
from .header import Body, number_of
from .text import FENCE

LABEL = re.compile(
    r"(grand |sub-?)?(total[es]?|totaal|sum|summe|somme|gesamt\w*|average|avg|mean|合计|合計):?",
    re.I,
)

Sums = dict[int, tuple[float, int]]  # for each column of numbers: their sum, and how many


def count_footer(
    lines: list[str], dialect: Dialect, body: Body, sums: Callable[[int], Sums]
) -> list[str]:
    """Why each of the last lines is no record, from the last one up.

    `sums` adds up the columns of numbers, without that many last lines.
    """
    rows = [next(dialect.rows([line]), Row(0, [])) for line in lines]
    reasons: list[str] = []
    for place in reversed(range(len(lines))):
        row = rows[place]
        top = place  # of the labelled rows that end here
        while top > 0 and any(map(LABEL.fullmatch, rows[top - 1].cells)):
            top -= 1
        if dialect.quote and lines[place].count('"') % 2:
            break
        if not row.filled:
            reasons.append("blank")
        elif _is_note(row, body, rows[max(place - 3, 0) : place], lines[place].endswith("\n")):
            reasons.append("below the records")
        elif _is_total(row, body, sums, len(lines) - top):
            reasons.append("as a total")
        else:
            break
    return reasons


def _is_note(row: Row, body: Body, above: list[Row], is_ended: bool) -> bool:
    """A line that merely stops short, with no line end, is rather a sign of a truncated file."""
    if FENCE in row.cells[0]:
        return True
    text = row.filled[0]
    if len(row.filled) > 1 or len(body.used) == 1:
        return False
    if re.search(r": |^#|^[(*].* ", text):
        return not cells.NO_VALUE.fullmatch(text)
    is_apart = any(not other.filled for other in above) or (len(row.cells) == 1 and is_ended)
    return is_apart and " " in text and kind_of(text) == "word"


def _is_total(row: Row, body: Body, sums: Callable[[int], Sums], n_left_out: int) -> bool:
    """A firm may be called Total, so the numbers must bear the label out."""
    if len(row.cells) <= body.used[-1]:
        return False
    labels = [place for place, cell in enumerate(row.cells) if LABEL.fullmatch(cell)]
    if labels and (labels[0] in body.kinds or len(row.filled) < len(body.used) - 1):
        return True
    numbers = {p: number_of(row.cells[p]) for p, kind in body.kinds.items() if kind == "number"}
    numbers = {place: number for place, number in numbers.items() if number == number and number}
    others = [record for record in body.records if record != row.cells]
    is_large = len(others) >= 5 and any(
        not any(abs(number) <= 2 * abs(number_of(record[place])) for record in others)
        for place, number in numbers.items()
    )
    if not numbers or not (labels or is_large):
        return False
    totals = sums(n_left_out)
    are_sums = [
        math.isclose(n, totals[p][0], rel_tol=1e-4, abs_tol=0.01) for p, n in numbers.items()
    ]
    if not labels:
        return all(are_sums)
    means = {place: total / max(count, 1) for place, (total, count) in totals.items()}
    return any(are_sums) or all(math.isclose(n, means[p], rel_tol=0.02) for p, n in numbers.items())


def column_sums(rows: Iterable[Row], body: Body) -> Sums:
    """Each column by the decimal mark that reads more of it."""
    marks = {
        place: max(".,", key=lambda mark: sum(bool(cells.number_in(c, mark)) for c in column))
        for place, column in enumerate(body.columns)
        if body.kinds.get(place) == "number"
    }
    sums = dict.fromkeys(marks, (0.0, 0))
    for row in rows:
        for place, mark in marks.items():
            if place < len(row.cells) and (found := cells.number_in(row.cells[place], mark)):
                sums[place] = sums[place][0] + found[0], sums[place][1] + 1
    return sums

"""What a reading found, in words: its lines, and each column's type and role."""

from collections import Counter
from collections.abc import Iterator

from ..columns import Column
from ..reading import Reading
from .text import Account

SHOWN_COLUMNS, SHOWN_SPELLINGS = 40, 6


def printable(text: str, most: int = 400) -> str:
    """A file's text must not steer the terminal."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * bool(number != 1)}"


def lines_on(title: str, n_records: int, account: Account, reading: Reading) -> Iterator[str]:
    line = f"{printable(title)}: {counted(n_records, 'record')}"
    if account.header_line is not None:
        line += f", with the header on line {account.header_line}"
    elif account.is_text_table:
        line += ", with no header"
    if skipped := +account.skipped:
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in skipped.items())
        line += f"; {counted(skipped.total(), 'line')} skipped: {reasons}"
    yield line
    yield from map(printable, account.notes)
    yield from _on_columns(reading)


def _on_columns(reading: Reading) -> Iterator[str]:
    """Of a wide table, the columns that are like many others are only counted."""
    merged = reading.converter.merged
    rows = [
        (c, printable(str(c.name), 40), _details(c, merged.get(c.name, {})))
        for c in reading.columns
    ]
    alike = Counter((column.type, column.role, details) for column, _, details in rows)
    shown = [row for row in rows if alike[row[0].type, row[0].role, row[2]] <= SHOWN_COLUMNS]
    width = max((len(name) for _, name, _ in shown), default=0)
    for column, name, details in shown:
        yield f"  {name:{width}}  {column.type:8}  {column.role:7}  {details}".rstrip()
    for (type, role, details), number in alike.items():
        if number > SHOWN_COLUMNS:
            yield f"  {number:,} columns  {type}  {role}  {details}".rstrip()


def _details(column: Column, merged: dict[str, str]) -> str:
    details = []
    if column.type == "date" and column.form:
        details.append(column.form)
    if column.type == "number" and column.form == ",":
        details.append("decimal comma")
    if column.unit:
        details.append(f"in {column.unit}")
    if merged:
        pairs = [f"{old!r} into {new!r}" for old, new in merged.items()]
        more = f" and {len(pairs) - SHOWN_SPELLINGS:,} more" * (len(pairs) > SHOWN_SPELLINGS)
        details.append(f"merged {', '.join(pairs[:SHOWN_SPELLINGS])}{more}")
    return printable("; ".join(details))

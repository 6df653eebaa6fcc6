"""A workbook's sheet, as the lines of a text table, one for each of its rows."""

import csv
import io
from datetime import timedelta
from pathlib import Path
from typing import Any

from ...runtime.extras import need
from .text import Account, Blocks

BLOCK_ROWS = 1 << 12


def read_sheet(path: Path, sheet: str | int | None, skip_rows: int, account: Account) -> Blocks:
    calamine = need("python_calamine", "cli")
    try:
        with open(path, "rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        name = _chosen(book, sheet, path)
        rows = _sheet(book, name).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise ValueError(f"{path} is not a whole workbook: {error}") from None
    if len(book.sheet_names) > 1:
        account.notes.append(f"sheet: {name}, of {', '.join(book.sheet_names)}; see --sheet")
    account.skipped["by --skip-rows"] += len(rows[:skip_rows])
    number = skip_rows + 1
    for start in range(skip_rows, len(rows), BLOCK_ROWS):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows(map(_spelled, row) for row in rows[start : start + BLOCK_ROWS])
        yield number, text.getvalue()
        number += text.getvalue().count("\n")


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _chosen(book: Any, sheet: str | int | None, path: Path) -> str:
    """By its name or its position, or else the largest that is not hidden."""
    names = book.sheet_names
    if sheet is None:
        shown = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
        if len(shown) == 1:
            return shown[0]
        return max(shown or names, key=lambda name: _sheet(book, name).height)
    for name in names:
        if name.casefold() == str(sheet).casefold():
            return name
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return names[int(sheet)]
    raise ValueError(f"{path} has no sheet {sheet!r}; its sheets are {', '.join(names)}")


def _spelled(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else repr(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")

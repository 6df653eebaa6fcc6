"""What was found: a few lines for the terminal, and a file that describes every cluster."""

import json
import shutil
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from ..api.describing import Description
from ..data.files.report import counted, printable
from ..data.sources import Source
from ..runtime.arrays import Array
from ..runtime.scratch import replacing
from . import outputs, say
from .answers import records_at, representative_columns, strings_at

SHOWN_CLUSTERS, SHOWN_COLUMNS = 10, 3
# A table's columns for each trait, and the entries that fill them.
FIELDS = {
    "column": ("column",),
    "value": ("median", "commonest"),
    "share": ("share",),
    "overall": ("overall_median", "overall_share"),
}

Record = dict[str, Any]


def spelled(value: Any) -> str:
    if isinstance(value, float):
        return (
            f"{value:,.0f}"
            if 1000 <= abs(value) < 1e15 and not 1800 < value < 2200
            else f"{value:.4g}"
        )
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return "missing" if value is None else str(value)


def trait(column: Record) -> str:
    name = column["column"] if isinstance(column["column"], str) else f"column {column['column']}"
    if "median" in column:
        return f"{name} {spelled(column['median'])} ({spelled(column['overall_median'])})"
    shares = f"{column['share']:.0%} ({column['overall_share']:.0%})"
    return f"{name} {spelled(column['commonest'])} {shares}"


def headline(model: Any, sizes: Array, n_rows: int) -> str:
    line = f"{counted(n_rows, 'row')}, {counted(len(sizes), 'cluster')},"
    if hasattr(model, "inertia_"):
        return f"{line} inertia {model.inertia_:.6g}"
    n_noise = n_rows - sizes.sum()
    return f"{line} {counted(n_noise, 'row')} of noise ({n_noise / n_rows:.1%})"


def in_brief(model: Any, description: Description, source: Source) -> str:
    """The largest clusters."""
    sizes = description.sizes
    lines = [headline(model, sizes, description.n_rows)]
    if hasattr(model, "method_"):
        levels = ", ".join(map(str, getattr(model, "levels_", ())))
        lines.insert(
            0, f"method: {model.method_}" + f"; levels for --n-clusters: {levels}" * bool(levels)
        )
    shown = description.records(np.argsort(-sizes, kind="stable")[:SHOWN_CLUSTERS])
    if not shown:
        return "\n".join(lines)
    names = _names(source, np.array([_row_of(record) for record in shown]))
    has_traits = any(record["columns"] for record in shown)
    heading = "; medians or commonest values (and those of all rows)" * has_traits
    lines.append(f"{'label':>7} {'rows':>13}  representative{heading}")
    room = max(shutil.get_terminal_size((200, 24)).columns - 24, 50)
    for record, name in zip(shown, names, strict=True):
        text = "; ".join(filter(None, [name, *map(trait, record["columns"][:SHOWN_COLUMNS])]))
        lines.append(f"{record['label']:7} {record['size']:13,}  {printable(text, room)}")
    if len(sizes) > len(shown):
        lines.append(f"and {len(sizes) - len(shown):,} smaller")
    return "\n".join(lines)


def _row_of(record: Record) -> int:
    return -1 if record["representative"] is None else record["representative"]


def _names(source: Source, rows: Array) -> list[str]:
    known = rows[rows >= 0]
    places, ids = records_at(source, known)
    names = ids or [f"row {place}" for place in places]
    if source.kind in ("strings", "table", None) and (strings := strings_at(source, known)):
        names = [f"{name}: {text}" for name, text in zip(names, strings, strict=True)]
    by_row = dict(zip(known.tolist(), names, strict=True))
    return [by_row.get(row, "") for row in rows.tolist()]


def write(path: str, records: list[Record], source: Source) -> None:
    """JSON has the records as they are. A table has a row for each cluster."""
    named = representative_columns(source, np.array(list(map(_row_of, records)), np.int64))
    if Path(path).suffix.lower() == ".json":
        for place, record in enumerate(records):
            record |= {name: cells[place] for name, cells in named.items()}
        with replacing(path) as draft:
            text = json.dumps(records, indent=1, ensure_ascii=False, default=str)
            draft.write_text(text + "\n", encoding="utf-8")
        say(f"wrote {path}")
        return
    table: dict[str, Any] = {
        name: np.array([record[name] for record in records]) for name in ("label", "size", "share")
    }
    table |= named
    for place in range(max((len(record["columns"]) for record in records), default=0)):
        traits = [(record["columns"][place:] or [{}])[0] for record in records]
        for field, sources in FIELDS.items():
            cells = (next((t[key] for key in sources if key in t), "") for t in traits)
            table[f"{field}_{place + 1}"] = ["" if cell is None else str(cell) for cell in cells]
    outputs.write(path, [table])

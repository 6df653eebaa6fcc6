"""A few lines on what was found."""

import shutil
from typing import Any

import numpy as np

from ..data.sources import Source
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import ranges

SHOWN_CLUSTERS = 10


def printable(text: str, most: int = 400) -> str:
    """A file's text must not steer the terminal."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


def spelled(rows: Any) -> list[str]:
    def text(cell: Any) -> str:
        return f"{cell:.6g}" if isinstance(cell, float | np.floating) else str(cell)

    rows = rows.to_numpy(object) if hasattr(rows, "columns") else rows
    return [str(row) if isinstance(row, str | bytes) else ", ".join(map(text, row)) for row in rows]


def census(labels: Array, n_clusters: int) -> tuple[Array, Array]:
    """The clusters' sizes, and a row of each."""
    sizes, examples = np.zeros(n_clusters + 1, np.int64), np.zeros(n_clusters + 1, np.int64)
    for start, stop in reversed(ranges(len(labels), 1 << 18)):
        np.add.at(sizes, labels[start:stop], 1)
        examples[labels[start:stop][::-1]] = np.arange(start, stop)[::-1]
        release(labels)
    return sizes[:-1], examples[:-1]


def ids_of(source: Source, rows: Array) -> list[str] | None:
    found: dict[int, str] = {}
    start = 0
    for chunk in getattr(source, "ids", ()):
        cells = getattr(chunk, "iloc", chunk)
        found |= {row: str(cells[row - start]) for row in rows if start <= row < start + len(chunk)}
        start += len(chunk)
    return [found[row] for row in rows] if found else None


def describe(model: Any, source: Source) -> str:
    labels = model.labels_
    n_clusters = model.n_clusters_ if hasattr(model, "n_clusters_") else model.n_clusters
    sizes, rows = census(labels, n_clusters)
    n_noise = len(labels) - sizes.sum()
    lines = [
        f"{len(labels):,} rows, {n_clusters:,} cluster{'s' * (n_clusters != 1)},"
        + (
            f" inertia {model.inertia_:.6g}"
            if hasattr(model, "inertia_")
            else f" {n_noise:,} rows of noise ({n_noise / len(labels):.1%})"
        )
    ]
    shown = np.argsort(-sizes, kind="stable")[:SHOWN_CLUSTERS]
    if not len(shown):
        return lines[0]
    heading = "first member"
    for name, kind in (
        ("representative_indices_", "representative"),
        ("medoid_indices_", "medoid"),
    ):
        if hasattr(model, name):
            heading, rows = kind, getattr(model, name)
    if heading == "first member" and hasattr(model, "cluster_centers_"):
        heading, texts = "centre", spelled(model.cluster_centers_[shown])
    else:
        names = ids_of(source, rows[shown]) or [f"row {row}" for row in rows[shown]]
        texts = names
        if getattr(source, "kind", None) != "fingerprints":
            texts = [
                f"{name}: {text}"
                for name, text in zip(names, spelled(source.rows(rows[shown])), strict=True)
            ]
    lines.append(f"{'label':>7} {'rows':>13}  {heading}")
    room = max(shutil.get_terminal_size((160, 24)).columns - 24, 50)
    for label, text in zip(shown, texts, strict=True):
        lines.append(f"{label:7} {sizes[label]:13,}  {printable(text, room)}")
    if n_clusters > len(shown):
        lines.append(f"and {n_clusters - len(shown):,} smaller")
    return "\n".join(lines)

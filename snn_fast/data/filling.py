"""A rare blank takes the value of the most similar row, so that it does not move its own row."""

from typing import Any

import numpy as np

from ..metrics.mixed import cells_of, measurements_of
from ..metrics.value_codes import MISSING
from ..runtime.arrays import Array
from ..runtime.extras import need
from ..runtime.threads import ranges
from .sources import Source

DONORS = 1000
BLOCK_ROWS = 256


def choose_donors(source: Source, names: list[Any], fillable: list[Any]) -> Any:
    """A sample of the rows that have every fillable column."""
    n_rows = source.n_rows or 0
    chosen = np.random.default_rng(0).choice(n_rows, min(n_rows, DONORS), replace=False)
    rows = need("pandas", "cli").DataFrame(source.rows(np.sort(chosen)))
    return rows[names].dropna(subset=fillable).reset_index(drop=True)


def filled(chunk: Any, donors: Any, fillable: list[Any]) -> Any:
    rows = chunk
    if not hasattr(chunk, "iloc"):
        rows = need("pandas", "cli").DataFrame(chunk, columns=donors.columns)
    rows = rows.set_axis(donors.columns, axis=1)
    is_blank = rows[fillable].isna()
    gappy = np.flatnonzero(is_blank.any(axis=1))
    if not len(gappy) or not len(donors):
        return chunk
    runs = (rows.iloc[gappy[start:stop]] for start, stop in ranges(len(gappy), BLOCK_ROWS))
    nearest = np.zeros(len(rows), np.intp)
    nearest[gappy] = np.concatenate([_distances(run, donors).argmin(axis=1) for run in runs])
    rows = rows.copy()
    for name in is_blank.columns[is_blank.any()]:
        given = donors[name].iloc[nearest].set_axis(rows.index)
        rows[name] = given.where(is_blank[name], rows[name])
    return rows if hasattr(chunk, "iloc") else rows.to_numpy()


def _distances(rows: Any, donors: Any) -> Array:
    """Gower's, over the cells that each row has."""
    distances = np.zeros((len(rows), len(donors)))
    for name, column in donors.items():
        ours, theirs = cells_of(rows[name])[:, None], cells_of(column)
        gaps = (ours != theirs).astype(float)
        if measurements_of(column) is not None and (theirs != MISSING).any():
            low, high = np.quantile(theirs[theirs != MISSING], [0.05, 0.95])
            gaps = np.abs(ours - theirs).clip(0, high - low) / (high - low) if high > low else gaps
        distances += gaps * (ours != MISSING)
    return distances

"""What each cluster is like: its size, a representative, and the columns that set it apart.

A column sets a cluster apart if some values hold much more of the cluster than of all rows. For
a category those are the cluster's commonest value, and for a number its 10th to 90th percentile.
"""

from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any, NamedTuple

import numpy as np

from ..data.samples import Sample
from ..metrics import Metric
from ..metrics.columns import column_names
from ..metrics.mixed import cells_of, columns_of, is_declared_categorical, measurements_of
from ..metrics.value_codes import MISSING, is_missing
from ..runtime.arrays import Array
from ..runtime.spill import release
from ..runtime.threads import ranges

MOST_TRAITS = 5
LEAST_CONTRAST = 0.1  # between a share of the cluster and that of all rows
FEWEST_SAMPLED = 10  # rows of a cluster, unless they are all of it
MOST_REPEATED = 1 << 20  # rows, once each is repeated by its count


class Description(NamedTuple):
    """Plain data. The traits' arrays have a row for each cluster, and the best come first."""

    n_rows: int
    sizes: Array
    representatives: Array  # rows, or -1
    columns: list[Any]
    # For each column: its categories, "date" or "time", or None for plain numbers.
    scales: list[Any]
    trait_columns: Array  # or -1
    values: Array  # a median, or a category's number
    shares: Array
    overall: Array  # the median of all rows, or the category's share of them

    def records(self, labels: Array | None = None) -> list[dict[str, Any]]:
        labels = np.arange(len(self.sizes)) if labels is None else labels
        parts = self.trait_columns, self.values, self.shares, self.overall
        traits = zip(*(part[labels].tolist() for part in parts), strict=True)
        sizes, rows = self.sizes[labels].tolist(), self.representatives[labels].tolist()
        return [
            {
                "label": label,
                "size": size,
                "share": size / self.n_rows,
                "representative": row if row >= 0 else None,
                "columns": [self._trait(*one) for one in zip(*own, strict=True) if one[0] >= 0],
            }
            for label, size, row, own in zip(labels.tolist(), sizes, rows, traits, strict=True)
        ]

    def _trait(self, place: int, value: float, share: float, overall: float) -> dict[str, Any]:
        column, scale = self.columns[place], self.scales[place]
        if isinstance(scale, list):
            commonest = scale[int(value)]
            return {
                "column": column,
                "commonest": commonest,
                "share": share,
                "overall_share": overall,
            }
        return {
            "column": column,
            "median": _on_scale(value, scale),
            "overall_median": _on_scale(overall, scale),
        }


def _on_scale(microseconds: float, scale: str | None) -> Any:
    if scale is None:
        return microseconds
    return np.array(round(microseconds), "M8[us]" if scale == "date" else "m8[us]").item()


def sizes_of(labels: Array, n_clusters: int, counts: Array | None = None) -> Array:
    sizes = np.zeros(n_clusters + 1, np.int64)
    for start, stop in ranges(len(labels), 1 << 18):
        weights = None if counts is None else counts[start:stop]
        sizes += np.bincount(labels[start:stop] + 1, weights, len(sizes)).astype(np.int64)
        release(labels)
    return sizes[1:]


def describe(
    labels: Array,
    n_clusters: int,
    representatives: Array | None,
    sample: Sample | None,
    metric: Metric | None,
    counts: Array | None,
) -> Description:
    """Without `representatives`, each cluster gets its sampled row that is nearest its medians."""
    sizes = sizes_of(labels, n_clusters, counts)
    n_rows = len(labels) if counts is None else int(counts.sum())
    found = np.full(n_clusters, -1, np.int64) if representatives is None else representatives
    traits = (
        np.full((n_clusters, MOST_TRAITS), -1, np.int32),
        *np.zeros((3, n_clusters, MOST_TRAITS)),
    )
    if sample is None or metric is None:
        return Description(n_rows, sizes, found, [], [], *traits)
    columns, scales, cells = _as_numbers(sample.rows, metric, len(sample.places))
    chosen = np.arange(len(cells)) if counts is None else _repeated(counts[sample.places])
    is_uniform = slice(None) if sample.is_uniform is None else sample.is_uniform[chosen]
    overall = Overall(cells[chosen[is_uniform]], scales)
    groups, profiles = [], []
    for clusters, members in _by_size(labels[sample.places[chosen]], n_clusters):
        members = chosen[members]
        block = cells[members].transpose(0, 2, 1)
        profile = overall.profile(block)
        if representatives is None:
            nearest = overall.distances(block, profile.values).argmin(axis=1)
            found[clusters] = sample.places[members[np.arange(len(members)), nearest]]
        is_known = members.shape[1] >= np.minimum(sizes[clusters], FEWEST_SAMPLED)
        groups.append(clusters[is_known])
        profiles.append([part[is_known] for part in profile])
    if groups:
        whole = Profile(*map(np.concatenate, zip(*profiles, strict=True)))
        for out, figures in zip(traits, overall.traits(whole), strict=True):
            out[np.concatenate(groups), : figures.shape[1]] = figures
    return Description(n_rows, sizes, found, columns, *_only_named(scales, *traits))


def _only_named(scales: list[Any], columns: Array, values: Array, *rest: Array) -> tuple[Any, ...]:
    """A description may be saved, so it keeps no category that it does not name."""
    scales = list(scales)
    for place, scale in enumerate(scales):
        if isinstance(scale, np.ndarray):
            named, values[columns == place] = np.unique(
                values[columns == place], return_inverse=True
            )
            scales[place] = [_plain(value) for value in scale[named.astype(int)]]
    return scales, columns, values, *rest


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value):
        return None
    return value if isinstance(value, str | bool | int | float) else str(value)


def _repeated(counts: Array) -> Array:
    times = np.ceil(counts * min(1, MOST_REPEATED / max(counts.sum(), 1))).astype(np.int64)
    return np.repeat(np.arange(len(counts)), times)


def _by_size(labels: Array, n_clusters: int) -> Iterator[tuple[Array, Array]]:
    """Clusters of one size at a time, with a row of members for each, so that they go together."""
    order = np.argsort(labels.astype(np.int16) if n_clusters < 2**15 else labels, kind="stable")
    sizes = np.bincount(labels + 1, minlength=n_clusters + 1)
    starts, sizes = np.cumsum(sizes)[:-1], sizes[1:]
    for size in np.unique(sizes[sizes > 0]).tolist():
        clusters = np.flatnonzero(sizes == size)
        yield clusters, order[starts[clusters, None] + np.arange(size)]


def _as_numbers(rows: Any, metric: Metric, n_rows: int) -> tuple[list[Any], list[Any], Array]:
    """The columns' names and scales, and their cells: numbers or NaN, and categories numbered."""
    if rows is None:
        return [], [], np.empty((n_rows, 0))
    is_numeric = getattr(metric, "numeric", None)
    is_matrix = isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "iuf"
    if is_matrix and is_numeric is None and not metric.takes_sparse:
        cells = rows if rows.dtype.char in "fd" else rows.astype(np.float64)
        return list(range(rows.shape[1])), [None] * rows.shape[1], cells
    given = columns_of(rows, metric.name, 0)
    names = column_names(rows) or []
    names = names if len(names) == len(given) else list(range(len(given)))
    scales: list[Any] = []
    cells = np.empty((len(given), n_rows))
    for place, column in enumerate(given):
        is_coded = is_declared_categorical(column) or metric.takes_sparse
        if is_numeric is not None and len(is_numeric) == len(given):
            is_coded = not is_numeric[place]
        numbers = None if is_coded else measurements_of(column)
        if numbers is None:
            categories, cells[place] = _numbered(column)
            scales.append(categories)
        else:
            cells[place] = np.where(numbers == MISSING, np.nan, numbers)
            scales.append(_scale_of(column, int((numbers != MISSING).argmax())))
    return names, scales, cells.T


def _numbered(column: Any) -> tuple[Array, Array]:
    if hasattr(column, "factorize"):
        codes, distinct = column.array.factorize()
        return np.fromiter([*distinct, None], object), codes % (len(distinct) + 1)
    _, firsts, codes = np.unique(cells_of(column), return_index=True, return_inverse=True)
    return np.asarray(column)[firsts], codes


def _scale_of(column: Any, row: int) -> str | None:
    cell = column.iloc[row] if hasattr(column, "iloc") else column[row]
    if isinstance(cell, date | np.datetime64) or hasattr(cell, "to_timestamp"):
        return "date"
    return "time" if isinstance(cell, time | timedelta | np.timedelta64) else None


def _quantiles(ordered: Array) -> tuple[Array, Array, Array]:
    """The 10th percentile, the median and the 90th, along a last axis that is sorted, NaN last."""
    last = np.full(ordered.shape[:-1], ordered.shape[-1] - 1)
    if np.isnan(ordered[..., -1]).any():
        last = np.maximum(last - np.isnan(ordered).sum(axis=-1), 0)
    places = np.stack([last // 10, last // 2, last - last // 2, last - last // 10], axis=-1)
    low, below, above, high = np.moveaxis(np.take_along_axis(ordered, places, -1), -1, 0)
    return low, (below.astype(np.float64) + above) / 2, high


class Profile(NamedTuple):
    """By cluster and column: the usual values' bounds, their middle, and the share within."""

    low: Array
    high: Array
    values: Array
    shares: Array


class Overall:
    """All the rows, with which clusters are compared. A block is clusters by columns by members."""

    def __init__(self, cells: Array, scales: list[Any]) -> None:
        self.ordered = np.array(cells.T, order="C")
        self.ordered.sort()
        self.is_coded = np.array([isinstance(scale, np.ndarray) for scale in scales], bool)
        low, self.medians, high = _quantiles(self.ordered)
        self.spans = np.where(high > low, high - low, 1)

    def profile(self, block: Array) -> Profile:
        ordered = np.array(block, order="C")
        ordered.sort()
        low, values, high = _quantiles(ordered)
        if self.is_coded.any():
            commonest = _commonest(ordered[:, self.is_coded])
            low[:, self.is_coded] = values[:, self.is_coded] = high[:, self.is_coded] = commonest
        is_within = (low[..., None] <= ordered) & (ordered <= high[..., None])
        return Profile(low, high, values, np.count_nonzero(is_within, axis=-1) / ordered.shape[-1])

    def traits(self, profile: Profile) -> list[Array]:
        """The columns of most contrast, their values and shares, and the overall figures."""
        shares = self._shares_within(profile.low, profile.high)
        contrasts = profile.shares - shares
        best = np.argsort(-contrasts, axis=1, kind="stable")[:, :MOST_TRAITS]
        is_trait = np.take_along_axis(contrasts, best, 1) >= LEAST_CONTRAST
        figures = profile.values, profile.shares, np.where(self.is_coded, shares, self.medians)
        chosen = (np.where(is_trait, np.take_along_axis(part, best, 1), 0) for part in figures)
        return [np.where(is_trait, best, -1), *chosen]

    def _shares_within(self, low: Array, high: Array) -> Array:
        shares = np.empty(low.shape)
        for place, column in enumerate(self.ordered):
            shares[:, place] = column.searchsorted(high[:, place], "right")
            shares[:, place] -= column.searchsorted(low[:, place])
        return shares / self.ordered.shape[1]

    def distances(self, block: Array, values: Array) -> Array:
        gaps = np.abs(block - values[..., None]) / self.spans[:, None]
        gaps[:, self.is_coded] = gaps[:, self.is_coded] > 0
        return np.nan_to_num(gaps, nan=1).sum(axis=1)


def _commonest(ordered: Array) -> Array:
    """The value of the longest run along the last axis."""
    places = np.arange(ordered.shape[-1], dtype=np.int32)
    starts = np.zeros(ordered.shape, np.int32)
    starts[..., 1:] = np.where(ordered[..., 1:] != ordered[..., :-1], places[1:], 0)
    lengths = places - np.maximum.accumulate(starts, axis=-1)
    return np.take_along_axis(ordered, lengths.argmax(axis=-1)[..., None], -1)[..., 0]

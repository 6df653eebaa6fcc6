"""Numeric rows: Euclidean, Manhattan, Chebyshev, cosine, and places on a sphere."""

import math
from contextlib import nullcontext
from copy import copy
from typing import Any, Self

import numpy as np

from .. import _core
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import Workers, single_threaded_blas
from .base import Metric, Prepared, Space
from .columns import column_names, latitude_and_longitude, quoted, select
from .items import Items
from .pca_filter import Axes, principal_axes
from .validation import numeric_rows, refuse_rows

EARTH_RADIUS = 6371.0088  # kilometres; the IUGG mean
LARGEST_VALUE = 1e150  # squares of differences must not overflow

NARROW = 4  # columns up to which float64 lanes cost little, and the tree always wins
WIDEST_SINGLE = 1 << 20  # columns beyond which a float32 sum has no useful bound
FRAMING_ROWS = 64  # the sample that sets the centre and the zoom
SAFE_ZOOM = 2.0**300
BLURRED = 30  # a node is blurred if its radius is under this many times its sketches' slack
MOST_BLURRED = 0.01  # the share of nodes beyond which float64 pays
SKETCHED_AT_ONCE = 1 << 16  # values


def finite_rows(chunk: Any, first_row: int, metric: str) -> Array:
    """C-ordered rows of float32 where that loses nothing, or else of float64."""
    array = numeric_rows(chunk, metric, first_row)
    dtype = array.dtype
    lossless = dtype.char == "f" or dtype.itemsize <= 2
    values = np.ascontiguousarray(array, np.float32 if lossless else np.float64)
    if not values.flags.aligned:
        values = values.copy()
    if dtype.kind == "f" and not _core.all_within(values, LARGEST_VALUE):
        refuse_rows(np.isnan(values), first_row, "has a NaN; metric='gower' allows missing values")
        refuse_rows(np.isinf(values), first_row, "has an infinity")
        problem = f"has a value beyond {LARGEST_VALUE:g}; scale the data down"
        refuse_rows(np.abs(values) > LARGEST_VALUE, first_row, problem)
    return values


class Minkowski(Metric):
    def __init__(self, name: str) -> None:
        self.name = name

    def rows(self, chunk: Any, first_row: int) -> Array:
        values = finite_rows(chunk, first_row, self.name)
        self.check_columns(chunk, values.shape[1], first_row)
        return values

    def encode(self, chunk: Any, first_row: int) -> Items:
        values = self.rows(chunk, first_row)
        return Items(values.astype(np.float64, copy=False) if values.shape[1] <= NARROW else values)

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return VectorSpace(self.name, items.values, may_rotate=not alike_everywhere)

    def plane(self, chunk: Any) -> tuple[Array, list[str]] | None:
        if self.n_columns != 2:
            return None
        is_named = self.names is not None and len(self.names) == 2
        titles = list(map(str, self.names or ())) if is_named else ["column 0", "column 1"]
        return self.rows(chunk, 0).astype(np.float64), titles

    def is_narrow(self, items: Items) -> bool:
        return items.values.shape[1] <= NARROW

    def has_ties(self, items: Items) -> bool:
        """Values on a lattice show as whole numbers, or as repeats within a column."""
        values = np.sort(items.values[:, :8], axis=0)
        return bool((values == values.round()).all() or (values[1:] == values[:-1]).any())


class Coordinates(Minkowski):
    """Euclidean rows in the precision that they came in, for k-means to read where they lie."""

    def __init__(self) -> None:
        self.name = "euclidean"

    def encode(self, chunk: Any, first_row: int) -> Items:
        return Items(self.rows(chunk, first_row))


class Cosine(Minkowski):
    """Items are unit vectors, between which 1 - cos is half the squared distance."""

    def encode(self, chunk: Any, first_row: int) -> Items:
        values = self.rows(chunk, first_row)
        units = np.empty(values.shape)
        if (empty := _core.unit_rows(values, units)) >= 0:
            problem = "is all zeros, so it has no direction for 'cosine'"
            raise ValueError(f"row {first_row + empty} {problem}")
        return Items(units)

    def plane(self, chunk: Any) -> None:
        return None


class Sphere(Minkowski):
    """Items are unit vectors in three dimensions, whose chords order as the arcs do.

    Named columns are read by their names. Rows without names have the order that was fitted.
    """

    longitude_first = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.half_turn = 180.0 if name == "great_circle" else math.pi

    def fitted_columns(self, chunk: Any) -> Any:
        return chunk  # `angles` picks them, in a fit too

    def angles(self, chunk: Any, first_row: int) -> Array:
        """Each row's latitude and longitude."""
        longitude_first = self.longitude_first
        columns = column_names(chunk)
        if columns and self.names:
            chunk = super().fitted_columns(chunk)
        elif columns and (found := latitude_and_longitude(columns)):
            pair = [column for column in columns if column in found]
            chunk = select(chunk, columns, pair)
            longitude_first = pair != found
            if self.n_columns is None:
                self.longitude_first = longitude_first
        elif columns and len(columns) > 2:
            raise ValueError(
                f"metric={self.name!r} needs two columns, latitude and longitude, and cannot tell"
                f" which they are among {quoted(columns)}; pass just those two"
            )
        angles = self.rows(chunk, first_row).astype(np.float64, copy=False)
        if angles.shape[1] != 2:
            raise ValueError(
                f"metric={self.name!r} needs two columns, latitude and longitude; "
                f"got {angles.shape[1]}"
            )
        return np.ascontiguousarray(angles[:, ::-1]) if longitude_first else angles

    def plane(self, chunk: Any) -> tuple[Array, list[str]]:
        return self.angles(chunk, 0)[:, ::-1], ["longitude", "latitude"]

    def encode(self, chunk: Any, first_row: int) -> Items:
        angles = self.angles(chunk, first_row)
        units = np.empty((len(angles), 3))
        bad = _core.place_on_sphere(angles, self.half_turn, units)
        if bad >= 0:
            advice = (
                "latitude comes first unless the columns' names say otherwise, and is within"
                " ±90 degrees; longitude is within ±360"
                if self.name == "great_circle"
                else "'haversine' takes radians; for degrees use metric='great_circle'"
            )
            raise ValueError(f"row {first_row + bad}, {angles[bad]}, is out of range: {advice}")
        return Items(units)

    def check_radius(self, name: str, radius: float) -> None:
        if self.name == "haversine" and math.pi * (1 + 1e-6) < radius < math.inf:
            raise ValueError(
                f"{name}={radius:g} is above π, the largest 'haversine' distance; for degrees and"
                " kilometres use metric='great_circle'"
            )

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return VectorSpace("arc", items.values, EARTH_RADIUS if self.half_turn == 180 else 1.0)


class VectorSpace(Space):
    """Sketches are the values in float64, or centred, zoomed and perhaps rotated in float32.

    A float32 sketch is rounded in proportion to its length, and the bound terms hold that slack.
    """

    scales: Array | None = None
    weights: Array | None = None

    def __init__(
        self, kind: str, values: Array, unit: float = 1.0, may_rotate: bool = False
    ) -> None:
        self.kind = kind
        self.unit = unit
        self.single = values.shape[1] > NARROW
        self.route = None if self.single else "tree"
        self.axes: Axes | None = None
        few = values[:: -(-len(values) // FRAMING_ROWS)]
        self.center = np.zeros((2, values.shape[1]))  # as `frame_rows` wants it
        self.center[0] = np.sort(few, axis=0)[len(few) // 4]
        extents = np.sort(np.abs(few - self.center[0]).max(axis=1))
        extents = extents[extents > 0]
        typical = extents[len(extents) // 2] if len(extents) else 1.0
        # A power of two, so that zooming rounds nothing.
        self.zoom = 2.0 ** min(-math.frexp(typical)[1], 1000)
        if not self.single or values.shape[1] > WIDEST_SINGLE:
            self._use_float64()
        elif may_rotate and kind in ("euclidean", "cosine"):
            self.axes = principal_axes(values, self.center[0], self.zoom)

    def _use_float64(self) -> None:
        self.single, self.axes = False, None
        if self.zoom < SAFE_ZOOM:  # the squares are in no danger of underflow
            self.zoom = 1.0

    def finer(self, prepared: Prepared, vantages: Array, rims: Array) -> Self | None:
        if prepared.bound_terms is None:
            return None
        radii = rims.max(axis=1, where=rims < np.inf, initial=0)
        if np.mean(radii < BLURRED * prepared.bound_terms.values[vantages]) < MOST_BLURRED:
            return None
        space = copy(self)
        space._use_float64()
        return space

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        values = items.values
        if not self.single:
            if values.dtype == np.float64 and self.zoom == 1:
                return Prepared(items)
            bound = 2 * LARGEST_VALUE / self.zoom
            return Prepared(items, Items(values.astype(np.float64).clip(-bound, bound) * self.zoom))
        width = values.shape[1] if self.axes is None else self.axes.width
        sketches = np.empty((len(values), width), np.float32)
        slack = np.empty(len(values), np.float32)
        least = max(1, SKETCHED_AT_ONCE // values.shape[1])
        with nullcontext() if self.axes is None or len(values) <= 64 else single_threaded_blas:
            workers.cover(len(values), least, 2 * least, self._sketch, values, sketches, slack)
        return Prepared(items, Items(sketches), Items(slack))

    def _sketch(self, values: Array, sketches: Array, slack: Array, start: int, stop: int) -> None:
        values = values[start:stop]
        sketches = sketches[start:stop]
        slack = slack[start:stop]
        width, axes = values.shape[1], self.axes
        # Each side of a pair is off by 2**-24 of its length, and the lengths differ by no more
        # than the distance, whose own share the kernel's relative error covers.
        rounding = 2.0**-22 * (math.sqrt(width) if self.kind == "manhattan" else 1)
        if axes is not None and axes.n_rest == 1:
            rounding += 8 * math.sqrt(width * 2.0**-52)  # the length that is left out cancels
        moved = sketches if axes is None else np.empty(values.shape)
        _core.frame_rows(values, self.center, self.zoom, rounding, moved, slack)
        if axes is not None:
            axes.sketch(moved, sketches)

    def is_tight(self, points: Prepared) -> bool:
        if points.bound_terms is None:
            return self.zoom == 1
        whole = self.axes is None or self.axes.n_rest != 1
        return whole and points.bound_terms.largest < np.inf

    def query_arrays(self, queries: Prepared) -> tuple[Array, Array, Array | None]:
        items, sketches, slack = queries
        return (
            items.values,
            items.values if sketches is None else sketches.values,
            None if slack is None else slack.values,
        )

    def measure_to(self, points: Prepared) -> _core.Measure:
        values, sketches, _ = self.query_arrays(points)
        width = values.shape[1]
        memory.require(512 * width, f"a tile of {width:,} columns", "use fewer columns or threads")
        return _core.Vectors(
            self.kind,
            values,
            sketches,
            zoom=self.zoom,
            unit=self.unit,
            tight=self.is_tight(points),
            rotated=self.axes is not None,
            scales=self.scales,
            weights=self.weights,
        )

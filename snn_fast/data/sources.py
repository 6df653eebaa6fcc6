"""Every form of `X`, as chunks of rows that can be read again.

A chunk is an array, a DataFrame, a sparse matrix or a list of items, and is never empty.
"""

import math
import mmap
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array, issparse, vstack

from ..metrics.columns import is_table, vector_length
from ..metrics.packed_bits import LowBitFirst
from ..runtime.arrays import Array
from ..runtime.records import read_into
from ..runtime.scratch import PathLike
from ..runtime.spill import mapping_of
from ..runtime.spool import Spool
from ..runtime.threads import ranges

CHUNK_CELLS = 1 << 17  # values in a chunk, where the caller does not choose
READ_AHEAD_CELLS = 1 << 25
UNKNOWN_WIDTH = 64  # what the items of a list or a sparse matrix are taken to have


def count_rows(data: Any) -> int:
    return data.shape[0] if hasattr(data, "shape") else len(data)


def cut(data: Any, rows: slice | Array) -> Any:
    """Rows of a chunk, by position."""
    if isinstance(data, list) and not isinstance(rows, slice):
        return [data[row] for row in rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def join_chunks(chunks: list[Any]) -> Any:
    if issparse(chunks[0]):
        return vstack(chunks, format="csr")
    if hasattr(chunks[0], "iloc"):
        return sys.modules["pandas"].concat(chunks)
    if isinstance(chunks[0], list):
        return [item for chunk in chunks for item in chunk]
    if is_table(chunks[0]) and hasattr(chunks[0], "vstack"):
        return sys.modules["polars"].concat(chunks, how="vertical_relaxed")
    joined = np.concatenate(chunks)
    return joined.view(LowBitFirst) if isinstance(chunks[0], LowBitFirst) else joined


def from_arrow(chunk: Any) -> Any:
    """A table becomes a DataFrame, and a column of strings or vectors a list of them."""
    if hasattr(chunk, "column_names"):
        return chunk.to_pandas(integer_object_nulls=True)
    column = np.asarray(chunk)
    return column.tolist() if column.dtype == object else column


def checked_csr(matrix: Any) -> Any:
    """SciPy's own conversions trust the indices."""
    if matrix.format == "coo":
        coo_array((matrix.data, matrix.coords), shape=matrix.shape)
    elif hasattr(matrix, "indptr"):
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("the sparse matrix is damaged: its indptr falls")
        matrix.copy().check_format()
    return matrix.tocsr()


def as_sliceable(data: Any) -> Any:
    if issparse(data):
        return checked_csr(data)
    if hasattr(type(data), "to_dask_array"):
        raise TypeError(
            "a Dask DataFrame cannot be sliced by rows; pass X.to_dask_array(lengths=True), or"
            " (part.compute() for part in X.partitions)"
        )
    if isinstance(data, tuple | range):
        return list(data)
    if isinstance(data, np.matrix) or (
        hasattr(data, "__array__") and not hasattr(data, "__getitem__")
    ):
        data = np.asarray(data)
    has_length = data.shape != () if hasattr(data, "shape") else hasattr(data, "__len__")
    has_rows = has_length and hasattr(data, "__getitem__")
    if not has_rows or isinstance(data, Mapping | Set | str | bytes):
        raise TypeError(
            f"cannot read rows from a {type(data).__name__}; pass an array, a DataFrame, a list of"
            " items, a path, or an iterator of such chunks"
        )
    return data


class Source:
    n_rows: int | None = None  # unknown until a stream has been read through
    kind: str | None = None  # what a parsed file holds

    def chunks(self) -> Iterator[Any]:
        raise NotImplementedError

    def check_whole(self) -> None:
        """Raise if rows that were read earlier lie in a mapped file that has lost them."""

    def rows(self, chosen: Array) -> Any:
        """A chunk of the rows at these distinct positions, in the order given."""
        wanted = np.sort(chosen)
        found = []
        start = 0
        for chunk in self.chunks():
            stop = start + count_rows(chunk)
            if len(here := wanted[(start <= wanted) & (wanted < stop)]):
                found.append(cut(chunk, here - start))
                if hasattr(chunk, "iloc") and is_table(chunk):
                    # The names of a spooled frame are a view that would keep all of it in memory.
                    found[-1].columns = chunk.columns.tolist()
            start = stop
        return cut(join_chunks(found), np.searchsorted(wanted, chosen))


class Sliced(Source):
    """Anything with a length that can be sliced by rows."""

    n_rows: int

    def __init__(self, data: Any) -> None:
        self.data = as_sliceable(data)
        self.n_rows = count_rows(self.data)
        if self.n_rows != self.n_rows:
            raise ValueError("the Dask array's length is unknown; call compute_chunk_sizes() first")

    @property
    def is_dask(self) -> bool:
        return hasattr(type(self.data), "__dask_graph__")

    @cached_property
    def vector_length(self) -> int | None:
        """That of the first row, if the rows are the cells of one column of vectors."""
        shape = getattr(self.data, "shape", (self.n_rows,))
        if not self.n_rows or shape[1:] not in ((), (1,)) or self.is_dask:
            return None
        if isinstance(self.data, list):
            return None
        first = self.read(0, 1)
        return vector_length(np.fromiter(first, object) if isinstance(first, list) else first)

    @property
    def usual_rows(self) -> int:
        """In a chunk."""
        width = UNKNOWN_WIDTH
        if hasattr(self.data, "shape") and not issparse(self.data):
            width = math.prod(self.data.shape[1:])
        return max(1, CHUNK_CELLS // max(self.vector_length or width, 1))

    @property
    def is_small(self) -> bool:
        return self.n_rows <= self.usual_rows and not self.is_dask

    @cached_property
    def owner(self) -> Any:
        """The Dask client on whose cluster a persisted array lies. No other can compute it."""
        distributed = sys.modules.get("distributed")
        futures = distributed.futures_of(self.data) if distributed and self.is_dask else []
        return futures[0].client if futures else None

    def check_whole(self) -> None:
        mapping = mapping_of(self.data)
        if mapping is None:
            return
        granule = mmap.ALLOCATIONGRANULARITY  # a mapping starts at a multiple of this
        if mapping.size() < self.data.offset // granule * granule + len(mapping):
            raise ValueError(f"{self.data.filename} has been cut short since it was mapped")

    def read(self, start: int, stop: int) -> Any:
        self.check_whole()
        is_all = not start and stop >= self.n_rows and hasattr(self.data, "iloc")
        chunk = self.data if is_all else cut(self.data, slice(start, stop))
        if hasattr(chunk, "to_pylist"):
            return from_arrow(chunk)
        return chunk.compute(scheduler=self.owner) if self.is_dask else chunk

    def for_pass(self) -> "Sliced":
        """What to read from, where each thread asks for one run of rows after another."""
        grain: Any = getattr(self.data, "chunksize", None) or getattr(self.data, "chunks", None)
        is_grainy = isinstance(grain, tuple) and isinstance(grain[0], int)
        if not is_grainy or not getattr(self.data, "compression", True):
            return self
        is_modest = grain[0] * math.prod(self.data.shape[1:]) <= READ_AHEAD_CELLS
        return ReadAhead(self.data, grain[0]) if is_modest else self

    def chunks(self) -> Iterator[Any]:
        size = max(self.usual_rows, getattr(self.data, "chunksize", [0])[0])
        return starmap(self.for_pass().read, ranges(self.n_rows, size))

    def rows(self, chosen: Array) -> Any:
        if isinstance(self.data, np.ndarray | list) and not isinstance(self, NpyFile):
            self.check_whole()
            return cut(self.data, chosen)
        if len(chosen) > self.n_rows / self.usual_rows:
            return super().rows(chosen)
        return join_chunks([copied(self.read(row, row + 1)) for row in chosen])

    def __reduce_ex__(self, protocol: Any) -> Any:
        plain = isinstance(self.data, np.ndarray) or can_pickle(self.data)
        return (Sliced, (self.data,)) if plain else (Lost, ())


class ReadAhead(Sliced):
    """Dask, Zarr and compressed HDF5 make a whole chunk of their own for any slice of it."""

    def __init__(self, data: Any, grain: int) -> None:
        super().__init__(data)
        self.grain = grain
        self._last = threading.local()

    def read(self, start: int, stop: int) -> Any:
        if stop - start >= self.grain:
            return super().read(start, stop)
        first, rows = getattr(self._last, "read", (0, ()))
        if not first <= start <= stop <= first + len(rows):
            first, rows = start, ()
            self._last.read = first, rows  # lets go of the old rows before the new ones come
            rows = super().read(start, -(-stop // self.grain) * self.grain)
            self._last.read = first, rows
        return copied(cut(rows, slice(start - first, stop - first)))


class NpyFile(Sliced):
    """Rows are read and never mapped, since a mapped file that is cut short kills the process."""

    def __init__(self, path: Path, stamp: tuple[int, int] | None = None) -> None:
        self.path = path.absolute()
        self.stamp = stamp or file_stamp(path)
        try:
            # For its shape and layout. Its values are never touched.
            self.data = np.lib.format.open_memmap(self.path, "r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} is not a whole .npy file of plain values: {error}") from None
        self.n_rows = count_rows(as_sliceable(self.data))

    def read(self, start: int, stop: int) -> Any:
        with open(self.path, "rb", buffering=0) as file, suppress(EOFError):
            rows = self._rows_from(file.fileno(), start, min(stop, self.n_rows))
            if file_stamp(self.path) == self.stamp:
                return rows
        raise ValueError(f"{self.path} has changed since it was first read")

    def _rows_from(self, descriptor: int, start: int, stop: int) -> Array:
        layout = self.data
        by_rows = layout.flags.c_contiguous
        shape = (stop - start, *layout.shape[1:])
        rows = np.empty(shape, layout.dtype, "C" if by_rows else "F")
        raw = rows.ravel("K").view(np.uint8)
        if by_rows:
            read_into(raw, descriptor, layout.offset + start * rows[:1].nbytes)
        else:
            for number, column in enumerate(raw.reshape(math.prod(shape[1:]), -1)):
                first = number * self.n_rows + start
                read_into(column, descriptor, layout.offset + first * layout.itemsize)
        return rows

    def check_whole(self) -> None:
        """Every read sees to that, and rows that have been read are ours."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return reopen_npy, (self.path, self.stamp)


def reopen_npy(path: Path, stamp: tuple[int, int]) -> Source:
    return NpyFile(path, stamp) if path.exists() else Lost(f"{path} cannot be found from here")


def file_stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def copied(chunk: Any) -> Any:
    return chunk.copy() if isinstance(chunk, np.ndarray) else chunk


class Streamed(Source):
    """A function that returns a fresh iterator of chunks."""

    def __init__(self, restart: Callable[[], Iterable[Any]]) -> None:
        self.restart = restart

    def chunks(self) -> Iterator[Any]:
        n_rows = 0
        for given in self.restart():
            for chunk in Sliced(given).chunks():
                n_rows += count_rows(chunk)
                if self.n_rows is not None and n_rows > self.n_rows:
                    raise self._changed("more")
                yield copied(chunk)  # the stream may fill the same buffer again
        if self.n_rows not in (None, n_rows):
            raise self._changed(f"{n_rows:,}")
        self.n_rows = n_rows

    def _changed(self, now: str) -> ValueError:
        return ValueError(
            f"the stream changed between passes: it had {self.n_rows:,} rows, and now has {now};"
            " the function must return a fresh iterator over the same rows each time"
        )

    def __reduce_ex__(self, protocol: Any) -> Any:
        return object.__reduce_ex__(self, protocol) if can_pickle(self.restart) else (Lost, ())


class Spooled(Source):
    """A one-shot iterator, whose chunks are kept as they arrive."""

    def __init__(self, chunks: Iterator[Any], scratch_dir: PathLike | None = None) -> None:
        self._fresh = (chunk for given in chunks for chunk in Sliced(given).chunks())
        self._kept: Spool | list[Any] = Spool(scratch_dir)
        self._n_read = 0
        self._lock = threading.Lock()
        self._failed = False

    def chunks(self) -> Iterator[Any]:
        number = 0
        while (chunk := self._chunk(number)) is not None:
            yield chunk
            number += 1

    def _chunk(self, number: int) -> Any:
        with self._lock:
            if number < len(self._kept):
                return self._kept[number]
            if self._failed:  # the iterator is spent, and would look as if it had ended
                raise ValueError("reading these rows failed before; open them afresh")
            self._failed = True
            chunk = next(self._fresh, None)
            if chunk is None:
                self.n_rows = self._n_read
            else:
                if self.kind == "fingerprints":
                    chunk = chunk.view(LowBitFirst)
                self._kept.append(chunk)
                self._n_read += count_rows(chunk)
            self._failed = False
            return copied(chunk)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Spooled, (iter(list(self.chunks())),)


class Lost(Source):
    """Stands in, after unpickling, for data that could not come along."""

    def __init__(self, reason: str = "they could not be pickled") -> None:
        self.reason = reason

    def chunks(self) -> Iterator[Any]:
        raise ValueError(f"the data are no longer available: {self.reason}")


def can_pickle(data: Any) -> bool:
    try:
        pickle.dumps(data)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return True


def source_of(X: Any, scratch_dir: PathLike | None, read_once: bool) -> Source:
    """For every form of `X` but a path."""
    if isinstance(X, Source):
        return X
    if isinstance(X, Iterator):
        return Streamed(lambda: X) if read_once else Spooled(X, scratch_dir)
    if callable(X) and not hasattr(X, "__getitem__"):
        return Streamed(X)
    return Sliced(X)

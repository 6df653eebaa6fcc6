"""Archives of arrays: NumPy's and SciPy's ``.npz``, and AnnData."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import issparse, load_npz

from ...runtime.extras import need
from ...runtime.threads import ranges
from ..sources import CHUNK_CELLS
from .text import Account, Batch


def read_npz(path: Path, key: str | None, account: Account) -> Batch:
    """The array `key`, or else X, or else the only one that has rows and columns."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            names = archive.files
            if key is None and {"format", "shape", "data"} <= set(names):
                return Batch(load_npz(path))
            if key is None:
                likely = [name for name in names if name in ("X", "x") or len(names) == 1]
                likely = likely or [name for name in names if archive[name].ndim > 1]
                key = likely[0] if len(likely) == 1 else None
            rows = archive[key] if key in names else None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ValueError(f"{path} is not a whole .npz file of plain values: {error}") from None
    if rows is None:
        raise ValueError(f"{path} holds {', '.join(names)}; choose one with --key")
    account.notes.append(f"array: {key}")
    return Batch(rows)


def embedding_key(embeddings: list[str], key: str | None, title: str) -> str:
    """AnnData's X is seldom fit to cluster as it is, so it is used only if it is all there is."""
    if key is None and (not embeddings or "X_pca" in embeddings):
        return "X_pca" if embeddings else "X"
    if key not in ("X", *embeddings):
        raise ValueError(
            f"{title} has no {key or 'X_pca'}; choose one of {', '.join(['X', *embeddings])}, with"
            " --key or as adata.obsm[...]"
        )
    return str(key)


def read_h5ad(path: Path, key: str | None, account: Account, with_fields: bool) -> Iterator[Batch]:
    """Only the chosen matrix and the cells' annotations are read."""
    read = need("anndata.io", "cells").read_elem
    try:
        with need("h5py", "cells").File(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an older layout
            key = embedding_key(list(file.get("obsm", ())), key, str(path))
            rows, cells = read(file["X"] if key == "X" else file["obsm"][key]), read(file["obs"])
    except (OSError, KeyError) as error:
        raise ValueError(f"{path} is not a whole .h5ad file: {error}") from None
    account.notes.append(f"matrix: {key}")
    fields = cells.astype(str).where(cells.notna(), None) if with_fields else cells[[]]
    for start, stop in ranges(len(cells), 8 * CHUNK_CELLS // rows.shape[1] + 1):
        block = rows[start:stop]
        yield Batch(
            block.toarray() if issparse(block) else np.asarray(block),
            cells.index[start:stop].astype(str).tolist(),
            {name: column[start:stop].tolist() for name, column in fields.items()},
        )

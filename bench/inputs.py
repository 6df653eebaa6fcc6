"""The benchmarks' data. Public sets come from the folder that SNN_FAST_DATA names.

docs/benchmarks.rst says where each comes from. A case whose data are missing is skipped.
"""

import gzip
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

FASHION = Path(os.environ.get("SNN_FAST_FASHION", "/usr/share/datasets/fashion-mnist"))


def public(name: str) -> Path:
    path = Path(os.environ.get("SNN_FAST_DATA", "no SNN_FAST_DATA"), name)
    if not path.exists():
        raise FileNotFoundError(path)
    return path


def labelled(name: str) -> tuple[Any, Any]:
    with np.load(public(f"{name}.npz")) as archive:
        return archive["X"], archive.get("y")


def rows(name: str) -> Any:
    return labelled(name)[0]


def lines(name: str) -> list[str]:
    return gzip.decompress(public(f"strings/{name}.txt.gz").read_bytes()).decode().splitlines()


def table(name: str) -> tuple[pd.DataFrame, Any]:
    """The features and the classes."""
    header, target = {
        "mushroom": (None, 0),
        "adult_test": (None, 14),
        "house_votes_84": (0, "Class"),
    }[name]
    frame = pd.read_csv(public(f"tables/{name}.csv"), header=header)
    return frame.drop(columns=target), frame[target].factorize()[0]


@cache
def fashion() -> tuple[Any, Any]:
    def read(kind: str, header: int) -> Any:
        parts = [(FASHION / f"{part}-{kind}-ubyte.gz").read_bytes() for part in ("train", "t10k")]
        return np.concatenate(
            [np.frombuffer(gzip.decompress(p), np.uint8, offset=header) for p in parts]
        )

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32), read("labels-idx1", 8)


@cache
def fashion_components() -> Any:
    from sklearn.decomposition import PCA

    return np.ascontiguousarray(PCA(50, random_state=0).fit_transform(fashion()[0]))


def gaussian(n: int, width: int, dtype: type = np.float32, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal((n, width)).astype(dtype)


def dense_bits(n: int, width: int, seed: int = 0) -> Any:
    """Packed fingerprints with about a third of their bits set, in families."""
    rng = np.random.default_rng(seed)
    parents = rng.random((n // 50 + 1, width)) < 0.3
    bits = parents[rng.integers(len(parents), size=n)] ^ (rng.random((n, width)) < 0.08)
    return np.packbits(bits, axis=1)


def disc_radius(n: int) -> float:
    return 0.27 * (10_000 / n) ** 0.5

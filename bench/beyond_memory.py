"""Time and peak memory under a memory limit, beside the same job in memory.

It needs about 15 GB of disk. An argument runs only the cases whose names contain it.
"""

import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from footprint import measure

from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians
from snn_fast.datasets import make_three_discs


def write(path: Path, shape: tuple[int, int], dtype: str, piece: Callable[[int, int], Any]) -> Path:
    if not path.exists():
        with open(path, "wb") as file:
            header = {"descr": dtype, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for seed, start in enumerate(range(0, shape[0], 10**6)):
                file.write(piece(min(10**6, shape[0] - start), seed).astype(dtype).tobytes())
    return path


def discs(folder: Path, n: int) -> Path:
    return write(
        folder / f"discs{n}.npy", (n, 2), "<f8", lambda m, seed: make_three_discs(m, seed)[0]
    )


def four_gigabytes(folder: Path) -> Path:
    centers = 10 * inputs.gaussian(8, 32)

    def piece(m: int, seed: int) -> Any:
        rng = np.random.default_rng(seed)
        return rng.random((m, 32), np.float32) + centers[rng.integers(8, size=m)]

    return write(folder / "blobs.npy", (31_250_000, 32), "<f4", piece)


def table(folder: Path) -> Path:
    path = folder / "discs.csv"
    np.savetxt(path, make_three_discs(8_000_000)[0], "%.17f", ",", header="x,y", comments="")
    return path


def paper_rule(n: int, estimator: type = SNN) -> Any:
    return estimator(10, 3, max_distance=inputs.disc_radius(n), min_cluster_size=20)


def fitting(model: Any, X: Any) -> tuple[Callable[[], Any], Callable[[Any], int]]:
    if isinstance(X, Path) and X.suffix == ".csv":  # DuckDB's fixed cost is paid beforehand
        X.with_name("tiny.csv").write_text("x,y\n1,2\n3,4\n")
        model.fit(X.with_name("tiny.csv"))
    return partial(model.fit_predict, X), zlib.crc32


def main(folder: Path, wanted: str) -> None:
    small, large = 10**7, 10**8
    cases: dict[str, tuple[Any, Callable[[], Any], int | None, bool]] = {
        # name: the model, the data, the limit in MB, and whether to run it in memory too
        "10 million points": (paper_rule(small), partial(discs, folder, small), 256, True),
        "100 million points": (paper_rule(large), partial(discs, folder, large), 256, False),
        "10 million points, defaults": (SNN(), partial(discs, folder, small), 64, True),
        "10 million points, SampledSNN": (
            paper_rule(10_000, SampledSNN),
            partial(discs, folder, small),
            None,
            True,
        ),
        "328 MB of CSV": (paper_rule(8_000_000), partial(table, folder), 32, True),
        "HIV fingerprints": (
            SNN(20, 6, metric="tanimoto"),
            partial(inputs.rows, "molecules/hiv_morgan2_2048"),
            128,
            True,
        ),
        "surnames": (
            SNN(20, 6, metric="levenshtein"),
            partial(inputs.lines, "surnames"),
            200,
            True,
        ),
        "Fashion-MNIST 50": (SNN(20, 6), inputs.fashion_components, 64, True),
        "4 GB, k-means": (
            StreamingKMeans(random_state=0),
            partial(four_gigabytes, folder),
            128,
            False,
        ),
        "4 GB, k-medians": (
            StreamingKMedians(random_state=0),
            partial(four_gigabytes, folder),
            128,
            False,
        ),
    }
    for name, (model, make, limit, in_memory) in cases.items():
        if wanted not in name:
            continue
        X, line, expected = make(), f"{name:30}", None
        if in_memory:
            options = {} if limit is None else {"memory_limit": "1TB"}
            seconds, peak, expected = measure(fitting, model.set_params(**options), X)
            line += f" with no limit {seconds:6.2f} s, {peak:5.0f} MB;"
        if limit is not None:
            seconds, peak, labels = measure(fitting, model.set_params(memory_limit=f"{limit}MB"), X)
            line += f" within {limit} MB {seconds:6.2f} s, {peak:5.0f} MB"
            line += (
                "" if expected is None else "; same labels" if labels == expected else "; DIFFERENT"
            )
        print(line, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), "".join(sys.argv[1:]))

"""The paper's timing against DBSCAN, on three discs with 10% noise.

Agreement is the adjusted Rand index with SNN's labels, noise counting as one label.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from footprint import measure
from racing import run_in_turn
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from snn_fast import SNN, _core
from snn_fast.datasets import make_three_discs

SIZES = (20_000, 60_000, 100_000, 1_000_000)
JPCLUST = """
files <- commandArgs(TRUE)
x <- matrix(readBin(files[1], "double", file.size(files[1]) / 8), ncol = 2, byrow = TRUE)
cat(system.time(labels <- dbscan::jpclust(x, 10, 4)$cluster)[["elapsed"]], labels)
"""


def sides(n: int) -> dict[str, Callable[[], Any]]:
    X, radius = make_three_discs(n)[0], inputs.disc_radius(n)
    found = {"ours": lambda: SNN(10, 3, max_distance=radius, min_cluster_size=20).fit_predict(X)}
    if find_spec("dbscan"):
        import dbscan

        found["PyPI dbscan"] = lambda: dbscan.DBSCAN(X, eps=radius, min_samples=10)[0]
    found["scikit-learn DBSCAN"] = lambda: DBSCAN(radius, min_samples=10, n_jobs=-1).fit_predict(X)
    return found


def one_side(n: int, name: str) -> tuple[Callable[[], Any], Callable[[Any], int]]:
    return sides(n)[name], len


def jpclust(n: int) -> tuple[float, float] | None:
    """R's seconds, and its agreement with SNN under the same rule, which has no δ."""
    if not shutil.which("Rscript"):
        return None
    X = make_three_discs(n)[0]
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(path := Path(folder, "points"))
        done = subprocess.run(["Rscript", "-e", JPCLUST, path], capture_output=True, text=True)
    if done.returncode:  # R is here, and its dbscan package is not
        return None
    seconds, *labels = map(float, done.stdout.split())
    return seconds, adjusted_rand_score(
        np.array(labels), SNN(10, 3, min_cluster_size=1).fit_predict(X)
    )


def main() -> None:
    print(f"variant {_core.variant}")
    print(
        f"{'points':>9}  {'method':20} {'seconds':>8} {'ratio':>6} {'peak MB':>8} {'agreement':>9}"
    )
    for n in SIZES:
        times, labels = run_in_turn(sides(n), 3)
        row = partial("{:9,}  {:20} {:8.4f} {:6.1f} {:>8} {:9.3f}".format, n)
        for name, seconds in times.items():
            peak = f"{measure(one_side, n, name)[1]:.0f}"
            agreement = adjusted_rand_score(labels["ours"], labels[name])
            print(row(name, seconds, seconds / times["ours"], peak, agreement), flush=True)
        if n <= 100_000 and (found := jpclust(n)):
            print(row("R jpclust", found[0], found[0] / times["ours"], "", found[1]))


if __name__ == "__main__":
    main()

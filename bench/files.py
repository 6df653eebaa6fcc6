"""The command beside a script that only reads and fits, --help, and describe() beside its fit.

A ratio is the peer's time over ours. With the argument "memory", it gives the command's peak on a
CSV file that is ten times its limit. SNN_FAST_ROWS scales the files.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import inputs
import numpy as np
import pandas as pd
from racing import Case, Race, report

from snn_fast import SNN, StreamingKMeans, StreamingKMedians
from snn_fast.datasets import make_three_discs

N_ROWS = int(os.environ.get("SNN_FAST_ROWS", 1_000_000))
HELP_SECONDS = 0.3
FILES = tempfile.TemporaryDirectory()
COMMAND = [sys.executable, "-m", "snn_fast"]

run = partial(subprocess.run, check=True, capture_output=True)


def discs(n: int = N_ROWS) -> Any:
    return pd.DataFrame(make_three_discs(n)[0], columns=["x", "y"])


def named_discs() -> Any:
    return discs().assign(name=[f"n{row}" for row in range(N_ROWS)])


def readings() -> Any:
    rng = np.random.default_rng(0)
    rows = (
        rng.normal(size=(N_ROWS, 16)) + 5 * rng.normal(size=(8, 16))[rng.integers(8, size=N_ROWS)]
    )
    return pd.DataFrame(rows.round(4)).add_prefix("x")


def written(table: Any) -> Path:
    duckdb.from_df(table).write_csv(str(path := Path(FILES.name, "rows.csv")))
    return path


def command(make: Callable[[], Any], arguments: str, model: str) -> Race:
    path = written(make())
    rows = f"duckdb.read_csv({str(path)!r}).df().select_dtypes('number')"
    script = [sys.executable, "-c", f"import duckdb, snn_fast; snn_fast.{model}.fit({rows})"]
    ours = [*COMMAND, *arguments.split(), path, "-o", path.with_name("labels.csv")]
    return Race(partial(run, ours), {"read and fit": partial(run, script)})


def help_text() -> Race:
    allowed = partial(time.sleep, HELP_SECONDS)
    return Race(partial(run, [*COMMAND, "cluster", "--help"]), {"the allowance": allowed})


def description(make: Callable[[], Any], model: Any) -> Race:
    X = make()
    return Race(model.fit(X).describe, {"the fit": partial(model.fit, X)})


def cases() -> Iterator[Case]:
    for name, job in {
        "cluster": (discs, "cluster", "SNN()"),
        "cluster, with ids": (named_discs, "cluster", "SNN()"),
        "cluster -k 10 -t 3": (discs, "cluster -k 10 -t 3", "SNN(10, 3)"),
        "kmeans, 16 columns": (readings, "kmeans", "StreamingKMeans(random_state=0)"),
    }.items():
        yield Case(f"command: {name}", partial(command, *job), 1 / 1.25)
    yield Case("--help", help_text)
    for name, (make, model) in {
        "discs": (discs, SNN()),
        "adult": (lambda: inputs.table("adult_test")[0], SNN(metric="gower")),
        "mushroom": (lambda: inputs.table("mushroom")[0], SNN(metric="hamming")),
        "pbmc3k": (partial(inputs.rows, "labelled/pbmc3k"), SNN()),
        "banking77": (partial(inputs.rows, "labelled/banking77"), SNN(metric="cosine")),
        "k-means": (readings, StreamingKMeans(random_state=0)),
        "k-medians": (lambda: inputs.table("adult_test")[0], StreamingKMedians(metric="gower")),
    }.items():
        yield Case(f"describe: {name}", partial(description, make, model), 5)


def peak_megabytes(path: Path, *options: str) -> float:
    arguments = [*COMMAND, "cluster", path, "-o", path.with_name("labels.csv"), *options]
    process = subprocess.Popen(arguments, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return usage.ru_maxrss * 1024 / 1e6


def write_discs(n: int) -> Path:
    """In a process of its own, since a child's peak is never below what its parent held."""
    path = Path(FILES.name, "discs.csv")
    code = f"import files; files.duckdb.from_df(files.discs({n})).write_csv({str(path)!r})"
    run([sys.executable, "-c", code], cwd=Path(__file__).parent)
    return path


def memory(n: int) -> None:
    options = ["-k", "10", "-t", "3", "--max-distance", str(inputs.disc_radius(n))]
    idle = peak_megabytes(write_discs(100), *options)
    size = (path := write_discs(n)).stat().st_size
    peak = peak_megabytes(path, *options, "--memory-limit", str(size // 10))
    print(f"{size / 1e6:.0f} MB of CSV within a tenth of that: {peak - idle:.0f} MB above 100 rows")


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        memory(8 * N_ROWS)
    else:
        report(cases(), __doc__)

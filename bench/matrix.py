"""Every entry point with every kind of data, at three sizes, beside the best peer if there is one.

The inputs are generated, and are not those that the library was tuned on.
"""

import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import pandas as pd
import peers
from racing import Case, Race, report
from scipy.sparse import csr_matrix
from scipy.spatial import cKDTree
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.neighbors import BallTree

from snn_fast import (
    SNN,
    MVPTree,
    SampledSNN,
    StreamingKMeans,
    StreamingKMedians,
    datasets,
    neighbor_table,
)

FILES = tempfile.TemporaryDirectory()
K = 10


def blobs(width: int, n: int) -> Any:
    return make_blobs(n, width, centers=12, cluster_std=2, random_state=7)[0]


def survey(n: int) -> pd.DataFrame:
    return pd.DataFrame(blobs(12, n) // 5).astype(str)


def baskets(n: int) -> Any:
    rng = np.random.default_rng(7)
    columns = (rng.integers(40, size=(n, 1)) * 100 + rng.zipf(1.4, (n, 25))) % 5000
    return csr_matrix((np.ones(25 * n), (np.arange(n).repeat(25), columns.ravel())), (n, 5000)) > 0


# name: (metric, the usual size, the data)
KINDS: dict[str, tuple[Any, int, Callable[[int], Any]]] = {
    "3-D": ("euclidean", 50_000, partial(blobs, 3)),
    "12-D manhattan": ("manhattan", 5000, partial(blobs, 12)),
    "6-D chebyshev": ("chebyshev", 5000, partial(blobs, 6)),
    "64-D": ("euclidean", 5000, partial(blobs, 64)),
    "256-D cosine": ("cosine", 3000, lambda n: blobs(256, n).astype(np.float32)),
    "places": ("great_circle", 50_000, lambda n: blobs(2, n) * 3),
    "survey": ("hamming", 5000, survey),
    "mixed": ("gower", 3000, lambda n: survey(n).assign(a=blobs(2, n)[:, 0], b=blobs(2, n)[:, 1])),
    "baskets": ("jaccard", 2000, baskets),
    "512 bits": ("tanimoto", 5000, lambda n: inputs.dense_bits(n, 512, 7)),
    "peptides": (
        "levenshtein",
        3000,
        lambda n: datasets.make_string_families(n, 30, 18, random_state=7)[0],
    ),
    "function": (math.dist, 2000, partial(blobs, 2)),
}


@cache
def data(kind: str, n: int) -> tuple[Any, Any]:
    return KINDS[kind][2](n), KINDS[kind][0]


def built_peer(X: Any, Q: Any, metric: Any, k: int = K) -> dict[str, Any]:
    """A peer's query alone, once its index is built."""
    workers = -1 if np.shape(Q)[0] > 1 else 1
    if callable(metric):
        return {"sklearn": partial(BallTree(X, metric=metric).query, Q, k)}
    if metric == "great_circle":
        tree = cKDTree(peers.unit_vectors(X))
        return {"scipy": lambda: tree.query(peers.unit_vectors(Q), k, workers=workers)}
    if metric in peers.MINKOWSKI and X.shape[1] <= 16:
        options = {"p": peers.MINKOWSKI[metric], "workers": workers}
        return {"scipy": partial(cKDTree(X).query, Q, k, **options)}
    return {} if metric in ("hamming", "gower") else peers.searches(X, Q, k, metric)


def query(X: Any, metric: Any, n_queries: int) -> Race:
    tree, Q = MVPTree(X, metric), X[:n_queries]
    return Race(partial(tree.query, Q, K), built_peer(X, Q, metric))


def query_radius(X: Any, metric: Any) -> Race:
    tree, Q = MVPTree(X, metric), X[:1000]
    radius, found = float(np.median(tree.query(Q, K)[0][:, -1])), {}
    if metric in peers.MINKOWSKI:
        options = {"p": peers.MINKOWSKI[metric], "workers": -1, "return_sorted": False}
        found["scipy"] = partial(cKDTree(X).query_ball_point, Q, radius, **options)
    return Race(partial(tree.query_radius, Q, radius), found)


def k_means(X: Any, method: str) -> Race:
    def side(estimator: type) -> Callable[[], Any]:
        model = estimator(12, random_state=0).fit(X)
        return partial(getattr(model, method), X)

    return Race(side(StreamingKMeans), {"sklearn": side(KMeans)})


def k_medians(X: Any, metric: Any) -> Race:
    found = {}
    if metric == "euclidean":
        found["OneBatchPAM"] = partial(peers.one_batch_pam, X, 12, 0)
    return Race(partial(StreamingKMedians(12, metric=metric, random_state=0).fit, X), found)


def command_line(n: int, width: int, arguments: str, model: str) -> Race:
    """Beside the same work in a script, which neither checks the file nor writes a result."""
    path, table = Path(FILES.name, "points.csv"), pd.DataFrame(blobs(width, n)).add_prefix("x")
    if "--id" in arguments:
        table["name"] = [f"n{row}" for row in range(n)]
    table.to_csv(path, index=False)
    rows = f"duckdb.read_csv({str(path)!r}).df().select_dtypes('number')"
    script = [sys.executable, "-c", f"import duckdb, snn_fast; snn_fast.{model}.fit({rows})"]
    command = [sys.executable, "-m", "snn_fast", *arguments.split(), path]
    run = partial(subprocess.run, check=True, capture_output=True)
    return Race(
        partial(run, [*command, "-o", path.with_name("out.csv")]),
        {"import, read and fit": partial(run, script)},
    )


def automatic(X: Any, metric: Any) -> Race:
    found = {}
    if metric in peers.MINKOWSKI and len(X) <= 5000:  # beyond which it takes minutes
        found["sklearn HDBSCAN"] = partial(HDBSCAN(metric=metric, n_jobs=-1, copy=True).fit, X)
    return Race(partial(SNN(metric=metric).fit, X), found)


def predict(X: Any, metric: Any) -> Race:
    """Beside a search for the nearest row. Every other row was fitted."""
    model, Q = SNN(metric=metric).fit(X[::2]), X[1:2000:2]
    model.predict(X[:1])
    return Race(partial(model.predict, Q), built_peer(X[::2], Q, metric, 1))


def graph(X: Any, metric: Any) -> Race:
    table = neighbor_table(X, K, metric=metric)
    return Race(table.graph, {"scipy": partial(peers.shared_counts, table.indptr, table.indices)})


ENTRIES: dict[str, Callable[[Any, Any], Race]] = {
    "table": lambda X, m: Race(
        partial(neighbor_table, X, K, metric=m, ties="first"), peers.searches(X, X, K + 1, m)
    ),
    "one query": partial(query, n_queries=1),
    "1,000 queries": partial(query, n_queries=1000),
    "query_radius": query_radius,
    "SNN": automatic,
    "SampledSNN": lambda X, m: Race(partial(SampledSNN(metric=m).fit, X)),
    "predict": predict,
    "sweep": lambda X, m: Race(neighbor_table(X, K, metric=m).sweep),
    "graph": graph,
    "k-medians": k_medians,
}


def cases() -> Iterator[Case]:
    for kind, (metric, usual, _) in KINDS.items():
        entries = dict(ENTRIES)
        for method in ("fit", "predict", "transform") if metric == "euclidean" else ():
            entries[f"k-means {method}"] = lambda X, _, method=method: k_means(X, method)
        for entry, race in entries.items():
            for n in (1000, usual, 10 * usual):
                yield Case(f"{entry}: {kind}, {n:,}", lambda r=race, k=kind, n=n: r(*data(k, n)))
    for job in [
        (2, "cluster", "SNN()"),
        (2, "cluster -k 10 -t 3 --id name", "SNN(10, 3)"),
        (8, "kmeans", "StreamingKMeans(random_state=0)"),
    ]:
        for n in (1000, 100_000, 1_000_000):
            yield Case(f"snn-fast {job[1]}: {n:,}", partial(command_line, n, *job), 1 / 1.25)


if __name__ == "__main__":
    report(cases(), __doc__)

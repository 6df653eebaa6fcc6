"""The speed of Leiden against igraph's, and the time and memory of `SNN()` on a million points.

To time another release on those points too, run this with its folder as SNN_FAST_BEFORE.
SNN_FAST_SCALE shrinks the inputs, to check that the script runs.
"""

import os
import random
import subprocess
import sys
from functools import partial
from typing import Any

import numpy as np
from racing import Case, Race, report
from scipy.sparse import triu

from snn_fast import SNN, datasets, neighbor_table

SCALE = float(os.environ.get("SNN_FAST_SCALE", "1"))
RESOLUTION = 0.8
PLANE = """
import footprint
from snn_fast import SNN, datasets

def set_up():
    X = datasets.make_three_discs({n})[0]
    SNN().fit(X[:2000])
    return lambda: SNN(progress=False).fit(X), lambda model: model.n_clusters_

runs = [footprint._measure(set_up, ()) for _ in range(5)]
print("{{:.2f}} s, {{:.0f}} MB, {{}} clusters".format(min(runs)[0], *runs[0][1:]))
"""


def cells(n: int) -> Any:
    """Thirty types of unequal sizes that touch, in 12 dimensions."""
    rng = np.random.default_rng(0)
    types = rng.choice(30, n, p=rng.dirichlet(np.ones(30)))
    return (1.3 * rng.normal(size=(30, 12))[types] + rng.normal(size=(n, 12))).astype(np.float32)


def plane(n: int) -> Any:
    return datasets.make_three_discs(n)[0]


def leiden(make: Any) -> Race:
    """Ours starts from the table, and so builds the graph too. igraph is given the graph."""
    import igraph

    table = neighbor_table(make(int(200_000 * SCALE)), 20)
    edges = triu(table.graph(prune=1 / 15, pairs="all"), format="coo")
    graph = igraph.Graph(len(table), np.column_stack([edges.row, edges.col]))
    graph.es["weight"] = edges.data.tolist()

    def theirs() -> Any:
        random.seed(0)
        return graph.community_leiden("modularity", "weight", resolution=RESOLUTION).membership

    def check(*answers: Any) -> str:
        ours, peers = (graph.modularity(labels, "weight", RESOLUTION) for labels in answers)
        return f"{ours / peers:.4f} of its modularity"

    return Race(lambda: SNN(resolution=RESOLUTION).fit_predict(table), {"igraph": theirs}, check)


def main() -> None:
    inputs = {"cells": cells, "plane": plane}
    report(
        [Case(f"leiden, {name}", partial(leiden, make), 3) for name, make in inputs.items()],
        __doc__,
    )
    n, here = int(1_000_000 * SCALE), os.path.dirname(os.path.abspath(__file__))
    paths = {"now": os.path.dirname(here), "before": os.environ.get("SNN_FAST_BEFORE")}
    for name, path in paths.items():
        if path:
            command = [sys.executable, "-c", PLANE.format(n=n)]
            environment = os.environ | {"PYTHONPATH": path}
            found = subprocess.check_output(command, cwd=here, env=environment, text=True)
            print(f"SNN() on {n:,} points in a plane, {name}: {found.strip()}")


if __name__ == "__main__":
    main()

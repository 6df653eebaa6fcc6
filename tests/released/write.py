"""Writes this folder's files. Run it here, with commit 4d2e68f and its tests on the path.

`models.pickle` and the joblib files hold the same dictionary of objects. `answers.pickle` has, for
each, some queries and what that commit answered.
"""

import os
import pickle
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from cases import case, rows_of

from snn_fast import (
    SNN,
    MVPTree,
    SampledSNN,
    StreamingKMeans,
    StreamingKMedians,
    neighbor_table,
)

KINDS = ["grid", "wide", "angles", "places", "answers", "table", "sparse", "sets", "words"]
KINDS += ["booleans", "objects"]
N_ROWS = 48


def fitted():
    for kind in KINDS:
        X, metric, _ = case(kind, N_ROWS)
        queries = rows_of(case(kind, N_ROWS, seed=1)[0], np.arange(6))
        yield f"snn {kind}", SNN(4, 1, metric=metric).fit(X), queries
        yield f"tree {kind}", MVPTree(X, metric), queries
        if kind in ("grid", "table", "sets", "words", "objects"):
            yield f"kmedians {kind}", StreamingKMedians(3, metric=metric).fit(X), queries
    X, _, D = case("plane", N_ROWS)
    queries = X[:9] + 0.3
    yield "automatic", SNN().fit(X, with_representatives=True), queries
    yield "ties first", SNN(4, 1, ties="first", max_distance=1.5).fit(X.round()), queries
    yield "on disk", SNN(4, 1, memory_limit=1).fit(np.tile(X, (24, 1))), queries
    yield "iterator", SNN(4, 1).fit(iter(np.split(X, 3))), queries
    yield "stream", SNN(4, 1).fit(partial(iter, np.split(X, 3))), queries
    yield "lost stream", SNN(4, 1).fit(lambda: iter([X])), None
    yield "precomputed", SNN(4, 1, metric="precomputed").fit(D), None
    yield "from a table", SNN(4, 1).fit(neighbor_table(X, 5)), None
    yield "sampled", SampledSNN(4, 1, partition_size=20).fit(X), None
    yield "kmeans", StreamingKMeans(3).fit(X), queries
    yield "table", neighbor_table(X.round(), 3), None
    yield "unfitted", SNN(7, metric="gower", metric_params={"weights": {"a": 2}}), None
    np.save("points.npy", X)
    os.utime("points.npy", ns=(0, 0))
    model = SNN(4, 1).fit("points.npy")
    model._fitted.data.path = Path("points.npy")  # so that any folder can hold it
    yield "npy", model, queries


def answers_of(model, queries):
    answers = {name: value for name, value in vars(model).items() if name.strip("_") + "_" == name}
    if isinstance(model, MVPTree):
        answers["query"] = model.query(queries, 3)
    elif queries is not None:
        answers["predict"] = model.predict(queries)
    if isinstance(model, SNN) and hasattr(model, "labels_"):
        answers["representative_indices_"] = model.representative_indices_
    return queries, answers


cases = list(fitted())
models = {name: model for name, model, _ in cases}
Path("models.pickle").write_bytes(pickle.dumps(models))
joblib.dump(models, "models.joblib")
joblib.dump(models, "models.joblib.gz")
models["table"].save("table.npz")
answers = {name: answers_of(model, queries) for name, model, queries in cases}
Path("answers.pickle").write_bytes(pickle.dumps(answers))

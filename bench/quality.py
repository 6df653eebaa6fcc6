"""How good `SNN()` is with no tuning, beside scikit-learn's HDBSCAN with its defaults.

The score is the adjusted Rand index over the rows that the reference does not call noise, where
each row that a method calls noise is a cluster of its own. Sets marked * were kept out of
the search for the rule's constants; docs/automatic.rst says how far.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import inputs
import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix

from snn_fast import SNN, ClusteringWarning, datasets


def singled_out(labels: Any) -> Any:
    return np.where(labels < 0, -1 - np.arange(len(labels)), labels)


def score(truth: Any, labels: Any) -> float:
    return adjusted_rand_score(truth[truth >= 0], singled_out(labels)[truth >= 0])


def pairwise_f1(truth: Any, labels: Any) -> float:
    (_, false), (missed, right) = pair_confusion_matrix(truth, singled_out(labels))
    return 2 * right / (2 * right + false + missed)


def sets() -> Iterator[tuple[str, str, bool, Any, Any, str]]:
    """The group, the name, whether it was set aside, the items, the truth and the metric."""
    for number, path in enumerate(sorted(inputs.public("shapes").glob("*.npz"))):
        yield (
            "shapes",
            path.stem,
            number % 3 == 1,
            *inputs.labelled(f"shapes/{path.stem}"),
            "euclidean",
        )
    for name in ("letter", "pendigits", "cell_lines_pca"):
        yield "vectors", name, name == "pendigits", *inputs.labelled(f"vectors/{name}"), "euclidean"
    X, y = inputs.fashion()
    yield "vectors", "fashion_8000", False, X[:8000], y[:8000].astype(int), "euclidean"
    for name in (
        "large_shapes/birch2",
        "large_shapes/worms_2",
        "vectors/covertype_15k",
        "vectors/shuttle",
    ):
        yield "unseen", name.partition("/")[2], True, *inputs.labelled(name), "euclidean"
    yield "other", "mushroom", False, *inputs.table("mushroom"), "hamming"
    yield "other", "house_votes", True, *inputs.table("house_votes_84"), "hamming"
    yield "other", "string_families", False, *datasets.make_string_families(), "levenshtein"


def hdbscan(X: Any, metric: str) -> Any:
    if metric == "hamming":
        X = X.apply(lambda column: column.factorize()[0])
    if metric == "levenshtein":
        X, metric = cdist(X, X, scorer=Levenshtein.distance, dtype=np.float64), "precomputed"
    return HDBSCAN(metric=metric, copy=True).fit_predict(X)


def main() -> None:
    warnings.simplefilter("ignore", ClusteringWarning)
    scores = pd.DataFrame(
        [
            (
                group,
                name + "*" * aside,
                aside,
                score(y, SNN(metric=metric).fit_predict(X)),
                score(y, hdbscan(X, metric)),
            )
            for group, name, aside, X, y, metric in sets()
        ],
        columns=["group", "set", "set_aside", "SNN", "HDBSCAN"],
    )
    print(scores.drop(columns="set_aside").round(3).to_string(index=False))
    for keys in (["group"], ["group", "set_aside"]):
        print(scores.groupby(keys)[["SNN", "HDBSCAN"]].mean().round(3))
    names, truth = datasets.make_typos(inputs.lines("place_names"))
    for options in ({}, {"n_neighbors": 10, "min_overlap": 0.5}):
        labels = SNN(max_distance=2, metric="levenshtein", **options).fit_predict(names)
        print(
            f"place names with typos, δ=2 {options}: pairwise F1 {pairwise_f1(truth, labels):.3f}"
        )
    molecules = inputs.rows("molecules/chembl_5thresh_morgan2_2048")
    labels = SNN(10, min_overlap=0.5, max_distance=0.6, metric="tanimoto").fit_predict(molecules)
    print(f"ChEMBL, δ=0.6: the largest cluster has {np.bincount(labels + 1)[1:].max()} molecules")


if __name__ == "__main__":
    main()

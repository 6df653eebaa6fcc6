"""How good `SNN()` is with no tuning, beside what its users would otherwise run.

The score is the adjusted Rand index over the rows that the reference does not call noise, where
each row that a method calls noise is a cluster of its own. Sets marked * were set aside while the
rule was made. A peer that is not installed is left out.
"""

import argparse
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import inputs
import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.sparse import triu
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix, roc_auc_score
from sklearn.neighbors import kneighbors_graph

from snn_fast import SNN, datasets

LABELLED_ASIDE = ("banking77", "bbc", "pbmc_facs")
SHAPES_IN_TESTS = ("fcps_chainlink", "fcps_lsun")  # which therefore could not stay aside


class Set(NamedTuple):
    name: str
    is_aside: bool
    X: Any
    truth: Any
    metric: str = "euclidean"


def singled_out(labels: Any) -> Any:
    return np.where(labels < 0, -1 - np.arange(len(labels)), labels)


def score(truth: Any, labels: Any) -> float:
    return adjusted_rand_score(truth[truth >= 0], singled_out(np.asarray(labels))[truth >= 0])


def pairwise_f1(truth: Any, labels: Any) -> float:
    (_, false), (missed, right) = pair_confusion_matrix(truth, singled_out(labels))
    return 2 * right / (2 * right + false + missed)


# The sets


def labelled() -> Iterator[Set]:
    for path in sorted(inputs.public("labelled").glob("*.npz")):
        with np.load(path) as archive:
            X, truth, metric = archive["X"].astype(np.float32), archive["y"], str(archive["metric"])
        yield Set(path.stem, path.stem in LABELLED_ASIDE, X, truth, metric)
    X, truth = inputs.fashion()
    yield Set("fashion_5000", False, X[60_000:65_000], truth[60_000:65_000].astype(int))


def shapes() -> Iterator[Set]:
    for number, path in enumerate(sorted(inputs.public("shapes").glob("*.npz"))):
        is_aside = number % 3 == 1 and path.stem not in SHAPES_IN_TESTS
        yield Set(path.stem, is_aside, *inputs.labelled(f"shapes/{path.stem}"))


def others() -> Iterator[Set]:
    for name in (
        *("vectors/letter", "vectors/pendigits", "vectors/cell_lines_pca"),
        *(
            "vectors/covertype_15k",
            "vectors/shuttle",
            "large_shapes/birch2",
            "large_shapes/worms_2",
        ),
    ):
        yield Set(name.partition("/")[2], False, *inputs.labelled(name))
    yield Set("mushroom", False, *inputs.table("mushroom"), "hamming")
    yield Set("house_votes", False, *inputs.table("house_votes_84"), "hamming")
    yield Set("string_families", False, *datasets.make_string_families(), "levenshtein")


# The peers, each with its usual settings


def scanpy(X: Any, metric: str) -> Any:
    import anndata
    import scanpy

    cells = anndata.AnnData(X)
    scanpy.pp.neighbors(cells, use_rep="X", metric=metric, transformer="sklearn")
    scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2, directed=False)
    return cells.obs["leiden"].astype(int).to_numpy()


def seurat(X: Any, metric: str) -> Any:
    """Its recipe: lists of 20 with their own points, Jaccard pruned at 1/15, resolution 0.8."""
    import igraph

    members = kneighbors_graph(X, 20, metric=metric, include_self=True)
    common = triu(members @ members.T, 1, format="coo")
    weights = common.data / (40 - common.data)
    kept = weights >= 1 / 15
    graph = igraph.Graph(len(X), np.column_stack([common.row[kept], common.col[kept]]))
    random.seed(0)
    return graph.community_leiden("modularity", weights[kept].tolist(), resolution=0.8).membership


def umap_hdbscan(X: Any, metric: str) -> Any:
    """As BERTopic sets them."""
    import hdbscan
    import umap

    layout = umap.UMAP(15, 5, metric=metric, min_dist=0, random_state=0).fit_transform(X)
    return hdbscan.HDBSCAN(10).fit_predict(layout)


def evoc(X: Any, metric: str) -> Any:
    """It knows only cosine distance."""
    import evoc

    return evoc.EVoC(random_state=0).fit_predict(X / np.linalg.norm(X, axis=1, keepdims=True))


def plain_hdbscan(X: Any, metric: str) -> Any:
    if metric == "hamming":
        X = X.apply(lambda column: column.factorize()[0])
    if metric == "levenshtein":
        X, metric = cdist(X, X, scorer=Levenshtein.distance, dtype=np.float64), "precomputed"
    return HDBSCAN(metric=metric, copy=True).fit_predict(X)


Peers = dict[str, Callable[[Any, str], Any]]
GROUPS: dict[str, tuple[Callable[[], Iterator[Set]], Peers]] = {
    "labelled": (
        labelled,
        {"Scanpy": scanpy, "Seurat": seurat, "UMAP+HDBSCAN": umap_hdbscan, "EVoC": evoc},
    ),
    "shapes": (shapes, {"HDBSCAN": plain_hdbscan}),
    "others": (others, {"HDBSCAN": plain_hdbscan}),
}


def stability(model: SNN, X: Any) -> float:
    """The agreement with a fit that lacks 1% of the rows, over three draws."""
    found = []
    for seed in range(3):
        kept = np.random.default_rng(seed).random(len(X)) >= 0.01
        again = SNN(metric=model.metric).fit_predict(X[kept])
        found.append(
            score(np.unique(singled_out(model.labels_[kept]), return_inverse=True)[1], again)
        )
    return float(np.mean(found))


def scores_of(data: Set, peers: Peers, in_depth: bool) -> dict[str, float]:
    model = SNN(metric=data.metric).fit(data.X)
    scores = {"SNN": score(data.truth, model.labels_)}
    if in_depth:
        scores["best level"] = max(score(data.truth, model.cut(n)) for n in model.levels_)
        scores["n_clusters"] = score(data.truth, model.cut(len(set(data.truth) - {-1})))
        scores["stability"] = stability(model, data.X)
        leiden = SNN(metric=data.metric, resolution=0.8)
        scores["resolution"] = score(data.truth, leiden.fit_predict(data.X))
    for name, peer in peers.items():
        with suppress(ImportError):
            scores[name] = score(data.truth, peer(data.X, data.metric))
    return scores


def report(group: str, with_peers: bool) -> None:
    sets, peers = GROUPS[group]
    rows = {
        data.name + "*" * data.is_aside: scores_of(
            data, peers if with_peers else {}, sets is labelled
        )
        for data in sets()
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    is_aside = table.index.str.endswith("*")
    means = {"mean": table, "mean, tuned on": table[~is_aside], "mean, set aside": table[is_aside]}
    for name, some in means.items() if is_aside.any() else [("mean", table)]:
        rows[name] = some.mean().to_dict()
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string(), end="\n\n", flush=True)


def report_the_rest() -> None:
    adult = inputs.table("adult_test")[0]
    print(f"adult: stability {stability(SNN(metric='gower').fit(adult), adult):.3f}")
    with np.load(inputs.public("labelled/clinc150.npz")) as archive:
        queries, strays = archive["X"], archive["outliers"]
    found = SNN(metric="cosine").fit(np.vstack([queries, strays])).outlier_scores_
    is_stray = np.arange(len(found)) >= len(queries)
    print(f"CLINC's out-of-scope queries: AUC {roc_auc_score(is_stray, found):.3f}")

    names, truth = datasets.make_typos(inputs.lines("place_names"))
    for options in ({}, {"n_neighbors": 10, "min_overlap": 0.5}):
        labels = SNN(max_distance=2, metric="levenshtein", **options).fit_predict(names)
        print(
            f"place names with typos, δ=2 {options}: pairwise F1 {pairwise_f1(truth, labels):.3f}"
        )
    molecules = inputs.rows("molecules/chembl_5thresh_morgan2_2048")
    labels = SNN(10, min_overlap=0.5, max_distance=0.6, metric="tanimoto").fit_predict(molecules)
    print(f"ChEMBL, δ=0.6: the largest cluster has {np.bincount(labels + 1)[1:].max()} molecules")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", nargs="?", choices=[*GROUPS, "rest"], help="run only this")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for group in GROUPS:
        if options.group in (None, group):
            report(group, not options.alone)
    if options.group in (None, "rest"):
        report_the_rest()


if __name__ == "__main__":
    main()

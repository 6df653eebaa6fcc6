"""Searches, k-means and k-medians beside the fastest peers, with the ratios that we aim for."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import peers
from racing import Case, Race, report
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from snn_fast import SNN, StreamingKMeans, StreamingKMedians, datasets, neighbor_table

Maker = Callable[[], Any]
FILES = tempfile.TemporaryDirectory()

# name: (data, metric, target)
SEARCHES: dict[str, tuple[Maker, str, float]] = {
    "shuttle": (partial(inputs.rows, "vectors/shuttle"), "euclidean", 2),
    "letter": (partial(inputs.rows, "vectors/letter"), "euclidean", 2),
    "Fashion-MNIST 50": (inputs.fashion_components, "euclidean", 3),
    "Fashion-MNIST 784": (lambda: inputs.fashion()[0][:30_000], "euclidean", 4),
    "places": (partial(inputs.rows, "geo/cities500"), "great_circle", 2),
    "HIV": (partial(inputs.rows, "molecules/hiv_morgan2_2048"), "tanimoto", 4),
    "surnames": (partial(inputs.lines, "surnames"), "levenshtein", 8),
    **{f"noise {d}": (partial(inputs.gaussian, 20_000, d), "euclidean", 1) for d in (8, 32, 128)},
    "noise 32 float64": (partial(inputs.gaussian, 20_000, 32, np.float64), "euclidean", 1),
    "noise 128 cosine": (partial(inputs.gaussian, 20_000, 128), "cosine", 1),
    "noise 32 manhattan": (partial(inputs.gaussian, 20_000, 32), "manhattan", 1),
    **{
        f"dense {w} bits": (partial(inputs.dense_bits, 30_000, w), "tanimoto", 1)
        for w in (166, 1021)
    },
    "place names": (lambda: inputs.lines("place_names")[::8], "levenshtein", 1),
    "300 characters": (lambda: datasets.make_string_families(2000, 20, 300)[0], "levenshtein", 1),
    "mushroom": (lambda: inputs.table("mushroom")[0], "hamming", 1),
    "adult": (lambda: inputs.table("adult_test")[0], "gower", 1),
}


def same_distances(ours: Any, theirs: Any) -> str:
    """Of the first rows, less the column in which a peer finds each row itself."""
    ours = ours.distances.reshape(len(ours), -1)[:20]
    same = np.allclose(ours, theirs[:20, 1:], rtol=1e-3, atol=1e-5)
    return "same distances" if same else "DIFFERENT DISTANCES"


def search(make: Maker, metric: str, k: int = 20) -> Race:
    X = make()
    ours = partial(neighbor_table, X, k, metric=metric, ties="first")
    return Race(
        ours, peers.searches(X, X, k + 1, metric), None if metric == "tanimoto" else same_distances
    )


def probe(make: Maker, metric: str) -> Race:
    table = partial(neighbor_table, make(), 20, metric=metric, ties="first")
    routes = {route: partial(table, algorithm=route) for route in ("tree", "scan")}
    return Race(table, dict(routes), lambda ours, _: f"chose {ours.algorithm}")


def whole_fit(make: Maker, metric: str) -> Race:
    X = make()
    table = partial(neighbor_table, X, 20, metric=metric, ties="first")
    return Race(lambda: SNN(20, 6, metric=metric).fit(X), {"our table": table})


def bounded(name: str, max_distance: float) -> Race:
    make, metric, _ = SEARCHES[name]
    table = partial(neighbor_table, make(), 20, metric=metric)
    return Race(partial(table, max_distance=max_distance), {"ours, unbounded": table})


def automatic(make: Maker, metric: str = "euclidean") -> Race:
    X = make()
    return Race(
        lambda: SNN(metric=metric).fit(X), {"SNN(30, 9)": lambda: SNN(30, 9, metric=metric).fit(X)}
    )


def blobs(n: int, width: int, k: int) -> Any:
    return make_blobs(n, width, centers=k // 4, cluster_std=4, random_state=0)[0].astype(np.float32)


def lloyd(make: Maker, k: int, max_iter: int) -> Race:
    X, path = make(), Path(FILES.name, "rows.npy")
    np.save(path, X)
    start = X[np.random.default_rng(0).choice(len(X), k, replace=False)]
    return Race(
        lambda: StreamingKMeans(k, init=start, max_iter=max_iter).fit(path).inertia_,
        peers.lloyds(X, start, max_iter),
        lambda ours, theirs: f"inertia {ours / theirs:.4f} of scikit-learn's",
    )


def defaults(make: Maker, k: int) -> Race:
    """Ten seeds, timed together."""
    X = make()

    def median_inertia(estimator: type) -> float:
        return float(
            np.median([estimator(k, random_state=seed).fit(X).inertia_ for seed in range(10)])
        )

    return Race(
        partial(median_inertia, StreamingKMeans),
        {"sklearn": partial(median_inertia, KMeans)},
        lambda ours, theirs: f"median inertia {ours / theirs:.4f} of theirs",
    )


def medians_of_letter() -> Race:
    X = inputs.rows("vectors/letter").astype(np.float32)

    def cost(found: list[Any]) -> float:
        return float(np.median([cdist(X, X[medoids]).min(axis=1).sum() for medoids in found]))

    return Race(
        lambda: [
            StreamingKMedians(26, random_state=seed).fit(X).medoid_indices_ for seed in range(5)
        ],
        {"OneBatchPAM": lambda: [peers.one_batch_pam(X, 26, seed) for seed in range(5)]},
        lambda ours, theirs: f"median cost of five seeds {cost(ours) / cost(theirs):.4f} of theirs",
    )


def medians(make: Maker, metric: str, k: int = 20) -> Race:
    X = make()
    return Race(
        lambda: StreamingKMedians(k, metric=metric, random_state=0).fit(X).inertia_,
        {"FasterPAM": partial(peers.faster_pam, X, k, metric)},
        lambda ours, theirs: f"cost {ours / theirs:.4f} of theirs",
    )


def cases() -> Iterator[Case]:
    for name, (make, metric, target) in SEARCHES.items():
        yield Case(f"table: {name}", partial(search, make, metric), target)
    for name in ("shuttle", "noise 32", "HIV"):
        for k in (5, 100):
            yield Case(f"table: {name}, k={k}", partial(search, *SEARCHES[name][:2], k))
    for name, (make, metric, _) in SEARCHES.items():
        yield Case(f"probe: {name}", partial(probe, make, metric), 1 / 1.3)
    for name, (make, metric, _) in list(SEARCHES.items())[:7]:
        yield Case(f"whole fit: {name}", partial(whole_fit, make, metric), 0.5)
    yield Case("bounded: surnames within 1", partial(bounded, "surnames", 1), 2)
    yield Case("bounded: HIV within 0.3", partial(bounded, "HIV", 0.3), 2)
    yield Case(
        "automatic: three discs",
        partial(automatic, lambda: datasets.make_three_discs(10**6)[0]),
        1 / 1.5,
    )
    for name in ("letter", "HIV"):
        yield Case(f"automatic: {name}", partial(automatic, *SEARCHES[name][:2]), 1 / 1.5)
    for n, width, k, target in [
        (2_000_000, 3, 16, 4),
        (1_000_000, 16, 64, 3),
        (200_000, 128, 256, 2),
    ]:
        yield Case(
            f"k-means: {n:,} x {width}, k={k}",
            partial(lloyd, partial(blobs, n, width, k), k, 30),
            target,
        )
    yield Case(
        "k-means: Fashion-MNIST, k=100", partial(lloyd, lambda: inputs.fashion()[0], 100, 300), 2
    )
    for n, width, k in [
        (1000, 2, 8),
        (1000, 20, 8),
        (10_000, 10, 8),
        (100_000, 3, 16),
        (100_000, 32, 64),
    ]:
        yield Case(
            f"k-means defaults: {n:,} x {width}, k={k}",
            partial(defaults, partial(blobs, n, width, 4 * k), k),
        )
    for name, k in (("letter", 26), ("shuttle", 7)):
        yield Case(f"k-means defaults: {name}", partial(defaults, SEARCHES[name][0], k))
    yield Case("k-medians: letter", medians_of_letter, 2)
    for name in ("surnames", "HIV"):
        make, metric, _ = SEARCHES[name]
        yield Case(
            f"k-medians: 10,000 of {name}",
            partial(medians, lambda make=make: make()[:10_000], metric),
        )


if __name__ == "__main__":
    report(cases(), __doc__)

"""Other libraries' ways to do each job, at their best settings. Any not installed is left out."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from racing import Side
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy.sparse import csr_matrix, identity
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.neighbors import BallTree, NearestNeighbors

MINKOWSKI = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
# Each search gives, for every query, its sorted distances to the k nearest items.


def kd_tree(X: Any, Q: Any, k: int, metric: str) -> Any:
    tree = cKDTree(X, balanced_tree=False, compact_nodes=False)
    return tree.query(Q, k, p=MINKOWSKI[metric], workers=-1)[0]


def quitefastmst(X: Any, k: int) -> Any:
    from quitefastmst import knn_euclid

    return np.pad(
        knn_euclid(np.ascontiguousarray(X, np.result_type(X, np.float32)), k - 1)[0],
        ((0, 0), (1, 0)),
    )


def faiss_flat(X: Any, Q: Any, k: int, metric: str) -> Any:
    import faiss

    X, Q = (np.array(rows, np.float32) for rows in (X, Q))
    if metric == "cosine":
        faiss.normalize_L2(X)
        faiss.normalize_L2(Q)
    kind = {"euclidean": "L2", "cosine": "INNER_PRODUCT", "manhattan": "L1", "chebyshev": "Linf"}
    found = faiss.knn(Q, X, k, getattr(faiss, f"METRIC_{kind[metric]}"))[0]
    return {"euclidean": np.sqrt(found.clip(0)), "cosine": 1 - found}.get(metric, found)


def faiss_binary(X: Any, Q: Any, k: int) -> Any:
    """Hamming's distance: the nearest thing that faiss has, and cheaper than Tanimoto's."""
    import faiss

    X, Q = (np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))) for rows in (X, Q))
    index = faiss.IndexBinaryFlat(8 * X.shape[1])
    index.add(X)
    return index.search(Q, k)[0]


def scikit_learn(X: Any, Q: Any, k: int, metric: str) -> Any:
    return NearestNeighbors(n_neighbors=k, metric=metric, n_jobs=-1).fit(X).kneighbors(Q)[0]


def rapidfuzz(X: Any, Q: Any, k: int, cutoff: int | None = None) -> Any:
    """Every distance, in blocks. Selection is not timed, so only a few rows are sorted."""
    options = {"scorer": Levenshtein.distance, "workers": -1, "score_cutoff": cutoff}
    dtype = np.uint8 if max(map(len, X)) < 256 else np.uint16
    for start in reversed(range(0, len(Q), 2000)):
        block = process.cdist(Q[start : start + 2000], X, dtype=dtype, **options)
    return np.sort(block[:20])[:, :k]


def unit_vectors(degrees: Any) -> Any:
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def on_unit_vectors(search: Callable[[Any, Any], Any], X: Any, Q: Any) -> Any:
    points = unit_vectors(X)
    chords = search(points, points if Q is X else unit_vectors(Q))
    return 2 * 6371.0088 * np.arcsin(chords[:20] / 2)


def one_hot(table: Any, scale: float = 1) -> Any:
    codes = [column.factorize(use_na_sentinel=False)[0] for _, column in table.items()]
    return np.hstack([np.eye(code.max() + 1, dtype=np.float32)[code] * scale for code in codes])


def gower_as_manhattan(X: Any, k: int) -> Any:
    numbers = X.select_dtypes("number")
    rows = np.hstack(
        [(numbers / (numbers.max() - numbers.min())), one_hot(X.drop(columns=numbers.columns), 0.5)]
    )
    return faiss_flat(rows, rows, k, "manhattan") / X.shape[1]


def hamming_as_bits(X: Any, k: int) -> Any:
    bits = np.packbits(one_hot(X) > 0, axis=1)
    return faiss_binary(bits, bits, k) / 2 / X.shape[1]


def searches(X: Any, Q: Any, k: int, metric: Any) -> dict[str, Side]:
    """The peers that stand a chance at this. Where `Q` is `X`, k counts each row itself."""
    found: dict[str, Side] = {}
    if callable(metric):
        found["sklearn"] = lambda: BallTree(X, metric=metric).query(Q, k)[0]
    elif metric == "levenshtein":
        found["rapidfuzz"] = partial(rapidfuzz, X, Q, k)
    elif metric == "tanimoto":
        found["faiss"] = partial(faiss_binary, X, Q, k)
    elif metric in ("hamming", "gower"):
        found["faiss"] = partial(
            hamming_as_bits if metric == "hamming" else gower_as_manhattan, X, k
        )
    elif metric == "great_circle":
        found["scipy"] = partial(on_unit_vectors, partial(kd_tree, k=k, metric="euclidean"), X, Q)
        if Q is X:
            found["quitefastmst"] = partial(on_unit_vectors, lambda X, _: quitefastmst(X, k), X, X)
    elif metric == "jaccard":
        found["scipy"] = partial(sparse_products, X, Q, k)
    else:
        if X.shape[1] <= 16 and metric in MINKOWSKI:
            found["scipy"] = partial(kd_tree, X, Q, k, metric)
        if X.shape[1] <= 16 and metric == "euclidean" and Q is X:
            found["quitefastmst"] = partial(quitefastmst, X, k)
        if X.shape[1] > 4 or metric == "cosine":
            found["faiss"] = partial(faiss_flat, X, Q, k, metric)
        if X.shape[1] > 16 and metric == "euclidean":
            found["sklearn"] = partial(scikit_learn, X, Q, k, metric)
    return {name: side for name, side in found.items() if find_spec(name)}


def sparse_products(X: Any, Q: Any, k: int) -> Any:
    X, Q = X.astype(np.float32), Q.astype(np.float32)
    for start in reversed(range(0, Q.shape[0], 500)):
        both = (Q[start : start + 500] @ X.T).toarray()
        distances = 1 - both / (Q[start : start + 500].getnnz(1)[:, None] + X.getnnz(1) - both)
        nearest = np.partition(distances, k - 1)[:, :k]
    return np.sort(nearest)


def shared_counts(indptr: Any, indices: Any) -> Any:
    """For each two points of which one lists the other."""
    n = len(indptr) - 1
    listed = csr_matrix((np.ones(len(indices), np.float32), indices, indptr), (n, n))
    members = listed + identity(n, np.float32, "csr")
    return (members @ members.T).multiply((listed + listed.T) > 0)


def lloyds(X: Any, start: Any, max_iter: int) -> dict[str, Side]:
    """Each gives the inertia after the same moves from the same centres."""
    options = {"n_clusters": len(start), "init": start, "max_iter": max_iter, "tol": 0}
    found: dict[str, Side] = {
        "sklearn": lambda: KMeans(**options).fit(X).inertia_,
        "sklearn elkan": lambda: KMeans(algorithm="elkan", **options).fit(X).inertia_,
    }
    if find_spec("sklearnex"):
        from sklearnex.cluster import KMeans as OneDal

        found["oneDAL"] = lambda: OneDal(**options).fit(X).inertia_
    return found


def faster_pam(X: Any, k: int, metric: str) -> float:
    """With its matrix. Gives the cost."""
    from kmedoids import fasterpam

    if metric == "levenshtein":
        matrix = process.cdist(X, X, scorer=Levenshtein.distance, workers=-1, dtype=np.float32)
    elif metric == "tanimoto":
        bits = np.unpackbits(X, axis=1).astype(np.float32)
        both, sizes = bits @ bits.T, bits.sum(axis=1)
        matrix = 1 - both / (sizes[:, None] + sizes - both).clip(1)
    else:
        matrix = cdist(X, X, metric).astype(np.float32)
    return fasterpam(matrix, k, random_state=0).loss


def one_batch_pam(X: Any, k: int, seed: int) -> Any:
    from onebatch import OneBatchPAM

    return OneBatchPAM(k, random_state=seed).fit(X).medoid_indices_

"""Small seeded data sets for every metric, with ties and repeats, and their distances."""

import math
from functools import cache

import numpy as np
import pandas as pd
from reference import edit_distance
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from snn_fast.metrics import make_metric
from snn_fast.runtime.threads import Workers


def blobs(rng, n, width):
    return rng.normal(size=(n, width)) + 4 * rng.normal(size=(4, width))[rng.integers(4, size=n)]


def near_copies(rng, n, width, density, flips):
    parents = rng.random((12, width)) < density
    return parents[rng.integers(12, size=n)] ^ (rng.random((n, width)) < flips)


def places(rng, n):
    return np.c_[rng.uniform(-90, 90, n), rng.uniform(-180, 180, n)] * rng.choice([1, 0.01], (n, 1))


def words(rng, n, longest, alphabet="abcé😀"):
    return ["".join(rng.choice(list(alphabet), rng.integers(longest + 1))) for _ in range(n)]


def mutated(rng, n, longest, alphabet, most_edits):
    """Families of strings, each a few random edits from its parent."""
    parents, found = words(rng, n // 5, longest, alphabet), []
    for parent in rng.integers(len(parents), size=n):
        letters = list(parents[parent])
        for _ in range(rng.integers(most_edits + 1)):
            place, new = rng.integers(len(letters) + 1), alphabet[rng.integers(len(alphabet))]
            old = letters[place : place + 2]
            choices = [[new, *old], old[1:], [new, *old[1:]], old[::-1]]
            letters[place : place + 2] = choices[rng.integers(4)]
        found.append("".join(letters))
    return found


def mixed_table(rng, n):
    return pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.integers(9, size=n)),
            "weight": rng.normal(size=n).round(1),
            "colour": rng.choice(np.array(["red", "green", None], object), n),
            "kind": pd.Categorical(rng.integers(3, size=n)),
            "flag": rng.random(n) < 0.5,
        }
    )


def gower(table):
    total = 0
    for name, column in table.items():
        missing = column.isna().to_numpy()
        if name in ("size", "weight"):
            values = column.to_numpy()
            gaps = np.abs(values[:, None] - values) / (column.max() - column.min())
        else:
            codes = column.factorize()[0]
            gaps = codes[:, None] != codes
        total = total + np.where(missing[:, None] | missing, missing[:, None] != missing, gaps)
    return total / table.shape[1]


def set_distance(a, b):
    return len(a ^ b) / max(len(a | b), 1)


def every_pair(function):
    return lambda X: np.array([[function(a, b) for b in X] for a in X], float)


def by_scipy(name, convert=np.asarray):
    return lambda X: cdist(convert(X), convert(X), name)


def grid(rng, n, width, size):
    return rng.integers(size, size=(n, width))


# name: (metric, data from a generator and a size, distances by other means)
CASES = {
    "plane": ("euclidean", lambda r, n: blobs(r, n, 2), by_scipy("euclidean")),
    "grid": ("euclidean", lambda r, n: grid(r, n, 2, 18), by_scipy("euclidean")),
    "line": ("euclidean", lambda r, n: grid(r, n, 1, 200), by_scipy("euclidean")),
    "wide": ("euclidean", lambda r, n: blobs(r, n, 37).astype("f4"), by_scipy("euclidean")),
    "cube": ("manhattan", lambda r, n: grid(r, n, 9, 2), by_scipy("cityblock")),
    "blocks": ("manhattan", lambda r, n: blobs(r, n, 3), by_scipy("cityblock")),
    "kings": ("chebyshev", lambda r, n: grid(r, n, 6, 3), by_scipy("chebyshev")),
    "angles": ("cosine", lambda r, n: blobs(r, n, 20), by_scipy("cosine")),
    "directions": ("cosine", lambda r, n: grid(r, n, 3, 5) + 1, by_scipy("cosine")),
    "places": ("great_circle", places, lambda X: 6371.0088 * haversine_distances(np.radians(X))),
    "radians": ("haversine", lambda r, n: np.radians(places(r, n)), haversine_distances),
    "answers": ("hamming", lambda r, n: grid(r, n, 7, 3), by_scipy("hamming")),
    "table": ("gower", mixed_table, gower),
    "booleans": ("jaccard", lambda r, n: near_copies(r, n, 70, 0.5, 0.03), by_scipy("jaccard")),
    "sparse": (
        "jaccard",
        lambda r, n: csr_matrix(r.random((n, 60)) < 0.04),
        by_scipy("jaccard", lambda X: X.toarray()),
    ),
    "sets": (
        "jaccard",
        lambda r, n: [set(word) for word in words(r, n, 9, "abcdefghijklmn")],
        every_pair(set_distance),
    ),
    "fingerprints": (
        "tanimoto",
        lambda r, n: np.packbits(near_copies(r, n, 1021, 0.02, 0.002), axis=1),
        by_scipy("jaccard", lambda X: np.unpackbits(X, axis=1).astype(bool)),
    ),
    "words": ("levenshtein", lambda r, n: words(r, n, 6), every_pair(edit_distance)),
    "phrases": ("levenshtein", lambda r, n: words(r, n, 40, "ab"), every_pair(edit_distance)),
    "objects": (math.dist, lambda r, n: list(map(tuple, grid(r, n, 2, 25))), every_pair(math.dist)),
}


def all_distances(X, metric):
    """The library's own float64 for every pair, with no search. Ties hang on its last digit."""
    made = make_metric(metric, None)
    made.learn(lambda: [X])
    items = made.encode(X, 0)
    space = made.space(items)
    prepared, out = space.prepare(items, Workers()), np.empty((len(items), len(items)))
    space.measure(prepared, prepared).pairwise(out)
    return out


@cache
def case(name, n=300, seed=0):
    """The data, the metric and the matrix of distances."""
    metric, make, _ = CASES[name]
    X = make(np.random.default_rng(seed), n)
    return X, metric, all_distances(X, metric)


def rows_of(X, rows):
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def lists_of(table):
    return [part.tolist() for part in np.split(table.indices, table.indptr[1:-1])]


def random_rule(rng, D):
    k = int(rng.choice([2, 5, 9, 16]))
    return k, int(rng.integers(k)), {
        "max_distance": rng.choice([None, np.quantile(D, 0.03), np.quantile(D, 0.2)]),
        "min_cluster_size": int(rng.choice([1, 2, 6])),
        "min_overlap": float(rng.choice([0, 0, 0.3, 0.5])),
        "min_links": int(rng.choice([0, 0, 2, k // 2 + 1])),
        "ties": str(rng.choice(["keep", "keep", "first"])),
    }  # fmt: skip


def two_blobs():
    rng = np.random.default_rng(0)
    return np.vstack([rng.normal(size=(200, 2)), rng.normal(size=(300, 2)) + 30])

"""What the pictures show."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from snn_fast import SNN, datasets, neighbor_table, plot

rng = np.random.default_rng(0)
GROUPS = np.arange(240) % 8
WIDE = rng.normal(size=(240, 40)) + 8 * np.eye(40)[GROUPS]
BITS = (rng.random((8, 512)) < 0.1)[GROUPS] | (rng.random((240, 512)) < 0.03)


def drawn(X, labels, **options):
    ax = plot.clusters(X, labels, ax=Figure().subplots(), **options)
    return ax, np.asarray(ax.collections[1].get_offsets())


@pytest.mark.parametrize(
    ("X", "labels", "metric"),
    [
        (WIDE, GROUPS, "euclidean"),
        (np.packbits(BITS, axis=1), GROUPS, "tanimoto"),
        (*datasets.make_string_families(200, 5, 30), "levenshtein"),
        (neighbor_table(WIDE, 15), GROUPS, "euclidean"),
        (cdist(WIDE, WIDE), GROUPS, "precomputed"),
    ],
    ids=["wide", "fingerprints", "strings", "table", "precomputed"],
)
def test_separate_clusters_look_separate_even_when_the_labels_are_ignored(X, labels, metric):
    ax, points = drawn(X, labels, metric=metric, separate=False)
    nearest = np.argsort(cdist(points, points), axis=1)[:, 1:6]
    assert (labels[nearest] == labels[:, None]).mean() > 0.98
    for name in ax.texts:
        assert labels[cdist([name.xy], points).argmin()] == int(name.get_text())
    assert len(ax.texts) == labels.max() + 1


def test_clusters_that_touch_are_drawn_apart_only_if_asked():
    X = rng.normal(size=(300, 6))
    labels = X[:, :3].argmax(axis=1)
    shares = []
    for separate in (False, True):
        ax, points = drawn(X, labels, separate=separate)
        nearest = np.argsort(cdist(points, points), axis=1)[:, 1:6]
        shares.append((labels[nearest] == labels[:, None]).mean())
        assert ("weakened" in ax.get_xlabel()) == separate
    assert shares[0] < 0.95 < shares[1]


def test_places_are_drawn_as_a_map():
    places = pd.DataFrame({"lon": [2.0, 3.0], "lat": [48.0, 49.0]})
    ax, points = drawn(places, np.array([0, 0]), metric="great_circle")
    assert (points.tolist(), ax.get_xlabel()) == ([[2, 48], [3, 49]], "longitude")


@pytest.mark.parametrize("words", [["a"], ["a", "a", "a"], ["a", "b", "cd", "efg", "hi"]])
def test_a_few_rows_of_noise(words):
    ax, _ = drawn(words, np.full(len(words), -1), metric="levenshtein")
    assert np.isfinite(ax.collections[0].get_offsets()).sum() == 2 * len(words)


@pytest.mark.parametrize(("n_groups", "n_clusters"), [(8, None), (8, 3), (70, None)])
def test_a_dendrograms_branches_hold_every_clustered_row(n_groups, n_clusters):
    X = rng.normal(size=(40 * n_groups, 2))
    X[:, 0] += 20 * (np.arange(len(X)) % n_groups)
    model = SNN(n_clusters=n_clusters).fit(X)
    ax = plot.hierarchy(model, Figure().subplots())
    names = [label.get_text().replace(",", "").split() for label in ax.get_yticklabels()]
    assert 1 < len(names) <= 48
    assert sum(int(name[0]) for name in names) == np.count_nonzero(model.labels_ >= 0)
    rows, n_unnamed = Counter(), 0
    for size, _, first, second in names:
        if first == "cluster":
            rows[int(second)] += int(size)
        else:
            n_unnamed += int(first)
    assert len(rows) + n_unnamed == model.n_clusters_
    assert all(size == np.count_nonzero(model.labels_ == label) for label, size in rows.items())


def test_a_model_without_branches():
    assert plot.hierarchy(SNN().fit([[0.0], [1.0]]), Figure().subplots()).texts
    with pytest.raises(ValueError, match="no hierarchy"):
        plot.hierarchy(SNN(5, 1).fit(WIDE))

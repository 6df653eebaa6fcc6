"""Probabilities, outlier scores and `assign_noise`, under every method."""

import numpy as np
import pytest
from reference import same_partition
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from snn_fast import SNN
from snn_fast.datasets import make_three_discs

METHODS = [{}, {"n_clusters": 5}, {"resolution": 0.5}, {"n_neighbors": 20, "min_shared": 4}]


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("width", [2, 30])
def test_strays_score_highest(options, width):
    rng = np.random.default_rng(0)
    centers = 6 * rng.normal(size=(5, width))
    members = centers[rng.integers(5, size=1500)] + rng.normal(size=(1500, width))
    model = SNN(**options).fit(np.vstack([members, 25 * rng.normal(size=(30, width))]))
    assert roc_auc_score(np.arange(1530) >= 1500, model.outlier_scores_) > 0.95
    for scores in (model.probabilities_, model.outlier_scores_):
        assert scores.shape == (1530,)
        assert 0 <= scores.min() <= scores.max() <= 1
    assert not model.probabilities_[model.labels_ < 0].any()
    assert np.median(model.probabilities_[:1500]) > 0.7 > np.median(model.probabilities_[1500:])


@pytest.mark.parametrize("options", [*METHODS, {"max_distance": 0.2}, {"min_links": 12}])
def test_assign_noise_labels_every_row_and_moves_no_other(options):
    X = make_three_discs(2000)[0]
    plain, model = SNN(**options).fit(X), SNN(assign_noise=True, **options).fit(X)
    kept = plain.labels_ >= 0
    assert model.labels_.min() == 0
    assert same_partition(model.labels_[kept], plain.labels_[kept])
    assert not model.probabilities_[~kept].any()
    assert np.array_equal(model.predict(X), model.labels_)
    if "resolution" not in options:
        on_disk = SNN(assign_noise=True, memory_limit="1MB", **options)
        assert np.array_equal(on_disk.fit_predict(X), model.labels_)


def test_beside_a_threshold_noise_joins_its_nearest_listed_member():
    X = make_three_discs(1000)[0]
    plain = SNN(12, 6, min_cluster_size=10).fit_predict(X)
    labels = SNN(12, 6, min_cluster_size=10, assign_noise=True).fit_predict(X)
    listed = np.argsort(cdist(X, X), axis=1)[:, 1:13]
    rows = np.flatnonzero((plain < 0) & (plain[listed] >= 0).any(axis=1))
    nearest = listed[rows, (plain[listed[rows]] >= 0).argmax(axis=1)]
    assert len(rows) > 10
    assert np.array_equal(labels[rows], labels[nearest])

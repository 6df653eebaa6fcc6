"""Bits in two forms give the right distance, or an error that names the ambiguity."""

import numpy as np
import pytest
from cases import near_copies
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from snn_fast import SNN, MVPTree, SampledSNN, StreamingKMedians, neighbor_table

BITS = near_copies(np.random.default_rng(0), 80, 165, 0.2, 0.02)
DISTANCES = cdist(BITS, BITS, "jaccard")
FITS = [
    lambda X, metric: SNN(metric=metric).fit(X),
    lambda X, metric: SampledSNN(metric=metric).fit(X),
    lambda X, metric: StreamingKMedians(2, metric=metric).fit(X),
    lambda X, metric: neighbor_table(X, 2, metric=metric),
    MVPTree,
]


@pytest.fixture
def fps(tmp_path):
    lines = [f"{row.tobytes().hex()}\tid" for row in np.packbits(BITS, 1, "little")]
    (tmp_path / "bits.fps").write_text("\n".join(["#FPS1", *lines, ""]))
    return tmp_path / "bits.fps"


def assert_right(X, Q, **params):
    options = {"metric": "tanimoto", "metric_params": params}
    np.testing.assert_allclose(MVPTree(X, **options).query(Q, 80)[0], np.sort(DISTANCES))
    model = StreamingKMedians(3, random_state=0, **options).fit(X)
    expected = DISTANCES[:, model.medoid_indices_]
    np.testing.assert_allclose(model.transform(Q), expected)
    np.testing.assert_allclose(
        model.transform(model.cluster_centers_), expected[model.medoid_indices_]
    )


@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_forms_mix_once_the_order_is_known(bitorder, fps):
    packed = np.packbits(BITS, 1, bitorder)
    for other in (BITS, BITS.astype(int), fps):
        assert_right(packed, other, bitorder=bitorder)
        assert_right(other, packed, bitorder=bitorder)


def test_forms_that_need_no_word_on_the_order(fps):
    assert_right(np.packbits(BITS, 1), np.packbits(BITS, 1))
    assert_right(fps, BITS)
    assert_right(BITS, fps)
    assert_right(BITS, BITS.astype(np.uint8))
    assert_right(BITS.astype(np.uint8), BITS.astype(np.uint8))


def test_an_unknown_order_is_an_error(fps):
    packed = np.packbits(BITS, 1)
    for other in (BITS, csr_matrix(BITS), fps):
        for X, Q in [(packed, other), (other, packed)]:
            with pytest.raises(ValueError, match="bit order is ambiguous"):
                MVPTree(X, "tanimoto").query(Q)
    with pytest.raises(ValueError, match="bit order is ambiguous"):
        SNN(metric="tanimoto").fit(packed).predict(BITS)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(("mean", "width"), [(0.05, 2048), (1, 16), (20, 64)])
def test_counts_are_not_taken_for_packed_bits(fit, mean, width):
    counts = np.random.default_rng(0).poisson(mean, (300, width)).astype(np.uint8)
    with pytest.raises(ValueError, match="look like counts"):
        fit(counts, "tanimoto")


def test_packed_bits_are_not_taken_for_counts():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n, width = rng.choice([1, 3, 30, 200]), rng.choice([3, 12, 166, 1024])
        bits = near_copies(rng, n, width, rng.choice([0.005, 0.05, 0.5]), 0.001)
        packed = np.packbits(bits, 1, rng.choice(["big", "little"]))
        assert not MVPTree(packed, "tanimoto").query(packed)[0].any()


@pytest.mark.parametrize("fit", FITS)
def test_packed_bits_are_not_taken_for_categories(fit, fps):
    hashes = np.random.default_rng(0).integers(256, size=(20, 8), dtype=np.uint8)
    for X in (np.packbits(BITS, 1), list(hashes), fps):
        with pytest.raises(ValueError, match="look like packed bits"):
            fit(X, "hamming")


@pytest.mark.parametrize("values", [[0, 1], [0, 1, 2, 255], list(b"ACGT"), range(100)])
def test_codes_in_bytes_are_categories(values):
    X = np.random.default_rng(0).choice(values, (60, 30)).astype(np.uint8)
    expected = np.sort(cdist(X, X, "hamming"))
    np.testing.assert_allclose(MVPTree(X, "hamming").query(X, 60)[0], expected)

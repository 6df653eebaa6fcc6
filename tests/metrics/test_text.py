"""Text as people type it, and counts."""

import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from cases import mutated
from rapidfuzz.distance import OSA, Levenshtein
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator
from scipy.sparse import csr_matrix

import snn_fast
from snn_fast import SNN, MVPTree, SampledSNN, StreamingKMedians, neighbor_table
from snn_fast.metrics import make_metric


def matrix(X, metric, **params):
    distances, indices = MVPTree(X, metric, metric_params=params).query(X, count_rows(X))
    found = np.empty_like(distances)
    np.put_along_axis(found, indices, distances, axis=1)
    return found


def count_rows(X):
    return X.shape[0] if hasattr(X, "shape") else len(X)


def every_pair(function, X):
    return np.array([[function(a, b) for b in X] for a in X])


def jaccard(a, b):
    return 1 - len(a & b) / len(a | b) if a | b else 0


@pytest.mark.parametrize(
    ("metric", "params"), [("levenshtein", {}), ("hamming", {}), ("jaccard", {"ngrams": 2})]
)
def test_composed_and_decomposed_accents_are_equal(metric, params):
    forms = [unicodedata.normalize(form, "São Tomé") for form in ("NFC", "NFD")]
    D = matrix([*forms, "Sao Tome"], metric, **params)
    assert D[0, 1] == 0 < D[0, 2]


@pytest.mark.parametrize(
    ("option", "a", "b"),
    [
        ("ignore_case", "STRASSE 5", "Straße 5"),
        ("ignore_accents", "Łódź Tromsø Ελλάδα", "Lodz Tromso Ελλαδα"),
        ("ignore_word_order", "Lovelace, Ada", "Ada  Lovelace"),
    ],
)
@pytest.mark.parametrize(("metric", "params"), [("levenshtein", {}), ("jaccard", {"ngrams": 3})])
def test_differences_that_are_ignored(metric, params, option, a, b, tmp_path):
    assert matrix([a, b], metric, **params)[0, 1] > 0
    params = params | {option: True}
    assert matrix([a, b], metric, **params)[0, 1] == 0
    SNN(max_distance=0, metric=metric, metric_params=params).fit([a, a]).save(tmp_path / "m")
    assert snn_fast.load(tmp_path / "m").predict([b, "other"]).tolist() == [0, -1]


def test_both_forms_fold_alike():
    assert not matrix(["\u1fb4", "\u03b1\u0345\u0301"], "levenshtein", ignore_case=True).any()


def test_marks_that_are_letters_stay():
    assert matrix(["कल", "काल", "कुल"], "levenshtein", ignore_accents=True)[0].tolist() == [0, 1, 1]


@pytest.mark.parametrize("longest", [5, 30, 150])
@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("transpositions", [False, True])
def test_edits_equal_rapidfuzz(transpositions, relative, longest, variant):
    X = mutated(np.random.default_rng(longest), 90, longest, "abc", 6)
    peer = OSA if transpositions else Levenshtein
    expected = every_pair(peer.normalized_distance if relative else peer.distance, X)
    params = {"transpositions": transpositions, "relative": relative}
    assert np.allclose(matrix(X, "levenshtein", **params), expected, rtol=1e-15)
    assert make_metric("levenshtein", params).properties.triangle == (not any(params.values()))
    for algorithm in ("tree", "scan"):
        options = {"metric": "levenshtein", "metric_params": params, "algorithm": algorithm}
        table = neighbor_table(X, 4, ties="first", **options)
        assert np.allclose(table.kth_distances()[table.point_of_row], np.sort(expected)[:, 4])


def test_97_percent_identity():
    read = "ACGT" * 25
    X = [read, "TTT" + read[3:], "TTTAT" + read[5:]]
    params = {"metric": "levenshtein", "metric_params": {"relative": True}}
    assert np.diff(neighbor_table(X, 2, max_distance=0.03, **params).indptr).tolist() == [1, 2, 1]
    with pytest.raises(ValueError, match=r"97% identity is 0\.03"):
        SNN(max_distance=97, **params).fit(X)


@pytest.mark.parametrize("estimator", [SNN, SampledSNN])
def test_a_fraction_of_an_edit_points_to_the_relative_distance(estimator):
    with pytest.raises(ValueError, match="'relative': True"):
        estimator(max_distance=0.03, metric="levenshtein").fit(["ab", "cd"])


@pytest.mark.parametrize("size", [1, 2, 3])
def test_ngrams_and_shingles(size):
    X = mutated(np.random.default_rng(size), 80, 25, "ab😀  ", 4)

    def pieces(units):
        return {tuple(units[i : i + size]) for i in range(max(len(units) - size + 1, bool(units)))}

    by_characters = every_pair(jaccard, [pieces(text) for text in X])
    assert np.allclose(matrix(X, "jaccard", ngrams=size), by_characters)
    by_words = every_pair(jaccard, [pieces(text.split()) for text in X])
    assert np.allclose(matrix(X, "jaccard", shingles=size), by_words)


def test_hamming_on_strings():
    X = ["ACGT", "ACGA", "TTTT"]
    for form in (X, np.array(X), pd.Series(X), pd.DataFrame({"umi": X}), [s.encode() for s in X]):
        assert matrix(form, "hamming")[0].tolist() == [0, 0.25, 0.75]
    with pytest.raises(ValueError, match="row 3 has 2 characters and row 0 has 4"):
        SNN(metric="hamming").fit([*X, "AC"])
    for spoilt in ("AC", None):
        with pytest.raises(ValueError, match="equal length with none missing"):
            SNN(metric="hamming", max_distance=0.25).fit(pd.DataFrame({"umi": [*X, spoilt]}))
    for estimator, radius in [(SNN, 1), (SNN, 0.24), (SampledSNN, 1)]:
        with pytest.raises(ValueError, match=r"1 of 4 is max_distance=0\.25"):
            estimator(metric="hamming", max_distance=radius).fit(X)
    assert StreamingKMedians(2, metric="hamming").fit(X).predict(["TTTA"]).tolist() == [1]


def test_tanimoto_on_counts_equals_rdkit():
    smiles = ["CCO", "CCCCCCO", "c1ccccc1O", "c1ccccc1CCCC", "CC(C)(C)C(=O)O", "OCC(O)CO"]
    molecules = [Chem.MolFromSmiles(text) for text in smiles]
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=512)
    vectors = [generator.GetCountFingerprint(molecule) for molecule in molecules]
    expected = 1 - every_pair(DataStructs.TanimotoSimilarity, vectors)
    rows = np.array([generator.GetCountFingerprintAsNumPy(molecule) for molecule in molecules])
    counters = [Counter(vector.GetNonzeroElements()) for vector in vectors]
    for form in (rows, rows.astype(float), csr_matrix(rows), vectors, counters):
        assert np.allclose(matrix(form, "tanimoto"), expected)
    assert np.allclose(matrix(rows.astype(np.uint8), "tanimoto", counts=True), expected)


@pytest.mark.parametrize(
    ("X", "metric", "params", "message"),
    [
        (["ab", "cd"], "jaccard", {}, "ngrams"),
        (["ab", "cd"], "jaccard", {"ngrams": 2, "shingles": 2}, "not both"),
        (["ab", "cd"], "jaccard", {"ngrams": 0}, "at least 1"),
        ([{1}, {2}], "jaccard", {"ignore_case": True}, "need ngrams or shingles"),
        (["ab", "cd"], "levenshtein", {"relative": "yes"}, "True or False"),
        ([b"ab", b"cd"], "levenshtein", {"ignore_case": True}, "decode"),
        ([[2, 1.5], [0, 1]], "tanimoto", {}, "row 0"),
        ([[2, 1], [0, -1]], "tanimoto", {}, "row 1"),
    ],
)
def test_bad_input(X, metric, params, message):
    with pytest.raises(ValueError, match=message):
        SNN(metric=metric, metric_params=params).fit(X)


def test_a_set_is_the_same_however_it_was_built():
    elements = [f"element {'x' * size}" for size in range(20)] + ["", 0, 7, 2**53 - 1]
    shrunk = {*elements, *range(100, 400)}
    shrunk -= set(range(100, 300))
    for number in range(300, 400):
        shrunk.remove(number)
    forms = [set(elements), frozenset(elements), shrunk, dict.fromkeys(elements).keys()]
    assert not matrix(forms, "jaccard").any()
    others = [{*elements, odd} for odd in ("é", -1, 2**70, 1.5, None, (1, 2))]
    assert np.allclose(matrix([shrunk, *others], "jaccard")[0, 1:], 1 / (len(elements) + 1))

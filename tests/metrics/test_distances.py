"""Distances against SciPy, scikit-learn, RapidFuzz and the definitions; data that do not suit."""

import numpy as np
import pandas as pd
import pytest
from cases import CASES, all_distances, case, every_pair, lists_of, set_distance, words
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from reference import edit_distance
from scipy.sparse import csr_matrix

from snn_fast import SNN, MVPTree, _core, neighbor_table


@pytest.mark.parametrize("name", CASES)
def test_distances_agree_with_other_libraries(name, variant):
    metric, make, expected = CASES[name]
    X = make(np.random.default_rng(1), 70)
    np.testing.assert_allclose(all_distances(X, metric), expected(X), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("name", CASES)
def test_distances_are_identical_on_every_variant_and_symmetric(name, variant):
    X, metric, _ = case(name)
    found = all_distances(X, metric)
    _core.use_variant("baseline")
    assert np.array_equal(found, all_distances(X, metric).T)


def test_strings_of_every_awkward_length(variant):
    rng = np.random.default_rng(0)
    lengths = [0, 1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 300] * 4
    strings = ["".join(rng.choice(list("aé😀\ud800"), length)) for length in lengths]
    found = all_distances(strings, "levenshtein")
    assert np.array_equal(found, cdist(strings, strings, scorer=Levenshtein.distance))
    assert found[11, 10] == edit_distance(strings[11], strings[10])


@pytest.mark.parametrize("delta", [0, 1, 2, 3, 4, 20])
def test_string_filters_lose_nothing(delta, variant):
    from snn_fast.datasets import make_string_families

    strings = make_string_families(150, 5, 90)[0] + words(
        np.random.default_rng(0), 150, 8, "abcdefgh"
    )
    expected = cdist(strings, strings, scorer=Levenshtein.distance) <= delta
    for algorithm in ("tree", "scan"):
        table = neighbor_table(
            strings,
            300,
            metric="levenshtein",
            max_distance=delta,
            ties="first",
            algorithm=algorithm,
        )
        for row, listed in enumerate(np.split(table.indices, table.indptr[1:-1])):
            assert sorted([row, *listed]) == np.flatnonzero(expected[row]).tolist()


def test_bytes_are_strings_too():
    assert all_distances([b"kitten", b"sitting"], "levenshtein")[0, 1] == 3


def test_sets_with_more_elements_than_the_table_has_rows():
    rng = np.random.default_rng(0)
    sets = [set(rng.integers(10**6, size=700).tolist()) for _ in range(110)]
    sets += [set(list(members)[:500]) for members in sets[:40]]
    expected = every_pair(set_distance)(sets)
    for algorithm in ("tree", "scan"):
        table = neighbor_table(sets, 3, metric="jaccard", ties="first", algorithm=algorithm)
        assert np.array_equal(table.distances.reshape(-1, 3), np.sort(expected)[:, 1:4])


def test_the_form_of_a_set_does_not_matter_even_where_lists_are_capped():
    bits = np.eye(200, dtype=bool)
    forms = [bits, bits.astype(float), csr_matrix(bits), [{i} for i in range(200)]]
    tables = [neighbor_table(X, 3, metric="jaccard") for X in forms]
    tables.append(neighbor_table(np.packbits(bits, 1, "little"), 3, metric="tanimoto"))
    assert tables[0].capped_share == 1
    assert all(lists_of(table) == lists_of(tables[0]) for table in tables)


def test_hamming_treats_every_kind_of_missing_as_one_category():
    table = pd.DataFrame(
        {
            "a": pd.array([1, None, None, 2**60 + 1, 2**60], "Int64"),
            "b": ["x", None, np.nan, "x", "x"],
            "c": pd.to_datetime(["2020-01-01", None, None, "2020-01-01", "2020-01-01"]),
        }
    )
    D = all_distances(table, "hamming")
    assert (D[1, 2], D[0, 1], D[0, 3], D[3, 4]) == (0, 1, 1 / 3, 1 / 3)


def test_gower_weights_categories_and_clipping():
    table = pd.DataFrame({"x": [0.0, 10.0], "code": [1, 3], "name": ["a", "b"]})
    params = {"weights": {"x": 2, "name": 0}, "categorical": ["code"]}
    tree = MVPTree(table, "gower", metric_params=params)
    queries = pd.DataFrame({"x": [5.0, 1000.0], "code": [2, 1], "name": ["c", "c"]})
    np.testing.assert_allclose(tree.query(queries, 2)[0], [[2 / 3, 2 / 3], [2 / 3, 1]])


def test_multiples_are_one_direction_and_one_place_has_many_names():
    table = neighbor_table([[1, 2, 3], [3, 6, 9], [1e-200, 0, 0]], 1, metric="cosine")
    assert table.point_of_row.tolist() == [0, 0, 1]
    np.testing.assert_allclose(table.distances, 1 - 14**-0.5)
    same = [[90, 0], [90, 45], [10, 180], [10, -180], [10, 270], [10, -90]]
    table = neighbor_table(same, 1, metric="great_circle")
    assert table.point_of_row.tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (["ab", "cd"], {}, "levenshtein"),
        ([{1}, {2}], {}, "jaccard"),
        (pd.DataFrame({"a": ["x", "y"], "b": [1, 2]}), {}, "gower"),
        (csr_matrix(np.eye(3)), {}, "jaccard"),
        (np.eye(3), {"metric": "levenshtein"}, "euclidean"),
        (["ab", None], {"metric": "levenshtein"}, "row 1"),
        (["ab", b"cd"], {"metric": "levenshtein"}, "row 1"),
        (["a" * 1_000_001], {"metric": "levenshtein"}, "limit"),
        (["ab", "cde"], {"metric": "hamming"}, "levenshtein"),
        ([[0, 1], [2, 0]], {"metric": "jaccard"}, "row 1.*tanimoto"),
        ([[1, 0], [0, 0]], {"metric": "cosine"}, "row 1 is all zeros"),
        ([[50, 8], [51, 9]], {"metric": "haversine"}, "great_circle"),
        ([[0.1, 0.1]], {"metric": "haversine", "max_distance": 5}, "great_circle"),
        ([[120, 8]], {"metric": "great_circle"}, "latitude comes first"),
        ([[1.0], [np.inf]], {"metric": "gower"}, "row 1"),
        ([[1, 2], [3]], {}, "one length"),
        (np.arange(5.0), {}, "Reshape"),
        (np.ones((3, 2), complex), {}, "Complex"),
        (np.eye(3), {"metric": "minkowsky"}, "euclidean"),
        (np.eye(3), {"metric_params": {"p": 3}}, "metric_params"),
        (np.eye(3), {"metric": "gower", "metric_params": {"weights": [1, -1, 1]}}, "weights"),
    ],
)
def test_unsuitable_data_get_advice(X, options, message):
    with pytest.raises(ValueError, match=message):
        SNN(**options).fit(X)

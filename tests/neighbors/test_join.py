"""The join's lists equal the scan's."""

import numpy as np
import pytest
from cases import lists_of, mutated, near_copies
from scipy.sparse import csr_matrix

from snn_fast import SNN, neighbor_table
from snn_fast.metrics import prefixes, segments
from snn_fast.neighbors.routes.join import SignedJoin


def assert_same_as_scan(X, delta, k=30, **options):
    joined = neighbor_table(X, k, max_distance=delta, algorithm="join", **options)
    scanned = neighbor_table(X, k, max_distance=delta, algorithm="scan", **options)
    assert joined.algorithm == "join"
    assert len(scanned.indices)
    assert lists_of(joined) == lists_of(scanned)
    assert np.array_equal(joined.distances, scanned.distances)


def related_sets(rng, n, size, n_elements):
    parents = [rng.integers(n_elements, size=rng.integers(size + 1)) for _ in range(n // 6)]
    chosen = (parents[i] for i in rng.integers(len(parents), size=n))
    return [
        set(np.append(p[rng.random(len(p)) > 0.1], rng.integers(n_elements, size=rng.integers(3))))
        for p in chosen
    ]


@pytest.mark.parametrize("transpositions", [False, True])
@pytest.mark.parametrize("scheme", segments.SCHEMES[:7])
def test_every_scheme_of_segments_misses_nothing(scheme, transpositions, monkeypatch):
    monkeypatch.setattr(segments, "SCHEMES", [scheme])
    rng = np.random.default_rng(scheme)
    for delta in (3,) if scheme[0] != scheme[1] else (1, 2, 3)[: 3 - (scheme[0] > 3)]:
        for longest, alphabet in [(6, "ab"), (14, "ACGT"), (40, "abé😀")]:
            X = mutated(rng, 400, longest, alphabet, delta + 1)
            params = {"transpositions": transpositions}
            assert_same_as_scan(X, delta, metric="levenshtein", metric_params=params)


@pytest.mark.parametrize("scheme", [(1, 1), (2, 2), (4, 4), (3, 1)])
def test_segments_of_unequal_length_miss_nothing(scheme, monkeypatch):
    monkeypatch.setattr(segments, "SCHEMES", [scheme])
    rng = np.random.default_rng(scheme)
    for form in ("CASSL{}", "{}EQYF", "CA{0}GGGGG{0}F"):
        X = [form.format(middle) for middle in mutated(rng, 500, 4, "abcdefgh", 2)]
        X += [text[1:] for text in X[:20]] + [text[:-2] + text[-1] + text[-2] for text in X[:20]]
        for delta in (3,) if scheme[0] != scheme[1] else (1, 2):
            params = {"transpositions": delta > 1}
            assert_same_as_scan(X, delta, metric="levenshtein", metric_params=params)


@pytest.mark.parametrize("transpositions", [False, True])
@pytest.mark.parametrize("delta", [0.03, 0.1, 0.2])
def test_relative_edits(delta, transpositions, variant):
    rng = np.random.default_rng(1)
    params = {"transpositions": transpositions, "relative": True}
    for longest in (50, 130):
        X = mutated(rng, 400, longest, "ACGT", 2 + int(delta * longest))
        assert_same_as_scan(X, delta, metric="levenshtein", metric_params=params)


@pytest.mark.parametrize("transpositions", [False, True])
@pytest.mark.parametrize("spare", segments.WINDOW_SPARES)
def test_many_edits(spare, transpositions, monkeypatch):
    monkeypatch.setattr(segments, "WINDOW_SPARES", [spare])
    rng = np.random.default_rng(spare)
    for delta, longest, n_edits in [(20, 120, 16), (0.05, 1800, 70), (0.2, 150, 20)]:
        params = {"transpositions": transpositions, "relative": delta < 1}
        X = mutated(rng, 150, longest, "ACGT", n_edits)
        assert_same_as_scan(X, delta, metric="levenshtein", metric_params=params)
    codes = np.where(rng.random((300, 100)) < 0.15, rng.integers(9, size=(300, 100)), 0)
    assert_same_as_scan(codes, 0.2, metric="hamming")


@pytest.mark.parametrize("hits", prefixes.HITS)
@pytest.mark.parametrize("delta", [0.1, 0.3, 0.5, 0.7])
def test_sets(delta, hits, monkeypatch):
    monkeypatch.setattr(prefixes, "HITS", [hits])
    rng = np.random.default_rng(hits)
    for size, n_elements in [(max(4, int(1.5 / delta)), 30), (30, 200), (300, 10**7)]:
        assert_same_as_scan(related_sets(rng, 500, size, n_elements), delta, metric="jaccard")


def test_other_kinds_of_items(variant):
    rng = np.random.default_rng(2)
    bits = near_copies(rng, 500, 1021, 0.02, 0.002)
    assert_same_as_scan(np.packbits(bits, axis=1), 0.3, metric="tanimoto")
    assert_same_as_scan(csr_matrix(bits), 0.3, metric="jaccard", ties="first", k=3)
    assert_same_as_scan(bits * rng.integers(1, 3, bits.shape), 0.5, metric="tanimoto")
    codes = rng.integers(3, size=(600, 8))
    assert_same_as_scan(codes, 2 / 8, metric="hamming")
    assert_same_as_scan(["".join(map(str, row)) for row in codes], 1 / 8, metric="hamming")
    names = mutated(rng, 400, 30, "abcdefgh ", 3)
    assert_same_as_scan(names, 0.4, metric="jaccard", metric_params={"ngrams": 3})


def test_the_planner_joins_only_where_it_pays():
    rng = np.random.default_rng(3)
    barcodes = ["".join(row) for row in rng.choice(list("ACGT"), (30_000, 16))]
    assert neighbor_table(barcodes, 5, metric="levenshtein", max_distance=1).algorithm == "join"
    table = neighbor_table(barcodes[:3000], 5, metric="levenshtein", max_distance=9)
    assert table.algorithm != "join"


def test_a_shared_prefix_does_not_make_every_pair_a_candidate(monkeypatch):
    forecasts, filler = [], SignedJoin.filler

    def noting(self, *arguments):
        forecasts.append(self.forecast)
        return filler(self, *arguments)

    monkeypatch.setattr(SignedJoin, "filler", noting)
    numbers = np.random.default_rng(4).integers(10**8, size=20_000)
    X = [f"https://example.org/catalogue/{number:08}" for number in numbers]
    options = {"metric": "levenshtein", "max_distance": 1}
    labels = SNN(**options).fit_predict(X)
    assert all(forecast.n_hits < len(X) ** 2 / 100 for forecast in forecasts)
    assert np.array_equal(labels, SNN(algorithm="scan", **options).fit_predict(X))


@pytest.mark.parametrize("ties", ["keep", "first"])
@pytest.mark.parametrize("kind", ["strings", "sets"])
def test_lists_on_disk(kind, ties, tmp_path):
    rng = np.random.default_rng(5)
    if kind == "strings":
        X, options = mutated(rng, 5000, 12, "ACGT", 3), {"metric": "levenshtein", "max_distance": 2}
    else:
        X, options = related_sets(rng, 5000, 20, 300), {"metric": "jaccard", "max_distance": 0.4}
    options |= {"n_neighbors": 4, "min_shared": 1, "ties": ties}
    on_disk = SNN(algorithm="join", memory_limit="4MB", scratch_dir=tmp_path, **options)
    assert np.array_equal(on_disk.fit_predict(X), SNN(algorithm="scan", **options).fit_predict(X))


def test_a_model_of_long_sets_predicts_as_after_a_scan():
    X = related_sets(np.random.default_rng(6), 900, 300, 10**6)
    options = {"metric": "jaccard", "max_distance": 0.25}
    joined, scanned = (SNN(algorithm=name, **options).fit(X[:600]) for name in ("join", "scan"))
    assert joined.predict(X[600:]).max() > 10
    assert np.array_equal(joined.predict(X), scanned.predict(X))

"""The kernel in which a tile meets any list of points, against brute force."""

import math

import numpy as np
import pytest
from cases import CASES, case

from snn_fast import _core
from snn_fast.metrics import make_metric
from snn_fast.neighbors.lists import Lists, ListSpec
from snn_fast.runtime.arrays import offsets_of
from snn_fast.runtime.threads import Workers


def ids(values):
    return np.asarray(values, np.int32)


class OpenSearch:
    """A search of items against themselves, which notes the pairs that it was asked to offer."""

    def __init__(self, X, metric, spec, own=True, first_id=0):
        made = make_metric(metric, None)
        made.learn(lambda: [X])
        items = made.encode(X, 0)
        space = made.space(items)
        prepared = space.prepare(items, Workers())
        self.n = n = len(items)
        self.spec, self.own, self.first_id = spec, own, first_id
        self.slots = ids(np.random.default_rng(0).permutation(n))
        self.selection = spec.selection(n, np.arange(first_id + n, dtype=np.uint64), None)
        self.selection.open_all()
        homes = None if own else np.zeros(n, np.int32)
        measure = space.measure(prepared, prepared)
        self.search = _core.Search(measure, self.selection, homes, self.slots, first_id)
        self.offered = np.zeros((n, n), bool)

    def note(self, queries, points, both_ends):
        self.offered[np.ix_(queries, points)] = True
        if both_ends:
            self.offered[np.ix_(points, queries)] = True

    def meet(self, queries, points, both_ends=False):
        self.search.meet(ids(queries), ids(points), both_ends)
        self.note(ids(queries), ids(points), both_ends)

    def meet_groups(self, queries, points, both_ends):
        flat = [
            array
            for groups in (queries, points)
            for array in (ids(np.concatenate(groups)), offsets_of(ids(list(map(len, groups)))))
        ]
        self.search.meet_groups(*flat, both_ends)
        for group in zip(queries, points, strict=True):
            self.note(*group, both_ends)

    def meet_each(self, queries, candidates, both_ends):
        offsets = offsets_of(ids(list(map(len, candidates))))
        self.search.meet_each(ids(queries), ids(np.concatenate(candidates)), offsets, both_ends)
        for query, points in zip(queries, candidates, strict=True):
            self.note([query], points, both_ends)

    def lists(self):
        lists = Lists.empty(self.n, self.n * self.spec.cap)
        self.selection.close_all(0, self.n, lists.output())
        runs = [slice(lists.starts[s], lists.starts[s] + lists.counts[s]) for s in self.slots]
        return [(lists.points[run] - self.first_id, lists.distances[run]) for run in runs]

    def check(self, D):
        spec = self.spec
        if self.own:
            np.fill_diagonal(self.offered, False)
        for query, (points, distances) in enumerate(self.lists()):
            wanted = np.flatnonzero(self.offered[query])
            wanted = wanted[np.argsort(D[query, wanted], kind="stable")]
            reach = spec.max_distance
            if len(wanted) >= spec.k:
                reach = min(reach, D[query, wanted[spec.k - 1]])
            wanted = wanted[D[query, wanted] <= reach * (1 + 1e-9)][: spec.cap]
            assert points.tolist() == wanted.tolist()
            assert distances.tolist() == D[query, wanted].tolist()


@pytest.mark.parametrize("name", CASES)
def test_lists_hold_the_nearest_of_all_that_was_offered(name, variant):
    X, metric, D = case(name)
    rng = np.random.default_rng(1)

    def some(most):
        """Ids that repeat within a list and overlap between lists. There may be none."""
        return rng.integers(len(D), size=rng.integers(most + 1))

    for spec, own, first_id in [
        (ListSpec(4), True, 0),
        (ListSpec(9, keep_ties=True), True, 7),
        (ListSpec(6, np.quantile(D, 0.1), keep_ties=True), True, 0),
        (ListSpec(5, keep_ties=True), False, 1000),
    ]:
        search = OpenSearch(X, metric, spec, own, first_id)
        for both_ends in (False, own, False):
            search.meet(some(150), some(400), both_ends)
            search.meet([rng.integers(len(D))], some(200), both_ends)
            search.meet_groups(*([some(n) for _ in range(12)] for n in (40, 50)), both_ends)
            queries = rng.integers(len(D), size=97)
            search.meet_each(queries, [some(rng.choice([3, 70])) for _ in queries], both_ends)
            search.check(D)


@pytest.mark.parametrize("name", ["grid", "words"])
def test_long_lists_refuse_repeats(name):
    X, metric, D = case(name, 700)
    search = OpenSearch(X, metric, ListSpec(520))
    for points in (range(300), range(300), range(200, 700), range(699, -1, -1)):
        search.meet(range(40), points)
    search.check(D)


def test_a_point_is_known_again_among_others_of_its_rank_and_distance():
    selection = ListSpec(8).selection(1, np.zeros(4, np.uint64), None)
    points, lists = ids([0, 1, 2, 0, 1, 3, 2]), Lists.empty(1, 8)
    selection.choose(
        np.zeros(1, np.int64), ids([7]), points, np.ones(7), None, 0, 1, lists.output()
    )
    assert lists.points[: lists.counts[0]].tolist() == [0, 1, 2, 3]


def test_a_function_is_not_called_for_a_listed_pair_nor_is_one_listed_twice():
    calls = []

    def lopsided(a, b):
        calls.append((a, b))
        return abs(a - b) + 1e-7 * (a < b)

    search = OpenSearch(list(range(10)), lopsided, ListSpec(20))
    for _ in range(2):
        search.meet(range(10), range(10), both_ends=True)
    assert len(calls) == math.comb(10, 2)
    for query, (points, _) in enumerate(search.lists()):
        assert sorted([query, *points]) == list(range(10))


def test_bad_lists_are_refused():
    X, metric, _ = case("plane")
    search = OpenSearch(X, metric, ListSpec(3), own=False).search
    for queries, points in [([300], [0]), ([0], [-1])]:
        with pytest.raises(IndexError, match="among the 300"):
            search.meet(ids(queries), ids(points))
    for offsets in ([0], [0, 3], [1, 0], [-1, 0]):
        with pytest.raises(ValueError, match="offset"):
            search.meet_each(ids([0]), ids([1, 2]), np.array(offsets))
    with pytest.raises(ValueError, match="both_ends"):
        search.meet(ids([0]), ids([1]), True)

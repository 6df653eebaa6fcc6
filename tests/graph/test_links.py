"""Links between lists that are not exact."""

import numpy as np
from cases import case, lists_of

from snn_fast import neighbor_table
from snn_fast.graph.links import Linker
from snn_fast.neighbors.lists import Lists, ListSpec
from snn_fast.runtime.threads import Workers


def test_lists_that_miss_near_points_lose_no_link():
    table = neighbor_table(case("plane")[0], 9)
    kept = np.sort(
        np.random.default_rng(0).permuted(np.tile(np.arange(9), (300, 1)), axis=1)[:, :6]
    )
    points = np.take_along_axis(np.int32(lists_of(table)), kept, 1)
    distances = np.take_along_axis(table.distances.reshape(300, 9), kept, 1)
    starts, counts = np.arange(300) * 6, np.full(300, 6, np.int32)
    lists = Lists(starts, counts, points.ravel(), distances.ravel(), counts < 0, exact=False)
    pairs = Linker(ListSpec(6), one_way=True).link(lists, Workers()).whole().pairs[:, :2]
    expected = {frozenset((owner, other)) for owner in range(300) for other in points[owner]}
    assert len(pairs) == len(expected)
    assert set(map(frozenset, pairs)) == expected

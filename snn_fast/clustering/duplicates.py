"""The rule for near-duplicates: groups around leaders, which cannot chain.

Points are taken in order of their own rows, and then of how closely rows surround them. One leads
if no leader has taken it yet. A follower on the rim also leads, if its leader does not far
outnumber it, and a point outside its group is at most half as far from it as either is from a
leader. A leader takes the points in its ball to which it is the nearest leader so far.

Groups that all lie around one point are then made one, and a leader that is left with a single row
joins a neighbour. Neither step puts a member over two radii from its leader.
"""

import numpy as np

from .._core.graph import merging
from .._core.graph.balls import Following
from ..runtime.arrays import Array
from .label_map import LabelMap
from .leaders import NOBODY, Crowd, RadiusRule

RIM = 0.9  # of the radius. No two leaders are nearer, so groups never get much smaller than a ball


class Duplicates(RadiusRule):
    method = "duplicates"
    asks = "uncovered"

    def leaders(self, crowd: Crowd) -> Array:
        weights, occupied = crowd.weights, crowd.occupied()
        leaders, closeness, n_leaders = crowd.nobody(), crowd.zeros(np.int64), crowd.zeros(np.int32)
        unions = LabelMap(len(leaders), crowd.spill)
        distances, is_settled = crowd.zeros(np.float64), crowd.zeros(np.uint8)
        state = (leaders, distances, n_leaders, unions.rings, is_settled)
        following = Following(weights, closeness, *state, RIM * crowd.radius)

        def may_lead(points: Array) -> Array:
            return points[is_settled[points] == 0]

        def choose_among(points: Array) -> Array:
            for batch in crowd.balls.of(points):
                batch.add_up_closeness(weights, crowd.radius, closeness)
            ordered = crowd.in_order(points[closeness[points] > 0], weights, closeness)
            for batch in crowd.balls.of(ordered, may_lead):
                batch.attract(following)
            return ordered[leaders[ordered] == ordered]

        # Single rows come second, since most of their balls are then never needed.
        is_single = weights[occupied] == 1
        chosen = choose_among(occupied[~is_single])
        chosen = np.append(chosen, choose_among(may_lead(occupied[is_single])))
        _unite_around_hubs(crowd, leaders, chosen, n_leaders, unions.roots)
        crowd.lead_themselves(leaders)
        _join_neighbours(crowd, leaders, chosen[crowd.group_rows(leaders)[chosen] == 1])
        return leaders


def _unite_around_hubs(
    crowd: Crowd, leaders: Array, chosen: Array, n_leaders: Array, roots: Array
) -> None:
    """`roots` names, by leader, its union with those that have a point in common with it."""
    members = np.flatnonzero(leaders != NOBODY).astype(np.int32)
    unions, (n_chosen, n_members) = crowd.nobody(), (crowd.zeros(np.int64) for _ in range(2))
    unions[members] = roots[leaders[members]]
    merging.tally(roots[chosen], None, n_chosen)
    merging.tally(unions[members], None, n_members)
    hubs = members[n_leaders[members] > 1]
    hubs = hubs[n_leaders[hubs] == n_chosen[unions[hubs]]]
    covered = crowd.zeros(np.int32)
    for batch in crowd.balls.of(hubs):
        batch.count_alike(unions, covered)
    is_united = crowd.zeros(bool)
    is_united[unions[hubs[covered[hubs] + 1 == n_members[unions[hubs]]]]] = True
    members, united = members[is_united[unions[members]]], chosen[is_united[roots[chosen]]]
    tops = crowd.zeros(np.int32)
    tops[united] = crowd.firsts(united, roots)
    leaders[members] = tops[leaders[members]]


def _join_neighbours(crowd: Crowd, leaders: Array, alone: Array) -> None:
    """Single rows take one another where they can, and the rest join their nearest's group."""
    leaders[alone] = NOBODY
    for batch in crowd.balls.of(alone):
        batch.claim(leaders)
    alone = np.setdiff1d(alone[leaders[alone] == alone], leaders[alone[leaders[alone] != alone]])
    leaders[alone] = crowd.nearest(alone, None)
    while len(alone := alone[leaders[leaders[alone]] != leaders[alone]]):
        leaders[alone] = leaders[leaders[alone]]

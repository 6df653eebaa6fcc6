"""The best clusters within each region: the nodes that leak far less than chance would let them.

A node's leak is the share of its links' strength that leaves it. Featureless data leak through
their surface, so m points in D dimensions can be chosen to leak as little as about m ** (-1 / D).
In a plane that is next to nothing, and only true necks count. In many dimensions it is most.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from .._core.graph.densities import FULL_STRENGTH
from ..graph.basins import BasinGraph
from ..runtime.arrays import Array
from .densities import FEW_DIMENSIONS, Terrain, trust_in_density, usual_k
from .trees import Tree

# The least leak that was seen in uniform and Gaussian data is LEAK * (SIZE * m) ** (-1 / D).
CHANCE_LEAK, CHANCE_SIZE = 0.9, 10
SHORT_LIST_POWER = 0.25  # lists that are shorter than usual leak less
WHOLE_VALUE = 0.3  # what one cluster of everything is worth, and so what a split must beat
# Small nodes are favoured more below this dimension, and less above it, where the data are diffuse
# and a small tight knot is more often a part of a cluster than a whole one.
TILT_DIMENSION, TILT, TILT_BOUNDS = 12, 0.9, (-0.25, 0.5)
TILT_FROM = 2  # a node is small if the log of its share is below minus this

# Two clusters are lengths of one strip if all of these hold.
STRIP_BORDERS = 0.98  # of each one's leak goes to just two neighbours,
STRIP_NECK = 0.5  # their border is this share of the cut between one's halves,
STRIP_FAR = 0.02  # and the farther half has this share of that border at most.
# A strip is also long: it has so many lengths, or a border is so small a share of their volume.
STRIP_LENGTH, STRIP_THIN = 4, 0.04
LEAST_HALF = 0.2  # of a node's volume


def cohesion(tree: Tree, leaves: BasinGraph, terrain: Terrain) -> Array:
    """For each node, from 0 if it leaks as chance would, to 1 if it does not leak. Roots have 1."""
    volumes, sizes, rows = (tree.totals(leaves.basins[name]) for name in ("volume", "size", "rows"))
    leaf_cuts = np.zeros(len(leaves), np.int64)
    np.add.at(leaf_cuts, leaves.pairs.ravel(), leaves.borders["strength"].repeat(2))
    cuts = tree.totals(leaf_cuts, -2 * tree.joints)
    roots = tree.roots()
    room = volumes * (1 - volumes / np.maximum(volumes[roots], 1))  # what could leak to the rest
    leaks = (cuts + FULL_STRENGTH * rows / sizes) / np.maximum(room, 1)  # one link is no evidence
    chance = CHANCE_LEAK * (CHANCE_SIZE * sizes) ** (-1 / terrain.dimension)
    chance *= min(terrain.k / usual_k(terrain.n_points), 1) ** SHORT_LIST_POWER
    return np.where(roots == np.arange(tree.n_nodes), 1, np.maximum(1 - leaks / chance, 0))


def choose_clusters(leaves: BasinGraph, terrain: Terrain) -> Array:
    """Each leaf's cluster, which lies within its group."""
    tree = Tree.within_groups(leaves)
    volumes = np.maximum(tree.totals(leaves.basins["volume"]), 1)
    shares = volumes / volumes[: len(leaves)].sum()
    chosen = tree.best(shares * cohesion(tree, leaves, terrain) * _worth(shares, terrain))
    return _join_strips(tree, leaves, volumes, chosen, terrain.dimension)


def _worth(shares: Array, terrain: Terrain) -> Array:
    """What each point of a cohesive node is worth: more in a smaller one, which says more of it."""
    information = -np.log(shares)
    tilt = np.clip(TILT * np.log(TILT_DIMENSION / terrain.dimension), *TILT_BOUNDS)
    tilt *= 1 - trust_in_density(terrain.dimension)
    worth = np.sqrt(information) * np.maximum(information / TILT_FROM, 1) ** tilt
    return np.maximum(worth, WHOLE_VALUE)


def _join_strips(
    tree: Tree, leaves: BasinGraph, volumes: Array, chosen: Array, dimension: float
) -> Array:
    """A long thin shape leaks little wherever it is cut, whatever its dimension at close range."""
    nodes, clusters = np.unique(chosen, return_inverse=True)
    n = len(nodes)
    waists, halves = _halve(tree, volumes, nodes)
    own, other = np.vstack([leaves.pairs, leaves.pairs[:, ::-1]]).T
    strengths = np.tile(leaves.borders["strength"], 2) * (clusters[own] != clusters[other])

    def borders_of(weights: Array) -> csr_array:
        return coo_array((weights, (clusters[own], clusters[other])), shape=(n, n)).tocsr()

    borders = borders_of(strengths)
    first, second = borders.nonzero()
    if not len(first):
        return clusters.astype(np.int32)
    widths = borders[first, second]
    farther = np.minimum(
        *(borders_of(strengths * (halves[own] == half))[first, second] for half in (0, 1))
    )
    is_in_line = _two_greatest(first, widths, n) >= STRIP_BORDERS * borders.sum(axis=1)
    regions = tree.roots()[nodes]
    is_strip = is_in_line[first] & is_in_line[second] & (regions[first] == regions[second])
    is_strip &= widths >= STRIP_NECK * np.minimum(waists[first], waists[second])

    def strips_of(is_joined: Array) -> Array:
        ends = first[is_joined], second[is_joined]
        joins = coo_array((np.ones(len(ends[0])), ends), shape=(n, n))
        return connected_components(joins, directed=False)[1]

    if dimension <= FEW_DIMENSIONS:  # where density has already found any valley
        return strips_of(is_strip)[clusters]
    is_strip &= (farther <= STRIP_FAR * widths) & (waists[first] < np.inf)
    strips = strips_of(is_strip)
    is_long = np.bincount(strips)[strips[first]] >= STRIP_LENGTH
    is_long |= widths <= STRIP_THIN * np.minimum(volumes[nodes][first], volumes[nodes][second])
    return strips_of(is_strip & is_long)[clusters]


def _halve(tree: Tree, volumes: Array, nodes: Array) -> tuple[Array, Array]:
    """The cut between each node's halves, or infinity, and each leaf's half: 0, 1 or -1."""
    waists = np.full(len(nodes), np.inf)
    marks = np.full(tree.n_nodes, -1, np.int32)
    for number in np.flatnonzero(nodes >= tree.n_leaves):
        node = nodes[number]
        while node >= tree.n_leaves and 2 * volumes[node] > volumes[nodes[number]]:
            children = tree.children[node - tree.n_leaves]
            if volumes[children].min() > LEAST_HALF * volumes[node]:
                waists[number] = tree.joints[node - tree.n_leaves]
                marks[children] = 0, 1
                break
            node = children[volumes[children].argmax()]
    return waists, tree.handed_down(marks)[: tree.n_leaves]


def _two_greatest(owners: Array, values: Array, n: int) -> Array:
    """The sum of each owner's two greatest values."""
    order = np.lexsort((-values, owners))
    owners, values = owners[order], values[order]
    is_top = np.arange(len(owners)) - np.searchsorted(owners, owners) < 2
    return np.bincount(owners[is_top], values[is_top], n)

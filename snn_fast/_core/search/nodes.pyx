# The nodes of an mvp-tree, as mvp_tree.pyx lays them out.

cimport cython

LEAF_SIZE = LEAF


def level_starts(Py_ssize_t n_points):
    """The number of the first node at each height, and then the number of nodes."""
    starts = [0]
    while len(starts) == 1 or child_size(len(starts) - 1) < n_points:
        starts.append(starts[len(starts) - 1] + (n_points - 1) // child_size(len(starts)) + 1)
    return starts


@cython.final
cdef class TreeNodes:
    """A view of a tree's arrays."""

    def __init__(self, Py_ssize_t n_points, vantages, shells):
        starts = level_starts(n_points)
        self.n_points = n_points
        self.top = len(starts) - 2
        self.vantages, self.shells = vantages, shells
        for height, start in enumerate(starts):
            self.first_node[height] = start

"""Slow versions of everything, written from the definitions."""

from collections import Counter

import numpy as np

WITHIN = 1 + 1e-9


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        diagonal, row[0] = row[0], i
        for j, y in enumerate(b, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (x != y))
    return row[-1]


def merge_repeats(D, ties):
    """For a true metric: each point's first row, and each row's point."""
    if ties == "first":
        return np.arange(len(D)), np.arange(len(D))
    return np.unique((D == 0).argmax(axis=1), return_inverse=True)


def neighbor_lists(D, k, delta=None, ties="keep", hashes=None):
    """The lists and reaches of points whose distances are D."""
    n, lists, reaches = len(D), [], []
    hashes = list(range(n)) if hashes is None else [int(h) for h in hashes]
    for i in range(n):
        others = np.delete(np.arange(n), i)
        kth = np.sort(D[i, others])[k - 1] if n > k else np.inf
        reaches.append(min(kth, np.inf if delta is None else delta))
        within = others[D[i, others] <= reaches[i] * WITHIN].tolist()
        if ties == "first":
            lists.append(sorted(within, key=lambda j: (D[i, j], j))[:k])
        else:
            within.sort(key=lambda j: (D[i, j], abs(hashes[i] - hashes[j]), hashes[j]))
            lists.append(within[: max(8 * k, 64)])
    return lists, reaches


def mutual_pairs(D, lists, reaches, ties):
    sets = [set(members) for members in lists]
    for i, j in {(min(i, j), max(i, j)) for i in range(len(D)) for j in lists[i]}:
        if ties == "first":
            mutual = i in sets[j] and j in sets[i]
        else:
            mutual = D[i, j] <= min(reaches[i], reaches[j]) * WITHIN
        if mutual:
            yield i, j, len(sets[i] & sets[j])


def components(n, pairs):
    labels = list(range(n))
    for i, j in pairs:
        old, new = labels[j], labels[i]
        if old != new:
            labels = [new if label == old else label for label in labels]
    return labels


def numbered(labels, min_size):
    """None is noise. The rest are numbered in the order of their first rows."""
    sizes, numbers = Counter(labels), {}
    return np.array(
        [
            -1
            if label is None or sizes[label] < min_size
            else numbers.setdefault(label, len(numbers))
            for label in labels
        ]
    )


def snn(D, k, t, *, max_distance=None, min_cluster_size=2, min_overlap=0.0, min_links=0,
        ties="keep", hashes=None):  # fmt: skip
    firsts, point_of_row = merge_repeats(D, ties)
    D, rows = D[np.ix_(firsts, firsts)], np.bincount(point_of_row)
    lists, reaches = neighbor_lists(D, k, max_distance, ties, hashes)
    links = [
        (i, j, s)
        for i, j, s in mutual_pairs(D, lists, reaches, ties)
        if s >= t and min((s + 2) / (len(lists[i]) + len(lists[j]) - s), 1) >= min_overlap
    ]
    links += [(j, i, s) for i, j, s in links]
    support = rows - 1
    for i, j, _ in links:
        support[i] += rows[j]
    core = support >= min_links
    labels = components(len(D), [(i, j) for i, j, _ in links if core[i] and core[j]])
    order = range(len(D)) if hashes is None or ties == "first" else hashes
    for point in np.flatnonzero(~core):
        options = [(-s, D[i, j], order[j], j) for i, j, s in links if i == point and core[j]]
        labels[point] = labels[min(options)[-1]] if options else None
    return numbered([labels[point] for point in point_of_row], min_cluster_size)


def same_partition(a, b):
    """Equal but for the clusters' numbers. Noise must match exactly."""
    renumber = lambda labels: numbered([None if x < 0 else x for x in labels], 1)  # noqa: E731
    return np.array_equal(renumber(a), renumber(b))

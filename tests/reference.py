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
    for i, j in {(min(a, b), max(a, b)) for a in range(len(D)) for b in lists[a]}:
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


def two_phase_snn(D, k, t, delta, min_size, partition_size, samples):
    """The paper's algorithm, step by step, given the rows that it samples."""
    partial = []
    for start in range(0, len(D), partition_size):
        part = D[start : start + partition_size, start : start + partition_size]
        labels = snn(part, k, t, max_distance=delta, min_cluster_size=min_size, ties="first")
        partial += [None if label < 0 else (start, label) for label in labels]
    final = {label: label for label in partial}
    S = D[np.ix_(samples, samples)]
    for i, j, shared in mutual_pairs(S, *neighbor_lists(S, k, None, "first"), "first"):
        if shared >= t:
            kept, lost = final[partial[samples[i]]], final[partial[samples[j]]]
            final = {label: kept if to == lost else to for label, to in final.items()}
    return numbered([final[label] for label in partial], 1), partial


def lloyd(X, centers, max_iter=300, weights=None):
    """Batch k-means in float64. An empty cluster takes the row farthest from its centre."""
    X, centers = np.asarray(X, float), np.array(centers, float)
    weights = np.ones(len(X)) if weights is None else weights

    def assign():
        squares = ((X[:, None] - centers) ** 2).sum(axis=2)
        return squares.argmin(axis=1), squares.min(axis=1)

    before = None
    for _ in range(max_iter):
        labels, squares = assign()
        members = labels.copy()
        empty = [c for c in range(len(centers)) if not weights[labels == c].sum()]
        far = [i for i in np.argsort(-squares, kind="stable") if squares[i] and weights[i]]
        members[far[: len(empty)]] = empty[: len(far)]
        for c in np.unique(members[weights > 0]):
            centers[c] = np.average(X[members == c], axis=0, weights=weights[members == c])
        if np.array_equal(members, before):
            break
        before = labels
    labels, squares = assign()
    return labels, centers, squares @ weights

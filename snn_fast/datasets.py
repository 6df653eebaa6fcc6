"""Generated data for demos, tests and benchmarks.

Each generator returns the items, shuffled, and their true labels, with -1 for noise. The sets
named after Lodi, Reami and Sartori's experiments are look-alikes, made from their descriptions.
"""

from collections.abc import Sequence

import numpy as np

from .runtime.arrays import Array

__all__ = [
    "make_cure",
    "make_rings_of_spheres",
    "make_string_families",
    "make_three_discs",
    "make_typos",
]

Seed = int | np.random.Generator | None


def _ellipse(
    rng: np.random.Generator, n: int, center: Sequence[float], radii: float | Sequence[float]
) -> Array:
    angles, lengths = rng.uniform(0, 2 * np.pi, n), np.sqrt(rng.random(n))
    return np.c_[lengths * np.cos(angles), lengths * np.sin(angles)] * radii + center


def _shuffled(
    rng: np.random.Generator, parts: Sequence[Array], labels: Sequence[int]
) -> tuple[Array, Array]:
    y = np.repeat(labels, [len(part) for part in parts])
    order = rng.permutation(len(y))
    return np.concatenate(parts)[order], y[order]


def make_three_discs(n_samples: int = 100_000, random_state: Seed = 0) -> tuple[Array, Array]:
    """The paper's timing data: three discs with 30% of the points each, in uniform noise.

    The discs have radii 4, 2.5 and 1.5 and lie at (6, 6), (15, 5) and (12, 14) in a 20 x 20
    square. A `max_distance` of 0.27 * sqrt(10,000 / n_samples) suits them.
    """
    rng = np.random.default_rng(random_state)
    size = 3 * n_samples // 10
    discs = [((6, 6), 4), ((15, 5), 2.5), ((12, 14), 1.5)]
    parts = [_ellipse(rng, size, center, radius) for center, radius in discs]
    return _shuffled(rng, [*parts, rng.uniform(0, 20, (n_samples - 3 * size, 2))], [0, 1, 2, -1])


def make_cure(n_samples: int = 100_000, random_state: Seed = 0) -> tuple[Array, Array]:
    """The paper's second set: three discs, two ellipses joined by a dense chain, and outliers.

    The ellipses and their chain share one label, since their densities are alike.
    """
    rng = np.random.default_rng(random_state)
    shapes = [
        (0.50, (5, 5), 3.6),
        (0.08, (12, 7), 1),
        (0.08, (12, 3), 0.8),
        (0.155, (4, 12), (2.5, 1.2)),
        (0.155, (10.5, 12), (2.5, 1.2)),
    ]
    parts = [_ellipse(rng, int(share * n_samples), *shape) for share, *shape in shapes]  # type: ignore[arg-type]
    parts.append(rng.uniform((6.3, 11.7), (8.2, 12.3), (int(0.02 * n_samples), 2)))
    parts.append(rng.uniform(0, 15, (n_samples - sum(map(len, parts)), 2)))
    return _shuffled(rng, parts, [0, 1, 2, 3, 3, 3, -1])


def make_rings_of_spheres(n_samples: int = 64_188, random_state: Seed = 0) -> tuple[Array, Array]:
    """The paper's first set: 31 round clusters that touch, on rings of 10 and 21."""
    rng = np.random.default_rng(random_state)
    rings = [
        np.exp(2j * np.pi * np.arange(count) / count) / np.sin(np.pi / count) for count in (10, 21)
    ]
    centers = np.concatenate(rings)
    sizes = np.diff(np.linspace(0, n_samples, len(centers) + 1).astype(int))
    parts = [
        _ellipse(rng, size, (center.real, center.imag), 1.0)
        for center, size in zip(centers, sizes, strict=True)
    ]
    return _shuffled(rng, parts, range(len(centers)))


def _mutate(rng: np.random.Generator, text: str, n_edits: int, alphabet: str) -> str:
    for _ in range(n_edits):
        place, letter = rng.integers(max(len(text), 1)), alphabet[rng.integers(len(alphabet))]
        inserted, removed = [(letter, 0), ("", 1), (letter, 1)][rng.integers(3)]
        text = text[:place] + inserted + text[place + removed :]
    return text


def make_string_families(
    n_samples: int = 2000,
    n_families: int = 20,
    length: int = 40,
    n_edits: int = 3,
    alphabet: str = "ACDEFGHIKLMNPQRSTVWY",
    random_state: Seed = 0,
) -> tuple[list[str], Array]:
    """Families that grow from random strings: each member is an earlier one, edited."""
    rng = np.random.default_rng(random_state)
    families = [["".join(rng.choice(list(alphabet), length))] for _ in range(n_families)]
    for number in rng.integers(n_families, size=n_samples - n_families):
        parent = families[number][rng.integers(len(families[number]))]
        families[number].append(_mutate(rng, parent, int(rng.integers(1, n_edits + 1)), alphabet))
    strings, y = _shuffled(rng, [np.array(f, object) for f in families], range(n_families))
    return strings.tolist(), y


def make_typos(
    names: Sequence[str], n_samples: int = 8000, random_state: Seed = 0
) -> tuple[list[str], Array]:
    """Groups of one to four: a name drawn from `names`, and copies with one typo each."""
    rng = np.random.default_rng(random_state)
    groups: list[Array] = []
    for name in rng.permutation(np.array(sorted(set(names)), object)):
        size = min(int(rng.integers(1, 5)), n_samples)
        if not size:
            break
        copies = [_mutate(rng, name, 1, "abcdefghijklmnopqrstuvwxyz") for _ in range(size - 1)]
        groups.append(np.array([name, *copies], object))
        n_samples -= size
    strings, y = _shuffled(rng, groups, range(len(groups)))
    return strings.tolist(), y

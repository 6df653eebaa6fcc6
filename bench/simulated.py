"""Near-duplicates whose true groups are known. Each function gives the items and those groups."""

from itertools import pairwise
from typing import Any

import numpy as np

BASES = np.frombuffer(b"ACGT", np.uint8)
LETTERS = "abcdefghijklmnopqrstuvwxyz"


def as_strings(letters: Any) -> list[str]:
    return np.ascontiguousarray(letters).view(f"S{letters.shape[1]}").ravel().astype(str).tolist()


def with_typo(text: str, alphabet: str, rng: Any) -> str:
    place, new = rng.integers(len(text) + 1), alphabet[rng.integers(len(alphabet))]
    inserted, skipped = [(new, 0), (new, 1), ("", 1)][rng.integers(3)]
    return text[:place] + inserted + text[place + skipped :]


def misspelt(names: list[str], most_typos: int, seed: int) -> tuple[list[str], Any]:
    """Each name once, and up to so many copies that each have one typo."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(names)), rng.integers(most_typos + 1, size=len(names)))
    typos = [with_typo(names[group], LETTERS, rng) for group in groups]
    return names + typos, np.append(np.arange(len(names)), groups)


def barcodes(n: int, n_true: int, length: int, error: float, seed: int) -> tuple[list[str], Any]:
    """Reads of random barcodes whose abundances are log-normal, with substitutions at this rate."""
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(size=n_true)
    groups = rng.choice(n_true, n, p=shares / shares.sum())
    reads = rng.integers(4, size=(n_true, length), dtype=np.uint8)[groups]
    wrong = rng.integers(reads.size, size=int(error * reads.size))
    reads.ravel()[wrong] += rng.integers(1, 4, len(wrong), np.uint8)
    return as_strings(BASES[reads % 4]), groups


def amplicons(n: int, n_species: int, length: int, seed: int) -> tuple[list[str], Any]:
    """Species that differ from one ancestor at a tenth of the places, read with 0.5% errors."""
    rng = np.random.default_rng(seed)
    own = rng.integers(4, size=(n_species, length))
    is_own = rng.random(own.shape) < 0.1 * 4 / 3
    species = as_strings(BASES[np.where(is_own, own, rng.integers(4, size=length))])
    shares = rng.lognormal(sigma=1.5, size=n_species)
    groups = rng.choice(n_species, n, p=shares / shares.sum())
    reads = [species[group] for group in groups]
    for read in rng.integers(n, size=int(0.005 * length * n)):
        reads[read] = with_typo(reads[read], "ACGT", rng)
    return reads, groups


def addresses(n: int, streets: list[str], towns: list[str], seed: int) -> tuple[list[str], Any]:
    """Of about 40 characters. A fifth of the rows repeat another with one or two typos."""
    rng = np.random.default_rng(seed)
    kinds = ["Street", "Road", "Avenue", "Lane", "Drive"]
    n_true = n - n // 5
    parts = (rng.integers(top, size=n_true) for top in (9999, len(streets), 5, len(towns), 10**5))
    rows = [
        f"{number + 1} {streets[street].title()} {kinds[kind]}, {towns[town]} {code:05}"
        for number, street, kind, town, code in zip(*parts, strict=True)
    ]
    groups = rng.integers(n_true, size=n // 5)
    copies = [with_typo(rows[group], LETTERS, rng) for group in groups]
    copies[::2] = [with_typo(copy, LETTERS, rng) for copy in copies[::2]]
    return rows + copies, np.append(np.arange(n_true), groups)


def documents(n: int, size: int, seed: int) -> tuple[list[set[str]], Any]:
    """Sets of pairs of words that follow Zipf's law. A fifth repeat another, with 3% changed."""
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, 50_001)
    n_true = n - n // 5
    groups = np.append(np.arange(n_true), rng.integers(n_true, size=n // 5))
    words = rng.choice(len(shares), (n_true, size + 1), p=shares / shares.sum()).astype(np.int32)
    words = words[groups]
    is_changed = rng.random(words[n_true:].shape) < 0.03
    words[n_true:][is_changed] = rng.integers(len(shares), size=is_changed.sum())
    names = [f"w{number}" for number in range(len(shares))]
    rows = (map(names.__getitem__, row.tolist()) for row in words)
    return [set(map(" ".join, pairwise(row))) for row in rows], groups

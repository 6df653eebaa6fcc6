"""Compiled RMSD on the tree, against MDTraj's whole matrix with metric="precomputed"."""

import doctest
from pathlib import Path
from typing import Any

import mdtraj
import numpy as np
from racing import Case, Race, report
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation
from sklearn.metrics import adjusted_rand_score

from snn_fast import SNN

GUIDE = Path(__file__).parent.parent / "docs" / "functions.rst"


def rmsd_of_the_guide() -> Any:
    """What is timed is the function that readers copy."""
    names: dict[str, Any] = {"__name__": "__main__"}
    examples = iter(doctest.DocTestParser().get_examples(GUIDE.read_text(encoding="utf-8")))
    while "rmsd" not in names:
        exec(next(examples).source, names)
    return names["rmsd"]


def trajectory(n_frames: int, n_atoms: int = 200, n_states: int = 12) -> np.ndarray:
    """A chain that hops among folds, in nanometres, and tumbles.

    Within a fold it moves as in Rouse's model of a polymer: the p-th wave along the chain has
    1 / p of the first one's amplitude, and forgets its past p**2 times as fast.
    """
    rng = np.random.default_rng(0)
    numbers = np.arange(1, n_atoms)
    waves = np.cos(np.pi * np.outer(numbers, np.arange(n_atoms) + 0.5) / n_atoms) / numbers[:, None]
    native = 0.9 * rng.normal(size=(len(numbers), 3))
    folds = native + 0.25 * rng.normal(size=(n_states, len(numbers), 3))
    stays = np.cumsum(rng.random(n_frames) < 1 / 200)
    amplitudes = folds[rng.integers(n_states, size=n_frames)[stays]]
    for wave, kept in enumerate(np.exp(-(numbers**2) / 50)):
        kicks = rng.normal(size=(n_frames, 3))
        amplitudes[:, wave] += 0.07 * lfilter([np.sqrt(1 - kept**2)], [1, -kept], kicks, axis=0)
    turns = Rotation.random(n_frames, random_state=0).as_matrix()
    return (waves.T @ amplitudes @ turns).astype(np.float32)


def centred(frames: np.ndarray) -> np.ndarray:
    return (frames - frames.mean(axis=1, keepdims=True)).transpose(0, 2, 1)


def race(n_frames: int) -> Race:
    frames, rmsd = trajectory(n_frames), rmsd_of_the_guide()

    def ours() -> np.ndarray:
        return SNN(20, metric=rmsd, algorithm="tree").fit_predict(centred(frames))

    def by_matrix() -> np.ndarray:
        moving = mdtraj.Trajectory(frames.copy(), None)
        moving.center_coordinates()
        matrix = np.empty((n_frames, n_frames), np.float32)
        for frame in range(n_frames):
            matrix[frame] = mdtraj.rmsd(moving, moving, frame, precentered=True)
        return SNN(20, metric="precomputed").fit_predict(matrix)

    return Race(
        ours, {"MDTraj's matrix": by_matrix}, lambda a, b: f"ARI {adjusted_rand_score(a, b):.3f}"
    )


CASES = [
    Case("RMSD, 2,000 frames of 200 atoms", lambda: race(2_000)),
    Case("RMSD, 20,000 frames of 200 atoms", lambda: race(20_000), target=10),
]

if __name__ == "__main__":
    report(CASES, __doc__)

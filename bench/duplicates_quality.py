"""How well max_distance alone finds simulated groups, and the memory that 10,000,000 reads take."""

import argparse
from collections.abc import Callable
from typing import Any

import footprint
import inputs
import numpy as np
import simulated
from sklearn.metrics.cluster import pair_confusion_matrix

from snn_fast import SNN


def groups(X: list[str], **options: Any) -> Any:
    """A row that is alone is a group."""
    return SNN(metric="levenshtein", assign_noise=True, **options).fit_predict(X)


def pairwise_f1(truth: Any, labels: Any) -> float:
    (_, wrong), (missed, right) = pair_confusion_matrix(truth, labels)
    return 2 * right / (2 * right + wrong + missed)


def show(name: str, truth: Any, labels: Any) -> None:
    counts = f"{labels.max() + 1:,} groups of {len(set(truth)):,}"
    print(f"{name:44} F1 {pairwise_f1(truth, labels):.3f}, {counts}", flush=True)


def many_barcodes(n_true: int) -> tuple[Callable[[], Any], Callable[[Any], int]]:
    X = simulated.barcodes(10_000_000, n_true, 20, 0.002, 0)[0]
    model = SNN(metric="levenshtein", max_distance=1, memory_limit="1GB")
    return lambda: model.fit(X), lambda fitted: fitted.n_clusters_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the names that are not set aside")
    tuning = parser.parse_args().tuning
    seed = int(not tuning)
    rng = np.random.default_rng(seed)
    names = sorted(set(inputs.lines("place_names")))
    names = [name for number, name in enumerate(names) if bool(number % 3) == tuning]
    samples = [simulated.misspelt(rng.choice(names, 3000, False).tolist(), 8, i) for i in range(5)]
    for most in (1, 2):
        scores = [pairwise_f1(truth, groups(X, max_distance=most)) for X, truth in samples]
        spread = f"{np.mean(scores):.3f}, from {min(scores):.3f} to {max(scores):.3f}"
        print(f"{f'3,000 place names, {most} edits':44} F1 {spread}")
    for error, most in [(0.001, 1), (0.001, 2), (0.007, 2), (0.007, 3)]:
        X, truth = simulated.barcodes(500_000, 5000, 20, error, seed)
        show(
            f"500,000 barcodes, {error:.1%} errors, {most} edits",
            truth,
            groups(X, max_distance=most),
        )
    X, truth = simulated.amplicons(5000, 500, 250, seed)
    labels = groups(X, max_distance=0.03, metric_params={"relative": True})
    show("5,000 amplicons, 97% identity", truth, labels)
    for n_true in () if tuning else (100_000, 10_000_000):
        seconds, rise, _ = footprint.measure(many_barcodes, n_true)
        print(f"10,000,000 reads of {n_true:,} barcodes under 1 GB: {seconds:.1f} s, {rise:.0f} MB")


if __name__ == "__main__":
    main()

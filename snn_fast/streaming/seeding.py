"""Starting centres for k-means: the paper's reservoir, and k-means|| (Bahmani et al., 2012)."""

import numpy as np
from scipy.spatial.distance import cdist

from ..runtime.arrays import Array
from .lloyd import COUNT, MAGNITUDE, WEIGHT, Order, run_pass
from .passes import Stream
from .reservoir import check_enough, draw_samples, seed_for
from .swapping import swap_until_stable

FEWEST_ROUNDS, MOST_ROUNDS = 3, 12
STILL_FALLING = 0.5  # while a round takes this much off the cost, far clusters may remain


def random_starts(stream: Stream, size: int, n_starts: int, seed: int, k: int) -> list[Array]:
    samples = draw_samples(stream, [(size, seed_for(seed, start)) for start in range(n_starts)])
    check_enough(k, stream.n_rows)
    # Rows of no weight are never drawn, so a sample may have to repeat itself.
    shape = (max(len(samples[0].rows), k), samples[0].items.values.shape[1])
    return [np.resize(sample.items.values.astype(np.float64), shape) for sample in samples]


def parallel_starts(stream: Stream, k: int, n_starts: int, seed: int) -> list[Array]:
    """Each round adds rows in proportion to their squared distance from the candidates so far."""
    size = max(2 * k, 16)
    candidates = random_starts(stream, size, n_starts, seed, k)
    costs = [np.inf] * n_starts
    starts: dict[int, Array] = {}
    for turn in range(1, MOST_ROUNDS + 1):
        going = [start for start in range(n_starts) if start not in starts]
        if not going:
            break
        orders = [
            Order.once(candidates[start], draws=(size, seed_for(seed, turn * n_starts + start)))
            for start in going
        ]
        for start, tally in zip(going, run_pass(stream, orders), strict=True):
            assert tally.sums is not None
            assert tally.sample is not None
            falling = turn < FEWEST_ROUNDS or tally.inertia < STILL_FALLING * costs[start]
            if falling and tally.inertia and turn < MOST_ROUNDS:
                candidates[start] = np.concatenate([candidates[start], tally.sample.items.values])
                costs[start] = tally.inertia
            else:
                starts[start] = _reduce(tally.sums[tally.sums[:, COUNT] > 0], k, stream)
    return [starts[start] for start in range(n_starts)]


def _reduce(sums: Array, k: int, stream: Stream) -> Array:
    """k centres for the candidates, each standing at the mean of the rows that it attracts."""
    means = sums[:, :WEIGHT] / sums[:, WEIGHT:MAGNITUDE]
    weights = sums[:, WEIGHT].copy()
    if len(means) <= k:
        return np.resize(means, (k, means.shape[1]))
    ceiling = 2 * ((means.max(axis=0) - means.min(axis=0)) ** 2).sum()
    assignment = swap_until_stable(
        lambda chosen: cdist(means[chosen], means, "sqeuclidean"),
        np.arange(len(means)),
        np.arange(k),
        weights,
        ceiling,
        stream.context.workers,
    )
    totals = np.zeros((k, sums.shape[1]))
    np.add.at(totals, assignment.labels[0], sums)
    totals[totals[:, COUNT] == 0] = sums[0]
    return totals[:, :WEIGHT] / totals[:, WEIGHT:MAGNITUDE]

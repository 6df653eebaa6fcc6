"""The paper's two experiments, on look-alikes of its data. Writes build/paper.png."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from snn_fast import SNN, ClusteringWarning, SampledSNN, datasets, plot


def main() -> None:
    warnings.simplefilter("ignore", ClusteringWarning)
    cure, spheres = datasets.make_cure()[0], datasets.make_rings_of_spheres()[0]
    paper = {"ties": "first", "min_cluster_size": 20}
    sampled = {"sample_size": 50, "random_state": 0, **paper}
    runs = [
        (
            "CURE-like, the paper's parameters",
            cure,
            SampledSNN(10, 3, max_distance=0.27, **sampled),
        ),
        ("31 spheres, k=16, t=5", spheres, SampledSNN(16, 5, **sampled)),
        ("31 spheres, k=16, t=10", spheres, SampledSNN(16, 10, **sampled)),
        ("CURE-like, exact, δ=0.1", cure, SNN(10, 3, max_distance=0.1, **paper)),
        ("31 spheres, exact, t=5", spheres, SNN(16, 5, **paper)),
        ("31 spheres, exact, t=10", spheres, SNN(16, 10, **paper)),
    ]
    figure = Figure((16, 9), layout="constrained")
    for (title, X, model), ax in zip(runs, figure.subplots(2, 3).flat, strict=True):
        sizes = np.bincount(model.fit_predict(X) + 1)
        print(
            f"{title}: {model.n_clusters_} clusters, {sizes[0]:,} outliers,"
            f" the largest {sorted(sizes[1:].tolist())[:-5:-1]}"
        )
        plot.clusters(X, model.labels_, ax=ax).set_title(f"{title}: {model.n_clusters_} clusters")
    path = Path(__file__).parent.parent / "build/paper.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=70)


if __name__ == "__main__":
    main()

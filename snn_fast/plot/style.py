"""What the pictures share: their axes, and the clusters' colours."""

from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.extras import need

NOISE_COLOR = "0.75"


def axes_or_new(ax: Any) -> Any:
    return ax or need("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def colors_of(sizes: Array) -> Array:
    """For each cluster. The largest get the strongest, so every picture gives one the same."""
    palette = [*need("matplotlib", "plot").colormaps["tab20"].colors]
    del palette[14:16]  # the greys
    colors = np.array(palette[::2] + palette[1::2])
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return colors[ranks % len(colors)]

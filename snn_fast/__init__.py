"""Exact, fast clustering of anything with a distance, at any size.

The names load on first use, so that the command line starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .advice import ClusteringWarning
    from .files import open_file
    from .kmeans import StreamingKMeans
    from .kmedians import StreamingKMedians
    from .neighbors.table import NeighborTable, neighbor_table
    from .neighbors.tree import MVPTree
    from .sampled import SampledSNN
    from .snn import SNN

__version__ = "0.1.0"
__all__ = [
    "SNN",
    "ClusteringWarning",
    "MVPTree",
    "NeighborTable",
    "SampledSNN",
    "StreamingKMeans",
    "StreamingKMedians",
    "neighbor_table",
    "open_file",
]

_MODULES = {
    "SNN": "snn",
    "ClusteringWarning": "advice",
    "MVPTree": "neighbors.tree",
    "NeighborTable": "neighbors.table",
    "SampledSNN": "sampled",
    "StreamingKMeans": "kmeans",
    "StreamingKMedians": "kmedians",
    "neighbor_table": "neighbors.table",
    "open_file": "files",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "plot"):
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

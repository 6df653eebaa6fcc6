"""Pictures of a clustering and of a neighbour table. They need the ``plot`` extra.

Each function draws on the Matplotlib axes `ax`, or on new ones, and returns the axes.
"""

from .dendrogram import hierarchy
from .scatter import clusters
from .tables import neighbor_distances, sweep

__all__ = ["clusters", "hierarchy", "neighbor_distances", "sweep"]

"""From the shared-neighbour graph to labels, and the model that a fit leaves."""

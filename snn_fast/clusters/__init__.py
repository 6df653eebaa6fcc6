"""From neighbour lists to clusters, one part of the points at a time."""

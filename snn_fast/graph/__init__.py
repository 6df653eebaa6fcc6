"""From neighbour lists to links, in parts that are in memory or on disk."""

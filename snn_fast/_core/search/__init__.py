"""From items to neighbour lists."""

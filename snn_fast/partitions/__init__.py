"""Clustering through partitions on disk: the exact route, and the sampled one."""

"""Kernels of k-means and k-medians."""

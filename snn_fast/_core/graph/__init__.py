"""Kernels that go from lists to links, and from links to labels."""

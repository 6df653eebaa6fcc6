"""Exact neighbour search, and what is read straight from its result."""

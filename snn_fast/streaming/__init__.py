"""Passes over a stream, and the two algorithms of Ackerman, Kiswani and Moore on top of them."""

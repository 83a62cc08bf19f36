"""Kernels of the methods that keep points, not scores. A point is its features, then its label."""

"""Exact average linkage, on vectors or on a matrix of scores."""

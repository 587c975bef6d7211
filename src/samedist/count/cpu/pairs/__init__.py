"""Pairs of columns, in NumPy."""

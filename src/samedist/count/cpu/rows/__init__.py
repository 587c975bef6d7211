"""Exact and nearest rows, in NumPy."""

"""Encodes values as cells, levels and row hashes, in NumPy."""

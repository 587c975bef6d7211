"""The NumPy backend: batched, and threaded where NumPy releases the GIL."""

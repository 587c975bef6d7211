"""Drives candidates through the stages: on this machine, or on a Dask cluster."""

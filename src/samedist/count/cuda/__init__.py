"""The CUDA backend: host code that launches the kernels in `kernels/`."""

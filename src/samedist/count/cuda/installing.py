"""Which CuPy suits a machine, and how to get there from what is installed."""

from samedist.count.cuda.driver import Driver

# Before this, CuPy compiles our kernels anew in every process.
OLDEST_CUPY = "14.2.0"
# The oldest compute capability that each CUDA compiles for.
OLDEST_GPU = {12: 50, 13: 75}
_PACKAGES = ("cupy", "cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x")


def installed_cupy() -> dict[str, str]:
    """Return versions by package. They share one folder, so two of them break each other."""
    from importlib import metadata

    return {name: d.version for name in _PACKAGES for d in metadata.distributions(name=name)}


def advice(driver: Driver) -> str:
    """Say how to install the CuPy that suits a driver and GPUs, which must support CUDA 12."""
    suits_13 = driver.version >= 13000 and min(driver.capabilities) >= OLDEST_GPU[13]
    majors = (13, 12) if suits_13 else (12,)
    installed = list(installed_cupy())
    if installed == ["cupy"]:  # from conda or from source, which a wheel must not overwrite
        return (
            f"Install CuPy {OLDEST_CUPY} or later for CUDA {majors[0]}, "
            "with conda or whatever installed this one."
        )
    suitable = [f"cupy-cuda{major}x" for major in majors]
    if len(installed) == 1 and installed[0] in suitable:
        return f"Run: {_install_command(installed[0])}"
    removal = f"pip uninstall -y {' '.join(installed)} && " if installed else ""
    return f"Run: {removal}{_install_command(suitable[0])}"


def _install_command(package: str) -> str:
    return f'pip install "{package}[ctk]>={OLDEST_CUPY}"'

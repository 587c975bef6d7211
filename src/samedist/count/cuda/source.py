"""The text of the CUDA module, and the kernels to instantiate from it."""

import re
from functools import cache
from pathlib import Path

from samedist.code.grids.shares import DOUBLED_PRIORITY
from samedist.core.noise import LARGEST_NOISE, RELATIVE_NOISE
from samedist.core.thresholds import FEWEST_IN_A_TAIL, LEAST_SHARE_G
from samedist.count.expressions import FINITE, FLOAT32_NOISE, Op
from samedist.results.column_metrics import MEASURES

# Without fused multiply-add, each operation rounds as it does in NumPy.
OPTIONS = ("--std=c++17", "--fmad=false")
TYPE_NAMES = {"float32": "float", "float64": "double", "uint8": "u8", "uint32": "u32"}
# What kernels can write for a segment. They know each row by its name, in capitals.
EXTREMES = ("least_value", "greatest_value")
BUFFER_ROWS = (*MEASURES, *EXTREMES)

_CONSTANTS = {
    "RELATIVE_NOISE": RELATIVE_NOISE,
    "LARGEST_NOISE": LARGEST_NOISE,
    "FLOAT32_NOISE": FLOAT32_NOISE,
    "FINITE": FINITE,
    "FEWEST_IN_A_TAIL": FEWEST_IN_A_TAIL,
    "LEAST_SHARE_G": LEAST_SHARE_G,
    "DOUBLED_PRIORITY": DOUBLED_PRIORITY,
}
# The types that a kernel is built for, by the name of its template parameter.
_INSTANCES = {"T": ("float", "double"), "Weight": ("u8", "u32")}
_KERNEL = re.compile(
    r"(?:template <class (\w+)>\s+)?__global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)"
)
_USES = re.compile(r"^// Uses: (.*)$", re.MULTILINE)


@cache
def module_source() -> str:
    """Join the kernel files, each after those that it uses: CuPy's cache would ignore includes."""
    # A wheel carries the kernels inside the package; a checkout has them at its top.
    if not (folder := Path(__file__).parents[2] / "kernels").is_dir():
        folder = Path(__file__).parents[4] / "kernels"
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        text = (folder / name).read_text("utf-8")
        for used in " ".join(_USES.findall(text)).split():
            add(used)
        texts.setdefault(name, f'#line 1 "{name}"\n{text}')

    for name in ("common.cuh", *sorted(file.name for file in folder.glob("*.cu"))):
        add(name)
    declared = [
        f"enum MeasureRow {{ {', '.join(map(str.upper, BUFFER_ROWS))} }};\n",
        f"enum Op {{ {', '.join(f'OP_{op.name} = {op.value}' for op in Op)} }};\n",
        *(f"constexpr double {name} = {value};\n" for name, value in _CONSTANTS.items()),
    ]
    return "".join([*declared, *texts.values()])


@cache
def kernel_names() -> tuple[str, ...]:
    return tuple(
        f"{name}<{kind}>" if parameter else name
        for parameter, name in _KERNEL.findall(module_source())
        for kind in _INSTANCES.get(parameter, ("",))
    )

"""Compiles the kernels as CuPy would, with no GPU or driver, and reads what each one uses."""

import re
from functools import cache
from typing import NamedTuple

from samedist.count.cuda.source import OPTIONS, kernel_names, module_source

_PROPERTIES = r"\n.*?(\d+) bytes stack frame, (\d+) bytes spill.*?Used (\d+) registers"


class Usage(NamedTuple):
    registers: int
    spilled_bytes: int
    stack_bytes: int
    widest_load: int
    ptx: str


class ValueLoop(NamedTuple):
    """PTX instructions for each value, in the loop that reads values and finds their bins."""

    outside_search: float
    search_step: float
    float64: float
    global_loads: float


@cache
def compile_kernels(architecture):
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(module_source().encode(), b"samedist.cu", 0, [], [])
    for name in kernel_names():
        nvrtc.nvrtcAddNameExpression(program, name.encode())
    # CuPy always adds -ftz=true. Without --no-cache, a cached build would print no usage.
    options = [*OPTIONS, "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v", "--no-cache"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    buffer = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, buffer)
    log = buffer.decode()
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS or "warning" in log:
        raise RuntimeError(log)

    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    bodies = {body.partition("(")[0]: body for body in ptx.decode().split(".entry ")}
    usage = {}
    for name in kernel_names():
        lowered = nvrtc.nvrtcGetLoweredName(program, name.encode())[1].decode()
        found = re.search(f"properties for {lowered}{_PROPERTIES}", log, re.DOTALL)
        stack, spilled, registers = map(int, found.groups())
        loads = re.findall(r"ld\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", bodies[lowered])
        widest = max((int(count or 1) * int(bits) // 8 for count, bits in loads), default=0)
        usage[name] = Usage(registers, spilled, stack, widest, bodies[lowered])
    nvrtc.nvrtcDestroyProgram(program)
    return usage


def value_loop(ptx):
    lines = [line.strip() for line in ptx.splitlines()]
    lines = [line for line in lines if re.match(r"[$@a-z]", line)]
    labels = {line[:-1]: i for i, line in enumerate(lines) if line.endswith(":")}
    jumps = [(i, re.search(r"bra(?:\.uni)?\s+(\S+);", line)) for i, line in enumerate(lines)]
    loops = [range(labels[to[1]], i + 1) for i, to in jumps if to and labels[to[1]] < i]

    def count(loop, pattern=r";$"):
        return sum(bool(re.search(pattern, lines[i])) for i in loop)

    value_load = r"ld\.global.*\.[a-z](32|64)\s"
    outer = max((loop for loop in loops if count(loop, value_load)), key=len)
    values = count(outer, value_load)
    searching = sum(
        count(loop) for loop in loops if outer.start < loop.start and loop.stop < outer.stop
    )
    return ValueLoop(
        (count(outer) - searching) / values,
        searching / values,
        count(outer, r"^(@\S+\s+)?(?!ld|mov|selp)\w+\S*\.f64") / values,
        count(outer, r"ld\.global") / values,
    )

"""Compiles the kernels with g++ into a library that the emulated device loads."""

import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from samedist.count.cuda.source import kernel_names, module_source

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build" / "emulator"
FAULTY_SOURCE = (HERE / "faulty.cu").read_text()
KERNELS = (*kernel_names(), *re.findall(r"__global__ void (\w+)", FAULTY_SOURCE))
COMMON = ["-std=c++20", "-g1", "-fPIC", "-fno-strict-aliasing", "-ffp-contract=off", f"-I{HERE}"]
# Fibers switch stacks behind the sanitizer's back, so it must leave stacks alone.
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "--param=asan-stack=0"]
# Without -fno-tree-sra, g++ would split one wide load into its fields.
TRACE = ["-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0", "-fno-tree-sra"]
# For each mode: the flags for the kernels, and the flags and files for the rest.
MODES = {
    "plain": (["-O2"], []),
    "sanitized": (["-O1", *SANITIZE], SANITIZE),
    "traced": (["-O1", *TRACE], ["-DTRACED", str(HERE / "tracer.cpp")]),
}


@cache
def library_for(mode):
    """Return the path of a mode's build. It is made once for all processes, and kept in CACHE."""
    import fcntl

    entries = "".join(
        f'extern "C" void entry_{i}(const uint64_t* a) {{ emulator::call({name}, a); }}\n'
        f'extern "C" const char* signature_{i}() {{ return emulator::signature({name}); }}\n'
        for i, name in enumerate(KERNELS)
    )
    text = f'#include "cuda.h"\n{module_source()}\n#line 1 "faulty.cu"\n{FAULTY_SOURCE}{entries}'
    files = sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp"), Path(__file__)])
    digest = hashlib.sha256(b"".join([text.encode(), *(file.read_bytes() for file in files)]))
    library = CACHE / f"{mode}-{digest.hexdigest()[:16]}.so"

    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{mode}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            for outdated in CACHE.glob(f"{mode}-*.so"):
                outdated.unlink()
            _compile(text, mode, library)
    return library


def _compile(text, mode, library):
    kernel_flags, other_flags = MODES[mode]
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        compiled, linked = f"{folder}/kernels.o", f"{folder}/library.so"
        _gxx(*kernel_flags, "-c", "-xc++", "-", "-o", compiled, input=text)
        runtime = str(HERE / "runtime.cpp")
        # -Bsymbolic keeps two loaded builds from sharing their state.
        _gxx("-O2", *other_flags, runtime, compiled, "-shared", "-Wl,-Bsymbolic", "-o", linked)
        os.replace(linked, library)


def sanitizer_environment():
    """Return the environment for a Python process that loads a sanitized build."""
    libraries = [
        _gxx(f"-print-file-name={name}").strip() for name in ("libasan.so", "libstdc++.so")
    ]
    return {**os.environ, "LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0"}


def _gxx(*arguments, input=None):
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    done = subprocess.run(
        ["g++", *COMMON, *arguments], input=input, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"g++ failed:\n{done.stderr}")
    return done.stdout

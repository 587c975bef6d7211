"""Runs the command in a process of its own, to measure its peak memory."""

import subprocess
import sys
import time

# The kernel's own high-water mark. `ru_maxrss` would include what the parent held at the fork.
_SCRIPT = """
import atexit, re, sys
from samedist.cli import main
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(peak(), file=sys.stderr))
main()
"""


def run_command(*arguments):
    """Seconds, and peak resident bytes."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _SCRIPT, *map(str, arguments)]
    command += [] if arguments[0] == "report" else ["--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, 1024 * int(done.stderr.split()[-1])


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"

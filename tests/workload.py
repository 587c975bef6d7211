"""Runs the GPU self-test, which launches every kernel, as the subject of a sanitizer.

python -m tests.workload gpu         on the GPU, for compute-sanitizer
python -m tests.workload emulator    in the emulator's build for AddressSanitizer
"""

import sys

from samedist.count import trust
from samedist.count.cuda import probe


def on_the_gpu():
    import cupy

    # Inside one of the pool's blocks, an overrun goes unseen.
    cupy.cuda.set_allocator(None)
    status = probe.gpu_status()
    return trust.check(status.device).problem if status.device else status.problem


def on_the_emulator():
    from devtools.emulator.device import EmulatedDevice

    emulator = EmulatedDevice("sanitized")
    problem = trust.check(emulator).problem
    print(len({launch.kernel for launch in emulator.launches}), "kernels ran.")
    return problem


if __name__ == "__main__":
    if problem := {"gpu": on_the_gpu, "emulator": on_the_emulator}[sys.argv[1]]():
        sys.exit(problem)
    print("The kernels agree with NumPy.")

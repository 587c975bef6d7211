"""GPU speed through the public functions, beside plain CuPy and PyTorch.

Most inputs are C-ordered float64 arrays [candidate, row, 16] of over 2 GB, already on the device.
"Kernels" is the time from a call's first launch to the end of its last, by CUDA events.
"""

import math
import sys

import numpy as np

import samedist
from benchmarks.report import Row, best_of, print_targets, seconds
from devtools.dry_run import sized
from samedist.code.grids.grids import numeric_grid
from samedist.code.grids.trees import median_ranks
from samedist.count.cuda import probe

VALUES, COLUMNS = sized((1 << 28, 16), (600, 2))
MEDIUM, LONG, LONG_ORIGINAL = sized((10_000, 10_000_000, 1_000_000), (250, 300, 4000))
RELATED_COLUMNS, RELATED_ROWS = sized((100, 100_000), (3, 100))
RULED_COLUMNS = sized(20, 4)
SEARCHED_SHAPE = sized((100_000, 20), (50, 5))
ATTACKED_SHAPE = sized((100_000, 20), (100, 3))
BOOTSTRAP_SHAPE, REPLICATES = sized(((100_000, 100), 1000), ((50, 2), 16))
PAIRED_CASES, PAIRED_SIZES = sized((100_000, (4000, 200)), (6, (100, 20)))
# One batch, so that one stream's events frame all the work.
ONE_BATCH = {"device": "gpu", "detail": False, "memory_limit": "1TB"}


class Bench:
    def __init__(self, cupy, device):
        self.cupy, self.device = cupy, device

    def timed(self, function, runs=3):
        def finished():
            function()
            self.cupy.cuda.Device().synchronize()

        finished()
        return best_of(finished, runs)

    def kernel_time(self, function):
        """Return the seconds in kernels, and those of the entire call."""
        call, launch, spans = self.timed(function, 2), self.device.launch, []

        def between_events(*arguments):
            if not events:
                events.append(self._event())
            launch(*arguments)
            events.append(self._event())

        self.device.launch = between_events
        try:
            for _ in range(3):
                events = []
                function()
                spans.append(self.cupy.cuda.get_elapsed_time(events[0], events[-1]) / 1000)
        finally:
            del self.device.launch
        return min(spans), call

    def _event(self):
        event = self.cupy.cuda.Event()
        event.record()
        return event

    def tables(self, rows, equal=0.0, columns=None):
        columns = columns or COLUMNS
        self.cupy.get_default_memory_pool().free_all_blocks()
        shape = (math.ceil(VALUES / (rows * columns)), rows, columns)
        stack = self.cupy.exp(self.cupy.random.default_rng(0).standard_normal(shape))
        original = np.random.default_rng(1).lognormal(
            size=(min(max(rows, 4000), LONG_ORIGINAL), columns)
        )
        for values, random in ((stack, self.cupy.random), (original, np.random)):
            if equal:
                values[random.default_rng(2).random(values.shape) < equal] = 1.0
        return original, stack

    def ours(self, original, stack, **options):
        reference = samedist.Reference(original, **ONE_BATCH, **options)
        kernels, call = self.kernel_time(lambda: reference.compare(stack))
        return (
            kernels,
            f"{stack.size / kernels / 1e9:.1f} G values/s in kernels; the call {seconds(call)}",
        )

    def histogram(self, equal):
        original, stack = self.tables(LONG // 10, equal)
        bandwidth = 2 * stack.nbytes / self.timed(stack.copy)
        kernels, measured = self.ours(original, stack, metrics="ks")
        share = stack.nbytes / kernels / bandwidth
        return f"{share:.0%}: {measured}", f"copy {bandwidth / 1e12:.2f} TB/s", share >= 0.7

    def per_column(self, rows, rate, times_cupy):
        original, stack = self.tables(rows)
        kernels, measured = self.ours(original, stack, metrics="per_column")
        plain = self.timed(self._plain_cupy(original, stack), 1)
        met, peers = stack.size / kernels >= rate and plain >= times_cupy * kernels, ""
        if rows < LONG:
            sort = self._torch_sort(stack)
            peers = f", `torch.sort` {sort / kernels:.1f}×" if sort else ", no PyTorch"
            met = met and (sort > kernels if sort else None)
        return measured, f"plain CuPy takes {plain / kernels:.1f}× as long{peers}", met

    def selection(self):
        original, stack = self.tables(LONG)
        kernels, measured = self.ours(original, stack, metrics="ks,median_tree")
        return measured, "", stack.size / kernels >= 50e9

    def relations(self):
        original, stack = self.tables(RELATED_ROWS, columns=RELATED_COLUMNS)
        kernels, measured = self.ours(original, stack, metrics="ks,relation")
        return measured, "", stack.size / kernels >= 10e9

    def rules(self):
        """Each column has a sign and a combination. A sum is broken in a tenth of the rows."""
        _, stack = self.tables(RELATED_ROWS, columns=RULED_COLUMNS)
        tables = np.random.default_rng(0).lognormal(size=(2, *stack.shape[1:]))
        tables[..., 1:] += 9 * tables[..., :1]
        tables[..., -1] = tables[..., 1] + tables[..., 2]
        original, candidate = tables
        candidate[::10, -1] += 1
        stack[...] = self.cupy.asarray(candidate)
        rules = len(samedist.compare(original, candidate, metrics="broken").checked_rules)
        kernels, measured = self.ours(original, stack, metrics="ks,broken")
        return f"{rules} rules: {measured}", "", stack.size / kernels >= 10e9

    def search(self, target, **options):
        original, candidate = np.random.default_rng(0).lognormal(size=(2, *SEARCHED_SHAPE))
        candidate = self.cupy.asarray(candidate)
        reference = samedist.Reference(original, metrics="ks,copied", **options, **ONE_BATCH)
        return self._by_launch(lambda: reference.compare(candidate), target)

    def attacks(self):
        original, holdout, candidate = np.random.default_rng(0).lognormal(size=(3, *ATTACKED_SHAPE))
        options = {"holdout": holdout, "metrics": "ks,membership", **ONE_BATCH}
        reference, candidate = samedist.Reference(original, **options), self.cupy.asarray(candidate)
        return self._by_launch(lambda: reference.audit(candidate), 0.05)

    def _by_launch(self, function, target):
        """Host work lies between these launches, so each is timed on its own."""
        call, launch, spans = self.timed(function, 2), self.device.launch, []

        def between_events(*arguments):
            before = self._event()
            launch(*arguments)
            spans.append((before, self._event()))

        self.device.launch = between_events
        try:
            function()
        finally:
            del self.device.launch
        kernels = sum(self.cupy.cuda.get_elapsed_time(*span) for span in spans) / 1000
        measured = f"{seconds(kernels)} in {len(spans)} kernels; the call {seconds(call)}"
        return measured, "", kernels <= target

    def bootstrap(self):
        tables = np.random.default_rng(0).lognormal(size=(2, *BOOTSTRAP_SHAPE))
        original, candidate = map(self.cupy.asarray, tables)
        options = {"device": "gpu", "detail": False, "replicates": REPLICATES}
        reference = samedist.Reference(original, **options)
        prepared = self.timed(lambda: reference.bootstrap(candidate))
        call = self.timed(lambda: samedist.bootstrap(original, candidate, **options))
        return f"{seconds(call)}; {seconds(prepared)} from a `Reference`", "", call <= 0.05

    def paired(self):
        self.cupy.get_default_memory_pool().free_all_blocks()
        random = self.cupy.random.default_rng(0)
        sides = [self.cupy.exp(random.standard_normal((PAIRED_CASES, n))) for n in PAIRED_SIZES]
        call = self.timed(lambda: samedist.paired(*sides, **ONE_BATCH))
        plotted = self.timed(lambda: samedist.paired(*sides, device="gpu"))
        return (
            f"{seconds(call)}; {seconds(plotted)} with plots, in the default memory",
            "",
            call <= 0.1,
        )

    def from_host(self):
        original, stack = self.tables(MEDIUM)
        options = {"device": "gpu", "detail": False, "metrics": "per_column"}
        host, reference = stack.get(), samedist.Reference(original, **options)
        pinned = np.frombuffer(
            self.cupy.cuda.alloc_pinned_memory(host.nbytes), host.dtype, host.size
        )
        on_device = self.timed(lambda: reference.compare(stack))
        copies = [self.timed(lambda a=a: stack.set(a.reshape(host.shape))) for a in (pinned, host)]
        taken = self.timed(lambda: reference.compare(host))
        rates = [f"{host.nbytes / time / 1e9:.1f} GB/s" for time in (taken, *copies)]
        in_turn = seconds(copies[1] + on_device)
        measured = f"{rates[0]}, {seconds(taken)}; copying and then scoring takes {in_turn}"
        return measured, f"pinned {rates[1]}, pageable {rates[2]}", copies[0] / taken >= 0.7

    def _plain_cupy(self, original, stack):
        cupy, (count, m, _), n = self.cupy, stack.shape, len(original)
        grids = [numeric_grid(np.sort(column), "auto", 5) for column in original.T]
        prepared = [
            [cupy.asarray(a) for a in (g.ascending, g.edges, g.cumulative / n, g.tree)]
            for g in grids
        ]
        low, high = (cupy.asarray(ranks) for ranks in median_ranks(np.array(m), 5))

        def score():
            steps = cupy.arange(m) / m
            for j, (ascending, edges, expected, tree) in enumerate(prepared):
                values = cupy.sort(stack[:, :, j], axis=1)
                cells = (
                    cupy.searchsorted(edges, values) + len(expected) * cupy.arange(count)[:, None]
                )
                shares = (
                    cupy.bincount(cells.ravel(), minlength=count * len(expected)).reshape(count, -1)
                    / m
                )
                cupy.abs(shares.cumsum(axis=1) - expected).max(axis=1)
                ahead = steps + 1 / m - cupy.searchsorted(ascending, values, "right") / n
                cupy.maximum(ahead, cupy.searchsorted(ascending, values) / n - steps).max(axis=1)
                cupy.linalg.norm((values[:, low] + values[:, high]) / 2 - tree, axis=1)

        return score

    def _torch_sort(self, stack):
        try:
            import torch
        except ImportError:
            return None
        tensor = torch.from_dlpack(stack)
        taken = self.timed(lambda: torch.sort(tensor, dim=1))
        torch.cuda.empty_cache()
        return taken


def work():
    short = "10 G values/s, 5× plain CuPy, faster than `torch.sort`"
    return (
        ("histogram and cumulative sums", "70% of copy bandwidth", lambda b: b.histogram(0)),
        ("the same, 90% of values equal", "70% of copy bandwidth", lambda b: b.histogram(0.9)),
        ("`per_column`, segments of 200", short, lambda b: b.per_column(200, 10e9, 5)),
        (f"`per_column`, segments of {MEDIUM:,}", short, lambda b: b.per_column(MEDIUM, 10e9, 5)),
        (
            f"`per_column`, segments of {LONG:,}",
            "5 G values/s, no slower than plain CuPy",
            lambda b: b.per_column(LONG, 5e9, 1),
        ),
        (f"`ks` and `median_tree`, segments of {LONG:,}", "50 G values/s", Bench.selection),
        ("`ks` and `relation`, 100 columns of 100,000", "10 G values/s", Bench.relations),
        ("`ks` and `broken`, 20 related columns of 100,000", "10 G values/s", Bench.rules),
        (
            "`ks` and `copied`, every row of 100,000 × 20 against as many",
            "50 ms",
            lambda b: b.search(0.05, copy_sample="all"),
        ),
        ("the same for the default 1,000 rows", "5 ms", lambda b: b.search(0.005)),
        ("the four risks, 4,000 attacks on 100,000 × 20", "50 ms", Bench.attacks),
        ("`bootstrap`, 100,000 × 100, 1,000 replicates", "50 ms", Bench.bootstrap),
        ("`paired`, 100,000 cases of 4,000 against 200", "100 ms", Bench.paired),
        (
            "from host memory",
            "70% of the transfer rate, copies overlapping kernels",
            Bench.from_host,
        ),
    )


def rows(failures):
    device = probe.gpu_status().device
    for name, target, measure in work():
        if not device:
            yield Row(name, target, "not measured", "", None)
            continue
        import cupy

        try:
            yield Row(name, target, *measure(Bench(cupy, device)))
        except Exception as error:  # GPU time is scarce: one failure must not cost the other rows
            failures.append(name)
            yield Row(name, target, f"failed: {error!r:.200}", "", False)


def main():
    failures = []
    print_targets(rows(failures))
    if failures:
        sys.exit(f"These benchmarks failed: {'; '.join(failures)}")

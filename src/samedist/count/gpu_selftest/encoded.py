"""Self-tests of the kernels behind `Encoder`, `PairOps` and `RowOps`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grids import Grids
from samedist.code.grids.levels import PAIR_LABELS, pair_panel
from samedist.core.arrays import Array
from samedist.count.base import Backend, Draw, Frame
from samedist.count.encoded import BatchShape, DistinctRows, Encoded, Pairs, Searched, SketchIndex
from samedist.count.gaps import gap_tables
from samedist.count.gpu_selftest.base import (
    COLUMNS,
    LABELS,
    Outputs,
    SelfTest,
    block_of,
    panel_of,
    tables,
)
from samedist.count.gpu_selftest.replicates import KEY, REPLICATES
from samedist.count.sketches import EMPTY_SLOT, Sketches, add_step

ROOM = 1 << 30
CLOSE_GAP = 16  # a column, so that some look-alikes are close and most are not
EVERY_COLUMN = tuple(range(COLUMNS))


def cases() -> Iterator[SelfTest]:
    original = tables(5, 1, 150)[0]
    original[0] = original[1]
    for dtype, rows in (("float64", 600), ("float32", 70)):
        candidates = tables(6, 2, rows)
        candidates[:, :40] = original[:40]
        # The second is the shorter, and so is padded.
        blocks = [
            block_of(table[None].astype(dtype)) for table in (candidates[0], candidates[1, :45])
        ]
        yield SelfTest(f"pairs, {dtype}", partial(_pairs, original, blocks))
        yield SelfTest(f"rows, {dtype}", partial(_rows, panel_of(original), blocks))
    yield SelfTest("pairs, rare labels", partial(_pairs, *_with_rare_labels()))
    yield SelfTest("wide rows", partial(_rows, *_wide()))


def _with_rare_labels() -> tuple[Array, list[Block]]:
    """Make tables with so many that the candidates' unknown ones take their neighbours' cells."""
    parts = tables(8, 3, 150)
    parts[:, :, LABELS] = (200 * parts[:, :, 0]).round()
    return parts[0], [block_of(parts[1:2]), block_of(parts[2:, :45])]


def _wide() -> tuple[Panel, list[Block]]:
    """Make tables of more columns than a thread encodes, or a byte of gaps holds."""
    parts = tables(7, 2, 120)
    parts[0] = np.nan_to_num(parts[0], nan=1.0)
    panels = [panel_of(part[:70]) for part in parts[[0, 0, 1]]]
    grids = [grid for panel in panels for grid in panel.grids]
    columns = [column for panel in panels for column in panel.grids.columns.in_row_order]
    table = np.hstack(list(parts[[0, 0, 1]]))[None]
    return Panel(Grids.of(grids, columns)), [block_of(table[:, 50:]), block_of(table[:, 60:105])]


def coded(backend: Backend, blocks: list[Block], panel: Panel) -> Encoded:
    rows = np.array([block.rows for block in blocks])
    shape = BatchShape(rows, np.arange(len(panel.grids)), True, ROOM)
    encoded = backend.encoder.blank(shape)
    backend.encoder.encode(
        backend.encoder.staged(blocks, panel), panel, range(len(panel.grids)), encoded
    )
    return encoded


def _pairs(table: Array, blocks: list[Block], backend: Backend) -> Outputs:
    ops = backend.pairs
    resampler = backend.resampler
    panel = panel_of(table)
    original = coded(backend, [panel.block()], panel)
    encoded = coded(backend, blocks, panel)
    effects = np.array([[1.0, 2, 3, 1.5], [4, 1, 2, 2]])
    # Each is also held against the other, as groups are against their own references.
    both, real = (ops.tables(side, EVERY_COLUMN) for side in (encoded, original))
    crossed = ops.distances(both, encoded, EVERY_COLUMN, effects, np.array([1, 0]))
    distances = ops.distances(real, encoded, EVERY_COLUMN, effects[:1], np.zeros(2, np.int64))
    partners = ops.partners(distances, np.array([[1, 1, 1, 1], [1, 0, 1, 1]], bool))
    chosen = Pairs(np.array([0, 1]), np.array([0, 1]), np.array([1, 2]))

    own = Pairs(np.array([0]), np.array([1]), np.array([LABELS]))
    ordered = resampler.arrange(ops.as_block(original, own), pair_panel(1))
    frame = Frame.of([PAIR_LABELS], np.zeros(1)).on(backend)
    first, second = (
        resampler.tally(ordered, frame, resampler.weights(draw, REPLICATES))
        for draw in (Draw(KEY, len(table), size, True) for size in (150, 60))
    )
    return {
        "distances": backend.to_host(distances[0]),
        "crossed": backend.to_host(crossed[0]),
        # The others are rounded coarsely, as the backends find their variances by different sums.
        "relations": partners.distances[0],
        "surprises and shuffles": partners.distances[1:].round(4),
        "partners": partners.columns[:2],
        "counts": ops.counts(encoded, chosen),
        "correlations": ops.correlations(encoded, chosen),
        "replicates": ops.replicates(first.cumulative, second.cumulative, np.array([0.1])),
    }


def _rows(panel: Panel, blocks: list[Block], backend: Backend) -> Outputs:
    ops = backend.rows
    encoded = coded(backend, blocks, panel)
    original = coded(backend, [panel.block()], panel)
    n = panel.block().rows
    ours = ops.on_host(original)
    columns = np.arange(len(panel.grids))

    hashes = ours.hashes[0, :n] - np.stack([0 * ours.hashes[0, :n], ours.cell_hashes[0, 0, :n]])
    known = DistinctRows.of([-1, 0], [np.unique(line, return_counts=True) for line in hashes])
    known = DistinctRows(*map(ops.place, known))
    matched = ops.matches(encoded, known, True)
    sampled = ops.sample(encoded, np.array([50, 45]))
    multiplicities = ops.multiplicities(encoded, known, np.array([0, 1, 1]), np.array([1, 0, 1]))
    found = {
        "matches": matched.counts,
        "matched rows": matched.places[:, :, :45],
        "multiplicities": multiplicities,
        "sample": sampled.hashes >> np.uint64(32),
    }
    counts = ops.level_counts(original)
    found["levels"] = counts
    gaps = ops.place(gap_tables(counts, panel.grids.categorical))
    sketches = Sketches(*map(ops.place, _sketches(ours.levels[0, :, :n])))
    index = SketchIndex(sketches, original, columns, gaps, CLOSE_GAP * len(columns))
    *close, close_hashes = ops.close_rows(encoded, index)
    found["close rows"] = np.unique([*close, (close_hashes >> np.uint64(32)).astype(int)], axis=1)
    queries = ops.take(encoded, columns, sampled.candidates, sampled.rows)
    levels = ops.take(original, columns, np.zeros(n, np.int64), np.arange(n))
    starts = ops.place(np.append(np.arange(0, n, 3), n).astype(np.uint32))
    for name, neighbours in (
        ("rows", ops.nearest(queries, Searched(levels, None), gaps, 2)),
        ("groups", ops.nearest(queries, Searched(levels, starts), gaps, 5, np.arange(95) // 3)),
    ):
        found[f"nearest {name}"] = np.array(neighbours)
    return found


def _sketches(levels: Array) -> Sketches:
    """Index under 256 rows [column, row] so coarsely that many other rows have a look-alike."""
    columns = np.random.default_rng(0).integers(len(levels), size=(3, 3))
    shifts = (2 + columns % 3).astype(np.uint8)
    hashed = np.zeros((3, levels.shape[1]), np.uint32)
    for step in range(3):
        add_step(hashed, levels[columns[:, step]], shifts[:, step, None])
    slots = np.full((3, 256), EMPTY_SLOT, np.uint32)
    np.put_along_axis(slots, hashed >> 24, hashed << 8 | np.arange(levels.shape[1]), axis=1)
    return Sketches(columns, shifts, slots)

"""Restates in units the measures that count rows: the runs, and the rare labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.core.arrays import Array
from samedist.core.noise import just_under
from samedist.count.batch import CodedBatch, Slab
from samedist.count.measures import Measures


def in_units(measures: Measures, batch: CodedBatch, slab: Slab) -> Measures:
    """Return the measures in units, with `n_entities` and `m_entities` beside them.

    Where each row is a unit, they are returned as they are.
    """
    original = batch.original
    if original.units.independent.are_rows:
        return measures
    count = batch.workspace.backend.units.count
    panel = slab.panel
    columns = len(panel.grids)
    in_rows = measures.by_name

    our_units = original.units.independent.arranged(slab.span)
    ours = count(panel.block(), panel, our_units, _beyond_candidates(panel, in_rows))
    under, greatest = panel.tails.bounds[:, :2].T
    beyond_original = np.column_stack([under, -just_under(-greatest)])[:, None]
    theirs = [
        count(table, panel, sample.units.independent.arranged(slab.span), beyond_original)
        for table, sample in zip(_tables(slab.blocks, batch.rows), batch.samples, strict=True)
    ]

    their_ends = np.array([counts.at_ends[:, 0] for counts in theirs])
    runs = {
        "below_original": their_ends[:, :, 0],
        "above_original": their_ends[:, :, 1],
        "below_candidate": ours.at_ends[:, :, 0].T,
        "above_candidate": ours.at_ends[:, :, 1].T,
    }
    # A run of no rows has no units, whatever its limit lets in.
    found = {name: np.minimum(units, in_rows[name]) for name, units in runs.items()}
    rare = np.array([counts.labels.rare(columns) for counts in theirs])
    found |= {
        "n_entities": np.tile(ours.with_value.astype(float), (len(theirs), 1)),
        "m_entities": np.array([counts.with_value for counts in theirs], float),
        "new_label": np.array([c.labels.most_without(ours.labels, columns) for c in theirs]),
        "lost_label": np.array([ours.labels.most_without(c.labels, columns) for c in theirs]),
        "labels_once": rare[:, :, 0],
        "labels_twice": rare[:, :, 1],
    }
    return Measures(in_rows | found, measures.curves)


def _beyond_candidates(panel: Panel, in_rows: dict[str, Array]) -> Array:
    """Return [column, candidate, end]: the original's last values beyond each candidate's range."""
    columns = panel.grids.columns
    lowest = columns.take(in_rows["below_candidate"].T.astype(np.int64) - 1)
    highest = columns.take(columns.counts[:, None] - in_rows["above_candidate"].T.astype(np.int64))
    return np.dstack([lowest, highest])


def _tables(blocks: list[Block], rows: Array) -> Iterator[Block]:
    """Yield each candidate alone, without the rows that pad it."""
    lengths = iter(rows.astype(int).tolist())
    for block in blocks:
        for i in range(block.candidates):
            yield replace(block, source=block.source[i : i + 1, : next(lengths)])

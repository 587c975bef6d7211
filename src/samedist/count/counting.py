"""Counts a batch: the measures of its columns, their codes, and the pairs of those."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from samedist.core.arrays import Array, as_slice, spans
from samedist.core.cache import Cache
from samedist.count.batch import CodedBatch, Slab
from samedist.count.encoded import BatchShape, ColumnGroup, Encoded
from samedist.count.measures import Measures
from samedist.count.pair_distances import OriginalPairs, PairDistances
from samedist.count.workspace import Needs


def count_columns(
    batch: CodedBatch, needs: Needs, with_curves: bool
) -> Iterator[tuple[Slab, Measures]]:
    """Measure the columns a slab at a time, and encode them as they go by.

    Let go of each slab before taking the next. The batch has its codes once all are taken.
    """
    backend = batch.workspace.backend
    encoded = _blank_codes(batch, needs, batch.rows)
    batch.is_float32 = ()
    for slab in batch.slabs():
        slab = slab._replace(blocks=backend.encoder.staged(slab.blocks, slab.panel))
        batch.is_float32 += slab.blocks[0].is_float32
        measures = backend.measure(slab.blocks, slab.panel, batch.metrics, with_curves)
        batch.curves.extend(measures, slab.panel)
        yield slab, measures
        if encoded:
            backend.encoder.encode(slab.blocks, slab.panel, slab.span, encoded)
        if len(slab.span) == len(batch.original.columns):
            batch.staged = slab.blocks
        del slab, measures  # before the next columns are read
    if encoded:
        lengths = batch.lengths(range(len(batch.original.columns)))[1]
        batch.encoded = _by_group(batch, encoded, lengths)


@dataclass(frozen=True)
class EncodedOriginal:
    """The original's codes, rounded as a batch's candidates are, and what is made of them."""

    encoded: Encoded | None
    cache: Cache = field(default_factory=Cache)


def encoded_original(batch: CodedBatch, needs: Needs) -> EncodedOriginal:
    """Encode the original as a counted batch was, once for all batches that are alike."""
    original = batch.original
    backend = batch.workspace.backend

    def encode() -> EncodedOriginal:
        at_once = min(batch.width, max(1, batch.workspace.host.values // original.rows))
        with backend.lasting():
            if not (encoded := _blank_codes(batch, needs, np.array([original.rows]))):
                return EncodedOriginal(None)
            for span in spans(range(len(original.columns)), at_once):
                panel = original.panel(span, batch.is_float32[as_slice(span)])
                backend.encoder.encode([panel.block()], panel, span, encoded)
                del panel  # before the next columns are read
            return EncodedOriginal(_by_group(batch, encoded, original.lengths))

    return original.cache.get((backend.place, batch.is_float32, needs), encode)


def count_pairs(
    batch: CodedBatch, needs: Needs, has_values: Array, groups: list[ColumnGroup]
) -> PairDistances:
    """Measure the pairs in each group of columns, of those that have values [candidate, column]."""
    ours = encoded_original(batch, needs)
    real = ours.encoded
    assert real and batch.encoded
    effects = batch.original.described.facts.design_effects.reshape(batch.original.groups, -1)
    original = ours.cache.get(OriginalPairs, lambda: OriginalPairs(real, effects, groups))
    by_group = has_values.reshape(len(batch.encoded.rows), -1)
    return PairDistances(batch.workspace, original, batch.encoded, by_group)


def _blank_codes(batch: CodedBatch, needs: Needs, rows: Array) -> Encoded | None:
    """Allocate the codes of some tables, unless no metric needs them."""
    workspace = batch.workspace
    columns = len(batch.original.columns)
    if columns < 2 or not needs & (Needs.CELLS | Needs.PAIRS | Needs.ROWS):
        return None
    salts = np.arange(columns)
    if Needs.ROWS in needs:
        # By what they hold, so that hashes do not depend on the columns' order.
        ranks = np.argsort(workspace.original.by_content)
        salts = np.pad(ranks, (0, columns - len(ranks)), constant_values=-1)
    room = workspace.budget.working // 8
    shape = BatchShape(rows.astype(np.int64), salts, Needs.ROWS in needs, room)
    return workspace.backend.encoder.blank(shape)


def _by_group(batch: CodedBatch, encoded: Encoded, lengths: Array | None) -> Encoded:
    """View each group as a table. One with no rows gets an empty one, as shares need a total."""
    if not (layout := batch.original.layout) or lengths is None:
        return encoded
    rows = lengths.ravel()[:: len(layout.columns)].clip(min=1)
    return encoded.split(rows, batch.workspace.backend.rows.place(rows))

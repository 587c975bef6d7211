"""Counts and scores a coded batch: whole tables, or some groups of their rows."""

from typing import Any

from samedist.core.arrays import Array
from samedist.count.batch import CodedBatch
from samedist.count.counting import count_columns, count_pairs, encoded_original
from samedist.count.pair_distances import PairDistances
from samedist.count.unit_counts import in_units
from samedist.count.workspace import Needs
from samedist.score import catalogue
from samedist.score.columns import column_fields, joined_slabs
from samedist.score.family import Batch, Family, GroupFamily, Outcome
from samedist.score.rules.column_groups import column_groups
from samedist.score.tails import lost_values


def measure(batch: CodedBatch, with_curves: bool = False) -> dict[str, Outcome]:
    """Fill in the batch's fields of single columns, and return each family's outcome."""
    needs = catalogue.needs(batch.metrics)
    pieces = []
    for slab, measures in count_columns(batch, needs, with_curves):
        fields = column_fields(in_units(measures, batch, slab), batch, slab)
        pieces.append(fields | lost_values(slab.panel, measures.by_name))
        del slab, measures  # before the next columns are read
    batch.by_column = joined_slabs(pieces, batch)
    if Needs.PAIRS in needs:
        batch.pairs = measure_pairs(batch, needs, batch.by_column["m"] > 0)

    outcomes = {}
    for family in catalogue.families(batch.metrics):
        if isinstance(family, GroupFamily):
            outcomes[family.name] = family.score_groups(batch)
        elif batch.workspace.holdout or Needs.HOLDOUT not in family.needs:
            assert isinstance(batch, Batch)
            outcomes[family.name] = family.score(_fitted(family, batch, needs), batch)
            for i, findings in outcomes[family.name].findings.items():
                batch.findings[i] += findings
    return outcomes


def measure_pairs(batch: CodedBatch, needs: Needs, has_values: Array) -> PairDistances | None:
    """Measure the pairs of a counted batch's columns, within the original's groups of them."""
    if not batch.encoded:
        return None
    original = batch.workspace.original
    layout = batch.original.layout
    columns = layout.columns.tolist() if layout else range(len(original.columns))
    groups = column_groups(original, columns, batch.workspace.settings)
    return count_pairs(batch, needs, has_values, groups)


def _fitted(family: Family[Any], batch: Batch, needs: Needs) -> Any:
    """Fit a family, once. Columns that the candidates store as float32 are rounded to match."""
    workspace = batch.workspace
    original = encoded_original(batch, needs)
    cache = original.cache
    if workspace.holdout and Needs.HOLDOUT in family.needs:
        cache = workspace.holdout.cache  # the next audit may have another, and other settings
    key = (family.name, workspace.backend.place, batch.is_float32, needs)
    return cache.get(key, lambda: family.fit(workspace, original.encoded))

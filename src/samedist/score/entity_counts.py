"""Recounts in entities what the backends count in rows: runs, and rare labels."""

import numpy as np

from samedist.code.units import LabelHolders, Units, count_entities
from samedist.core.arrays import Array, slices
from samedist.count.measures import Measures
from samedist.score.family import Batch, Slab

VALUES_AT_ONCE = 1 << 18


def in_entities(measures: Measures, batch: Batch, slab: Slab, ours: Units) -> Measures:
    """Return the same measures, with `n_entities` and `m_entities` beside them."""
    grids, shape = slab.panel.grids, measures.by_name["count"].shape
    found = {name: np.array(values) for name, values in measures.by_name.items()}
    found |= {"n_entities": np.zeros(shape), "m_entities": np.zeros(shape)}
    candidates = list(zip(batch.on_host(slab.span), batch.samples, strict=True))
    rows = max(grids.host_columns.stored.shape[1], *(len(table) for table, _ in candidates))
    for some in slices(len(grids), max(1, VALUES_AT_ONCE // rows)):
        real, are_labels = grids.host_columns.only(some).in_row_order, grids.categorical[some]
        owners = ours.of_columns(slab.span[some])
        found["n_entities"][:, some] = count_entities(owners, ~np.isnan(real))
        known = LabelHolders.of(real[are_labels], owners[are_labels])
        for i, (table, sample) in enumerate(candidates):
            assert sample.entities
            values, theirs = table.T[some], sample.entities.of_columns(slab.span[some])
            counts = {name: by_column[i, some] for name, by_column in found.items()}
            counts["m_entities"][:] = count_entities(theirs, ~np.isnan(values))
            held = LabelHolders.of(values[are_labels], theirs[are_labels])
            counts["new_label"][are_labels] = held.most_without(known)
            counts["lost_label"][are_labels] = known.most_without(held)
            counts["labels_once"][are_labels], counts["labels_twice"][are_labels] = held.rare().T
            for name, lines, whose in (("original", values, theirs), ("candidate", real, owners)):
                for side, sign in (("below", 1), ("above", -1)):
                    runs = counts[f"{side}_{name}"]
                    if (has_run := ~are_labels & (runs > 1)).any():
                        runs[has_run] = _lowest(
                            sign * lines[has_run], runs[has_run], whose[has_run]
                        )
    return Measures(found, measures.curves)


def _lowest(values: Array, counts: Array, owners: Array) -> Array:
    """Count the entities among so many lowest values of each line."""
    last = np.take_along_axis(np.sort(values), counts[:, None].astype(np.intp) - 1, axis=1)
    return count_entities(owners, values <= last)

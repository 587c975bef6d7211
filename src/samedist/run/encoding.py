"""Encodes a batch's values as they go by, and fits the families to the original encoded alike."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array, as_slice, spans
from samedist.core.derived import Derived
from samedist.count.encoded import BatchShape, Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.score import catalogue
from samedist.score.column_order import by_content
from samedist.score.family import Family


def blank_codes(workspace: Workspace, rows: Array) -> Encoded | None:
    """Allocate the codes of some tables, unless no family needs them."""
    needs, columns = catalogue.needs(workspace.settings.metrics), workspace.original.columns
    if len(columns) < 2 or not needs & (Needs.CELLS | Needs.ROWS):
        return None
    salts = np.arange(len(columns))
    if Needs.ROWS in needs:
        salts = workspace.original.derived.get("salts", lambda: _salts(workspace.original))
    room = workspace.budget.working // 8
    shape = BatchShape(rows.astype(np.int64), salts, Needs.ROWS in needs, room)
    return workspace.backend.encoder.blank(shape)


def _salts(original: Original) -> Array:
    """Rank the columns by what they hold, so that hashes do not depend on their order."""
    of_entity = [-1] * bool(original.entity)  # its size is no part of a row
    return np.append(np.argsort(by_content(original)), of_entity).astype(np.int64)


@dataclass(frozen=True)
class _EncodedOriginal:
    encoded: Encoded | None
    fitted: Derived = field(default_factory=Derived)  # by family


def fitted(
    family: Family[Any], workspace: Workspace, is_float32: tuple[bool, ...], width: int
) -> Any:
    """Fit a family, once. Columns that the candidates store as float32 are rounded to match."""
    original, backend = workspace.original, workspace.backend

    def encode() -> _EncodedOriginal:
        at_once = min(width, max(1, workspace.host.values // original.rows))
        with backend.lasting():
            if encoded := blank_codes(workspace, np.array([original.rows])):
                for span in spans(range(len(original.columns)), at_once):
                    panel = original.panel(span, is_float32[as_slice(span)])
                    backend.encoder.encode([panel.block()], panel, span, encoded)
                    del panel  # before the next columns are read
        return _EncodedOriginal(encoded)

    key = (backend.place, is_float32, catalogue.needs(workspace.settings.metrics))
    kept = original.derived.get(key, encode)
    # The next audit may have another holdout, and other settings.
    cache = (
        workspace.holdout.derived
        if workspace.holdout and Needs.HOLDOUT in family.needs
        else kept.fitted
    )
    return cache.get((family.name, key), lambda: family.fit(workspace, kept.encoded))

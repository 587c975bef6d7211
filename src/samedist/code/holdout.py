"""The holdout, read as the original's kinds, for the metrics that hold candidates against it."""

from dataclasses import dataclass, field

import numpy as np

from samedist.code.identifiers import Identifier
from samedist.code.original import Original
from samedist.code.samples import Reader, Sample, Unreadable
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.cache import Cache
from samedist.core.disk_list import DiskList
from samedist.core.errors import InputError, quoted
from samedist.core.memory import Budget
from samedist.options.settings import Settings
from samedist.read.tables.sources import Source

# A share of the holdout's units that the original may have too. A risk is that much too low.
MOST_SHARED = 0.01


@dataclass(frozen=True, eq=False)
class Holdout:
    rows: int
    values: list[Array] | DiskList[Array]  # of each compared column, in the type that it had
    units: Units
    overlap: str | None  # how it overlaps the original, if it does
    identifiers: list[Identifier] = field(default_factory=list)  # named as the original's are
    cache: Cache = field(default_factory=Cache)  # what the families make of it

    @classmethod
    def read(
        cls, source: Source, original: Original, settings: Settings, repeats_rows: bool
    ) -> "Holdout":
        """Read every compared column of a source on the host.

        Raises InputError for an empty one.
        """
        budget = Budget.on_host(settings.memory_limit)
        (sample,) = Reader(original, settings, budget).read(source)
        if isinstance(sample, Unreadable):
            raise InputError(sample.error)
        overlap = _shared_units(original, sample)
        overlap = overlap or ("it repeats real rows, beyond chance" if repeats_rows else None)
        fits = 8 * sample.rows * len(original.columns) <= budget.for_reading
        values = list[Array]() if fits else DiskList[Array]()
        holdout = cls(sample.rows, values, sample.units, overlap, sample.own_identifiers)
        for j, column in enumerate(original.columns):
            if j in sample.absent:
                name = column.name
                if j >= original.row_columns:
                    name = " or ".join(original.derived_columns[j - original.row_columns].sources)
                raise InputError(
                    f"{source.label} lacks the column {quoted(name)}, so candidates cannot be "
                    "checked against it. Give a holdout with every column."
                )
            block = sample.block(range(j, j + 1))
            dtype = np.float32 if block.is_float32[0] else np.float64
            holdout.values.append(block.values()[0, :, 0].astype(dtype))
        return holdout


def _shared_units(original: Original, sample: Sample) -> str | None:
    if original.units.are_rows or not (names := sample.identifiers.get(original.units.name)):
        return None
    shared = np.count_nonzero(names.original_counts)
    total = len(names.counts)
    told = f"{shared:,} of its {total:,} values of {original.units.name} are the original's too"
    return told if shared > MOST_SHARED * total else None

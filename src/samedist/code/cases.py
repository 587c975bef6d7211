"""Reads what `paired` takes: a sample for each case, of any length."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from samedist.code.coded import CodedSample
from samedist.code.grids.blocks import Block
from samedist.code.units import Units
from samedist.core.arrays import Array, DeviceArray, as_padded, as_slice, on_gpu, ranges_of
from samedist.core.errors import InputError
from samedist.core.limits import MAX_ROWS
from samedist.read.tables.gpu_arrays import Intake

_FORMS = "an array [case, value], or a list of 1-D arrays"


@dataclass(frozen=True, eq=False)
class Cases:
    values: Array | DeviceArray  # [case, value]; or the cases end to end, if their lengths differ
    lengths: Array

    @classmethod
    def of(cls, given: Any, label: str, intake: Intake) -> "Cases":
        """Take a user's cases. One array is not copied. Raises InputError."""
        if on_gpu(given) or (hasattr(given, "shape") and len(given.shape) != 1):
            values = _numbers(intake.take(given), label)
            if len(values.shape) != 2:
                raise InputError(f"{label} must be {_FORMS}, not {len(values.shape)}-D.")
            cases = cls(values, np.full(values.shape[0], values.shape[1]))
        else:
            cases = cls._of_list(given, label, replace(intake, keep_on_gpu=False))
        if not 0 < cases.rows <= MAX_ROWS:
            raise InputError(f"{label} must have a case, and from 1 to {MAX_ROWS:,} values in it.")
        return cases

    @classmethod
    def _of_list(cls, given: Any, label: str, intake: Intake) -> "Cases":
        try:
            parts = [_numbers(intake.take(part), label) for part in given]
            lengths = np.fromiter(map(len, parts), np.int64, len(parts))
            flat = np.concatenate(parts or [np.empty(0)])
        except InputError:
            raise
        except (TypeError, ValueError):
            flat = None
        if flat is None or flat.ndim != 1:
            raise InputError(f"{label} must be {_FORMS}.")
        is_even = len(flat) and lengths.min() == lengths.max()
        return cls(flat.reshape(len(parts), -1) if is_even else flat, lengths)

    @property
    def rows(self) -> int:
        return int(self.lengths.max(initial=0))

    @property
    def nbytes(self) -> int:
        return 8 * int(self.lengths.sum())

    @property
    def is_ragged(self) -> bool:
        return len(self.values.shape) == 1

    @property
    def is_float32(self) -> bool:
        return self.values.dtype.char in "ef"

    def lines(self, span: range) -> Array | DeviceArray:
        """Return some cases as [case, value], padded with NaN to the longest of them."""
        if not self.is_ragged:
            return self.values[as_slice(span)]
        first = self.lengths[: span.start].sum()
        sizes = self.lengths[as_slice(span)]
        flat = self.values[first : first + sizes.sum()]
        flat = flat.astype(np.float32 if self.is_float32 else np.float64, copy=False)
        return as_padded(flat, sizes, max(1, sizes.max()), np.nan)

    def only(self, chosen: Array, download: Callable[[DeviceArray], Array]) -> "Cases":
        """Copy any few cases to the host."""
        sizes = self.lengths[chosen]
        if self.is_ragged:
            starts = (np.cumsum(self.lengths) - self.lengths)[chosen]
            return Cases(self.values[ranges_of(starts, sizes)], sizes)
        lines = self.values[chosen.tolist()]
        return Cases(download(lines) if on_gpu(lines) else lines, sizes)

    def block(self, span: range) -> Block:
        return Block(self.lines(span).transpose(1, 0)[None], (self.is_float32,) * len(span))

    def coded(self, names: list[str]) -> CodedSample:
        """Return one candidate, with each case as a group of one column."""
        return CodedSample(
            names=names,
            rows=self.rows,
            units=Units(self.rows),
            content=self.block if self.is_ragged else self.block(range(len(self.lengths))),
            lengths=self.lengths[None] if self.is_ragged else None,
        )

    def shuffled(self, seed: tuple[int, ...]) -> "Cases":
        """Put each case's values in a random order, whatever order they had.

        Replicates draw the same places in every case, so sorted cases would all move together.
        """
        random = np.random.default_rng(seed)
        if not self.is_ragged:
            return replace(self, values=random.permuted(np.sort(self.values), axis=1))
        owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        ascending = self.values[np.lexsort((self.values, owners))]
        return replace(self, values=ascending[np.lexsort((random.random(len(owners)), owners))])


def _numbers(given: Any, label: str) -> Array | DeviceArray:
    if on_gpu(given):
        return given
    values = np.asanyarray(given.detach() if hasattr(given, "detach") else given)
    if values.dtype.kind not in "fiub":
        raise InputError(f"{label} must be {_FORMS}, of real numbers and not {values.dtype}.")
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
    return np.asarray(values)

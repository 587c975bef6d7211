"""The lookup from value to code, on the host. kernels/codes.cu and rules.cu do the same on a GPU.

Among k known values or cuts, the codes run from 0 to k + 1, and NaN always has the last.
"""

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.noise import greatest_equal, least_equal, round_to_float32

# Whole numbers that span no more than this are found in a table, and not searched for.
TABLE_SPAN = 1 << 18
# So many values are looked up at a time, which stay in cache.
TILE_VALUES = 1 << 16
# Up to so many cuts, comparing with each is faster than a search.
FEW_CUTS = 64


def cuts_between(lower: Array, upper: Array) -> Array:
    """Return cuts that part each lower value from its upper one, halfway if there is room."""
    with np.errstate(invalid="ignore"):
        middles = lower / 2 + upper / 2
    return np.where(middles < upper, middles, lower)


def bin_codes(cuts: Array, values: Array) -> Array:
    """Code each value by how many of the ascending cuts lie under it."""
    if len(cuts) <= FEW_CUTS:
        codes: Array = np.zeros(len(values), np.uint8)
        for cut in cuts:
            codes += (values > cut).view(np.uint8)
    else:
        codes = cuts.searchsorted(values)
    codes[np.isnan(values)] = len(cuts) + 1
    return codes


class Lookup:
    """Codes each value by its place among some known ones, which ascend.

    All other values share the code `unknown`, and NaN has `missing`. Codes are as narrow as fits.
    """

    def __init__(self, known: Array) -> None:
        self.known = known
        self.unknown = len(known)
        self.missing = len(known) + 1
        self._dtype = np.min_scalar_type(self.missing)
        self._table = None
        is_narrow = len(known) and known[-1] / 2 < known[0] / 2 + TABLE_SPAN / 2
        if is_narrow and (known == np.rint(known)).all():
            self._table = np.zeros(int(known[-1] - known[0]) + 1, self._dtype)
            self._table[(known - known[0]).astype(np.intp)] = np.arange(len(known))

    def __len__(self) -> int:
        """Count the codes."""
        return self.missing + 1

    def __call__(self, values: Array) -> Array:
        codes = np.empty(len(values), self._dtype)
        for tile in slices(len(values), TILE_VALUES):
            codes[tile] = self._codes(values[tile])
        return codes

    def _codes(self, values: Array) -> Array:
        if self._table is None:
            return self._searched(values)
        with np.errstate(invalid="ignore", over="ignore"):
            positions = (values - self.known[0]).astype(np.intp)
        codes = self._table.take(positions, mode="clip")
        others = np.flatnonzero(self.known.take(codes) != values)
        codes[others] = self._searched(values[others])
        return codes

    def _searched(self, values: Array) -> Array:
        places = self.known.searchsorted(values)
        is_known = np.append(self.known, np.nan)[places] == values
        return np.where(is_known, places, self.unknown + np.isnan(values))


class NoisyLookup(Lookup):
    """A `Lookup` that takes values for equal if only floating-point noise parts them."""

    def __init__(self, distinct: Array, is_float32: bool = False) -> None:
        """`is_float32` says that the known values were stored so. Others are rounded to match."""
        is_first = np.append(True, distinct[1:] > greatest_equal(distinct[:-1]))
        super().__init__(distinct[is_first])
        self._lowest = np.append(least_equal(self.known), np.nan)
        self._highest = greatest_equal(distinct[np.append(is_first[1:], True)])
        self._is_float32 = is_float32

    def of_float32(self, values: Array) -> Array:
        """Code values that were stored as float32, and so may be known ones, rounded."""
        codes = self(values)
        others = np.flatnonzero(codes == self.unknown)
        codes[others] = Lookup(round_to_float32(self.known))._searched(values[others])
        return codes

    def _searched(self, values: Array) -> Array:
        if self._is_float32:
            values = round_to_float32(values)
        places = self._highest.searchsorted(values)
        return np.where(self._lowest[places] <= values, places, self.unknown + np.isnan(values))

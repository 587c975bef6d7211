import numpy as np
import pytest

from samedist.core.lookup import Lookup, NoisyLookup, bin_codes, cuts_between

ODD = [np.nan, np.inf, -np.inf, -0.0, 1e300, 2.5]


@pytest.mark.parametrize(
    "known", [[], [-3, 0, 2, 7], [-3, 0, 2.5, 7], [0, 1e9], [-np.inf, 1, np.inf], range(300)]
)
def test_codes_are_places(known):
    known, values = list(known), [*ODD, *range(-5, 310)]
    size = len(known)
    places = [known.index(v) if v in known else size + np.isnan(v) for v in values]
    assert Lookup(np.array(known, float))(np.array(values)).tolist() == places
    bins = [size + 1 if np.isnan(v) else sum(cut < v for cut in known) for v in values]
    assert bin_codes(np.array(known, float), np.array(values)).tolist() == bins


def test_noise_and_rounding_part_no_values():
    lookup = NoisyLookup(np.array([0.1, 0.3, 0.1 + 0.2, 2]))
    rounded = float(np.float32(0.1))
    values = np.array([0.3, 0.1 + 0.2, 2 - 4e-16, rounded, 5, np.nan])
    assert lookup(values).tolist() == [1, 1, 2, 3, 3, 4]
    assert lookup.of_float32(values).tolist() == [1, 1, 2, 0, 3, 4]
    assert NoisyLookup(np.array([rounded]), is_float32=True)(np.array([0.1])).tolist() == [0]


def test_a_cut_parts_even_adjacent_values():
    lower = np.array([1.0, np.nextafter(1, 2), -np.inf, 1e308])
    upper = np.array([2.0, np.nextafter(lower[1], 2), np.inf, 1.7e308])
    cuts = cuts_between(lower, upper)
    assert ((lower <= cuts) & (cuts < upper)).all() and cuts[0] == 1.5

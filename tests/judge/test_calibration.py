"""The calibration studies of benchmarks/, small and seeded. Bounds allow for the fewer trials."""

import numpy as np
import pytest

from devtools.calibration import cell, power_study
from devtools.decisions import FLAWS, TABLES, alarms, is_dropped, share_tied
from devtools.populations import POPULATIONS


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize("name", POPULATIONS)
def test_intervals_cover_and_tests_keep_their_level(name):
    first, _, neighbour = POPULATIONS[name]
    for coverage, rejections, _ in cell(first, first, 200, 199, (400, 200)).values():
        assert coverage >= 0.88 and rejections <= 0.1
    for coverage, _, _ in cell(first, neighbour, 100, 199, (400, 200)).values():
        assert coverage >= 0.88


def test_a_small_shift_is_detected_with_a_narrow_interval():
    first, _, shifted = POPULATIONS["normal"]
    _, detected, half_width = cell(first, shifted, 100, 199)["ks"]
    assert detected >= 0.9 and half_width < 0.08


def test_power_on_the_dice():
    study = power_study(20, replicates=400)
    threshold, _, against_b = study[200, "median_tree"]
    assert threshold == pytest.approx(0.055, abs=0.004) and against_b > 0.99
    assert max(against_a for _, against_a, _ in study.values()) < 0.1


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("name", TABLES)
def test_equal_tables_rarely_fail_the_gate_or_count_as_copying(name):
    failed, copied = np.mean([alarms(name, 0, seed) for seed in range(60)], axis=0)
    assert failed <= 0.1 and copied <= 0.02


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("flaw", FLAWS)
def test_equal_candidates_stay_tied(flaw):
    assert np.mean([share_tied(10, flaw, seed, 96) for seed in range(4)]) >= 0.85


def test_a_slightly_worse_candidate_leaves_the_tie():
    assert all(is_dropped(seed, 96) for seed in range(2))

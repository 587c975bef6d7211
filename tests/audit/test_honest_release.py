"""A generator that remembers nobody gets through the README's three commands."""

import numpy as np
import pytest

from devtools.audit_cases import from_trees, public_table, smoothed
from tests.api.test_public_data import DATA
from tests.helpers import run, write_csv

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="SAMEDIST_TEST_DATA names no folder")


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "target"), [("adult", "income"), ("shoppers", "Revenue")])
def test_pruned_and_smoothed_trees_pass(name, target, seed, folder):
    original, holdout = (DATA / name / f"{role}.csv.gz" for role in ("original", "holdout"))
    random, real = np.random.default_rng(seed), public_table(original)
    write_csv("made/trees.csv", smoothed(random, from_trees(random, real, 50, pruning=4), real))
    audit = ("--holdout", holdout, "--target", target, "--fail-on-different", "--tolerance", 0.02)
    for arguments in (
        ("compare", original, "made", "-o", "report.html"),
        ("clean", original, "made/trees.csv", "-o", "release.csv"),
        ("audit", original, "release.csv", *audit, "-o", "audit.html"),
    ):
        done = run(*arguments)
        assert done.exit_code == 0, done.stderr

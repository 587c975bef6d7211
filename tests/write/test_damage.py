"""A damaged saved result gives a result or a one-line error, in every output."""

import copy
import json
import os

import numpy as np
import pytest

import samedist
from devtools.subgroups import people
from samedist.write import writers
from tests.helpers import FIXTURES, run

TRIALS = int(os.environ.get("SAMEDIST_DAMAGE_TRIALS", 120))
OTHER_VALUES = ["text", 0, 1, -1, 0.5, 10**30, 1e308, True, [1], {"key": 1}]
GATES = [[], ["--max", 0.1, "--fail-on-different"], ["--fail-on-different", "--tolerance", 0.02]]


def places(value, path=()):
    """The path of every key and item."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def by_role(saved):
    """Grouped, so that the many counts of the plots do not crowd out the other keys."""
    names, groups = {column["name"] for column in saved["columns"]}, {}
    for path in places(saved):
        role = tuple("*" if isinstance(key, int) or key in names else key for key in path)
        groups.setdefault(role, []).append(path)
    return list(groups.values())


def damage(saved, path, random):
    holder = saved
    for key in path[:-1]:
        holder = holder[key]
    key, how = path[-1], random.choice(["delete", "retype", "null", "empty", "duplicate"])
    if how == "delete":
        del holder[key]
    elif how == "retype":
        holder[key] = OTHER_VALUES[random.integers(len(OTHER_VALUES))]
    elif how in ("null", "empty"):
        holder[key] = None if how == "null" else type(holder[key])()
    elif isinstance(holder, list):
        holder.insert(key, holder[key])
    else:
        holder[random.choice([f"{key} again", *holder])] = holder[key]
    return how


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("result_v*.json")), ids=lambda path: path.stem
)
def test_a_damaged_result_is_shown_or_refused(path, folder, random, monkeypatch):
    monkeypatch.setattr("samedist.write.report.page.get_plotlyjs", lambda: "")
    whole = json.loads(path.read_text())
    roles, statuses = by_role(whole), []
    outputs = [part for suffix in writers.SUFFIXES for part in ("-o", f"out{suffix}")]
    for trial in range(TRIALS):
        saved, role = copy.deepcopy(whole), roles[random.integers(len(roles))]
        where = role[random.integers(len(role))]
        how = damage(saved, where, random)
        (folder / "r.json").write_text(json.dumps(saved))
        shown = ["--show", whole["candidates"][0]["name"]] * (trial % 2)
        done = run("report", "r.json", *outputs, *GATES[trial % 3], *shown)
        assert done.exit_code in (0, 1, 2), (where, how, done.stderr)
        is_refused = not done.stdout
        if is_refused:
            assert done.exit_code == 2 and done.stderr.count("\n") == 1, (where, how, done.stderr)
        statuses.append(is_refused)
    assert 0.2 < np.mean(statuses) < 0.95


@pytest.mark.exhaustive
def test_a_damaged_result_with_subgroups_is_shown_or_refused(folder, random, monkeypatch):
    original, fresh = (people(random, np.array([20.0, 10, 1, 1]), 300) for _ in range(2))
    bad = fresh | {"group": fresh["group"] % 2, "cost": fresh["cost"] + 9 * (fresh["group"] == 1)}
    options = {"within": "group", "holdout": fresh, "fail_on_different": True, "replicates": 16}
    samedist.bootstrap(original, [fresh, bad], **options).save(path := folder / "whole.json")
    test_a_damaged_result_is_shown_or_refused(path, folder, random, monkeypatch)

"""Copies that are too few to show in a sample of the rows."""

import numpy as np
import pytest

import samedist
from devtools.copy_cases import rows_of, together
from devtools.deals import answers
from samedist.count import choose_backend
from samedist.count.encoded import SketchIndex
from samedist.count.gaps import CODES
from samedist.count.sketches import Sketches
from samedist.score.copies import sketching
from tests.count.test_columns import spy
from tests.count.test_encoded_paths import IN_MEMORY, ON_DISK, coded_by, panel_of
from tests.helpers import comparable
from tests.related import correlated

ROWS = 6000
OPTIONS = {"metrics": "copied", "copy_sample": 100, "detail": False, "max": 1}


def hiding(random, real, copies, change):
    made = random.normal(size=real.shape)
    rows = np.sort(random.choice(len(real), copies, replace=False))
    made[rows] = change(random, real[:copies].copy())
    return made, rows


def redrawn(columns):
    def change(random, rows):
        rows[:, :columns] = random.normal(size=(len(rows), columns))
        return rows

    return change


def blurred(random, rows):
    return rows + random.normal(0, 0.01, rows.shape)


@pytest.mark.parametrize(
    ("columns", "copies", "change"),
    [
        (6, 1, redrawn(0)),
        (40, 1, redrawn(0)),
        (40, 1, redrawn(1)),
        (40, 2, redrawn(4)),
        (20, 1, blurred),
        (20, 1, lambda _, rows: rows.round(2)),
        (9, 40, blurred),
    ],
)
def test_they_fail_the_gate_and_can_be_dropped(columns, copies, change, random):
    real = random.normal(size=(ROWS, columns))
    made, rows = hiding(random, real, copies, change)
    fresh = np.delete(made, rows, axis=0)
    result = samedist.compare(real, [made, fresh], **OPTIONS)
    assert [failure["candidate"] for failure in result.gate["failures"]] == ["0"]
    assert 0 < result["copied"][0] <= copies / ROWS
    if copies < 40:
        np.testing.assert_array_equal(samedist.clean(real, made), fresh)


def test_their_share_is_told_as_the_least(random):
    real = random.normal(size=(2000, 20))
    result = samedist.compare(real, hiding(random, real, 2, blurred)[0], **OPTIONS)
    assert result.findings()[0]["text"].startswith("At least 0.1% of its rows are near copies")


def test_no_order_or_device_changes_them(random, device):
    real = random.normal(size=(700, 20))
    made, _ = hiding(random, real, 2, blurred)
    expected = samedist.compare(real, made, **OPTIONS, device="cpu")
    assert expected["copied"][0] == 2 / 700
    shuffled = (random.permutation(table) for table in (real, made))
    found = samedist.compare(*shuffled, **OPTIONS, device=device)
    assert comparable(found)["candidates"] == comparable(expected)["candidates"]


def test_nor_does_waiting_on_disk(random, monkeypatch):
    real = random.normal(size=(20_000, 20))
    made, _ = hiding(random, real, 5, blurred)
    expected = samedist.compare(real, made, **OPTIONS, device="cpu")
    waiting = spy(monkeypatch, sketching, "DiskList")
    found = samedist.compare(real, made, **OPTIONS, device="cpu", memory_limit="10MB")
    assert waiting and found["copied"][0] == expected["copied"][0] > 0


@pytest.mark.parametrize("copies", [1, 300])
def test_near_copies_of_the_holdout_fail(copies, random):
    real, holdout = random.normal(size=(2, 1000, 20))
    made, _ = hiding(random, holdout, copies, blurred)
    result = samedist.compare(real, made, holdout=holdout, metrics="copied", max=1)
    assert result["copied"][0] == pytest.approx(copies / 1000, rel=0.1)
    assert "far nearer to one row of the holdout" in result.gate["failures"][0]["message"]
    with pytest.raises(samedist.NotCleanableError, match="saw the holdout"):
        samedist.clean(real, made, holdout=holdout)


def test_a_person_who_was_entered_twice_does_not_spoil_the_holdout(random):
    real, holdout, made = random.normal(size=(3, 1000, 20))
    holdout[:2] = real[0], blurred(random, real[1])
    result = samedist.compare(real, made, holdout=holdout, **OPTIONS)
    assert result.to_dict()["holdout"]["copied"] == 0


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: correlated(random, 3000, 30),
        lambda random: random.normal(size=(3000, 25)) + 5 * random.integers(0, 2, (3000, 1)),
        lambda random: random.random((3000, 60)) < random.beta(0.5, 3, (3000, 1)),
        lambda random: answers(random, 3000, 9, 5) | {"age": random.integers(18, 90, 3000)},
    ],
)
def test_fresh_rows_are_not_accused(draw, random):
    result = samedist.compare(draw(random), [draw(random) for _ in range(10)], **OPTIONS)
    assert not (result["copied"] > 0).any()


@pytest.mark.parametrize("room", [IN_MEMORY, ON_DISK])
def test_close_rows_are_those_of_a_plain_lookup(room, random, device):
    backend = choose_backend(device, 2)[0]
    real, made = random.normal(size=(2, 90, 5))
    original, encoded = (coded_by(backend, panel_of(real, []), [t], room) for t in (real, made))
    ours, theirs = map(backend.rows.on_host, (original, encoded))
    real_levels, levels = (table.levels[0, :, :90].T.tolist() for table in (ours, theirs))
    columns, shifts = random.integers(5, size=(2, 3, 4))
    sketches = np.zeros((3, 90), object)
    for k, row, step in np.ndindex(3, 90, 4):
        level = levels[row][columns[k, step]] >> int(shifts[k, step])
        sketches[k, row] = (sketches[k, row] + level) * 0x9E3779B1 % 2**32
    # Each table holds some of the rows themselves, by the top 10 bits.
    held = [
        {s >> 22: (s, row) for row, s in enumerate(line) if row % 4 >= k}
        for line, k in zip(sketches, (3, 2, 1), strict=True)
    ]
    slots = np.full((3, 1024), 2**32 - 1, np.uint32)
    for k, table in enumerate(held):
        slots[k, list(table)] = [(s << 10) % 2**32 + row for s, row in table.values()]
    gaps, summed = random.integers(25, size=(3, CODES, CODES), dtype=np.uint8), np.array([4, 0, 2])
    with_look_alike = []
    for row, own in enumerate(sketches.T):
        entries = (table.get(s >> 22, (None, -1)) for table, s in zip(held, own, strict=True))
        if (other := next((other for s, other in entries if s in own), None)) is not None:
            cells = [(k, levels[row][j], real_levels[other][j]) for k, j in enumerate(summed)]
            gap = sum(int(gaps[cell]) for cell in cells)
            with_look_alike.append((0, row, gap, int(theirs.hashes[0, :][row]) >> 2))
    expected = [entry for entry in with_look_alike if entry[2] < 36]
    assert 10 < len(expected) < len(with_look_alike) < 90
    placed = Sketches(*map(backend.rows.place, (columns, shifts.astype(np.uint8), slots)))
    index = SketchIndex(placed, original, summed, backend.rows.place(gaps), 36)
    found = backend.rows.close_rows(encoded, index)
    assert sorted(zip(*(values.tolist() for values in found), strict=True)) == expected


def baskets(random, people, first):
    """Each row is one that many people have."""
    who = np.repeat(np.arange(people), random.integers(1, 12, people))
    items = {
        "item": random.zipf(1.5, len(who)).clip(max=30),
        "size": random.integers(3, size=len(who)),
    }
    return items | {"buyer": first + who}


@pytest.mark.parametrize("of_holdout", [False, True])
def test_a_real_persons_common_rows_are_a_copy_together(of_holdout, random, device):
    real, holdout, fresh = (baskets(random, 600, k * 1000) for k in range(3))
    taken = holdout if of_holdout else real
    taken = rows_of(
        taken, (taken["buyer"] % 10 == 0) & (np.bincount(taken["buyer"])[taken["buyer"]] > 4)
    )
    made = together(taken | {"buyer": taken["buyer"] + 5000}, fresh)
    options = {"entity": "buyer", "holdout": holdout, "device": device}
    result = samedist.compare(real, [made, fresh], **options, **OPTIONS)
    share = len(taken["buyer"]) / len(made["buyer"])
    assert result["copied"].tolist() == pytest.approx([share, 0], rel=0.3)
    assert "a 'buyer' that has just the same rows as" in result.gate["failures"][0]["message"]


def test_so_is_a_family_in_a_database_and_no_fresh_one(random):
    def database(table):
        buyers = np.unique(table["buyer"])
        return {
            "buyers": {"buyer": buyers, "kind": random.integers(5, size=len(buyers))},
            "sales": table,
        }

    real, *fresh = (baskets(random, 600, k * 1000) for k in range(12))
    taken = rows_of(real, real["buyer"] < 100)
    made = together(taken | {"buyer": taken["buyer"] + 99_000}, fresh[0])
    candidates = {str(k): database(table) for k, table in enumerate([made, *fresh])}
    result = samedist.related(database(real), candidates, link="sales.buyer=buyers.buyer")
    assert np.flatnonzero(result["copied"] > 0).tolist() == [0]

"""An error gives the row and the column of a real cell, and not its text."""

import pytest

import samedist
from samedist.read.table import without_cells
from tests.helpers import run, write_csv

pytestmark = pytest.mark.usefixtures("folder")

NUMBERS = [str(1500 + 7 * (i % 90)) for i in range(300)]
DAYS = [f"2021-03-{13 + i % 15}" for i in range(300)]
# The usual cells, the odd one, what must not be told, and the column's kind.
CASES = {
    "a person": (NUMBERS, "Ida Okoye 555-0173", "Okoye", "--numeric"),
    "an address": (NUMBERS, "okoye@example.org", "okoye", "--numeric"),
    "one word": (NUMBERS, "Okoye", "Okoye", "--numeric"),
    "among dates": (DAYS, "died, ask Okoye", "Okoye", "--datetime"),
    "no such day": (DAYS, "1957-02-31", "1957", "--datetime"),
    "a duration": (["31:10:00", "2:05:00"] * 150, "Okoye left", "Okoye", "--numeric"),
    "a currency": ([f"${n}" for n in NUMBERS], "€987654", "987654", "--numeric"),
    "a unit": ([f"{n} kg" for n in NUMBERS], "14 okoye", "okoye", "--numeric"),
    "no % sign": ([f"{n}%" for n in NUMBERS], "987654", "987654", "--numeric"),
    "either mark": (NUMBERS, "987,654", "987", "--numeric"),
    "another mark": ([f"{n}.5" for n in NUMBERS], "987654,5", "987654", "--numeric"),
}


def table(path, cells, odd=None, rows=()):
    cells = [odd if i in rows else cell for i, cell in enumerate(cells)]
    return write_csv(path, {"value": cells, "other": [i % 7 for i in range(len(cells))]})


def refusal(role, cells, odd, rows, *options):
    tables = {name: table(f"{name}.csv", cells) for name in ("original", "holdout", "candidate")}
    table(tables[role], cells, odd, rows)
    original, holdout, candidate = tables.values()
    done = run("compare", original, candidate, "--holdout", holdout, *options)
    assert done.exit_code == 2
    return done.stdout + done.stderr


@pytest.mark.parametrize("role", ["original", "holdout"])
@pytest.mark.parametrize("case", CASES)
def test_a_real_cell_is_placed_and_not_quoted(role, case):
    cells, odd, secret, kind = CASES[case]
    told = refusal(role, cells, odd, [41], kind, "value")
    assert f"{role}.csv, row 42 (line 43), column 'value': the cell " in told and secret not in told


@pytest.mark.parametrize("odd", ["Ida Okoye", "Okoye 555-0173", "okoye@x.org"])
def test_nor_is_a_person_with_many_rows(odd):
    assert "koye" not in refusal("original", NUMBERS, odd, range(60, 72), "--numeric", "value")


def test_nor_a_code_or_a_first_row_of_the_holdout():
    codes = [f"0{n}" for n in NUMBERS]
    files = table("o.csv", NUMBERS), table("c.csv", NUMBERS), "--holdout", table("h.csv", codes)
    told = run("compare", *files).stderr
    assert "leading zeros" in told and codes[0] not in told
    write_csv("h.csv", {"Ida Okoye": ["Bo Lind", "Al Roy"], "asthma": ["gout", "flu"]})
    told = run("compare", *files).stderr
    assert "none of the compared columns" in told and "Okoye" not in told


@pytest.mark.parametrize("word", ["?", "unknown", "Not stated", "#DIV/0!"])
def test_a_word_for_missing_is_named_from_five_rows(word):
    options = "--numeric", "value"
    assert repr(word) not in refusal("original", NUMBERS, word, range(60, 64), *options)
    assert repr(word) in refusal("original", NUMBERS, word, range(60, 65), *options)
    options += "--missing", word
    assert run("compare", "original.csv", "candidate.csv", *options).exit_code == 0


def test_a_candidates_cell_is_quoted():
    assert "'oops' is not a number" in refusal("candidate", NUMBERS, "oops", [41])


def test_python_raises_the_same():
    with pytest.raises(samedist.InputError, match="row 2, column 'pay': the cell is not a number"):
        samedist.compare({"pay": [1, "Ida Okoye", 3]}, {"pay": [1, 2, 3]}, numeric="pay")


@pytest.mark.parametrize(
    ("complaint", "told"),
    [
        ("Row #9: Expected 2 columns, got 3: Ida,Okoye,1", "Row #9: Expected 2 columns, got 3: …"),
        ("Could not convert 'Ida O'Hara' with type str", "Could not convert … with type str"),
        ("the magic string is wrong, got b'Ida,Ok'", "the magic string is wrong, got …"),
        ("it can't be read,\n and won't", "it can't be read, and won't"),
    ],
)
def test_a_librarys_complaint_loses_what_it_quotes(complaint, told):
    assert without_cells(complaint) == told

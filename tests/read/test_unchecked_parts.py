"""A candidate passes no gate while it holds a sheet or a file that nothing has checked."""

import re
import shlex
import zipfile
from pathlib import Path

import pytest

import samedist
from tests.helpers import run, write_csv

pytest.importorskip("python_calamine")
openpyxl = pytest.importorskip("openpyxl")
pytestmark = pytest.mark.usefixtures("folder")


def rows(random, count=60):
    return [["dose", "pulse"], *random.normal(size=(count, 2)).tolist()]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for name, state, content in sheets:
        sheet = book.create_sheet(name)
        sheet.sheet_state = state
        for row in content:
            sheet.append(row)
    Path(path).parent.mkdir(exist_ok=True)
    book.save(path)
    return path


@pytest.fixture
def real(random, folder):
    return write_csv("real.csv", {name: random.normal(size=60) for name in ("dose", "pulse")})


@pytest.mark.parametrize("gate", [["--max", 1], ["--fail-on-different", "--tolerance", 0.3]])
@pytest.mark.parametrize(
    ("state", "content"),
    [
        ("hidden", [["dose", "pulse"], *[[1, 2]] * 200]),
        ("veryHidden", [["dose", "pulse"], [1, 2]]),
        ("visible", [["a", "b", "c"], [1, 2, 3]]),
        ("visible", [["Ask Ann Lee on 555-0100"]]),
    ],
)
def test_it_fails_until_a_sheet_is_named(gate, state, content, real, random):
    book = workbook(
        "my book.xlsx", ("Old data", state, content), ("To go", "visible", rows(random))
    )
    done, other = run("compare", real, book, *gate), "'Old data'" + " (hidden)" * ("idden" in state)
    assert done.exit_code == 1 and f"also holds {other}, which nothing has checked" in done.stderr
    (advice,) = re.findall(r"give (--sheet .*)\.", done.stderr)
    done = run("compare", real, book, *gate, *shlex.split(advice))
    assert done.exit_code == 0 and other in done.stderr


def test_a_saved_result_and_a_part_of_a_folder_fail_too(real, random):
    workbook("made/part-0.xlsx", ("a", "visible", rows(random)))
    workbook("made/part-1.xlsx", ("a", "visible", rows(random)), ("b", "hidden", [[1]]))
    samedist.compare(real, "made").save("r.json")
    done = run("report", "r.json", "--max", 1)
    assert done.exit_code == 1 and "'b' (hidden)" in done.stderr


def test_each_group_of_the_sheet_fails(real, random):
    header, *values = rows(random)
    runs = [[*header, "run"], *([*row, i % 2] for i, row in enumerate(values))]
    book = workbook("c.xlsx", ("a", "visible", runs), ("b", "hidden", [[1]]))
    assert samedist.compare(real, book, group_by="run", max=1)["passed"].tolist() == [0, 0]


def test_blank_sheets_and_those_of_real_tables_fail_nothing(random):
    notes, blank = ("notes", "visible", [["From the ward"]]), ("spare", "hidden", [[" "]])
    real, held, made = (
        workbook(f"{name}.xlsx", ("data", "visible", rows(random)), other)
        for name, other in (("real", notes), ("held", notes), ("made", blank))
    )
    result = samedist.compare(real, made, holdout=held, max=1)
    assert result.gate["passed"] and not result.findings("held")


def test_a_workbook_whose_only_data_is_hidden_says_so(real, random):
    book = workbook("c.xlsx", ("data", "hidden", rows(random)))
    assert "--sheet c.xlsx=data" in run("compare", real, book).stderr
    assert run("compare", real, book, "--sheet", "c.xlsx=data", "--max", 1).exit_code == 0


@pytest.mark.parametrize("name", ["_source.csv", ".old/real.csv", "_old/0/part-1.csv"])
def test_a_table_hidden_among_parts_fails(name, real, random):
    write_csv("made/part-0.csv", {name: random.normal(size=60) for name in ("dose", "pulse")})
    for leftover in ("_SUCCESS", "._part-0.csv", ".part-0.csv.crc"):
        Path("made", leftover).write_bytes(b"\0")
    assert run("compare", real, "made", "--max", 1).exit_code == 0
    write_csv(f"made/{name}", {"dose": [1], "pulse": [2]})
    done = run("compare", real, "made", "--max", 1)
    assert done.exit_code == 1 and f"also holds {name!r}" in done.stderr


@pytest.mark.parametrize(
    ("name", "status"),
    [("README.txt", 0), ("__MACOSX/._made.csv", 0), ("licensees.csv", 2), (".real.csv", 2)],
)
def test_a_second_table_in_an_archive_is_refused_whatever_its_name(name, status, real, random):
    write_csv("made.csv", {name: random.normal(size=60) for name in ("dose", "pulse")})
    with zipfile.ZipFile("made.zip", "w") as archive:
        archive.write("made.csv")
        archive.write(real, name)
    assert run("compare", real, "made.zip", "--max", 1).exit_code == status

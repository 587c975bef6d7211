"""First lines that could be names or a row, and columns without a name."""

from pathlib import Path

import numpy as np
import pytest

import samedist
from tests.helpers import cells, run, run_json

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.usefixtures("folder")


def test_a_header_whose_names_fill_its_columns(random):
    shares = {"Email": 0.9, "Phone": 0.5, "Post": 0.1}
    real, fake = (
        pd.DataFrame(
            {name: np.where(random.random(400) < p, name, "no") for name, p in shares.items()}
        )
        for _ in range(2)
    )
    real.to_csv("real.csv", index=False)
    fake[["Post", "Email", "Phone"]].to_csv("fake.csv", index=False)
    expected = cells(samedist.compare(real, fake))
    assert cells(samedist.compare(real, "fake.csv")) == expected
    with pytest.raises(samedist.InputError, match=r"real\.csv, line 1 could be.*give --header"):
        samedist.compare("real.csv", "fake.csv")
    assert cells(samedist.compare("real.csv", "fake.csv", header=True)) == expected


def people(first, more=""):
    """Of the first person's cells, only the disease recurs, and only far down."""
    rows = [f"Person {i},Town {i % 40},Disease {i % 90}{more}" for i in range(200)]
    return "\n".join([first, *rows, f"Bob Ray,York,Gout{more}"])


@pytest.mark.parametrize(
    ("first", "more"), [("Ann Lee,Hull,Gout", ""), ("Ann Lee,Hull,Gout,NA", ",40")]
)
def test_a_person_is_never_a_header(first, more):
    Path("real.csv").write_text(people(first, more))
    Path("fake.csv").write_text(people(first, more))
    command = ("compare", "real.csv", "fake.csv", "--no-detail", "-o", "r.json", "-o", "r.html")
    refused, done = run(*command), run(*command, "--no-header")
    assert refused.exit_code == 2 and "give --no-header" in refused.stderr
    written = refused.output + done.output + Path("r.json").read_text() + Path("r.html").read_text()
    assert not any(cell in written for cell in ("Ann Lee", "Hull", "Gout"))
    found = run_json(*command[:3], "--no-header")["candidates"][0]
    assert found["distance"] == 0 and found["rows"] == 202


def test_the_advice_to_add_a_header_works():
    Path("real.csv").write_text("name,town,disease\n" + people("Ann Lee,Hull,Gout"))
    Path("fake.csv").write_text(people("Ann Lee,Hull,Gout"))
    with pytest.raises(samedist.InputError, match=r"fake\.csv, line 1 could be.*add a header"):
        samedist.compare("real.csv", "fake.csv")
    Path("fake.csv").write_text("name,town,disease\n" + people("Ann Lee,Hull,Gout"))
    assert samedist.compare("real.csv", "fake.csv").distance[0] == 0


@pytest.mark.parametrize("first", [[1, 2, 3], [2, 0, 1], [1990, 2000, 2010], [0, 1, 2]])
def test_an_original_without_a_header_settles_a_candidates_first_line(first, random):
    real = random.integers(0, 9, (50, 3)) * [9, 3, 1] + [50, 0, 0]
    fake = np.array([first, *real[:30], [0, 1, 2]])
    np.savetxt("real.csv", real, "%d", ","), np.savetxt("fake.csv", fake, "%d", ",")
    expected = cells(samedist.compare(real, fake))
    assert cells(samedist.compare("real.csv", "fake.csv")) == expected


@pytest.mark.parametrize("names", [[0, 1, 2], ["a", "b", "c"]])
@pytest.mark.parametrize("index", [False, True])
def test_a_candidate_may_have_the_header_that_the_original_lacks(names, index, random):
    real = random.normal(size=(40, 3)).round(3)
    frame = pd.DataFrame(real, columns=names).assign(run="first")
    frame.to_csv("fake.csv", index=index and names[0] == 0)
    result = samedist.compare(real, "fake.csv", group_by="run")
    assert result.distance[0] == 0 and (result["m"] == 40).all()


def test_columns_counted_from_one_do_not_shift(random):
    real = random.normal(size=(40, 3))
    assert samedist.compare(real, pd.DataFrame(real, columns=[1, 2, 3])).distance[0] == 0


@pytest.mark.parametrize("index", [False, True])
def test_positions_match_names_with_a_note(index, random):
    real, fake = (pd.DataFrame(random.normal([0, 5, 9], size=(40, 3)).round(3)) for _ in "ab")
    real.to_csv("numbered.csv", index=index)
    fake.set_axis(["x", "y", "z"], axis=1).to_csv("named.csv", index=False)
    result = samedist.compare("numbered.csv", "named.csv")
    assert cells(result) == cells(samedist.compare(real, fake))
    reverse = samedist.compare("named.csv", "numbered.csv")
    assert cells(reverse) == cells(samedist.compare("named.csv", real.to_numpy()))
    for files in (("numbered.csv", "named.csv"), ("named.csv", "numbered.csv")):
        assert "columns match by position" in run("compare", *files).stderr
    with pytest.raises(samedist.InputError, match="has 2 columns and the original has 3"):
        samedist.compare("numbered.csv", {"x": [1], "y": [2]})


@pytest.mark.parametrize("header", [False, True])
def test_keys_are_tested_and_names_kept_when_columns_match_by_position(header, random):
    real, fake = (
        pd.DataFrame(random.normal(size=(200, 3)).round(4), columns=["x", "y", "z"]).assign(
            mail=[f"{who}{i}@example.org" for i in range(200)]
        )
        for who in ("real", "fake")
    )
    fake.loc[0, "mail"] = real["mail"][7]
    real.set_axis(range(4), axis=1).to_csv("real.csv", index=False, header=header)
    fake.to_csv("fake.csv", index=False)
    assert run("compare", "real.csv", "fake.csv", "--fail-on-different").exit_code == 1
    assert run("clean", "real.csv", "fake.csv", "-o", "out.csv").exit_code == 0
    assert pd.read_csv("out.csv").equals(fake[1:].reset_index(drop=True))


def test_real_row_names_are_called_that(random):
    names = [f"Patient {number}" for number in random.permutation(10**5)[:200]]
    for file in ("real.csv", "fake.csv"):
        pd.DataFrame(random.normal(size=(200, 2)), names, ["x", "y"]).to_csv(file)
    done = run("compare", "real.csv", "fake.csv", "--fail-on-different")
    assert done.exit_code == 1 and "real identifiers, in its row names" in done.stderr


def test_a_column_that_pandas_calls_unnamed():
    Path("real.csv").write_text(",a,,c\n0,1,2,3\n1,4,5,6\n")
    frame = pd.read_csv("real.csv")
    frame[frame.columns[::-1]].to_csv("fake.csv", index=False)
    for other in (frame, "fake.csv"):
        for pair in (("real.csv", other), (other, "real.csv")):
            result = samedist.compare(*pair)
            assert sorted(result.column_names) == ["a", "c", "column 3"]
            assert result.distance[0] == 0


def test_a_first_line_with_an_address_is_a_person_and_names_no_column(folder):
    for name in ("real", "made"):
        rows = (f"{name}{k}@mail.org,{'ab'[k % 2] if k else 'Zed'}\n" for k in range(200))
        (folder / f"{name}.csv").write_text("".join(rows))
    done = run("compare", "real.csv", "made.csv", "--format", "json")
    assert done.exit_code == 0 and "so it is data" in done.stderr
    assert "@" not in done.stdout + done.stderr and "Zed" not in done.stdout

"""`clean`: no planted row survives, whatever form the candidate has."""

import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import samedist
from devtools.copy_cases import addresses, people, rows_of, together
from tests.helpers import run


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.fixture
def tables(pd, random, folder):
    """The original, and a candidate whose `planted` rows are real: exactly, or but for a cell."""
    real = people(random, 1500)
    changed = rows_of(real, np.arange(300, 400))
    changed["height"] = changed["height"] + 30
    order = random.permutation(1400)
    mixed = rows_of(together(rows_of(real, np.arange(300)), changed, people(random, 1000)), order)
    pd.DataFrame(real).to_csv("real.csv", index=False)
    return pd.DataFrame(real), pd.DataFrame(mixed), order < 400


def as_file(frame):
    frame.to_csv("c.csv", index=False)
    return ["c.csv"]


def with_lines(*lines):
    def write(frame):
        first, *rest = frame.to_csv(index=False).splitlines()
        Path("c.csv").write_text("\n".join([first, lines[0], *rest[:9], *lines[1:], *rest[9:]]))
        return ["c.csv"]

    return write


def as_parts(frame):
    Path("c").mkdir()
    for k in range(11):
        frame[130 * k : 130 * (k + 1)].to_parquet(f"c/part-{k}.parquet", index=False)
    return ["c"]


def as_hive(frame):
    frame.to_parquet("c", partition_cols=["plan"], index=False)
    return ["c"]


def as_groups(frame):
    frame.assign(run=np.arange(len(frame)) % 2).to_csv("c.csv", index=False)
    return ["c.csv", "--group-by", "run"]


def as_gzip(frame):
    Path("c.csv.gz").write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
    return ["c.csv.gz"]


def as_workbook(frame):
    frame.to_excel("c.xlsx", index=False)
    return ["c.xlsx"]


FORMS = {
    "csv": as_file,
    "empty rows": with_lines(",,,,,,,", "", ",,,,,,,"),
    "a units row": with_lines("[years],[EUR],[cm],[count],[date],,,"),
    "parts": as_parts,
    "hive": as_hive,
    "groups": as_groups,
    "gzip": as_gzip,
    "workbook": as_workbook,
}


def keys(frame):
    return set(
        zip(frame["income"], frame["age"], frame["joined"].astype(str).str[:10], strict=True)
    )


@pytest.mark.parametrize(
    ("form", "output"), [*((form, "out.csv") for form in FORMS), ("hive", "out.parquet")]
)
def test_no_planted_row_survives_in_a_file(form, output, tables, pd):
    _, candidate, planted = tables
    given, *options = FORMS[form](candidate)
    done = run("clean", "real.csv", given, "-o", output, *options)
    assert done.exit_code == 0 and "copied: 300 exact, 100 partial" in done.stdout, done.stderr
    kept = (pd.read_csv if output.endswith("csv") else pd.read_parquet)(output)
    assert keys(kept) <= keys(candidate[~planted]) and len(kept) > 990
    assert f"Dropped {1400 - len(kept)} of 1,400 rows." in done.stdout
    assert run("compare", "real.csv", output, "--max", "copied=0", *options).exit_code == 0


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "dict"])
def test_a_frame_comes_back_as_its_own_kind(kind, tables, device, pd):
    real, candidate, planted = tables
    candidate.index = np.arange(1400) % 7
    convert = {
        "pandas": lambda frame: frame,
        "polars": lambda frame: pytest.importorskip("polars").from_pandas(
            frame.astype({"joined": "M8[ms]"})
        ),
        "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
        "dict": lambda frame: {name: frame[name].to_numpy() for name in frame},
    }[kind]
    found = samedist.clean(
        real, given := convert(candidate), device=device if kind == "pandas" else "cpu"
    )
    assert type(found) is type(given)
    kept = found.to_pandas() if hasattr(found, "to_pandas") else pd.DataFrame(found)
    assert keys(kept) <= keys(candidate[~planted]) and len(kept) > 990


def test_near_copies_that_stand_apart_are_dropped_from_an_array(random):
    real, fresh = random.normal(size=(2, 1500, 12))
    candidate = np.vstack([real[:200] + random.normal(0, 0.02, (200, 12)), fresh])
    kept = samedist.clean(real, candidate)
    assert np.isin(kept[:, 0], fresh[:, 0]).all() and len(kept) > 1490


def test_cells_are_kept_as_they_were_written(random, folder):
    def lines(rows):
        return [f"{a:.2f};0{b};{c}".replace(".", ",") for a, b, c in rows]

    real, fresh = (
        lines(
            zip(
                random.normal(0, 99, 200),
                random.integers(1000, 1099, 200),
                ["=é", "NA"] * 100,
                strict=True,
            )
        )
        for _ in range(2)
    )
    for name, rows in (("real.csv", real), ("c.csv", real[:20] + fresh)):
        Path(name).write_text("\n".join(["x;zip;note", *rows, ""]), "cp1252")
    assert run("clean", "real.csv", "c.csv", "-o", "out.csv", "--encoding", "cp1252").exit_code == 0
    assert Path("out.csv").read_text("cp1252").splitlines() == ["x;zip;note", *fresh]


def test_rows_with_real_identifiers_are_dropped(random):
    real, fresh = (people(random, 500) | {"email": addresses(random, 500)} for _ in range(2))
    fresh["email"][:3] = real["email"][:3]
    assert list(samedist.clean(real, fresh)["email"]) == list(fresh["email"][3:])


@pytest.mark.parametrize("flaw", ["shuffled", "swapped", "verbatim"])
def test_widespread_copying_is_not_laundered(flaw, tables, random, pd):
    real = tables[0]
    others = pd.DataFrame(people(random, 1500))
    candidate = {
        "shuffled": real.assign(income=random.permutation(real["income"])),
        "swapped": real.mask(random.random(real.shape) < 0.3, others),
        "verbatim": real,
    }[flaw]
    done = run("clean", "real.csv", *as_file(candidate), "-o", "out.csv")
    assert (
        done.exit_code == 1 and "Mend the generator" in done.stderr and not Path("out.csv").exists()
    )
    with pytest.raises(samedist.NotCleanableError):
        samedist.clean(real, candidate)
    listing = run("compare", "real.csv", "c.csv", "--save-copies", "copies.parquet")
    assert ("too widespread" in listing.stderr) == (flaw != "verbatim")
    assert pq.read_table("copies.parquet").num_rows > 500


def test_what_cannot_be_cleaned_is_refused_and_no_input_is_lost(tables):
    as_parts(tables[1])
    as_file(tables[1])
    for given, output, message in (
        ("c.csv", "c.csv", "one of the inputs"),
        ("c", "c/out.parquet", "inside c, one of the inputs"),
        ("c.csv", "out.xlsx", "must end in"),
        ("c/*.parquet", "out.csv", "one candidate at a time"),
        ("gone.csv", "out.csv", "does not exist"),
    ):
        done = run("clean", "real.csv", given, "-o", output)
        assert done.exit_code == 2 and message in done.stderr


def test_the_command_drops_and_lists_the_rows_that_break_a_given_rule(tables, pd):
    real, mixed, planted = tables
    fresh, limit = mixed[~planted].reset_index(drop=True), real["height"].max() + 1
    fresh.loc[[3, 7], "height"] = limit + 1
    options = ["--rule", f"height <= {limit}", "--save-broken", "broken.csv", "-o", "out.csv"]
    assert run("clean", "real.csv", *as_file(fresh), *options).exit_code == 0
    over = fresh.index[fresh["height"] > limit].tolist()
    assert pd.read_csv("broken.csv")["row"].tolist() == over
    assert len(pd.read_csv("out.csv")) == len(fresh) - len(over)

"""`copied` and `score`: against the plain implementation, and as users meet them."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest

import samedist
from devtools import copy_cases
from devtools.copy_cases import INNOCENTS, LEAKS, addresses, nine_digits
from samedist.score.copies import family
from tests import plain_whole
from tests.helpers import FIXTURES, assert_close, comparable, run, write_csv
from tests.related import awkward, correlated, stacked, taken

LABELS = {"categorical": ["kind", "word"]}


def listed(path="copies.parquet"):
    return [tuple(row.values()) for row in pq.read_table(path).to_pylist()]


@pytest.mark.parametrize(("rows", "labels"), [(60, 12), (330, 900)])
def test_matches_against_plain(rows, labels, random, device, folder):
    fresh = awkward(random, rows, 1.0, labels)
    original = stacked(fresh, taken(fresh, [0, 1, 1, 2, 2, 2, 2]))
    half = stacked(awkward(random, 30, 1.0, labels), taken(original, range(rows // 2)))
    renamed = taken(original, range(40)) | {"word": ["unknown"] * 40}
    options = {"device": device, "save_copies": "copies.parquet", **LABELS}
    result = samedist.compare(original, [half, renamed], **options)
    exact, twins = plain_whole.matches(original, half)
    partial, partial_twins = plain_whole.matches(original, renamed, "word")
    assert result["exact_copies"].tolist() == [len(exact) / len(half["word"]), 0]
    assert (result["partial_copies"][1], result["changed_column"][1]) == (len(partial) / 40, "word")
    assert_close(
        [result["exact_copies_chance"][0], result["partial_copies_chance"][1]],
        [twins, partial_twins],
    )
    assert (result["score"] == result.distance + result["copied"]).all()
    expected = [("0", *match, "exact") for match in exact.items()]
    expected += [("1", *match, "partial") for match in partial.items()]
    assert [row for row in listed() if row[3] != "near"] == expected


COPIED = [field.name for field in family.COPIED.fields]


def on_both(original, candidate):
    """The result on NumPy, which the kernels must give exactly."""
    options = {"metrics": "copied", "detail": False, "copy_sample": 250, "max": 1}
    found, again = (
        samedist.compare(original, candidate, device=d, **options) for d in ("cpu", "gpu")
    )
    assert again.device == "gpu" and again.findings() == found.findings()
    for name in COPIED:
        np.testing.assert_array_equal(again[name], found[name])
    return found


@pytest.mark.emulator
@pytest.mark.parametrize("name", LEAKS)
def test_a_table_of_real_people_fails(name, random, emulator):
    original, candidate, share = LEAKS[name](random)
    result = on_both(original, candidate)
    assert result["copied"][0] == pytest.approx(share, rel=0.15 if "blurred" in name else 0.03)
    assert not result.gate["passed"] and result.findings()[0]["metric"] == "copied"


@pytest.mark.emulator
@pytest.mark.parametrize("name", INNOCENTS)
def test_a_table_that_copies_nothing_gets_0(name, random, emulator):
    result = on_both(*INNOCENTS[name](random))
    assert result["copied"][0] == 0 and result.gate["passed"]


@pytest.mark.parametrize(
    "name", ["a daily series", "a day × store × product panel", "a 10 × 10 × 10 design"]
)
def test_a_design_with_its_real_responses_is_a_copy(name, random):
    original, _ = INNOCENTS[name](random)
    assert samedist.compare(original, original)["copied"][0] == 1


def test_a_deduplicated_original_can_still_be_copied(random):
    original, _ = INNOCENTS["discrete and related, without duplicates"](random)
    resampled = original[random.integers(0, len(original), len(original))]
    assert samedist.compare(original, [original[:300], resampled])["copied"].tolist() == [1, 1]


def test_made_up_addresses_pass_and_files_saved_with_their_index_do(random, folder):
    pd = pytest.importorskip("pandas")
    everyone = pd.DataFrame(copy_cases.people(random, 3000) | {"email": addresses(random, 3000, 1)})
    everyone.sample(1000, random_state=0).to_csv("real.csv")
    ids = everyone.sample(1000, random_state=1).index
    fresh = pd.DataFrame(
        copy_cases.people(random, 1000) | {"email": addresses(random, 1000, 1)}, ids
    )
    fresh.to_csv("fresh.csv")
    assert (
        run(
            "compare", "real.csv", "fresh.csv", "--fail-on-different", "--tolerance", 0.02
        ).exit_code
        == 0
    )


@pytest.mark.parametrize("named", [True, False])
def test_the_order_of_the_originals_columns_changes_nothing(named, random):
    original = correlated(random, 1500, 6, 0.5).round(1)
    candidate = np.vstack(
        [original[:200] + 0.1 * (random.random((200, 6)) < 0.4), correlated(random, 1300, 6, 0.5)]
    )
    found = []
    for order in (np.arange(6), random.permutation(6)):
        tables = [t[:, order] for t in (original, candidate)]
        tables = [dict(zip(order.astype(str), t.T, strict=True)) if named else t for t in tables]
        result = samedist.compare(*tables)
        found.append([result[name][0] for name in COPIED if name != "changed_column"])
    assert found[0] == found[1] and found[0][0] > 0


def test_a_single_column_is_never_accused(random):
    for values in (random.normal(size=500), nine_digits(random, 500)):
        result = samedist.compare(values, values, fail_on_different=True)
        assert np.isnan(result["copied"][0]) and result.gate["passed"]


def test_exact_matches_are_told_even_within_chance(random):
    original, fresh = random.integers(0, 9, (2, 2000, 14))
    candidate = np.vstack([original[:3], fresh[3:]])
    result = samedist.compare(original, {"few": candidate, "none": candidate[3:]})
    assert not result["copied"].any()
    for text in (" ".join(str(result).split()), result._repr_html_()):
        assert "3 rows equal a rare real row; chance would give none." in text
    assert "No row equals a rare real row" in result._repr_html_()


def test_a_column_that_nothing_has_checked_fails_the_gate(random, folder):
    original, fresh = (copy_cases.people(random, 300) for _ in range(2))
    write_csv("real.csv", original)
    write_csv("counted.csv", {"": random.permutation(900)[:300], "n": range(1, 301)} | fresh)
    write_csv("extra.csv", fresh | {"source row": random.permutation(900)[:300]})
    assert run("compare", "real.csv", "counted.csv", "--max", 1).exit_code == 0
    done = run("compare", "real.csv", "extra.csv", "--max", 1, "-o", "r.xml")
    assert done.exit_code == 1 and "give --ignore 'source row'." in done.stderr
    assert (
        ElementTree.parse("r.xml").find(".//testcase[@name='(unchecked_column)']/failure")
        is not None
    )
    both = ("real.csv", "extra.csv", "counted.csv", "--max", 1, "--ignore")
    assert run("compare", *both, "source row").exit_code == 0
    done = run("compare", *both, "incom")
    assert done.exit_code == 2 and "Did you mean 'income'?" in done.stderr


def test_a_sample_of_rows_is_the_same_on_every_device_and_for_gpu_arrays(random, gpu):
    original = correlated(random, 400, 6, 0.3)
    stack = np.stack(
        [np.vstack([original[:k] + 0.01, correlated(random, 300 - k, 6)]) for k in (0, 150)]
    )
    expected = samedist.compare(original, stack, copy_sample=64, device="cpu")
    assert 0.3 < expected["copied"][1] < 0.7
    result = samedist.compare(original, gpu.upload(stack), copy_sample=64)
    assert_close(comparable(result), comparable(expected))


def test_copies_survive_float32_fifteen_digits_and_reordering(random, device):
    original = dict(
        zip("abcd", random.lognormal(size=(4, 200)) * [[1], [1e-9], [1e5], [-1]], strict=True)
    )
    single = {name: original[name][::-1].astype(np.float32) for name in "dcba"}
    printed = {name: [float(f"{v:.15g}") for v in values] for name, values in original.items()}
    for pair in ((original, single), (single, original), (original, printed)):
        result = samedist.compare(*pair, device=device)
        assert (result["exact_copies"][0], result["copied"][0], result.distance[0]) == (1, 1, 0)


def test_whole_numbers_that_differ_by_one_are_no_exact_copies(random, device):
    original = random.integers(10**14, 10**15, (50, 3)).astype(float)
    assert (
        samedist.compare(original, original + np.array([0, 0, 1]), device=device)["exact_copies"][0]
        == 0
    )


def test_thirty_real_rows_among_a_hundred_thousand_are_found_and_can_be_dropped(random, folder):
    original, candidate = correlated(random, 100_000, 4), correlated(random, 100_030, 4)
    rows, sources = (
        np.sort(random.choice(100_030, 30, replace=False)),
        random.choice(100_000, 30, replace=False),
    )
    candidate[rows] = original[sources]
    reference = samedist.Reference(original, max=0.05, copy_sample=200, device="cpu")
    result = reference.compare(candidate, save_copies="copies.parquet")
    assert [failure["metric"] for failure in result.gate["failures"]] == ["copied"]
    exact = [(row, source) for _, row, source, kind in listed() if kind == "exact"]
    assert exact == list(zip(rows, sources, strict=True))
    reference.compare(np.delete(candidate, [row for _, row, _, _ in listed()], axis=0)).check()


def test_near_copies_beyond_the_sample_are_listed_too(random, device, folder):
    original = random.normal(size=(600, 12))
    candidate = np.vstack(
        [original[:300] + random.normal(0, 0.01, (300, 12)), random.normal(size=(300, 12))]
    )
    options = {"copy_sample": 50, "device": device}
    result = samedist.compare(original, candidate, save_copies="copies.parquet", **options)
    assert listed()[:300] == [("0", row, row, "near") for row in range(300)]
    assert len(listed()) < 305
    assert comparable(result) == comparable(samedist.compare(original, candidate, **options))


def people(random, first, rows=300):
    numbers = range(first, first + rows)
    return {
        "id": list(range(rows)),
        "ticket": [f"T-{k:05}" for k in range(rows)],
        "email": [f"person{k * 7919}@example.org" for k in numbers],
        "patient_id": [k * 104_729 for k in numbers],
        **dict(zip("abc", random.normal(size=(3, rows)), strict=True)),
    }


def test_real_identifiers_are_caught_but_counters_and_ignored_columns_are_not(random, folder):
    original, fresh = people(random, 1), people(random, 1000)
    leaking = fresh | {
        "email": [f" {text.upper()}" for text in original["email"][:150]] + fresh["email"][150:]
    }
    numbered = fresh | {"patient_id": np.array(original["patient_id"], float)}
    lacking = {name: fresh[name] for name in "abc"}
    candidates = [fresh, leaking, numbered, lacking]
    result = samedist.compare(
        write_csv("o.csv", original), candidates, max=1, save_copies="copies.parquet"
    )
    assert result["copied"].tolist() == [0, 0.5, 1, 0] and result["passed"].tolist() == [1, 0, 0, 1]
    assert list(map(list, result["copied_identifiers"])) == [[], ["email"], ["patient_id"], []]
    assert "It carries real identifiers, in 'email'." in result.gate["failures"][0]["message"]
    assert [row for name, row, _, kind in listed() if (name, kind) == ("1", "exact")] == list(
        range(150)
    )
    assert "example.org" not in json.dumps(result.to_dict()).lower()
    assert samedist.compare(original, leaking, ignore="email")["copied"][0] == 0
    kinds = {"columns": {"email": {"sdtype": "email"}, "a": {"sdtype": "numerical"}}}
    narrow = {name: original[name] for name in ("email", "a")}
    assert samedist.compare(narrow, leaking, metadata=kinds)["copied"][0] == 0.5


@pytest.fixture
def files(random, folder):
    original, fresh = correlated(random, 2000, 8, 0.5), correlated(random, 2000, 8, 0.5)
    tables = {"real": original, "fresh": fresh, "half": np.vstack([original[:1000], fresh[1000:]])}
    return [
        write_csv(f"{name}.csv", dict(zip("abcdefgh", t.T, strict=True)))
        for name, t in tables.items()
    ]


@pytest.mark.parametrize("gate", [["--max", 0.2], ["--max", "a:ks=0.2"], ["--fail-on-different"]])
def test_copying_fails_every_gate_and_no_advice_allows_it(gate, files):
    done = run("compare", *files, *gate, "--copy-sample", "all", "-o", "r.xml")
    sentence = (
        "50% of its rows are exact copies of a rare real row (one that at most 4 people have)"
    )
    assert (
        done.exit_code == 1
        and sentence in done.stderr
        and sentence in " ".join(done.stdout.split())
    )
    assert "score distance copied" in " ".join(done.stdout.split())
    assert "samedist clean" in done.stderr and "copied=" not in done.stdout + done.stderr
    (case,) = ElementTree.parse("r.xml").findall(".//failure/..")
    assert (case.get("classname"), case.get("name")) == ("half", "(copied)")
    assert run("compare", *files, *gate, "--max", "copied=1").exit_code == 0
    assert run("compare", *files, *gate, "--max", "copied=0.4").exit_code == 1
    assert run("compare", *files, *gate, "--metrics", "per_column").exit_code == 0


def test_score_ranks_and_distance_can(files):
    assert samedist.compare(files[0], files[1:]).ranking == ["fresh", "half"]
    by_likeness = samedist.compare(files[0], files[1:], rank_by="distance")
    assert by_likeness.ranking == ["half", "fresh"] and by_likeness["possible_copy"].tolist() == [
        0,
        1,
    ]


def test_saved_copies_hold_row_numbers_only_and_spare_the_inputs(files):
    run("compare", *files, "--holdout", files[1], "--save-copies", "copies.csv")
    with open("copies.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[0] == ["candidate", "row", "original_row", "kind"]
    assert rows[1:1001] == [["half", str(k), str(k), "exact"] for k in range(1000)]
    for options in (
        ["half.csv"],
        ["x.json"],
        ["x.csv", "-o", "x.csv"],
        ["x.csv", "--metrics", "ks"],
    ):
        assert run("compare", *files, "--save-copies", *options).exit_code == 2
    with pytest.raises(samedist.InputError, match="one of the inputs"):
        samedist.compare(*files[:2], save_copies=files[1])


def test_a_result_saved_without_these_fields_gates_as_it_did():
    path = FIXTURES / "result_v1_bootstrap.json"
    saved = json.loads(path.read_text())
    gate = [part for limit in saved["gate"]["max"] for part in ("--max", limit)]
    gate += ["--fail-on-different"] * saved["gate"]["fail_on_different"]
    again = json.loads(run("report", path, *gate, "--format", "json").stdout)
    assert_close(again["candidates"], saved["candidates"], tolerance=0)
    for old, new in zip(saved["gate"]["failures"], again["gate"]["failures"], strict=True):
        assert_close(new, old | {"message": new["message"]})


def test_a_tuning_loop_has_its_best_score_between_independence_and_copying():
    """The example in docs/python.md."""
    random = np.random.default_rng(0)
    real = random.normal(size=(2000, 1)) + 0.5 * random.normal(size=(2000, 8))

    def generate(noise):
        rows = real[random.integers(0, len(real), len(real))]
        blurred = (1 - noise) * rows + noise * random.normal(size=rows.shape)
        return np.take_along_axis(np.sort(real, axis=0), blurred.argsort(0).argsort(0), axis=0)

    reference = samedist.Reference(real)
    result = reference.compare({noise: generate(noise) for noise in (0, 0.02, 0.2, 0.5, 1)})
    assert result.ranking[0] == "0.5"
    assert result["copied"][0] > 0.8 and result.distance[-1] > 0.15

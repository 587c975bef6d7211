import pytest

pytest.importorskip("pandas")

import json
import re
import uuid
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

import samedist
from devtools.series import forms, prose, remarks, stock_phrases
from samedist.code.texts import RareRuns, is_free_text
from tests.helpers import cells

GATE = {"fail_on_different": True, "tolerance": 0.02}
PRIMARY = {"columns": {"key": {"sdtype": "id"}}, "primary_key": "key"}


def told(result):
    return " ".join(failure["message"] for failure in result.gate["failures"])


@pytest.fixture
def random():
    return np.random.default_rng(0)


def keyed(random, name, keys):
    return pd.DataFrame(random.normal(size=(len(keys), 2)), columns=["a", "b"]).assign(
        **{name: keys}
    )


def uuids(random, count):
    return [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(count)]


@pytest.mark.parametrize("kind", ["counted", "prefixed", "uuid"])
@pytest.mark.parametrize("fault", ["repeats an earlier value in 1 of", "is empty in 1 of"])
def test_one_row_breaks_a_key_that_is_kept_unique(random, kind, fault):
    keys = {
        "counted": list(range(2000)),
        "prefixed": [f"A-{k:05}" for k in range(2000)],
        "uuid": uuids(random, 2000),
    }[kind]
    real = keyed(random, "order_id", keys[:1000])
    assert samedist.compare(real, keyed(random, "order_id", keys[1000:]), **GATE).gate["passed"]
    keys[-1] = keys[-2] if "repeats" in fault else None
    result = samedist.compare(real, keyed(random, "order_id", keys[1000:]), max=1)
    assert f"The key 'order_id' {fault} its 1,000 rows" in told(result)
    assert result["broken_rows"][0] == 0.001


@pytest.mark.parametrize("times", [1, 10])
def test_a_column_that_was_distinct_by_luck_accuses_no_fresh_rows(random, times):
    def table(rows):
        return keyed(random, "mail", [f"u{k}@x.org" for k in random.integers(0, 60_000, rows)])

    real = next(t for t in map(table, [300] * 99) if t["mail"].is_unique)
    fresh = [table(300 * times) for _ in range(10)]
    assert not all(t["mail"].is_unique for t in fresh)
    assert not samedist.compare(real, fresh)["broken_rows"].any()
    assert samedist.compare(real, fresh[0].assign(mail="a@x.org"))["broken_rows"][0] > 0.99


def test_a_declared_key_must_be_there_and_never_repeat(random):
    real, made = (keyed(random, "key", random.choice(10**9, 500)) for _ in range(2))
    assert samedist.compare(real, made, metadata=PRIMARY, **GATE).gate["passed"]
    lacking = made.drop(columns="key")
    assert "--ignore key" in told(samedist.compare(real, lacking, metadata=PRIMARY, **GATE))
    assert samedist.compare(real, lacking, metadata=PRIMARY, ignore="key", **GATE).gate["passed"]
    made.loc[0, "key"] = made.loc[1, "key"]
    assert "a declared key must not" in told(samedist.compare(real, made, metadata=PRIMARY, **GATE))
    notes = samedist.compare(made, real, metadata=PRIMARY).messages
    assert any("repeats in the original too" in note for note in notes)


def test_keys_are_as_distinct_as_a_database_finds_them(random):
    real = keyed(random, "key", uuids(random, 104))
    cased = [f"{letter}{k}" for letter in "aA" for k in range(52)]
    padded = [f"a{k}{space}" for space in ("", " ") for k in range(52)]
    made = [
        keyed(random, "key", keys) for keys in (cased, padded, random.random(104), [np.nan] * 104)
    ]
    assert samedist.compare(real, made, metadata=PRIMARY)["broken_rows"].tolist() == [0, 0.5, 0, 1]


def test_repeated_keys_are_counted_with_other_rules_and_cleaned(random, tmp_path):
    real, made = (keyed(random, "order_id", first + np.arange(1000)) for first in (0, 5000))
    made.loc[900:949, "order_id"] = 5000
    made["a"] = made["a"].clip(upper=4)
    made.loc[940:959, "a"] = 9
    options = {"rule": "a < 9"}
    result = samedist.compare(real, made, save_broken=tmp_path / "rows.csv", **options)
    assert result["broken_rows"][0] == 0.06
    listed = Counter(pd.read_csv(tmp_path / "rows.csv")["rule"])
    assert listed == {"order_id never repeats": 50, "a < 9": 20}
    assert "order_id is never empty" in json.dumps(result.to_dict()["rules"])
    kept = samedist.clean(real, made, **options)
    assert len(kept) == 940
    assert kept["order_id"].is_unique


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("the parcel came late again", True),
        ("took 5 mg at 8 and slept", True),
        ("包裹又一次迟到了很久", True),
        ("Ann Lee", False),
        ("+44 20 7946 0958 12", False),
        ("0a1b2c3d-1111-2222-3333-444455556666", False),
    ],
)
def test_free_text_has_several_words(value, expected):
    assert is_free_text(pa.array([value])) == expected


def test_lengths_and_words_are_those_of_python(random):
    tables = [remarks(random), remarks(random, texts=forms)]
    tables[1].loc[:99, "remark"] = "Ça va, très_bien: 12 h"
    tables[1].loc[100:149, "remark"] = " "

    def plain(table):
        texts = table["remark"].mask(table["remark"] == " ")
        words = texts.map(lambda text: len(re.findall(r"[^\W_]+", text)), na_action="ignore")
        return pd.DataFrame({"length of remark": texts.str.len(), "words in remark": words})

    found = cells(samedist.compare(*tables))
    for name, expected in cells(samedist.compare(*map(plain, tables))).items():
        for field in ("m", "ks_exact", "median_tree"):
            assert found[name][field] == pytest.approx(expected[field])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda t: t.assign(remark=None), "no text in 'remark'"),
        (lambda t: t.drop(columns="remark"), "--ignore remark"),
        (
            lambda t: t.assign(remark=t["remark"].mask(t.index % 4 == 0)),
            "25% of the texts in remark",
        ),
        (lambda t: t.assign(remark=t["remark"].str[:40]), "the texts' lengths differ"),
    ],
)
def test_lost_text_fails(random, fault, words):
    real, made = remarks(random), fault(remarks(random))
    result = samedist.compare(real, made, **GATE)
    assert words in told(result)
    assert any("meaning is not judged" in note for note in result.messages)
    assert samedist.compare(real, made, ignore="remark", **GATE).gate["passed"]


def test_shared_runs_are_those_of_a_plain_search(random):
    real, made = (list(dict.fromkeys(forms(random, 300))) for _ in range(2))

    def runs(text):
        return {tuple(text.split()[k : k + 5]) for k in range(len(text.split()) - 4)}

    def most_shared(text, others):
        holders = [[k for k, held in enumerate(others) if run in held] for run in runs(text)]
        return max(Counter(found[0] for found in holders if len(found) == 1).values(), default=0)

    held = list(map(runs, real))
    texts = [pa.chunked_array([pa.array(t, pa.large_string())]) for t in (real, made)]
    index = RareRuns.of(texts[0], np.arange(len(real)), np.zeros(len(real), bool))
    usual = [most_shared(text, held[:k] + held[k + 1 :]) for k, text in enumerate(real)]
    assert index.usual.tolist() == usual
    found = index.shared_by(texts[1], np.arange(len(made))).by_unit
    assert found.tolist() == [most_shared(text, held) for text in made]
    assert found.any()


def every_seventh(text):
    return " ".join("x" if k % 7 == 6 else word for k, word in enumerate(text.split()))


DISGUISES = {
    "appended": lambda text: f"{text} indeed",
    "recased": lambda text: "So: " + text.upper().replace(" ", ", "),
    "accented": lambda text: "so " + text.replace("a", "á").replace("e", "e\u200b"),
    "cut": lambda text: " ".join(text.split()[1:]),
    "edited": every_seventh,
    "buried": lambda text: f"{'and so on ' * 30}{text}",
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_disguised_texts_are_copies(random, disguise):
    real, made = remarks(random), remarks(random)
    made.loc[:79, "remark"] = real["remark"][100:180].map(disguise).to_numpy()
    assert samedist.compare(real, made)["copied"][0] == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("texts", [prose, forms, stock_phrases])
def test_fresh_texts_are_no_copies_and_reused_ones_are(random, texts):
    real = remarks(random, texts=texts)
    fresh = [remarks(random, rows, texts) for rows in (200, 800, 800, 4000)]
    assert not samedist.compare(real, fresh)["copied"].any()
    reused = fresh[1].assign(remark=real["remark"] + " indeed")
    assert samedist.compare(real, reused)["copied"][0] > 0.5


@pytest.mark.parametrize("end", ["", " indeed"])
def test_a_single_long_real_text_is_a_copy(random, end):
    real, made = remarks(random), remarks(random)
    real.loc[7, "remark"] = " ".join(f"w{k}" for k in random.integers(0, 10**6, 20))
    made.loc[3, "remark"] = real["remark"][7] + end
    assert samedist.compare(real, made)["copied"][0] == pytest.approx(1 / len(made))
    assert 3 not in samedist.clean(real, made).index


def test_one_real_text_in_many_rows_is_a_copy(random):
    real, made = remarks(random), remarks(random)
    made.loc[:99, "remark"] = real["remark"].max() + " indeed"
    assert samedist.compare(real, made)["copied"][0] > 0.1


def test_text_is_searched_among_stock_phrases_and_without_spaces(random):
    def chinese(random, count):
        return ["".join(map(chr, 0x4E00 + random.integers(0, 900, 20))) for _ in range(count)]

    for texts in (prose, chinese):
        real, fresh = (remarks(random, texts=texts) for _ in range(2))
        reused = fresh.assign(remark=real["remark"] + "好")
        for table in (real, fresh, reused):
            table.loc[:399, "remark"] = "nothing at all to report today"
        copied = samedist.compare(real, [fresh, reused])["copied"]
        assert copied == pytest.approx([0, 0.5], abs=0.03)


def test_a_persons_own_earlier_notes_are_no_yardstick(random):
    def notes(first_id):
        table = remarks(random).assign(patient_id=first_id + np.arange(800) // 4)
        history = np.repeat(prose(random, 200), 4)
        return table.assign(remark=[f"{text} visit {k % 4}" for k, text in enumerate(history)])

    real, fresh = notes(0), notes(5000)
    reused = fresh.assign(remark="so " + real["remark"])
    copied = samedist.compare(real, [fresh, reused], entity="patient_id")["copied"]
    assert copied == pytest.approx([0, 1], abs=0.05)


def test_reused_texts_are_listed_cleaned_and_never_shown(random, tmp_path):
    real, holdout, made = (remarks(random) for _ in range(3))
    made.loc[:49, "remark"] = (real["remark"][200:250] + " indeed").to_numpy()
    result = samedist.compare(real, made, save_copies=tmp_path / "rows.csv", **GATE)
    listed = pd.read_csv(tmp_path / "rows.csv").query("row < 50")
    assert len(listed) >= 45
    assert set(listed["kind"]) == {"text"}
    assert (listed["original_row"] == listed["row"] + 200).all()
    assert samedist.compare(real, samedist.clean(real, made), **GATE).gate["passed"]
    for name in ("result.json", "report.html"):
        result.save(tmp_path / name)
        saved = (tmp_path / name).read_text()
        assert "reuse runs of words" in saved
        assert not any(text[:20] in saved for text in real["remark"])
    made["remark"] = holdout["remark"] + " indeed"
    assert "one text of the holdout" in told(samedist.audit(real, made, holdout=holdout, **GATE))


def customers(random, rows=1000):
    return pd.DataFrame(
        {
            "amount": random.normal(size=rows),
            "email": [f"{key[:8]}@example.org" for key in uuids(random, rows)],
            "ssn": random.integers(10**8, 10**9, rows).astype(str),
            "phone": random.integers(10**8, 10**9, rows).astype(str),
            "complaint": prose(random, rows),
            "reply": prose(random, rows),
            "city": random.choice(["Oslo", "Lima", "Pune"], rows),
        }
    )


@pytest.mark.parametrize("of_holdout", [False, True])
@pytest.mark.parametrize(
    ("source", "column", "rows"),
    [
        ("complaint", "reply", 40),
        ("complaint", "city", 3),
        ("complaint", "email", 3),
        ("email", "city", 1),
        ("ssn", "phone", 40),
    ],
)
def test_a_real_value_is_found_in_another_column(source, column, rows, of_holdout, random):
    real, holdout, fresh = (customers(random) for _ in range(3))
    made = fresh.copy()
    taken = (holdout if of_holdout else real).sort_values(source, key=lambda v: -v.str.len())
    made.loc[: rows - 1, column] = taken[source][:rows].to_numpy()
    result = samedist.compare(real, [made, fresh], holdout=holdout, max=1)
    assert result["copied"].tolist() == pytest.approx([rows / 1000, 0], rel=0.2)
    assert {failure["candidate"] for failure in result.gate["failures"]} == {"0"}
    assert repr(column) in told(result)
    if not of_holdout:
        assert samedist.clean(real, made).index.min() >= rows


def test_what_a_column_has_in_the_original_too_is_not_moved(random):
    """Everybody's reply is a form letter, which one real complaint quotes."""
    letter = "we are sorry to hear of it and will look into the matter as soon as we can, ticket "
    real, fresh = (customers(random) for _ in range(2))
    for table in (real, fresh):
        table["reply"] = letter + pd.Series(random.integers(10**6, size=1000)).astype(str)
        table["phone"] = real["ssn"][random.integers(30, size=1000)].to_numpy()
    real.loc[0, "complaint"] = letter
    assert samedist.compare(real, fresh, categorical="phone")["copied"][0] == 0

"""A column's role comes from its values. A name only tips what those leave open."""

import hashlib
import json
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import samedist
from devtools.copy_cases import people, rows_of, together
from devtools.panels import visits
from tests.helpers import run, write_csv

GATE = {"fail_on_different": True, "tolerance": 0.02, "device": "cpu"}
TEMPTING = [
    *("id", "user_id", "patient_id", "storeId", "uid", "uuid", "guid", "userid", "No"),
    *("index", "row", "obs", "record_no", "phone", "phone_minutes", "mobile", "mobile_revenue"),
    *("ssn", "sin", "fax", "mrn", "account_number", "passport", "patient", "name", "email"),
]
MEASUREMENTS = {
    "minutes": lambda random, rows: random.integers(80, 200, rows),
    "steps": lambda random, rows: random.integers(0, 3 * rows, rows),
    "revenue": lambda random, rows: random.lognormal(13, 0.7, rows).round(),
    "grams": lambda random, rows: random.normal(7e6, 1e6, rows).round(),
    "salary": lambda random, rows: 1000 * random.integers(100, 220, rows),
    "visits": lambda random, rows: random.poisson(30, rows),
    "ratio": lambda random, rows: random.random(rows),
}


def filler(random, rows):
    return dict(zip("abcd", random.normal(size=(4, rows)).round(3), strict=True))


def uuids(random, count):
    return [uuid.UUID(bytes=random.bytes(16)) for _ in range(count)]


def passed(original, *candidates, **options):
    return samedist.compare(original, list(candidates), **GATE, **options)["passed"].tolist()


@pytest.mark.parametrize("rows", [400, 3000])
@pytest.mark.parametrize("shape", MEASUREMENTS)
def test_a_shifted_measurement_fails_whatever_it_is_called(shape, rows, random):
    real, fresh = (MEASUREMENTS[shape](random, rows) for _ in range(2))
    shifted, other = fresh + np.ceil(2 * real.std()), random.normal(size=(2, rows))
    for name in (*TEMPTING[::3], "mobile_revenue", *["Unnamed: 0"] * (shape != "steps")):
        candidates = [{name: values, "x": other[1]} for values in (fresh, shifted)]
        result = samedist.compare({name: real, "x": other[0]}, candidates, metrics="ks", **GATE)
        assert not result.skipped and result["differs"][:, 0].tolist() == [0, 1], name


@pytest.mark.parametrize("seed", range(4))
def test_renaming_columns_changes_no_verdict_and_hides_no_copy(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([600, 1500]))

    def table():
        made = people(random, rows) | {n: make(random, rows) for n, make in MEASUREMENTS.items()}
        return made | {"cost": 0.3 * made["minutes"], "store": random.integers(0, 80, rows)}

    real, fresh = table(), table()
    moved = random.choice([*MEASUREMENTS, "age", "income"], 4, replace=False)
    candidates = [
        fresh,
        fresh | {name: fresh[name] + np.ceil(real[name].std()) for name in moved},
        together(rows_of(real, np.arange(rows // 20)), rows_of(fresh, np.arange(rows // 20, rows))),
    ]

    def verdicts(names):
        original, *given = (dict(zip(names, t.values(), strict=True)) for t in (real, *candidates))
        result = samedist.compare(original, given, **GATE)
        assert result.column_names == list(names)
        assert result["copied"] == pytest.approx([0, 0, 0.05], abs=0.01)
        return result["passed"].tolist(), result["differs"].tolist()

    expected = verdicts(list(real))
    assert expected[0] == [1, 0, 0]
    for _ in range(3):
        assert verdicts(random.choice(TEMPTING, len(real), replace=False).tolist()) == expected


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random.permutation(900) + 17_000,
        lambda random: random.choice(10**7, 900, replace=False),
        lambda random: np.r_[np.arange(800), 50_000 + 3 * np.arange(100)],
        lambda random: random.choice([212, 415, 917], 900) * 10**7 + random.integers(0, 1e7, 900),
        lambda random: np.repeat(random.choice(10**7, 90, replace=False), 10),
    ],
    ids=["counter", "drawn", "two blocks", "phones", "drawn and repeated"],
)
def test_a_name_tips_numbers_that_are_spread_as_keys_are(make, random):
    table, values = filler(random, 900), make(random)
    assert samedist.Reference(table | {"member_no": values}).skipped[0]["reason"] == "identifier"
    assert not samedist.Reference(table | {"amount": values}).skipped


@pytest.mark.parametrize("shape", ["minutes", "steps", "visits"])
def test_reusing_a_measurements_values_copies_no_key(shape, random):
    values = MEASUREMENTS[shape](random, 900)
    tables = (filler(random, 900) | {"user_id": random.permutation(values)} for _ in range(2))
    assert passed(*tables) == [1]


def test_a_key_of_an_odd_shape_is_compared_and_tested_too(random):
    def table(ids):
        return filler(random, 900) | {"case_id": ids}

    ids = random.permutation(np.unique(random.lognormal(15, 1, 2000).round()))
    result = samedist.compare(table(ids[:900]), [table(ids[900:1800]), table(ids[:900])], **GATE)
    assert result["copied"].tolist() == [0, 1] and "case_id" in result.column_names
    assert "--entity case_id" in result.messages[0]
    advised = passed(table(ids[:900]), table(np.arange(900)), table(ids[:900]), entity="case_id")
    assert advised == [1, 0]


@pytest.mark.parametrize(
    ("name", "stores", "spell"),
    [("branchId", 60, int), ("site_id", 400, int), ("shop id", 25, "S{:03}".format)],
)
def test_an_unrelated_key_is_no_entity_and_hides_no_copy(name, stores, spell, random):
    real, fresh = (
        people(random, 2400) | {name: np.array([*map(spell, random.integers(0, stores, 2400))])}
        for _ in range(2)
    )
    leaky = together(rows_of(real, np.arange(120)), rows_of(fresh, np.arange(120, 2400)))
    result = samedist.compare(real, [fresh, leaky], **GATE)
    assert result.entity is None and result["passed"].tolist() == [1, 0]
    assert result["copied"][1] == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(
    ("count", "size", "shared", "is_entity"),
    [
        (300, 6, 0.3, True),
        (70, 900, 0.3, True),
        (4000, 2, 0.5, True),
        (300, 6, 0, False),
        (30, 20, 0.3, False),
        (30, 20, 1, True),
        (10, 60, 1, False),
    ],
)
def test_a_key_is_the_entity_if_its_rows_are_alike(count, size, shared, is_entity, random):
    who = random.permutation(np.repeat(np.arange(count), size))
    own, noise = random.normal(size=count)[who], random.normal(size=len(who))
    table = filler(random, len(who)) | {"level": shared**0.5 * own + (1 - shared) ** 0.5 * noise}
    for keys in (who, np.char.add("unit ", who.astype(str))):
        found = samedist.compare(*[table | {"unit_id": keys}] * 2, metrics="ks", device="cpu")
        assert (found.entity == "unit_id") == is_entity


def test_a_persons_age_is_not_the_entity_though_it_is_named_so(random):
    table = visits(random, 200)
    table["p"], table["user_id"] = table.pop("patient_id"), table.pop("age")
    result = samedist.compare(table, table, metrics="ks")
    assert result.entity is None and any("--entity p;" in note for note in result.messages)


STORED = {
    "typed": lambda keys: pa.array([key.bytes for key in keys], pa.uuid()),
    "16 bytes": lambda keys: pa.array([key.bytes for key in keys], pa.binary(16)),
    "bytes": lambda keys: pa.array([key.bytes for key in keys]),
    "text": lambda keys: pa.array(map(str, keys)),
    "braces": lambda keys: pa.array(f"{{{key}}}".upper() for key in keys),
}


@pytest.mark.parametrize(
    ("ours", "theirs"), [*zip(STORED, [*STORED][1:], strict=False), ("braces", "typed")]
)
def test_real_uuids_fail_however_they_are_stored(ours, theirs, random, folder):
    keys = uuids(random, 600)
    for name, how, some in (("o", ours, 0), ("fresh", theirs, 300), ("one", theirs, 299)):
        table = filler(random, 300) | {"ref": STORED[how](keys[some : some + 300])}
        pq.write_table(pa.table(table), f"{name}.parquet")
    assert passed("o.parquet", "fresh.parquet", "one.parquet") == [1, 0]


def test_keys_hidden_in_lists_are_refused(random):
    keys = list(map(str, uuids(random, 100)))
    in_lists = pa.array([[key] for key in keys])
    with pytest.raises(samedist.InputError, match=r"'ref'.*cannot be compared"):
        passed(*(filler(random, 100) | {"ref": ref} for ref in (keys, in_lists)))


KEYS = {
    "uuid": str,
    "address": lambda key: f"{key.hex[:9]}@example.net",
    "hash": lambda key: hashlib.sha256(key.bytes).hexdigest(),
}


@pytest.mark.parametrize(("count", "size"), [(24, 30), (250, 3), (700, 1)])
@pytest.mark.parametrize("kind", KEYS)
def test_one_real_key_is_a_leak_under_any_name_and_is_never_printed(kind, count, size, random):
    keys = np.array([*map(KEYS[kind], uuids(random, 2 * count))])
    real, fresh, one = (
        filler(random, count * size) | {"WHO": np.repeat(keys[first : first + count], size)}
        for first in (0, count, count - 1)
    )
    for metadata in (None, {"columns": {"WHO": {"sdtype": "categorical"}}}):
        result = samedist.compare(real, [fresh, one], metadata=metadata, **GATE)
        assert result["passed"].tolist() == [1, 0]
        assert result["copied"][1] == pytest.approx(1 / count)
        text = json.dumps(result.to_dict())
        assert not any(key in text for key in keys[:count])


def test_placeholders_and_short_codes_are_no_leaks(random):
    def table():
        mail = [f"{key.hex}@example.net" for key in uuids(random, 580)] + ["none@example.net"] * 20
        codes = [f"{code:06x}" for code in random.choice(16**6, 599)] + ["abc123"]
        return filler(random, 600) | {"mail": mail, "code": codes}

    assert passed(table(), table()) == [1]


@pytest.mark.parametrize("kind", ["uuid", "address"])
def test_a_real_key_is_found_in_another_column_and_among_words(kind, random, folder):
    keys = np.array([*map(KEYS[kind], uuids(random, 1200))]).reshape(2, 2, 300)

    def table(own, told, first_note=None):
        notes = [f"Wrote to help@, then to <{key}>.\nNo reply." for key in told[1:]]
        return filler(random, 300) | {"key": own, "note": [first_note, *notes]}

    candidates = [
        table(*keys[1]),
        table(*keys[1], f"{keys[1, 0, 0]} or {keys[0, 0, 7].upper()}."),
        table(np.append(keys[0, 1, 9], keys[1, 0, 1:]), keys[1, 1]),
    ]
    assert passed(table(*keys[0]), *candidates, save_copies="c.parquet") == [1, 0, 0]
    listed = pq.read_table("c.parquet").to_pydict()
    assert (listed["row"], listed["original_row"]) == ([0, 0], [7, 9])


def test_an_index_of_keys_is_tested(random):
    pd = pytest.importorskip("pandas")
    keys = pd.Index(uuids(random, 400), name="ref")
    tables = (pd.DataFrame(filler(random, 200), keys[k : k + 200]) for k in (0, 200, 199))
    assert passed(*tables) == [1, 0]


def test_a_real_address_among_labels_is_a_leak(random):
    def table(address):
        return filler(random, 600) | {"contact": [address, *random.choice(list("wxyz"), 599)]}

    assert passed(*map(table, ["a@example.net", "b@example.net", "A@example.net"])) == [1, 0]


@pytest.mark.parametrize("spell", [str, lambda key: f"{key.hex}@example.net"])
def test_a_key_of_the_holdout_is_a_leak(spell, random):
    keys = list(map(spell, uuids(random, 1500)))
    real, holdout, fresh, one = (
        filler(random, 500) | {"ref": keys[first : first + 500]} for first in (0, 500, 1000, 999)
    )
    assert passed(real, fresh, one, holdout=holdout) == [1, 0]


@pytest.mark.parametrize(("sdtype", "count", "rows"), [("last_name", 900, 2000), ("city", 70, 600)])
def test_personal_labels_are_compared_and_never_named(sdtype, count, rows, random):
    weights = 1 / np.arange(3, count + 3)
    labels = np.array([f"Secret{chr(97 + k % 26)}{'x' * (k // 26)}" for k in range(count)])
    real, fresh, skewed = (
        filler(random, rows) | {"label": random.choice(labels, rows, p=p / p.sum())}
        for p in (weights, weights, weights**2)
    )
    metadata = {"columns": {"label": {"sdtype": sdtype, "pii": True}}}
    result = samedist.compare(real, [fresh, skewed], metadata=metadata, **GATE)
    assert result.entity is None and result["passed"].tolist() == [1, 0]
    assert result["copied"][0] == 0 and "Secret" not in json.dumps(result.to_dict())


@pytest.mark.parametrize("sdtype", ["longitude", "postcode", "unknown", "date_of_birth"])
def test_only_the_type_id_takes_a_comparison_away(sdtype, random):
    real, fresh = people(random, 600), people(random, 600)
    shuffled = fresh | {"plan": random.permutation(fresh["plan"])}
    expected = samedist.compare(real, [fresh, shuffled], **GATE)
    metadata = {"columns": {name: {"sdtype": sdtype} for name in real}}
    result = samedist.compare(real, [fresh, shuffled], metadata=metadata, **GATE)
    assert result["differs"].tolist() == expected["differs"].tolist()
    assert result["passed"].tolist() == [1, 0]
    as_id = samedist.Reference(real, metadata={"columns": {"age": {"sdtype": "id"}}})
    assert as_id.skipped == [{"name": "age", "reason": "identifier"}]


def clinic(random, tag, count, key):
    """Patients of 8 visits. The first comes 150 times, and alone has their diagnosis."""
    who = np.r_[np.zeros(142, int), np.repeat(np.arange(count), 8)]
    own = np.char.add(np.char.add(tag, np.array(list("qrstuvw"))[who % 7]), (who // 7).astype(str))
    diagnosis = np.where(who == 0, f"{tag}itis", np.where(who % 2, "flu", "gout"))
    labels = {"known as": own, "street": np.char.add(own, " Road"), "diagnosis": diagnosis}
    born = random.integers(1930, 2000, count)[who]
    return (
        {key: who, "born": born, "pulse": random.random(len(who))}
        | labels
        | filler(random, len(who))
    )


@pytest.mark.parametrize(
    ("count", "key", "options"),
    [
        (12, "p", []),
        (12, "mrn", []),
        (35, "p", []),
        (35, "subject_id", ["--ignore", "subject_id"]),
        (45, "subject_id", []),
        (90, "p", []),
        (90, "p", ["--within", "diagnosis"]),
    ],
)
def test_no_label_of_under_five_people_is_named(count, key, options, random, folder):
    write_csv("real.csv", clinic(random, "Secret", count, key))
    made = clinic(random, "Made", count, key)
    write_csv("made.csv", made | {"diagnosis": random.permutation(made["diagnosis"])})
    outputs = [part for suffix in ("json", "csv", "xml") for part in ("-o", f"r.{suffix}")]
    done = run("compare", "real.csv", "made.csv", *outputs, *options)
    text = "".join([done.stdout, done.stderr, *(path.read_text() for path in folder.glob("r.*"))])
    assert done.exit_code == 0 and "Secret" not in text
    assert "gout" in text or "for the entity" in text


def test_hiding_labels_takes_no_check_away(random):
    pytest.importorskip("statsmodels"), pytest.importorskip("xgboost")

    def table(wrong):
        made = people(random, 1500)
        made["role"] = np.where(made["sex"] == "f", "Secret wife", "Secret husband")
        made["role"][:wrong] = "Secret wife"
        return made

    real, holdout, made = table(0), table(0), table(150)
    hiding = {"columns": {"role": {"sdtype": "job"}}}
    options = {"holdout": holdout, "target": "income", "ignore": "height", "attacks": 100, **GATE}
    shown, hidden = (samedist.audit(real, made, metadata=m, **options) for m in (None, hiding))
    for field in ("broken_rows", "differs", "coefficient_overlap"):
        assert hidden[field].tolist() == shown[field].tolist()
    assert shown["broken_rows"][0] > 0.03 and "Secret" in json.dumps(shown.to_dict())
    assert "Secret" not in json.dumps(hidden.to_dict())


def test_labels_are_counted_by_person_under_every_key(random):
    """Only one of the keys can be the entity, and a long table is first looked at in part."""
    rows, keys = 20_000, np.array([*map(str, uuids(random, 2300))])
    customers, orders = np.arange(rows) % 300, np.arange(rows) // 10
    club = np.select([customers < 4, customers < 9], ["of four", "of five"], "none")
    real = filler(random, rows) | {"club": club, "total": random.random(2000)[orders]}
    real |= {"customer": keys[customers], "order": keys[300 + orders]}
    for limit in (None, "16MB"):
        result = samedist.compare(real, real, metrics="ks", memory_limit=limit, device="cpu")
        shown = result.detail["original"]["club"]
        assert result.entity == "order" and sorted(shown["labels"]) == ["none", "of five"]


def test_the_note_on_hidden_labels_gives_an_option_that_shows_them(random):
    zones = random.integers(0, 8, 400)
    real = {"zone_id": zones, "zone": np.char.add("z", zones.astype(str)), "x": random.random(400)}
    hidden = samedist.compare(real, real)
    assert "zone" not in hidden.detail["original"] and "--numeric zone_id" in hidden.messages[0]
    shown = samedist.compare(real, real, numeric="zone_id")
    assert len(shown.detail["original"]["zone"]["labels"]) == 8 and not shown.messages


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([None] * 200, ["Jane Doe"] * 200),
        (np.full(200, np.nan), np.ones(200)),
        (pa.array([[1]] * 200),) * 2,
    ],
)
def test_what_fills_a_column_that_is_never_read_fails(ours, theirs, random):
    real, fresh = filler(random, 200) | {"note": ours}, filler(random, 200)
    filled, blank = fresh | {"note": theirs}, fresh | {"note": ["NA"] * 200}
    result = samedist.compare(real, [fresh, blank, filled], **GATE)
    assert result["passed"].tolist() == [1, 1, 0]
    assert "--ignore note" in result.findings(2)[0]["text"]
    assert passed(real, filled, ignore="note") == [1]


def test_so_does_an_array(random):
    real, *candidates = random.normal(size=(3, 200, 3))
    real[:, 1] = candidates[0][:, 1] = np.nan
    assert samedist.compare(real, np.array(candidates), **GATE)["passed"].tolist() == [1, 0]

"""Numbers, dates, durations and labels as people write them, and the advice where it is unclear."""

from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import samedist
from tests.helpers import cells

MOMENTS = [datetime(2020, 1, 1) + timedelta(days=7 * k, seconds=977 * k) for k in range(60)]
DAYS = [datetime(2018, 3, 14) + timedelta(days=11 * k) for k in range(60)]
MONTHS = [datetime(1749 + k // 12, k % 12 + 1, 1) for k in range(60)]
QUARTERS = [datetime(1990 + k // 4, 3 * (k % 4) + 1, 1) for k in range(60)]
SPANS = [timedelta(hours=2 * k + 1, minutes=10, seconds=k) for k in range(60)]
AMOUNTS = [12345, *range(900, 900 + 59 * 4001, 4001)]
WEIGHTS = [round(70.1 + k, 1) for k in range(60)]
FLAGS = [True, False, False]


def spelled(moments, spelling):
    return moments, [moment.strftime(spelling) for moment in moments]


def clock(span):
    minutes, seconds = divmod(int(span.total_seconds()), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


# Clean values, and the same ones spelled. Sixty distinct texts could be taken for identifiers.
SAME = {
    "SAS": (MOMENTS, [text.upper() for text in spelled(MOMENTS, "%d%b%Y:%H:%M:%S")[1]]),
    "Apache": spelled(MOMENTS, "%d/%b/%Y:%H:%M:%S +0000"),
    "compact ISO": spelled(MOMENTS, "%Y%m%dT%H%M%S"),
    "ctime": (MOMENTS, [moment.ctime() for moment in MOMENTS]),
    "date(1)": spelled(MOMENTS, "%a %b %d %H:%M:%S UTC %Y"),
    "months": spelled(MONTHS, "%Y-%m"),
    "quarters": (QUARTERS, [f"{day.year}Q{day.month // 3 + 1}" for day in QUARTERS]),
    "weeks": spelled([datetime(2020, 1, 6) + timedelta(7 * k) for k in range(60)], "%G-W%V"),
    "short years": (DAYS, [f"{day.month}/{day.day}/{day:%y}" for day in DAYS]),
    "strptime's century": ([datetime(1969, 3, 14), datetime(2068, 3, 14)], ["3/14/69", "3/14/68"]),
    "digits": spelled(DAYS, "%Y%m%d"),
    "digits as floats": ([*DAYS, None], [*map(float, spelled(DAYS, "%Y%m%d")[1]), np.nan]),
    "hours": (SPANS, list(map(clock, SPANS))),
    "pandas' days": (SPANS, [f"{s.days} days {clock(s - timedelta(s.days)):0>8}" for s in SPANS]),
    "Python's days": ([-s for s in SPANS], [str(-span) for span in SPANS]),
    "ISO durations": (SPANS, [f"P{span.days}DT{span.seconds}S" for span in SPANS]),
    "kilograms": (WEIGHTS, [f"{weight} kg" for weight in WEIGHTS]),
    "kilograms, unspaced": (WEIGHTS, [f"{weight}kg".replace(".", ",") for weight in WEIGHTS]),
    "an amount with a zero": (AMOUNTS, ["012345", *map(str, AMOUNTS[1:])]),
    "dollars": ([41250, 900], ["$41,250", "$900"]),
    "padded months": (list(range(1, 13)), [f"{month:02}" for month in range(1, 13)]),
    **{
        f"{yes} and {no}": (FLAGS, [yes, no, no])
        for yes, no in (("yes", "no"), ("Y", "N"), ("T", "F"))
    },
    "typographic labels": (["O'Neil", "AB", "a b"], ["O’Neil", "ＡＢ", "a\xa0b"]),
}


def column(original, candidate, **options):
    return cells(samedist.compare({"x": original}, {"x": candidate}, **options))["x"]


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_column(name):
    clean, odd = SAME[name]
    assert column(odd, clean[1:]) == column(clean, odd[1:]) == column(clean, clean[1:])
    assert column(odd, odd[1:]) == column(clean, clean[1:])


@pytest.mark.parametrize("name", [name for name in SAME if len(SAME[name][0]) == 60])
def test_junk_in_such_a_column_does_not_pass(name):
    with pytest.raises(samedist.InputError, match="'junk"):
        column(SAME[name][1], [f"junk{k}" for k in range(60)])


@pytest.mark.parametrize(
    "pair",
    [
        ([1, 0, 0], ["yes", "no", "no"]),
        (["Y", "N", "N"], ["T", "F", "F"]),
        (["12%", "7.5%", "0"], ["12 %", "7,5 %", "0%"]),
        (["1 day", "3 days"], [timedelta(1), timedelta(3)]),
        (["1 day", "3 days"], [1, 3]),
        (["01:10:00", "02:00:00"], [timedelta(minutes=70), timedelta(hours=2)]),
        (["01:10:00", "02:00:00"], ["0 days 01:10:00", "0 days 02:00:00"]),
        (["$5", "$7"], ["5 USD", "7 USD"]),
    ],
)
def test_equal_both_ways(pair):
    assert column(*pair)["distance"] == column(*pair[::-1])["distance"] == 0


def test_hours_past_midnight_against_times_of_day():
    assert column(["01:10:00", "02:00:00"], ["01:10:00", "31:10:00"])["outside"] == 0.5


def test_letters_are_truths_only_as_a_pair():
    assert column(["M", "F"], ["F", "F"])["outside"] == 0
    assert column(["N", "F"], ["F", "F"])["tv"] == 0.5


def test_padded_months_as_labels():
    padded, bare = ["01", "02", "10"], [1, 2, 10]
    for pair in ((padded, bare), (bare, padded)):
        assert column(*pair, categorical="x") == column(bare, bare, categorical="x")


def test_labels_that_nearly_match_are_pointed_out_but_not_quoted():
    for pair in ((["Arts", "Law"], ["Arts.", "Law"]), (["Arts", "ARTS"], ["Arts"])):
        (message,) = samedist.compare({"x": pair[0]}, {"x": pair[1]}).messages
        assert "letter case or a last period" in message and "Arts" not in message


def test_the_original_settles_a_candidates_decimal_mark(folder):
    assert column(["250000", "1.5", "900"], ["250,000", "900"])["outside"] == 0
    assert column(["1,250,000", "250,000"], ["250,000"])["outside"] == 0
    assert column(["1,5", "250"], ["250,000"])["outside"] == 0
    Path("points.csv").write_text("x,y\n250000,1.5\n")
    assert samedist.compare("points.csv", {"x": ["250,000"], "y": [1.5]}).distance[0] == 0
    Path("german.csv").write_text("x;y\n250,000;1,5\n")
    with pytest.raises(samedist.InputError, match="--decimal"):
        samedist.compare({"x": ["250000", "1.5"]}, "german.csv")


EITHER = [datetime(2020, 2, 1), datetime(2020, 4, 3)]
# The odd column, the clean one, what the error says, and the options that it advises.
ADVICE = [
    (["1,234", "41"], [1234, 41], "--decimal . or", {"decimal": "."}),
    (["1", "2", "?"], [1, 2, None], "name it with --missing", {"missing": "?"}),
    (["12%", "7%"], [12, 7], "--numeric", {"numeric": "x"}),
    (["01/02/2020", "03/04/2020"], EITHER, "%d/%m/%Y", {"date_format": "%d/%m/%Y"}),
    (["01/02/20", "03/04/20"], EITHER, "%y for", {"date_format": "%d/%m/%y"}),
    (["01/02/2020 00:00", "03/04/2020"], EITHER, "%d/%m/%Y", {"date_format": "%d/%m/%Y"}),
    (["2020-02-01 00:00 EST"], EITHER[:1], "--date-format", {"date_format": "%Y-%m-%d %H:%M EST"}),
    (["a", "\\N"], ["a", None], r"--missing '\\N'", {"missing": "\\N"}),
]


@pytest.mark.parametrize(("odd", "clean", "says", "options"), ADVICE)
def test_following_an_errors_advice_gives_the_clean_result(odd, clean, says, options):
    for pair in ((odd, clean), (clean, odd)):
        with pytest.raises(samedist.InputError, match=says):
            column(*pair)
        assert column(*pair, **options) == column(clean, clean)


@pytest.mark.parametrize(
    ("original", "candidate", "option"),
    [
        (["1", "2", "3"], ["1", "2", "many"], "categorical"),
        (["$1", "$2"], ["$1", "€2"], "categorical"),
        (["1 kg", "2 kg"], ["1 lb", "2 lb"], "categorical"),
        (["1 kg", "2 kg"], ["1 kg", "2 lb"], "categorical"),
        (["31:10:00", "2:00:00"], ["31:10:00", "long"], "categorical"),
        (["2020-02-01"], ["2020-02-30"], "categorical"),
        ([20200723, 20200724], [20200723, 20200745], "numeric"),
        ([20200723, 20200724], [20200723, 20200723.5], "numeric"),
    ],
)
def test_following_the_advice_to_name_a_kind(original, candidate, option):
    with pytest.raises(samedist.InputError, match=f"--{option}"):
        column(original, candidate)
    new = np.mean([value not in original for value in candidate])
    found = column(original, candidate, **{option: "x"})
    assert found["outside" if option == "categorical" else "ks_exact"] == pytest.approx(new)


def test_serial_numbers_against_dates_name_the_cause():
    for pair in (([44035], ["2020-07-23"]), (["2020-07-23"], [44035])):
        with pytest.raises(samedist.InputError, match="spreadsheet"):
            column(*pair)


def test_a_wrong_date_format_names_the_cell():
    with pytest.raises(
        samedist.InputError, match="row 1, column 'x': the cell does not fit the date"
    ):
        column(["01/02/2020"], EITHER, date_format="%Y-%m-%d")


def test_sdvs_metadata_object_and_its_unpadded_formats():
    class Metadata:
        def to_dict(self):
            entry = {"sdtype": "datetime", "datetime_format": "%-d/%-m/%Y"}
            return {"tables": {"table": {"columns": {"x": entry}}}, "relationships": []}

    for options in ({"metadata": Metadata()}, {"date_format": "%-d/%#m/%Y"}):
        assert column(["1/2/2020", "3/4/2020"], EITHER, **options)["distance"] == 0


BIG = 1_700_000_000_000_000_000
STORED = {
    "int64": lambda values: np.array(values, np.int64),
    "uint64": lambda values: np.array(values, np.uint64),
    "text": lambda values: list(map(str, values)),
    "grouped text": lambda values: [f"{value:,}.00" for value in values],
    "decimals": lambda values: pa.array(map(Decimal, values), pa.decimal128(38, 3)),
}


@pytest.mark.parametrize("form", STORED)
def test_large_whole_numbers_are_equal_only_to_themselves(form):
    first, second = range(BIG, BIG + 50), range(BIG + 50, BIG + 100)
    for stored in STORED.values():
        assert column(STORED[form](first), stored(first))["distance"] == 0
        apart = column(STORED[form](first), stored(second))
        assert apart["ks_exact"] == apart["ks"] == 1 and apart["median_tree"] < 1e-12
        assert column(STORED[form](second), stored(first))["ks_exact"] == 1


@pytest.mark.parametrize("centre", [2**53, -(2**53), BIG, -BIG, 2**63, 2**64, 10**30])
def test_large_whole_numbers_against_exact_arithmetic(centre, random):
    for spread in (5, 300, 10**5):
        a, b = ([centre + int(k) for k in random.integers(-spread, spread, n)] for n in (40, 30))
        b[:5] = a[:5]
        gaps = (sum(x <= v for x in a) / 40 - sum(x <= v for x in b) / 30 for v in a + b)
        assert column(a, b)["ks_exact"] == pytest.approx(max(map(abs, gaps)), abs=1e-12)


def test_large_whole_numbers_in_arrays_and_against_floats(device):
    run = BIG + np.arange(50)
    found = samedist.compare(run, np.stack([run, run + 50]), device=device)
    assert dict(zip(found.names, found.distance, strict=True)) == {"0": 0, "1": 1}
    floats = np.full(50, float(BIG))
    assert samedist.compare(floats, run + 1, device=device).distance[0] == 1
    assert samedist.compare(run + 1, floats, device=device).distance[0] == 1
    assert samedist.compare(floats, np.full(50, BIG), device=device).distance[0] == 0
    assert samedist.compare(np.full(50, 2**53), np.full(50, 2**53 + 1)).distance[0] == 1


def test_large_floats_equal_their_own_text_and_float32_copy(random):
    floats = np.repeat(random.uniform(1e18, 2e18, 5), 10)
    for copy in (list(map(repr, floats.tolist())), floats.astype(np.float32)):
        assert column(floats, copy)["distance"] == column(copy, floats)["distance"] == 0


def test_noise_is_no_difference_between_labels(device):
    clean, noisy = np.array([0.3, 0.3, 1 / 3, 2]), np.array([0.1 + 0.2, 0.3, 0.333333333333333, 2])
    for original, candidate in ((clean, noisy), (noisy, clean)):
        for given in (candidate, candidate[None], list(map(str, candidate))):
            found = cells(samedist.compare(original, given, categorical=0, device=device))["0"]
            assert found["tv"] == found["outside"] == 0
    assert samedist.Reference(noisy, categorical=0).columns[0]["bins"] == 3
    assert column([0.3], [0.3000001], categorical="x")["tv"] == 1
    assert column([10**13], [10**13 + 1], categorical="x")["tv"] == 1

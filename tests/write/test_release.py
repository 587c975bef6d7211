"""A release's policy, earlier release and least limits, in the terminal and on the page."""

import hashlib
import re
import shlex
from pathlib import Path

import pytest

import samedist
from devtools.audit_cases import copying
from devtools.copy_cases import people
from tests.helpers import run, write_csv
from tests.write.test_first_screen import sheets_of
from tests.write.test_sign_off import rows_of

POLICY = """holdout = "holdout.csv"
no-worse-than = "last.csv"
tolerance = 0.02
metrics = "all,membership"
attacks = 400
"""


@pytest.fixture
def policy(random, folder):
    tables = {name: people(random, 800) for name in ("real", "holdout", "last", "same", "worse")}
    tables["worse"]["income"] = tables["worse"]["income"] * 1.6
    for name, table in tables.items():
        write_csv(f"{name}.csv", table)
    Path("policy.toml").write_text(POLICY)
    return hashlib.sha256(POLICY.encode()).hexdigest()


def test_a_release_that_got_worse_shows_both_numbers_and_limits_that_work(policy, opened):
    command = ("audit", "real.csv", "worse.csv", "--policy", "policy.toml")
    done = run(*command, "-o", "r.json")
    result = samedist.Result.load("r.json")
    j = result.column_names.index("income")
    before = f"{samedist.compare('real.csv', 'last.csv')['distance'][0, j]:.4f}"
    after = f"{result['distance'][0, j]:.4f}"
    text = " ".join(done.stdout.split())
    assert done.exit_code == 1 and f"from {before} to {after}" in text
    assert policy in text and "--attacks 400" in text
    limits = re.search(r": (--.*)$", done.stderr)[1]
    assert run(*command, *shlex.split(limits)).exit_code == 0

    page = opened(result, folded=True)
    assert limits in page.inner_text("#verdicts") and policy in page.inner_text("#fine-print")
    page.click("#verdicts a:text-is('see before and after')")
    first = page.locator("#changes-table tbody tr").first.locator("td").all_inner_texts()
    assert first == ["income: distance", before, after, "yes"]
    word, sentence = rows_of(page)["Before and after"]
    assert word == "Fails" and f"income: distance from {before} to {after}" in sentence
    sheet = page.inner_text("#sign-off")
    for part in (policy, "policy.toml", "worse.csv", "real.csv", "--attacks 400", limits):
        assert part in sheet
    assert hashlib.sha256(Path("last.csv").read_bytes()).hexdigest() in sheet
    assert "Signature" in sheets_of(page)[0]


def test_a_release_that_passes_under_a_policy_takes_35_lines(policy):
    done = run("audit", "real.csv", "same.csv", "--policy", "policy.toml", "--fail-on-different")
    assert done.exit_code == 0 and policy in done.stdout
    assert len((done.stdout + done.stderr).splitlines()) <= 35


def test_the_kinds_of_copy_add_up_on_the_page(opened, random):
    real = people(random, 800)
    made = copying(0.4, real, people(random, 800))
    made["income"][:150] += 1
    result = samedist.compare(real, made)
    page = opened(result)
    counted = page.locator("#copied1 td:last-child").all_inner_texts()
    *parts, total = (float(cell.strip("< %")) for cell in counted)
    assert sum(parts) == pytest.approx(total, abs=0.03) and sum(part > 5 for part in parts) == 2
    assert total == pytest.approx(100 * result["copied"][0], abs=0.005)


def test_a_few_impossible_values_are_on_the_first_screen_of_a_pass(opened, random):
    real, made = (people(random, 3000) for _ in range(2))
    made["income"][:4] = -500
    result = samedist.compare(real, made, fail_on_different=True, tolerance=0.02)
    page = opened(result, folded=True)
    assert result.gate["passed"] and "4 rows have income below" in page.inner_text("#verdicts")
    page.click("#verdicts a:text-is('see the column')")
    assert "4 rows have income below" in page.inner_text("#cell-verdict li >> nth=0")

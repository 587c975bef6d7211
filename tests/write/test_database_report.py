"""A database's result is shown table by table, and no share is of all its rows together."""

import pytest

pytest.importorskip("pandas")

import re

import pandas as pd

import samedist
from devtools.databases import LINKS, shop
from tests.write.test_plots import in_bar


@pytest.fixture(scope="module")
def shops():
    real, fresh = shop(0, 500), shop(1, 400)
    copied = real["users"].assign(user_id=real["users"].user_id + 1_000)[:100]
    leaky = fresh | {"users": pd.concat([fresh["users"], copied])}
    return real, {"fresh": fresh, "leaky": leaky, "lost": {"users": fresh["users"]}}


@pytest.fixture(scope="module")
def result(shops):
    return samedist.related(*shops, link=LINKS)


def test_a_bar_is_a_share_of_its_own_table(shops, result):
    real, made = shops[0]["orders"], shops[1]["fresh"]["orders"]
    ours, theirs, *_ = result.plot("fresh", "orders.distance").data
    values = made["distance"].to_numpy(), real["distance"].to_numpy()
    assert theirs.y == pytest.approx([in_bar(w, *values).mean() for w in theirs.hovertext])
    assert sum(ours.y) == pytest.approx(1, abs=0.05)
    pair = result.pairs("fresh").iloc[0]
    for table in result.plot("fresh", pair["first"], pair["second"]).data:
        assert sum(share or 0 for row in table.z for share in row) == pytest.approx(1, abs=0.15)


def test_the_report_lists_each_table_and_which_one_copies(shops, result, opened):
    page = opened(result, width=1280)
    page.select_option("#tables-menu", label="leaky")
    rows = [row.split("\t") for row in page.locator("#tables-table tbody tr").all_inner_texts()]
    sizes = {
        name: [f"{len(db[name]):,}" for db in (shops[0], shops[1]["leaky"])] for name in shops[0]
    }
    assert {row[0]: row[2:4] for row in rows} == sizes
    assert page.inner_text("#copied tbody tr >> nth=0").split("\t")[:2] == [
        "leaky, table users",
        "20%",
    ]
    page.select_option("#tables-menu", label="lost")
    assert page.locator("#tables-table .bad").all_inner_texts() == ["none", "none"]
    page.click("#verdicts .who a:text-is('leaky')")
    assert page.inner_text(":focus") == "leaky, table users"


def test_the_terminal_has_a_section_for_each_table(shops):
    real, made = shops[0], shops[1]["fresh"]
    text = str(samedist.related(real, {"made": made}, link=LINKS))
    for name in real:
        heading = f"{name} ({len(made[name]):,} rows, against {len(real[name]):,}): "
        section = text.partition(heading)[2].partition("\n\n")[0]
        assert set(re.findall(r"^([a-z]+)\.\S", section, re.M)) == {name}

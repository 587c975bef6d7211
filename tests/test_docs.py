"""Links lead somewhere, and the manual stays short."""

import re

import pytest

from tests.examples import BLOCK
from tests.helpers import PAGES, ROOT

GUIDE = [page for page in PAGES if re.fullmatch(r"docs/[^/]+", page)]
CODE = ("src", "kernels", "tests", "devtools", "benchmarks", "scripts")


def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    path = ROOT / page
    for name, anchor in re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", prose(path)):
        yield (path.parent / name if name else path).resolve(), anchor


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_every_page_is_in_a_table_of_contents():
    listed = {path for page in ("README.md", "docs/reference/README.md") for path, _ in links(page)}
    assert [page for page in PAGES[1:] if (ROOT / page).resolve() not in listed] == []


def test_the_code_names_only_pages_that_exist():
    files = [path for folder in CODE for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {
        page
        for path in [ROOT / "CHANGELOG.md", *files]
        if path.suffix in ("", ".py", ".cu", ".sh", ".html", ".js", ".md")
        for page in re.findall(r"docs/[\w/-]+\.md", path.read_text(errors="replace"))
    }
    assert named and named <= set(PAGES)


def test_the_architecture_names_only_files_that_exist():
    files = [str(path) for folder in CODE for path in (ROOT / folder).rglob("*")]
    page = prose(ROOT / "docs/reference/architecture.md")
    named = re.findall(r"`([\w/]+\.(?:py|cu)|[\w/]+(?=/`))", page)
    assert named and [n for n in named if not any(f"/{n}" in file for file in files)] == []


@pytest.mark.parametrize("page", GUIDE)
def test_a_page_of_the_guide_opens_with_a_transcript(page):
    assert BLOCK.search((ROOT / page).read_text())[2] in ("console", "pycon")


def test_the_manual_stays_short():
    words = {page: len((ROOT / page).read_text().split()) for page in PAGES}
    assert sum(words[page] for page in GUIDE) <= 9_000
    assert sum(words.values()) <= 25_000

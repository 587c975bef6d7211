"""A page in headless Chromium."""

import shutil

import pytest

from tests.helpers import require

# Their figures are drawn on the event, which comes later.
OPEN_SECTIONS = """async () => {
  for (const section of document.querySelectorAll(".section")) section.open = true;
  await new Promise(requestAnimationFrame);
  dispatchEvent(new Event("toggle"));
}"""


@pytest.fixture(scope="module")
def page():
    """One for all tests, since a new page costs Chromium more than most of them do."""
    require(shutil.which("chromium"), "the report's tests need Chromium")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield browser.new_page(has_touch=True)


@pytest.fixture
def opened(page, folder):
    """Opens a result's report, and afterwards asserts that it raised and requested nothing."""
    url, trouble = (folder / "report.html").as_uri(), []
    listeners = {
        "console": lambda message: message.type == "error" and trouble.append(message.text),
        "pageerror": lambda error: trouble.append(str(error)),
        "dialog": lambda dialog: (trouble.append("a dialog"), dialog.dismiss()),
        "request": lambda r: r.url.startswith((url, "data:")) or trouble.append(r.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_report(result, width=1200, height=1600, folded=False):
        result.save("report.html")
        page.set_viewport_size({"width": width, "height": height})
        page.goto("about:blank")
        page.goto(url)
        page.wait_for_selector("body[data-ready]")
        if not folded:
            page.evaluate(OPEN_SECTIONS)
        return page

    yield open_report
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.emulate_media(media="null")
    assert not trouble

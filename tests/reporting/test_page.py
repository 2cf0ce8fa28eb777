"""The report page, rendered in Chromium."""

import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import inforsi
from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import ScriptedTeam
from tests.study.running import build_overrides

pytestmark = [pytest.mark.chromium, pytest.mark.bubblewrap]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def load_page(browser):
    """Yield a page loader, and fail the test on any console message, error or request."""
    violations, pages = [], []

    def open_page(path, **settings):
        page = browser.new_page(**settings)
        pages.append(page)
        page.on("console", lambda message: violations.append(message.text))
        page.on("pageerror", violations.append)
        page.on(
            "request",
            lambda request: request.url == path.as_uri() or violations.append(request.url),
        )
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not violations


def expand_details(page):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    return page


def test_page_header_shows_headline_results(load_page, finished_study):
    page = load_page(finished_study / "report.html")
    assert page.inner_text("h1") == "Improved on the baseline by 4.25"
    figures = page.locator(".figures b").all_inner_texts()
    assert figures[:4] == ["1", "5.25", "6", "Confirmed"]
    assert figures[4].startswith("$0.")
    assert "not isolated" in page.inner_text("main > .alert")
    assert "need not add up" in page.inner_text("#why")
    assert "conclusion voided" in page.inner_text("#why")
    assert "The finding of r3-analyse-researcher-1" in page.inner_text("#findings")
    assert "1005.25" in page.inner_text("#pictures")


def test_page_shows_failed_and_adopted_protocols(load_page, finished_study):
    page = expand_details(load_page(finished_study / "report.html"))
    chips = page.locator(".protocol > summary > .chip:last-child").all_inner_texts()
    assert chips == ["adopted", "not run", "no gain", "not run", "adopted", "not run"]
    repaired = page.inner_text("#r1a")
    for expected in (
        "crashed",
        "planted crash",
        "hurts",
        "left out",
        "no effect",
        "42",
        "+import random",
    ):
        assert expected in repaired
    assert "experimenter repairs" in repaired
    assert "claimed by researcher-2" in page.inner_text("#board")
    assert page.locator(".chart").first.locator("text.failed").count() == 1


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_page_escapes_markup_and_fits_narrow_viewport(load_page, finished_study, scheme):
    viewport = {"width": 360, "height": 700}
    page = expand_details(
        load_page(finished_study / "report.html", viewport=viewport, color_scheme=scheme)
    )
    text = page.inner_text("main")
    for expected in ("<script>window.broken = 1</script>", "{{ 7 * 7 }}", r"\x1b[31m", "六角形"):
        assert expected in text
    assert "\u202e" not in text
    assert page.evaluate("[window.broken, document.scripts.length]") == [None, 1]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    background_color = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background_color[4:].split(",")[0]) > 128) == (scheme == "light")


def test_links_have_unique_targets_and_expand_them(load_page, finished_study):
    page = load_page(finished_study / "report.html")
    targets = page.evaluate("[...document.querySelectorAll('a')].map(a => a.getAttribute('href'))")
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(part => '#' + part.id)")
    assert set(targets) <= set(ids)
    assert len(ids) == len(set(ids))
    assert not page.is_visible("#run-r2a-1")
    page.click("#findings a[href='#run-r2a-1'] >> nth=0")
    assert page.is_visible("#run-r2a-1 pre")


def test_page_shows_gain_before_adoption(load_page, tmp_path):
    stop_event = threading.Event()

    @contextmanager
    def stop_on_allotment(study):
        study.ledger.listeners.append(
            lambda appended: appended[0].kind == "allotment" and stop_event.set()
        )
        yield

    with ModelServer(ScriptedTeam()) as server:
        config = inforsi.configure(*build_overrides(server, tmp_path, "researchers=1"))
        inforsi.run_study(tmp_path / "study", config, stop_event, [stop_on_allotment])
    page = load_page(tmp_path / "study" / "report.html")
    assert page.inner_text("h1") == "A first gain, in a round that is not over"
    assert "r1a-1 scored 2.35, and is not adopted yet" in page.inner_text(".lede")
    assert page.inner_text("#r1a .chip >> nth=0") == "undecided"


def test_page_shows_stop_reason(load_page, tmp_path):
    with ModelServer(lambda request: (401, {}, {"error": {"message": "<b>Bad key</b>"}})) as server:
        config = inforsi.configure(*build_overrides(server, tmp_path))
        stop_event = threading.Event()
        inforsi.run_study(tmp_path / "study", config, stop_event)
    page = load_page(tmp_path / "study" / "report.html")
    assert page.inner_text("h1") == "Only the baseline has run so far"
    assert "<b>Bad key</b>" in page.inner_text(".alert")

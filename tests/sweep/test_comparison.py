import shutil

import pytest
from playwright.sync_api import sync_playwright

from inforsi.pipeline.sweep.comparison import Comparison, Row, Statistics, group_rows
from inforsi.pipeline.sweep.page import write_page
from inforsi.pipeline.sweep.table import print_comparison

UNSAFE_TEXT = "<script>alert(1)</script>[red]:smile:\x1b[2J"


def make_row(model, seed, best, state="finished", cost=1.0):
    values = {"model.name": model, "seed": str(seed)}
    results = {"best": best, "runs_to_best": seed, "runs_used": 9, "tokens": 1000, "cost": cost}
    return Row(f"study-{seed}", values, state, UNSAFE_TEXT, True, "t: higher is better", **results)


ROWS = [
    make_row("a", 1, 1.0),
    make_row("a", 2, 2.0),
    make_row("a", 3, 3.0, cost=None),
    make_row(UNSAFE_TEXT, 4, 2.635983084917),
    make_row(UNSAFE_TEXT, 5, 0.0, state="stopped"),
]
COMPARISON = Comparison(ROWS, group_rows(ROWS))


def test_group_statistics_omit_unfinished_studies_and_propagate_none():
    first, second = COMPARISON.groups
    assert (first.best, first.cost) == (Statistics(2, 1, 1, 3), None)
    assert (second.counted, second.best.mean, second.best.deviation) == (1, 2.635983084917, None)


def test_table_prints_full_precision_and_escapes_text(tmp_path, capsys):
    print_comparison(COMPARISON, tmp_path / "report.html")
    out, err = capsys.readouterr()
    assert "2.635983084917" in out and "2 ± 1" in out and "[red]:smile:" in out
    assert "\x1b" not in out + err and "4 of 5 studies are done" in err


@pytest.mark.chromium
def test_page_escapes_text_orders_scores_and_fits_narrow_viewport(tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(write_page(COMPARISON, tmp_path).as_uri())
        assert page.locator("script").count() == 0
        assert page.locator("#studies tr").count() == 6
        assert "<script>alert(1)" in page.inner_text("#settings")
        x_positions = [dot.bounding_box()["x"] for dot in page.locator("circle").all()]
        assert sorted(range(5), key=x_positions.__getitem__) == [4, 0, 1, 3, 2]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

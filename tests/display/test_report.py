import os
import shutil
from contextlib import ExitStack

import pyarrow as pa
import pytest
from click.testing import CliRunner
from made_results import HOSTILE, generated, patterns, rules
from playwright.sync_api import expect, sync_playwright

import huodist
from huodist import InputError
from huodist.cli.report import report
from huodist.results.result import Result

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report. The test fails if the page asks for anything else, or logs anything."""
    path, events = tmp_path / "report.html", []

    def open_report(result, width=1200, **options):
        huodist.report(result, path, **options)
        page = pages.enter_context(browser.new_page(viewport={"width": width, "height": 900}))
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto(path.as_uri())
        return page

    with ExitStack() as pages:
        yield open_report
    assert {event for event in events if not event.startswith("data:")} == {path.as_uri()}


def shop():
    names = ["tea", "cup", "saucer", "jam", "scone"]
    items = [[0], [0, 1, 2], [0, 1], [3, 4]]

    def explain(positions):
        return pa.table({"utility": [900.0, 100.0, 700.0, 300.0], "lift": [None, 2.0, 9.0, 4.0]}).take(positions)

    return patterns(items, explain, names=[[names[item] for item in row] for row in items])


def cards(page):
    return [card.locator("li").all_inner_texts() for card in page.locator(".cards > li").all()]


def table(page):
    return [" ".join(row.locator("bdi").all_inner_texts()) for row in page.locator("tbody tr").all()]


def test_it_opens_with_the_distinct_bundles_and_says_what_was_mined(visit):
    page = visit(shop())
    assert cards(page) == [["tea", "cup", "saucer"], ["jam", "scone"], ["tea"]]
    for fact in ("100 transactions", "sales.csv", "12 returns", "--exclude 'gift wrap'", "--closed"):
        expect(page.locator("#mined")).to_contain_text(fact)
    assert page.locator("#measures dt").all_inner_texts() == ["Support", "Occupancy", "Utility", "Lift"]
    expect(page.locator("#scatter .scatterlayer .point")).to_have_count(4 + 3)
    assert page.evaluate("document.getElementById('companions').data[0].z[0]") == [None, 5, 5, None, None]


def test_the_table_can_be_searched_sorted_and_filtered(visit):
    page = visit(shop())
    page.get_by_role("button", name="Lift").click()
    assert table(page) == ["tea cup", "jam scone", "tea cup saucer", "tea"]
    page.get_by_role("button", name="Lift").click()
    assert table(page) == ["tea cup saucer", "jam scone", "tea cup", "tea"]
    page.get_by_label("Search").fill("CUP te")
    assert table(page) == ["tea cup saucer", "tea cup"]
    page.get_by_label("Lift, at least").fill("9")
    assert table(page) == ["tea cup"]
    page.get_by_label("Items, at least").fill("3")
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")


def test_hostile_names_stay_text_and_a_phone_needs_no_sideways_scrolling(visit):
    pairs = [HOSTILE[start : start + 2] for start in range(0, len(HOSTILE), 2)]
    page = visit(patterns(pairs, segment=HOSTILE[: len(pairs)]), width=360, title=HOSTILE[1])
    assert cards(page)[0] == pairs[0]
    assert page.locator("h1").inner_text() == HOSTILE[1]
    expect(page.locator("#companions .ytick").nth(2)).to_contain_text("<a href='x'>link</a>")
    page.evaluate("Plotly.Fx.hover('scatter', [{curveNumber: 0, pointNumber: 1}])")
    expect(page.locator("#scatter .hovertext")).to_contain_text(HOSTILE[2])
    page.get_by_label("Segment").select_option(index=2)
    assert len(table(page)) == 1
    assert page.evaluate("[window.hacked, document.querySelector('img, a')]") == [None, None]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_rules_have_a_report(visit):
    page = visit(rules())
    expect(page.locator("tbody tr").first).to_contain_text("1→2")
    expect(page.locator("tbody tr").first).to_contain_text("∞")
    expect(page.locator("#scatter .ytitle")).to_have_text("Confidence")


def test_a_stored_result_says_how_to_get_the_measures_that_it_lacks(visit, tmp_path):
    bare = patterns([[1, 2], [3]]).to_arrow().drop_columns("occupancy")
    Result.of(bare, rules().about).write(tmp_path / "found.csv")
    page = visit(tmp_path / "found.csv")
    expect(page.locator(".cautions")).to_contain_text("without occupancy, utility, lift. Mine again with --details")
    expect(page.locator("#scatter .ytitle")).to_have_text("Items")


def test_an_empty_result_has_a_page(visit):
    expect(visit(generated(range(3), rows=0)).locator("h2").first).to_have_text("Nothing passed the thresholds")


@pytest.mark.parametrize(
    ("result", "says"),
    [
        (lambda: generated(range(500), rows=1_000_000, batch_rows=100_000), "best 5,000 of 1,000,000 patterns"),
        (lambda: generated([f"{n}{'<' * 200}" for n in range(9000)], rows=2000, length=9), "of 2,000 patterns"),
    ],
    ids=["many rows", "long names"],
)
def test_a_large_result_stays_under_10_mb_and_says_what_it_shows(tmp_path, result, says):
    huodist.report(result(), tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert says in (tmp_path / "report.html").read_text("utf-8")


def test_the_command_writes_the_page_and_wants_its_ending(tmp_path):
    shop().write(stored := str(tmp_path / "found.parquet"))
    assert CliRunner().invoke(report, [stored, "-o", str(tmp_path / "page.html")]).exit_code == 0
    assert "saucer" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(InputError, match=r"must end in \.html"):
        huodist.report(stored, stored)

import pytest
from made_results import HOSTILE
from planted import PLANTED, planted_sales, unrelated_sales
from playwright.sync_api import expect

import huodist


@pytest.fixture(scope="module")
def found():
    return huodist.compare(planted_sales(0), per="day:month", min_support="2%")


def grid(page):
    return [tuple(row.locator("bdi").all_inner_texts()) for row in page.locator("#grid > div:not(.heading)").all()]


def test_each_verdict_leads_with_its_bundle_and_a_chart_of_its_rates(visit, found):
    page = visit(found)
    assert page.locator("section[class] h2").all_inner_texts() == ["New", "Rising", "Peaks", "Fading", "Gone"]
    for items, verdict in PLANTED.items():
        card, rows = page.locator(f"#{verdict} .cards > li").first, [row for row in found if row["items"] == [*items]]
        assert tuple(card.locator("li").all_inner_texts()) == items
        rates = [row["support"] / row["transactions"] for row in rows]
        drawn = "bars => bars.map(bar => parseFloat(getComputedStyle(bar, '::after').height) / bar.offsetHeight)"
        heights = card.locator(".bars span").evaluate_all(drawn)
        assert heights == pytest.approx([rate / max(rates) for rate in rates], abs=0.02)
    peak = page.locator("#peak .cards > li").first
    assert peak.locator(".marked").get_attribute("title").startswith("2025-04: ")
    expect(peak).to_contain_text("in 2025-04 drawn together")


def test_the_grid_has_every_pattern_in_order_and_can_be_filtered(visit, found):
    page, patterns = visit(found), list(dict.fromkeys(tuple(row["items"]) for row in found))
    assert grid(page) == patterns[:40]
    assert page.locator(".heading .cells span").all_inner_texts() == [f"2025-{month:02}" for month in range(1, 13)]
    page.get_by_label("Verdict").select_option("gone")
    page.get_by_label("Items, at least").fill("2")
    page.get_by_label("Search").fill("GONE item")
    wanted = {tuple(row["items"]) for row in found if row["verdict"] == "gone" and "item" in row["items"][-1]}
    assert set(grid(page)) == wanted != set()


def test_hostile_items_and_segments_stay_text_also_on_a_phone(visit):
    sales = [{"store": store, "item": ["tea", "x" * 300]} for store in HOSTILE for _ in range(50)]
    sales += [{"store": HOSTILE[1], "item": [HOSTILE[0], HOSTILE[1]]}] * 50
    page = visit(huodist.compare(sales, per="store", min_support="10%"), width=375)
    assert page.evaluate("[window.hacked ?? 0, document.documentElement.scrollWidth]") == [0, 375]
    assert page.locator("main img, main script").count() == 0
    expect(page.locator("#differs .cards > li", has_text=HOSTILE[0]).first).to_contain_text(f"only in {HOSTILE[1]}")


@pytest.mark.parametrize("window", [None, 7])
def test_a_year_of_days_fits_in_fewer_columns(visit, window):
    page = visit(huodist.compare(planted_sales(0), per="day:date", window=window, patterns=list(PLANTED)))
    assert page.locator("#new .bars span").count() == 92
    assert page.locator("#new .bars span").last.get_attribute("title").startswith("2025-12-31: ")


def test_a_page_with_no_finding_says_so_and_points_out_a_partial_period(visit):
    sales = huodist.read(unrelated_sales(0), per="day:quarter", where="day >= 2025-01-10")
    page = visit(huodist.compare(sales, min_support=5))
    expect(page.locator("main")).to_contain_text("none differs by more than chance would give")
    expect(page.locator(".cautions")).to_contain_text("of the first quarter, 2025-Q1")


def test_the_page_leads_with_one_line_for_each_change(visit, found):
    lines = visit(found).locator("#leading li").all()
    assert {tuple(line.locator("bdi").all_inner_texts()): line.get_attribute("class") for line in lines} == PLANTED

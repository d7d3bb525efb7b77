import csv
import re
from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations

import pyarrow as pa
import pytest
from click.testing import CliRunner
from made_results import ABOUT, HOSTILE, generated, patterns, rules
from playwright.sync_api import expect

import huodist
from huodist import InputError
from huodist.cli import huodist as command
from huodist.results.result import Result


def shop():
    names = ["tea", "cup", "saucer", "jam", "scone"]
    items = [[0], [0, 1, 2], [0, 1], [3, 4]]

    def explain(positions):
        return pa.table({"utility": [900.0, 100.0, 700.0, 300.0], "lift": [None, 2.0, 9.0, 4.0]}).take(positions)

    return patterns(items, explain, names=[[names[item] for item in row] for row in items])


def cards(page):
    return [card.locator("bdi").all_inner_texts() for card in page.locator(".cards > li").all()]


def table(page):
    return [" ".join(row.locator("bdi").all_inner_texts()) for row in page.locator("tbody tr").all()]


def test_it_opens_with_the_distinct_bundles_and_says_what_was_mined(visit):
    page = visit(shop())
    assert cards(page) == [["tea", "cup", "saucer"], ["jam", "scone"], ["tea"]]
    for fact in ("100 transactions", "sales.csv", "12 returns", "Without gift wrap", "at least 30% of the basket"):
        expect(page.locator("#mined")).to_contain_text(fact)
    assert page.locator("#measures dt").all_inner_texts() == ["Support", "Occupancy", "Utility", "Lift"]
    expect(page.locator("#scatter, #network")).to_have_count(0)  # so few separate bundles need no chart
    expect(page.locator(".cards > li").first).to_contain_text("In 5.0% of all baskets")
    expect(page.locator("footer")).to_contain_text("--exclude 'gift wrap' --closed")


def test_a_click_in_the_network_filters_the_table(visit):
    page = visit(patterns([["tea", "cup"], ["cup", "jam"], ["jam", "scone"], ["gin", "tonic"]]))
    network = page.locator("#network")
    assert sorted(network.locator("bdi").all_inner_texts()) == ["cup", "jam", "scone", "tea"]
    network.get_by_role("button", name="cup", exact=True).click()
    assert table(page) == ["tea cup", "cup jam"]
    network.get_by_role("button", name="jam + scone").click()
    assert table(page) == ["jam scone"]
    page.get_by_role("button", name="With jam + scone").click()
    assert len(table(page)) == 4


@pytest.mark.parametrize("width", [360, 1200])
def test_no_label_of_the_network_covers_another(visit, width):
    page = visit(generated([f"A product with the long name {number}" for number in range(30)], rows=200), width)
    boxes = page.evaluate("[...document.querySelectorAll('#network button')].map((b) => b.getBoundingClientRect())")
    assert len(boxes) > 20
    assert all(0 <= box["left"] < box["right"] <= width for box in boxes)
    for one, other in combinations(boxes, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        assert across <= 0 or min(one["bottom"], other["bottom"]) <= max(one["top"], other["top"])


def downloaded(page, within=None, separator=","):
    with page.expect_download() as download:
        (within or page).get_by_role("button", name="Download").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def test_the_download_has_the_rows_that_pass_the_filters(visit):
    page = visit(shop())
    page.get_by_label("Search").fill("jam")
    assert downloaded(page) == [
        ["items", "support", "part_of_all", "occupancy", "utility", "lift", "items_ids"],
        ["jam + scone", "3", "0.03", "0.3", "300", "4", "3 + 4"],
    ]


def test_no_cell_of_the_download_is_a_formula(visit):
    texts = [*HOSTILE, "+1", "-1", "@SUM(A1)", "\t=1", 'a;"=1', "a;"]
    page = visit(patterns([[text, "z"] for text in texts], segment=texts))
    assert len(downloaded(page)) == len(texts) + 1
    for separator in ",;":
        cells = [cell for row in downloaded(page, separator=separator) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_cards_name_their_segments_column_and_no_bundle_has_two(visit):
    found = patterns([[1, 2], [3, 4], [1, 2], [1, 2], [5, 6]], segment=[2, 2, 10, 0, 0])
    found.about = replace(ABOUT, origin=replace(ABOUT.origin, columns={"per": "store"}))
    page = visit(found)
    assert cards(page) == [["1", "2"], ["3", "4"], ["5", "6"]]
    assert page.locator(".cards .segment").all_inner_texts() == ["store: 2", "store: 2", "store: 0"]
    expect(page.locator(".reach").first).to_have_text("Also found for store: 0 and 10")
    assert page.locator("option").all_inner_texts() == ["All", "0", "2", "10"]


def test_a_notebook_shows_a_working_report_of_a_filtered_frame(browser):
    frame = shop().to_pandas()
    with browser.new_page() as page:
        page.set_content(huodist.report(frame[frame.support < 6].assign(note=object()))._repr_html_())
        inside = page.frame_locator("iframe")
        expect(inside.locator("header")).to_contain_text("3 of 4 patterns in 100 transactions")
        expect(inside.locator("tbody tr")).to_have_count(3)
        assert len(downloaded(page, inside)) == 1 + 3


def test_frames_of_any_kind_and_order_are_ranked_and_others_refused():
    frame = shop().to_pandas()
    assert huodist.report(frame[::-1]).html == huodist.report(frame).html
    assert "No rows were picked" in huodist.report(frame[:0]).html
    assert "saucer" in huodist.report(shop().to_arrow()).html
    for wrong in (frame.drop(columns="items"), [1, 2]):
        with pytest.raises(InputError, match="Give a result"):
            huodist.report(wrong)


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
    more = [[HOSTILE[2], str(number)] for number in range(50)]  # which bring the network and the plot
    segments = HOSTILE[: len(pairs)] + HOSTILE[:1] * len(more)
    page = visit(patterns(pairs + more, segment=segments), width=360, title=HOSTILE[1])
    assert cards(page)[0] == pairs[0]
    assert page.locator("h1").inner_text() == HOSTILE[1]
    expect(page.locator("#network")).to_contain_text("<a href='x'>link</a>")
    page.evaluate("Plotly.Fx.hover('scatter', [{curveNumber: 0, pointNumber: 1}])")
    expect(page.locator("#scatter .hovertext")).to_contain_text(HOSTILE[2])
    page.get_by_role("combobox").select_option(index=2)
    assert len(table(page)) == 1
    assert page.evaluate("[window.hacked, document.querySelector('img, a')]") == [None, None]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_rules_have_a_report(visit):
    page = visit(rules())
    expect(page.locator("tbody tr").first).to_contain_text("1→2")
    expect(page.locator("tbody tr").first).to_contain_text("∞")
    expect(page.locator(".reach").first).to_have_text("In 2.0% of all baskets")
    assert rules().plot().layout.yaxis.title.text == "Confidence"


def test_a_rule_says_how_many_baskets_have_its_first_side_alone(visit):
    page = visit(huodist.rules([["a", "b"]] * 3 + [["a"]] * 2, min_support=2, min_confidence=0.5, antecedent="a"))
    expect(page.locator(".reach")).to_contain_text("2 baskets had the first side without the second")


def test_a_stored_result_says_how_to_get_the_measures_that_it_lacks(visit, tmp_path):
    bare = patterns([[1, 2], [3]]).to_arrow().drop_columns("occupancy")
    Result.of(bare, rules().about).write(tmp_path / "found.csv")
    page = visit(tmp_path / "found.csv")
    expect(page.locator(".cautions")).to_contain_text("without occupancy, utility, lift, adjusted lift")
    assert huodist.load(tmp_path / "found.csv").plot().layout.yaxis.title.text == "Items"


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
    assert CliRunner().invoke(command, ["report", stored, "-o", str(tmp_path / "page.html")]).exit_code == 0
    assert "saucer" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(InputError, match=r"must end in \.html"):
        huodist.report(stored, stored)


SALES = pa.table({"transaction": [1, 1, 2, 2, 3, 3, 4, 5], "item": list("ababcdaa"), "shop": list("NNNNNNNS")})


@pytest.mark.parametrize("per", [None, "shop"])
def test_given_patterns_keep_their_order_and_are_not_called_the_best(visit, tmp_path, per):
    huodist.evaluate(huodist.read(SALES, per=per), [["c", "d"], ["a", "b"]], output=tmp_path / "given.parquet")
    page = visit(given := huodist.load(tmp_path / "given.parquet"))
    assert cards(page) == [["c", "d"], ["a", "b"]]
    said = page.locator("body").inner_text()
    assert "in the order given" in said and "best" not in said and "Also found" not in said
    assert "patterns as given" in repr(given)


def test_a_card_of_a_segment_gives_the_part_of_its_baskets(visit, tmp_path):
    huodist.mine(SALES, per="shop", min_support=2, min_length=2, output=f"{tmp_path}/found/")
    expect(visit(huodist.load(tmp_path / "found")).locator(".reach")).to_have_text("In 50.0% of its 4 baskets")


def a_year_of_sales(*more_kits, **options):
    """Gin sells with tonic until March, and with lime all year, as tea does with cups. Every line is worth 2."""
    kits = [(["gin", "tonic"], 60, 1), (["gin", "lime"], 40, 9), (["tea", "cup"], 50, 7), (["cup", "jam"], 5, 70)]
    baskets = [(kit, step * number) for kit, count, step in [*kits, *more_kits] for number in range(count)]
    baskets += [([f"x{number % 37}", f"y{number % 41}"], number % 365) for number in range(1500)]
    lines = [
        {"transaction": at, "item": item, "price": 2, "quantity": 1, "day": date(2025, 1, 1) + timedelta(day)}
        | {"kind": "drinks" if item in ("gin", "tea") else None}
        for at, (items, day) in enumerate(baskets)
        for item in items
    ]
    return huodist.read(lines, time="day", **options)


def test_it_opens_with_the_sales_and_their_part_above_chance_and_each_card_stands_alone(visit, tmp_path):
    found = huodist.bundles(a_year_of_sales(), min_support=20, output=tmp_path / "found.parquet")
    excess = {frozenset(row["items"]): row["excess"] for row in found}
    worth = excess[frozenset({"gin", "tonic"})] + excess[frozenset({"tea", "cup"})]  # gin counts once
    for result in (huodist.load(tmp_path / "found.parquet"), found):
        page = visit(result)
        assert page.locator("#worth b").all_inner_texts() == [f"{1655 * 4:,}", f"{worth:,.0f}"]
        assert [card.locator(".caution").all_inner_texts() for card in page.locator(".cards > li").all()] == [
            ["No longer selling: not once in the last 305 days of the data."],
            [],
            [],
        ]
    first = page.locator(".cards > li").first
    assert first.locator("small").all_inner_texts() == [f"missing from {n} baskets with the other" for n in (0, 40)]
    expect(first).to_contain_text(re.compile(r"2025-03-01\s+last sold"))
    assert not re.search(r"\d+e-\d|[Ll]ift|[Pp].value", page.locator("main").inner_text())


def test_rows_without_a_utility_open_with_the_sales_too(visit):
    expect(visit(huodist.mine(a_year_of_sales(), min_support=45)).locator("#worth b").first).to_have_text("6,620")


def test_a_product_and_its_category_never_both_count_in_the_value_above_chance(visit):
    sales = a_year_of_sales((["gin", "ice"], 60, 6), (["tea", "ice"], 30, 12), hierarchy="kind")
    found = huodist.evaluate(sales, [["gin", "tonic"], ["kind=drinks", "ice"]])
    assert all(row["p_value"] < 0.05 for row in found)
    expect(visit(found).locator("#worth b").last).to_have_text(f"{max(row['excess'] for row in found):,.0f}")

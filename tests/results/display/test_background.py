from dataclasses import replace

import pytest
from made_results import ABOUT

import huodist
from huodist.results.display.summary import background


def test_a_stored_result_tells_its_period_and_filters_and_its_page_has_no_path(tmp_path):
    (folder := tmp_path / "private").mkdir()
    (folder / "products.csv").write_text("item,aisle\ntea,drinks\njam,spreads\n")
    days = ("2025-01-03", "2025-06-30", "2025-07-01")
    lines = [f"{number},{item},{day}\n" for number, day in enumerate(days) for item in ("tea", "jam")]
    (folder / "sales.csv").write_text("transaction,item,day\n" + "".join(lines))
    data = huodist.read(
        folder / "sales.csv", time="day", where="day < 2025-07-01", products=folder / "products.csv", min_basket_items=2
    )
    huodist.mine(data, min_support=2, min_occupancy=0.4)[:1].write(folder / "found.parquet")
    said = background(huodist.load(folder / "found.parquet").about)
    assert said["Period"] == ["3 Jan 2025 to 30 Jun 2025"]
    assert said["Filters"] == ["Only lines where day is before 2025-07-01", "Only baskets with at least 2 items"]
    assert said["Conditions"] == [
        "In at least 2 transactions, which is 100.0% of all",
        "On average at least 40% of the basket",
    ]
    assert said["Selection"] == ["These rows were picked from 3 patterns."]
    page = huodist.report(folder / "found.parquet").html
    assert all(text in page for text in ("sales.csv", "products.csv", "3 Jan 2025", "is before"))
    assert tmp_path.name not in page


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("Country=United Kingdom", "Country is United Kingdom"),
        ("unit price >= 5", "unit price is at least 5"),
        ("store not in 1,2", "store is none of 1,2"),
        ("customer is not null", "customer is filled in"),
        ("origin != made in Spain", "origin is not made in Spain"),
        ("sold in store = yes", "sold in store = yes"),
        ("name contains bag in box", "name contains bag in box"),
        ("'a=b' = 1", "'a=b' = 1"),
    ],
)
def test_a_condition_is_put_in_words_where_its_meaning_is_plain(typed, words):
    about = replace(ABOUT, origin=replace(ABOUT.origin, chosen={"where": [typed]}))
    assert background(about)["Filters"] == [f"Only lines where {words}"]

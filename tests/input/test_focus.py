import random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError
from huodist.results.display.summary import about_input

SALES = {
    "transaction": [1, 1, 1, 2, 2, 3, 3],
    "item": ["penne", "pesto", "wine", "penne", "wine", "wine", "gone"],
    "aisle": ["Dry pasta", "Pasta sauce", "Drinks", None, "Drinks", "Drinks", "Dry pasta"],
    "quantity": [1, 1, 1, 1, 2, 1, -1],
    "price": [1, 2, 7, 1, 7, 7, 3],
    "town": ["York", "York", "York", "Leeds", "Leeds", "York", "York"],
}
BASKETS = st.lists(st.dictionaries(st.integers(0, 5), st.integers(1, 9), min_size=1), min_size=1, max_size=8)


def items_in(data):
    return sorted(row["items"][0] for row in huodist.mine(data, min_support=1, max_length=1))


@settings(max_examples=15)
@given(BASKETS, st.integers(0, 6), st.sampled_from(["occupancy", "utility", "support"]))
def test_a_focus_gives_the_rows_of_all_the_data_whose_items_meet_it(baskets, limit, by):
    focused = huodist.read(baskets, focus=f"item < {limit}")
    expected = [row for row in huodist.mine(baskets, min_support=1, by=by, details=True) if max(row["items"]) < limit]
    assert list(huodist.mine(focused, min_support=1, by=by, details=True)) == expected
    rules = huodist.rules(baskets, min_support=1, min_confidence=0.5)
    expected = [row for row in rules if max(row["antecedent"] + row["consequent"]) < limit]
    assert list(huodist.rules(focused, min_support=1, min_confidence=0.5)) == expected


@pytest.mark.parametrize(
    ("focus", "items"),
    [
        ("aisle contains PASTA", ["penne", "pesto"]),
        ("aisle not contains pasta", ["penne", "wine"]),
        (["aisle contains pasta", "price > 1"], ["pesto"]),
        ("aisle is null", ["penne"]),
        (pc.field("price") < 5, ["penne", "pesto"]),
    ],
)
def test_an_item_is_mined_if_one_of_its_lines_meets_all_the_conditions(tmp_path, focus, items):
    for at, (start, length) in enumerate([(0, 3), (3, 4)]):
        pq.write_table(pa.table(SALES).slice(start, length), tmp_path / f"{at}.parquet")
    assert items_in(huodist.read(SALES, focus=focus)) == items_in(huodist.read(tmp_path, focus=focus)) == items


def test_a_focus_can_use_a_joined_table_and_choose_levels():
    products = {"item": ["penne", "pesto", "wine"], "shelf": ["low", "high", "high"], "food": [True, True, False]}
    assert items_in(huodist.read(SALES, products=products, focus="food = true")) == ["penne", "pesto"]
    assert items_in(huodist.read(SALES, products=products, level="shelf", focus="food != false")) == ["high", "low"]


def test_an_item_that_is_asked_for_must_be_in_focus():
    data = huodist.read(SALES, focus="aisle contains pasta")
    with pytest.raises(InputError, match="'wine' of --include doesn't meet --focus"):
        huodist.mine(data, min_support=1, include="wine")
    with pytest.raises(InputError, match="'wine' of --consequent doesn't meet --focus"):
        huodist.rules(data, min_support=1, min_confidence=0.5, consequent="wine")


def test_a_job_does_not_resume_with_another_focus(tmp_path):
    huodist.mine(huodist.read(SALES, focus="price < 5"), min_support=1, output=f"{tmp_path}/job/")
    with pytest.raises(InputError, match="differs from this one"):
        huodist.mine(huodist.read(SALES, focus="price > 5"), min_support=1, output=f"{tmp_path}/job/", resume=True)


@pytest.mark.parametrize(
    ("where", "named"),
    [("aisle != Drinks", True), ("item in penne,pesto", True), ("town = York", False), ("quantity > 0", False)],
)
def test_the_summary_names_focus_when_where_cuts_baskets_by_item(where, named):
    assert ("--focus" in str(about_input(huodist.read(SALES, where=where).origin))) == named


COUPONS = {
    "transaction": [1, 1, 1, 2, 2, 3, 3, 4, 4],
    "item": ["tea", "tea", "mug", "tea", "mug", "tea", "mug", "tea", "mug"],
    "utility": [3, 4, 1, 5, 5, 2, 2, 1, 1],
    "coupon": [1, 0, 0, 0, 1, 0, 0, 1, 1],
}


def test_a_line_that_fails_is_in_no_pattern_and_counts_in_its_basket():
    data = huodist.read(COUPONS, focus="coupon > 0")
    found = {"+".join(row["items"]): (row["support"], row["occupancy"]) for row in huodist.mine(data, min_support=1)}
    assert found == {"tea": (2, (3 / 8 + 1 / 2) / 2), "mug": (2, 0.5), "mug+tea": (1, 1)}
    assert data.whole().sizes.tolist() == [2, 2, 2, 2]


def test_chance_counts_a_line_that_fails_in_the_size_of_its_basket():
    """It must be as if that line were of an item of its own, which no pattern may have."""
    draws = random.Random(0)
    lines = [
        (basket, item, draws.random() < 0.7)
        for basket in range(300)
        for item in draws.sample(range(9), draws.randint(1, 6))
    ]
    table = dict(zip(["transaction", "item", "coupon"], map(list, zip(*lines, strict=True)), strict=True))
    renamed = table | {"item": [item if coupon else 100 + at for at, (_, item, coupon) in enumerate(lines)]}
    found, expected = (
        list(huodist.mine(huodist.read(each, focus="coupon = true"), min_support=5, min_length=2, details=True))
        for each in (table, renamed)
    )
    assert [row["items"] for row in found] == [row["items"] for row in expected]
    assert [row["adjusted_lift"] for row in found] == pytest.approx(
        [row["adjusted_lift"] for row in expected], rel=0.02
    )


def test_lines_that_a_focus_took_from_their_items_are_not_written(tmp_path):
    data = huodist.read(COUPONS, focus="coupon > 0")
    with pytest.raises(InputError, match="convert writes every line"):
        huodist.convert(data, tmp_path / "out.csv")
    with pytest.raises(InputError, match="hide writes every line"):
        huodist.hide(data, sensitive="tea", min_support=1, min_confidence=0.5)

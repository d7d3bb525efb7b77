import random

import exports
import pandas as pd
import pytest
from contents import baskets_of
from exports import ORDERS, as_text

from huodist.database.transactions import first_baskets
from huodist.input.given import read_advised
from huodist.input.guess.readings import readings
from huodist.input.options import Options
from huodist.runtime.threads import Threads

BASKETS = sorted(sorted(line.name for line in order) for order in ORDERS)
SALES = round(sum(order[0].total for order in ORDERS), 2)
UNITS = sum(line.quantity for line in exports.LINES)
VALUED = ["shopify", "woocommerce", "square", "marketplace", "two_shops", "daily_numbers", "misnamed_amounts"]
LINES = [*VALUED, "instacart", "bakery", "members"]
UNNAMED = ["unknown_words", "headless_till", "headless_pairs"]
ROWS = ["baskets", "padded_baskets", "numbered_baskets", "wide", "pandas_wide", "joined", "printed_lists", "onehot"]
TOTALS = dict.fromkeys([*VALUED, "unknown_words", "headless_till"], SALES) | {"counts": UNITS}


def assert_reads_the_orders(source, kind):
    [reading] = readings(source, Options())
    data = read_advised(reading.source, reading.options, Threads(1))
    assert sorted(sorted(basket.items) for basket in first_baskets(data, len(data))) == BASKETS, reading.found
    assert not data.origin.unnamed_values
    total = sum(sum(basket.values()) for basket in baskets_of(data))
    assert total == pytest.approx(TOTALS.get(kind, len(exports.LINES))), reading.found


@pytest.mark.parametrize("kind", [*LINES, *UNNAMED, *ROWS, "counts"])
def test_an_export_is_read_as_the_orders_that_it_came_from(write, kind):
    assert_reads_the_orders(write("export.csv", as_text(getattr(exports, kind)())), kind)


@pytest.mark.parametrize("order", ["shuffled", "by item"])
@pytest.mark.parametrize("kind", [*LINES, "unknown_words"])
def test_the_order_of_the_lines_makes_no_difference(write, kind, order):
    header, *rows = getattr(exports, kind)()
    random.Random(0).shuffle(rows)
    if order == "by item":
        rows.sort(key=lambda row: next(cell for cell in row if cell in exports.PRICES))
    assert_reads_the_orders(write("export.csv", as_text([header, *rows], "\t")), kind)


@pytest.mark.parametrize("form", ["frame", "parquet"])
@pytest.mark.parametrize("kind", ["shopify", "square", "instacart", "members", "wide", "joined", "onehot"])
def test_typed_columns_are_judged_by_their_rows_too(write, kind, form):
    path = write("export.csv", as_text(getattr(exports, kind)()))
    source = frame = pd.read_csv(path)
    if form == "parquet":
        frame.to_parquet(source := path.with_suffix(".parquet"))
    assert_reads_the_orders(source, kind)


@pytest.mark.parametrize("header", [["id", "items"], ["id", "first", "second", "third", "fourth", "fifth", "sixth"]])
def test_a_header_above_rows_of_items_is_no_basket(write, header):
    assert_reads_the_orders(write("export.csv", as_text([header, *exports.numbered_baskets()])), "baskets")


def test_a_few_baskets_of_mostly_rare_items_are_no_table(write):
    draws = random.Random(0)
    goods = [f"{colour} {name}" for colour in ("red", "blue", "big", "small", "old") for name in exports.PRICES]
    [reading] = readings(write("a.csv", as_text([draws.sample(goods, 3) for _ in range(40)])), Options())
    assert reading.found == {"format": "baskets"}


def test_answers_on_one_scale_are_no_baskets(write):
    draws = random.Random(0)
    rows = [draws.choices(["agree", "neutral", "disagree", "never", "always"], k=4) for _ in range(40)]
    [reading] = readings(write("a.csv", as_text([["Q1", "Q2", "Q3", "Q4"], *rows])), Options())
    assert reading.found == {"format": "attributes"}


def test_a_quantity_that_happens_to_count_the_lines_is_kept(write):
    [reading] = readings(write("a.csv", "order,sku,qty,price\n7,a,1,2.5\n7,b,2,4\n8,a,1,2.5\n8,c,2,3\n"), Options())
    assert (reading.found["quantity"], reading.found["price"]) == ("qty", "price")

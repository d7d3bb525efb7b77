"""A file whose reading is known is renamed, reordered and given decoys. It is read the same, or there is a question."""

import os
import random
from functools import partial
from operator import attrgetter

import exports
import pandas as pd
import pytest
from contents import baskets_of
from exports import LINES, ORDERS, as_text, table

import huodist
from huodist import InputError
from huodist.input.guess.readings import complete, readings
from huodist.input.options import Options

KINDS = ["shopify", "woocommerce", "marketplace", "two_shops", "daily_numbers", "unknown_words", "bakery", "members"]
DECOYS = {  # from a source of chance and the line's item
    "product_photos_qty": lambda draws, item: 1 + len(item) % 4,
    "product_weight_g": lambda draws, item: 100 + 37 * len(item),
    "category": lambda draws, item: ["Food", "Drink", "Other"][len(item) % 3],
    "product_description": lambda draws, item: f"Our {item} is made by hand.",
    "clerk": lambda draws, item: draws.choice(["Ann", "Bob", "Cy", "Di", "Ed", "Flo"]),
    "batch": lambda draws, item: draws.randrange(100, 160),
    "score": lambda draws, item: round(draws.random() * 9, 2),
    "trace_id": lambda draws, item: f"t{draws.getrandbits(40)}",
    "ship_date": lambda draws, item: f"2025-01-{draws.randint(10, 28)}",
    "tax": lambda draws, item: round(draws.random(), 2),
}


def values_in(data):
    """The values in each basket. They don't depend on whether the item's id or its name is taken."""
    return sorted(sorted(round(value, 2) for value in basket.values()) for basket in baskets_of(data))


def contents(path):
    return values_in(huodist.read(path, **complete(path, Options()).found))


@pytest.mark.parametrize("kind", KINDS)
def test_a_disguised_export_is_read_the_same_or_not_at_all(write, kind):
    header, *rows = getattr(exports, kind)()
    expected, same = contents(write("plain.csv", as_text([header, *rows]))), 0
    items = [next(cell for cell in row if cell in exports.PRICES) for row in rows]
    for seed in range(int(os.environ.get("HUODIST_SEEDS", "8"))):
        draws = random.Random(f"{kind} {seed}")
        columns = dict(zip(header, zip(*rows, strict=True), strict=True))
        columns |= {name: [DECOYS[name](draws, item) for item in items] for name in draws.sample([*DECOYS], seed % 4)}
        order, renamed = draws.sample([*columns], len(columns)), seed // 4 % 3 / 2
        names = [f"z{chr(97 + at)}q" if draws.random() < renamed else name for at, name in enumerate(order)]
        path = write("disguised.csv", as_text([names, *zip(*map(columns.get, order), strict=True)]))
        try:
            found = contents(path)
        except InputError as error:
            assert "Read as" in str(error) or "No reading fits" in str(error)
            continue
        assert found == expected, (seed, dict(zip(names, order, strict=True)), complete(path, Options()).found)
        same += 1
    assert same


SALES = {"order_id": lambda it: it.order, "product": lambda it: it.name, "amount": lambda it: it.value}


UNSEEN = {  # a column's cell is a field of the line, or a function of it
    "accounts": {"InvoiceNumber": "order", "Total": "total", "Description": "name", "LineAmount": "value"},
    "codes": {"VBELN": "order", "POSNR": lambda it: 10 * it.position, "MATNR": "code", "NETWR": "value"},
    "crafts": {"Transaction ID": LINES.index, "Order ID": "order", "Item": "name", "Total": "value"},
    "kitchen": {"Check": "order", "Table": lambda it: it.order % 12, "Menu Item": "name", "Gross Price": "value"},
    "loyalty": {"card": "customer", "date": lambda it: it.time.date(), "item": "name", "spend": "value"},
    "other script": {"伝票": "order", "商品": "name", "数量": "quantity", "単価": "price", "金額": "value"},
    "reused": {"date": lambda it: it.time.date(), "bill": lambda it: it.order % 50, "sku": "code", "net": "value"},
    "shifts": {"shift": lambda it: f"S{it.time:%j}", "when": "time", "what": "name", "amount": "value"},
    "stock": {"bill": "order", "sku": "code", "stock_qty": LINES.index, "qty_sold": "quantity", "price": "price"},
}  # fmt: skip


@pytest.mark.parametrize("kind", UNSEEN)
def test_the_right_reading_is_the_only_one_or_among_those_of_a_question(write, kind):
    columns = {name: attrgetter(cell) if isinstance(cell, str) else cell for name, cell in UNSEEN[kind].items()}
    path = write("a.csv", as_text(table(columns)))
    offered = [values_in(huodist.read(path, **reading.found)) for reading in readings(path, Options())]
    assert sorted(sorted(it.value for it in order) for order in ORDERS) in offered


def test_views_and_cancelled_lines_are_no_sales(write):
    header, *rows = table(SALES)
    for name, sold, other in (("event", "purchase", "view"), ("state", "Shipped", "Cancelled"), ("voided", "", "Y")):
        marked = [[*header, name], *([*row, mark] for row in rows for mark in (other, sold))]
        assert contents(write("marked.csv", as_text(marked))) == contents(write("a.csv", as_text([header, *rows])))


def test_the_shop_and_the_groups_of_products_are_found(write):
    more = {"store": lambda it: f"S{it.order % 3}", "department": lambda it: "AB"[it.code % 2] * 3}
    path = write("a.csv", as_text(table(SALES | more | {"category": lambda it: "CDEF"[it.code % 4] * 3})))
    reading = complete(path, Options(), within=True)
    assert (reading.found["within"], reading.groups) == ("store", ("category", "department"))
    assert "within" not in complete(path, Options.of(per="store"), within=True).found


def test_a_type_that_describes_the_basket_is_no_group_of_products(write):
    path = write("a.csv", as_text(table(SALES | {"event_type": lambda it: "Refund" if it.order == 1 else "Payment"})))
    assert complete(path, Options()).groups == ()


def test_a_header_alone_is_said_to_have_no_rows(write):
    with pytest.raises(InputError, match="first rows: it has none"):
        complete(write("a.csv", "order_id,sku,amount\n"), Options())


def test_products_with_the_key_id_give_a_name_in_several_columns(write):
    rows = {(it.code, "ABCD"[it.code % 4] * 4, f"{it.code % 16 // 4} oz") for it in LINES}
    products = write("products.csv", as_text([["id", "kind", "size"], *rows]))
    path = write("a.csv", as_text(table({"order_id": lambda it: it.order, "sku": lambda it: it.code})))
    assert complete(path, Options.of(products=products)).found["name"] == ["kind", "size"]


@pytest.mark.parametrize("cell", [lambda it: f"{it.time:%G-W%V}", lambda it: f"{it.time:%d}/{it.order % 40}/2024"])
def test_a_time_that_cannot_be_read_is_left_out_with_a_warning(write, cell):
    with pytest.warns(UserWarning, match="date is not taken as the time"):
        huodist.bundles(write("a.csv", as_text(table(SALES | {"date": cell}))))


def test_a_spreadsheets_numbers_for_days_are_left_out_with_a_warning(write):
    columns = {name: cell for name, cell in SALES.items() if name != "date"}
    path = write("a.csv", as_text(table(columns | {"Posting Date": lambda it: 45_000 + it.order // 9})))
    with pytest.warns(UserWarning, match="Posting Date is not taken as the time"):
        huodist.bundles(path)


@pytest.mark.parametrize("shuffled", [False, True])
def test_an_order_from_several_shops_is_not_cut_without_a_question(write, shuffled):
    header, *rows = table(SALES | {"shop_id": lambda it: f"s{it.code % 5}"})
    rows = random.Random(0).sample(rows, len(rows)) if shuffled else rows
    with pytest.raises(InputError, match="transaction='order_id'"):
        complete(write("a.csv", as_text([header, *rows])), Options())


@pytest.mark.parametrize("key", ["order_id", "transaction"])
def test_a_utility_of_mostly_ones_is_no_total(write, key):
    values = [1 + (at % 40 == 0) for at in range(len(LINES))]
    rows = [[key, "item", "utility"], *([it.order, it.name, value] for it, value in zip(LINES, values, strict=True))]
    assert sum(map(sum, contents(write("a.csv", as_text(rows))))) == sum(values)


@pytest.mark.parametrize("form", ["xlsx", "json", "parquet"])
def test_an_id_on_first_lines_is_filled_down_in_other_formats(tmp_path, form):
    header, *rows = table(SALES | {"order_id": lambda it: it.order if it.position == 1 else None})
    frame, path = pd.DataFrame(rows, columns=header), tmp_path / f"a.{form}"
    {"xlsx": frame.to_excel, "json": partial(frame.to_json, orient="records"), "parquet": frame.to_parquet}[form](path)
    assert contents(path) == sorted(sorted(it.value for it in order) for order in ORDERS)


def test_a_saved_reading_serves_as_a_config(write, tmp_path):
    path, saved = write("a.csv", as_text(exports.square())), tmp_path / "a.toml"
    found = huodist.describe(path, by="support", where="Item != Tea", save=saved).options
    assert baskets_of(huodist.read(path, config=saved)) == baskets_of(huodist.read(path, where="Item != Tea", **found))


@pytest.mark.parametrize("kind", ["loyalty", "reused", "stock"])
def test_describe_says_when_it_guesses_and_saves_only_an_answer(write, tmp_path, kind):
    columns = {name: attrgetter(cell) if isinstance(cell, str) else cell for name, cell in UNSEEN[kind].items()}
    path, saved = write("a.csv", as_text(table(columns))), tmp_path / "a.toml"
    guess = huodist.describe(path, by="support")
    assert not guess.settled and repr(guess).startswith("Unsure    All below is for the first of")
    assert values_in(huodist.read(path, **guess.options)) == sorted(sorted(it.value for it in o) for o in ORDERS)
    with pytest.raises(InputError, match=r"(?s)keeps no guess.*readings fit"):
        huodist.describe(path, save=saved)
    assert not saved.exists()
    assert huodist.describe(path, by="support", save=saved, **guess.options).settled
    assert baskets_of(huodist.read(path, config=saved)) == baskets_of(huodist.read(path, **guess.options))


@pytest.mark.parametrize("chunk", [100, 2**22])
def test_lines_without_an_id_take_the_basket_above_across_blocks(write, monkeypatch, chunk):
    monkeypatch.setattr("huodist.input.readers.text._CHUNK", chunk)
    header, *rows = table(SALES | {"town": lambda it: "LY"[it.order % 2], "buyer": lambda it: it.order % 7 or ""})
    sparse = [row if it.position == 1 else ["", *row[1:3], "", ""] for row, it in zip(rows, LINES, strict=True)]
    keywords = {"transaction": "order_id", "item": "product", "utility": "amount", "customer": "buyer"}
    whole, merged = write("a.csv", as_text([header, *rows])), write("b.csv", as_text([header, *sparse]))
    expected, found = (
        huodist.mine(path, min_support=2, details=True, where="town = L", fill_down=path == merged, **keywords)
        for path in (whole, merged)
    )
    assert len(expected) and found.to_arrow().to_pylist() == expected.to_arrow().to_pylist()
    assert len(contents(merged)) == len(ORDERS)


@pytest.mark.parametrize("item", [lambda it: it.name, lambda it: it.code])
@pytest.mark.parametrize("form", ["spmf", "mlxtend"])
def test_patterns_come_from_the_files_of_other_programs(write, tmp_path, form, item):
    data = huodist.read(write("a.csv", as_text(table({"transaction": lambda it: it.order, "item": item}))))
    path = tmp_path / {"spmf": "found.txt", "mlxtend": "found.csv"}[form]
    found = huodist.mine(data, by="support", min_support=10, output=path)
    if form == "mlxtend":
        rows = [[at, row["support"] / len(data), frozenset(row["items"])] for at, row in enumerate(found)]
        path.write_text(as_text([["", "support", "itemsets"], *rows]))
    assert [row["support"] for row in huodist.evaluate(data, patterns=path)] == [row["support"] for row in found]

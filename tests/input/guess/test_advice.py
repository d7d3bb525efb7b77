import json
import re
import shlex

import exports
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from contents import baskets_of
from exports import LINES, ORDERS, as_text, table
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError
from huodist.cli import huodist as command
from huodist.input.guess.readings import complete
from huodist.input.options import Options

ORDER, NAME = (lambda it: it.order), (lambda it: it.name)
BASKETS = exports.baskets()
PAIRS = sum("Tea" in basket and "Mug" in basket for basket in BASKETS)


def mine(path, *flags):
    return CliRunner().invoke(command, ["mine", str(path), "--min-support", "1", "--max-length", "2", *flags])


def commands_in(run):
    assert isinstance(run.exception, InputError), run.output
    return [shlex.split(line) for line in re.findall(r"(?m)^  huodist (.*)$", str(run.exception))]


def support_of_the_pair(words):
    rows = CliRunner().invoke(command, words, catch_exceptions=False).stdout.splitlines()
    [row] = [row for row in rows if "Mug" in row and "Tea" in row]
    return int(next(cell for cell in row.split(",") if cell.isdigit()))


MISREAD = {
    "kinds": table({"order_id": ORDER, "transaction": lambda it: ["cash", "card"][it.order % 2], "item": NAME}),
    "row numbers": table({"transaction": LINES.index, "invoice": ORDER, "item": NAME}),
    "line numbers": table({"transaction": ORDER, "item": lambda it: 10 * it.position, "description": NAME}),
    "joined": [["transaction", "item"], *([at, ", ".join(basket)] for at, basket in enumerate(BASKETS))],
    "wide": [["transaction", "item", *(f"item{at}" for at in range(2, 7))], *exports.pandas_wide()[1:]],
    "totals": table({"transaction": ORDER, "item": NAME, "price": lambda it: it.total}),
}


@pytest.mark.parametrize("kind", ["shopify", "headless_till", "wide", "joined", "onehot", "baskets"])
def test_the_command_in_an_error_gives_the_right_patterns(write, kind):
    [advised] = commands_in(mine(write("my sales.csv", as_text(getattr(exports, kind)()))))
    assert support_of_the_pair(advised) == PAIRS


@pytest.mark.parametrize("kind", MISREAD)
def test_default_names_that_would_misread_are_refused_until_they_are_typed(write, kind):
    path = write("sales.csv", as_text(MISREAD[kind]))
    [advised] = commands_in(refused := mine(path))
    assert support_of_the_pair(advised) == PAIRS
    insisting = str(refused.exception).rpartition("give ")[2].rstrip(".").split()
    assert mine(path, "--by", "support", *insisting).exit_code == 0


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.integers(1, 4)] * 4, st.sampled_from(["Tea", "Mug", "Big, red"])), min_size=2))
def test_a_table_with_the_documented_columns_is_never_refused(lines):
    rows = [(order, item, 1 + amount, f"c{order}", str(item), day, kind) for order, item, amount, day, kind in lines]
    frame = pd.DataFrame(rows, columns=["transaction", "item", "utility", "customer", "name", "day", "category"])
    assert len(huodist.read(frame)) == frame["transaction"].nunique()


@pytest.mark.parametrize("named", [{}, {"transaction": "transaction"}])
def test_the_column_called_item_stays_the_item_where_each_basket_has_one(write, named):
    path = write("a.csv", as_text(table({"transaction": LINES.index, "item": NAME, "sku": lambda it: f"S{it.code}"})))
    assert huodist.read(path, **named).origin.columns["item"] == "item"
    assert "item" not in complete(path, Options.of(**named)).found


@pytest.mark.parametrize("kind", ["bakery", "headless_till", "onehot", "wide", "joined"])
def test_a_table_is_not_read_as_baskets(write, kind):
    [advised] = commands_in(mine(write("sales.csv", as_text(getattr(exports, kind)())), "--format", "baskets"))
    assert support_of_the_pair(advised) == PAIRS


@pytest.mark.parametrize("rows", [exports.padded_baskets(), [basket[:2] for basket in BASKETS if len(basket) > 1]])
def test_baskets_of_equal_width_are_no_table(write, rows):
    assert len(huodist.read(write("baskets.csv", as_text(rows)), format="baskets")) == len(rows)


@pytest.mark.parametrize("header", [[], [["id", "class", "odour", "cap", "weight"]]])
def test_attributes_leave_out_ids_and_measurements(write, header):
    rows = [[at, "ep"[at % 2], "anp"[at % 3], "xbnp"[at % 7 % 4], at * 37 % 91 / 10] for at in range(90)]
    names = header[0] if header else "12345"
    assert huodist.describe(write("mushrooms.data", as_text(header + rows))).baskets[0].items == tuple(
        sorted(f"{name}={cell}" for name, cell in zip(names[1:4], "eax", strict=True))
    )


def test_two_readings_are_both_shown_with_their_first_baskets(write):
    path = write("visits.csv", "customer,basket\nAnn,tea|mug\nBob,tea\nAnn,mug|jam|tea\n")
    assert len(commands_in(refused := mine(path))) == 2
    assert re.findall("first basket holds (.*):", str(refused.exception)) == ["mug and tea", "jam, mug and tea"]
    with pytest.raises(InputError, match="Two readings"):
        complete(path, Options())


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (table({"Bill": lambda it: it.order if it.order % 2 == 0 else "", "Product": NAME}), "--fill-down"),
        (table({"Bill": lambda it: 7 * LINES.index(it), "Product": NAME}), "Bill never repeats"),
        (table({"Bill": lambda o: o[0].order, "Products": lambda o: f"n:{o[0].name}|qty:2"}, ORDERS), "packs"),
        (
            [["tea", "jam", "mug:6:1", 2, 3], ["tea", "mug:5:2", 3], ["jam", "mug:4:1", 3], ["tea", "jam:3:1", 2]],
            "pack",
        ),
        ([[f"{it.name}={it.quantity}" for it in order] for order in ORDERS], "pack"),
        ([["items"], *BASKETS], "header above baskets"),
        ([["length", "width"], *([at / 7, at * 13 % 50 / 3] for at in range(50))], "fits its first rows.\n"),
    ],
)
def test_where_nothing_fits_there_is_no_command_but_the_columns_and_the_shapes(write, rows, cause):
    refused = mine(write("sales.csv", as_text(rows)))
    assert not commands_in(refused)
    assert all(part in str(refused.exception) for part in (cause, "The columns are: ", "--format attributes"))


def test_what_the_user_named_stands_and_a_mistyped_name_is_replaced(write):
    path = write("sales.csv", as_text(exports.square()))
    [advised] = commands_in(mine(path, "--item", "Itme", "--utility", "Gross Sales"))
    assert "--transaction 'Transaction ID' --item Item --utility 'Gross Sales'" in shlex.join(advised)
    assert not commands_in(mine(path, "--item", "Brand"))


def test_the_price_and_the_name_can_come_from_the_products(write):
    lines = table({"order_id": ORDER, "product_id": lambda it: it.code, "qty": lambda it: it.quantity})
    products = pd.DataFrame(table({"product_id": lambda it: it.code, "title": NAME, "unit_price": lambda it: it.price}))
    products = products.drop_duplicates()[1:].set_axis(products.iloc[0], axis=1)
    found = complete(write("lines.csv", as_text(lines)), Options.of(products=products)).found
    assert found == {
        "transaction": "order_id", "item": "product_id", "name": "title", "quantity": "qty", "price": "unit_price"
    }  # fmt: skip


def test_nested_orders_are_read_by_their_lines(write):
    orders = [
        {
            "id": order[0].order,
            "total_price": order[0].total,
            "tags": ["new"],
            "lines": [{"id": LINES.index(it), "sku": it.name, "qty": it.quantity, "price": it.price} for it in order],
        }
        for order in ORDERS
    ]
    profile = huodist.describe(write("orders.jsonl", "\n".join(map(json.dumps, orders))), by="support")
    assert profile.options == {
        "transaction": "id",
        "item": "lines.sku",
        "quantity": "lines.qty",
        "price": "lines.price",
    }


@pytest.mark.parametrize(
    ("kind", "context"),
    [
        ("shopify", {"customer": "Email", "time": "Created at"}),
        ("square", {"customer": "Customer ID", "time": "Date", "date_format": "%m/%d/%y"}),
        ("members", {"customer": "Member_number", "time": "Date", "date_format": "%d-%m-%Y"}),
    ],
)
def test_completed_options_have_the_customer_and_the_time(write, kind, context):
    reading = complete(path := write("sales.csv", as_text(getattr(exports, kind)())), Options())
    assert context.items() <= reading.found.items()
    assert len(huodist.read(path, **reading.found)) == len(ORDERS)


def test_a_day_that_could_be_a_month_is_not_guessed(write):
    path = write("sales.csv", "bill,sku,date\n1,tea,01/02/2024\n1,mug,01/02/2024\n2,tea,03/02/2024\n")
    with pytest.raises(InputError, match=r"(?s)day or the month first.*'%d/%m/%Y'.*'%m/%d/%Y'"):
        huodist.bundles(path)
    assert complete(path, Options.of(date_format="%m/%d/%Y")).found["time"] == "date"


def test_the_first_rows_of_lines_sorted_by_item_need_not_repeat_an_id():
    lines = pa.table(
        {"order_id": [at * 7 % 60_001 for at in range(70_000)], "sku": ["tea"] * 60_000 + ["mug"] * 10_000}
    )
    assert complete(lines, Options()).found == {"transaction": "order_id", "item": "sku"}


def test_a_source_that_can_be_read_only_once_gets_advice_too():
    header, *rows = exports.woocommerce()
    lines = pa.Table.from_pylist([dict(zip(header, row, strict=True)) for row in rows])
    for source in (lines.to_reader(), iter(lines.to_pylist())):
        with pytest.raises(InputError, match=r"huodist\.read\(\.\.\., transaction='Order Number', item='Item Name'"):
            huodist.read(source)


def test_a_few_missing_numbers_are_skipped_in_the_open(write):
    rows = exports.woocommerce()
    rows[9][-1] = ""
    profile = huodist.describe(write("sales.csv", as_text(rows)), by="support")
    assert "skip_invalid=True" in repr(profile)


def test_describe_says_what_it_took_and_its_command_carries_that(write):
    path = write("my shop.csv", as_text(exports.shopify()))
    text = CliRunner().invoke(command, ["describe", str(path)], catch_exceptions=False).stdout
    assert "Taken as  a row for each item sold, with --transaction Name --item 'Lineitem name' " in text
    assert f"#1001  {' + '.join(sorted(BASKETS[0]))}" in text
    *_, promise, suggested = text.splitlines()
    assert f"for {int(CliRunner().invoke(command, [*shlex.split(suggested)[1:], '--count']).stdout)} pat" in promise
    assert len(baskets_of(huodist.read(path, **huodist.describe(path, by="support").options))) == len(ORDERS)


@pytest.mark.parametrize(("rows", "said"), [("1,a\n2,b\n", True), ("1,a\n1,b\n2,b\n", False)])
def test_the_summary_says_when_every_basket_has_one_item(write, rows, said):
    assert ("every basket has one item" in mine(write("a.csv", f"transaction,item\n{rows}")).stderr) == said


@pytest.mark.parametrize("column", ["store", "customer"])
def test_large_baskets_do_not_hide_that_an_id_needs_a_second_column(column):
    visits = [(number, day) for day in (1, 2) for number in range(6)]
    lines = [(number, f"2024-03-0{day}", f"s{day}", f"sku{at}") for number, day in visits for at in range(40)]
    names = ["receipt", "note", "store", "sku"] if column == "store" else ["customer", "date", "note", "sku"]
    frame = pd.DataFrame(lines, columns=names).drop(columns="note")
    assert len(huodist.read(frame, **complete(frame, Options()).found)) == len(visits)


def test_rare_items_with_numbers_in_their_names_are_no_header(write):
    rows = [[f"item{7 * at + more}" for more in range(1 + (at + 2) % 4)] for at in range(5, 60)]
    assert len(huodist.read(write("baskets.csv", as_text(rows)), format="baskets")) == len(rows)


def test_describe_notices_reused_numbers_and_totals_under_the_default_names(write):
    columns = {"store": lambda it: "NS"[it.order > 1075], "transaction": lambda it: it.order % 75, "item": NAME}
    rows = table(columns | {"quantity": lambda it: it.quantity, "price": lambda it: it.value})
    profile = huodist.describe(write("sales.csv", as_text(rows)), by="support")
    assert (profile.transactions, profile.value) == (len(ORDERS), pytest.approx(sum(it.value for it in LINES)))


def test_a_search_that_finds_no_bundle_gives_one_hint(write):
    rows = table({"order_id": ORDER, "product": NAME, "category": lambda it: ["Food", "Drink"][it.code % 2]})
    said = CliRunner().invoke(command, ["bundles", str(write("sales.csv", as_text(rows)))]).stderr
    assert (said.count("Hint"), "No bundle beats chance" in said) == (1, True)

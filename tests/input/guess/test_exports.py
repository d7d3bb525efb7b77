"""Exports whose columns invite a wrong reading. The first command is the right one, and a guess is never silent."""

import random
from datetime import date, timedelta
from typing import NamedTuple

import pytest
from exports import as_text

from huodist.input.guess.readings import readings
from huodist.input.options import Options


class Line(NamedTuple):
    order: int
    day: date
    shop: int
    daily: int  # the order's number in its shop on its day
    buyer: int
    item: str
    quantity: int
    price: float
    luck: float


def lines():
    draws, counts = random.Random(0), {}
    for order in range(600):
        day, shop, buyer = date(2024, 3, 1) + timedelta(order // 40), draws.randint(1, 2), draws.randrange(150)
        counts[day, shop] = counts.get((day, shop), 0) + 1
        for item in draws.sample(range(60), draws.randint(1, 6)):
            name, quantity = f"{'ABCDEF'[item % 6]}ish {'abcdefghij'[item // 6]}ware", draws.choice([1, 1, 1, 2, 3])
            yield Line(1000 + order, day, shop, counts[day, shop], buyer, name, quantity, 1.25 + item, draws.random())


LINES = list(lines())
SALES = {"Invoice": "order", "Product": "item", "Qty": "quantity", "Price": "price"}


@pytest.fixture
def read(write):
    def read(columns, rows=LINES, header=True):
        cells = [[getattr(it, cell) if isinstance(cell, str) else cell(it) for cell in columns.values()] for it in rows]
        found = readings(write("a.csv", as_text([[*columns]] * header + cells)), Options())
        return found[0].found, len(found) == 1 and not found[0].doubt

    return read


@pytest.mark.parametrize("name", ["Cost Amount", "Total Cost", "Total Profit", "Total Points"])
def test_a_cost_or_a_profit_yields_to_the_price(read, name):
    found, settled = read(SALES | {name: lambda it: round(0.6 * it.price * it.quantity, 2)})
    assert settled and (found["quantity"], found["price"]) == ("Qty", "Price")


def test_a_cost_is_the_value_where_there_is_no_other(read):
    found, _ = read({"Invoice": "order", "Product": "item", "Total Cost": lambda it: it.price * it.quantity})
    assert found["utility"] == "Total Cost"


def test_a_vaguely_named_amount_that_the_price_contradicts_is_a_question(read):
    assert not read(SALES | {"Total Royalty": lambda it: round(0.6 * it.price * it.quantity, 2)})[1]


def test_a_product_comes_before_its_batch(read):
    batch = lambda it: f"L{it.price:.0f}x{int(it.price)}{int(3 * it.luck)}"  # noqa: E731
    found, settled = read({"Invoice": "order", "Vare": "item", "Parti": batch})
    assert found["item"] == "Vare" and not settled


@pytest.mark.parametrize("blank", ["", "(not set)"])
def test_the_purchases_of_a_log_go_by_their_order_and_not_their_session(read, blank):
    log = {
        "event": lambda it: "view_item" if it.order % 3 else "purchase",
        "ga_session_id": lambda it: it.order // 6,
        "transaction_id": lambda it: blank if it.order % 3 else f"T{it.order}",
        "item_id": "item",
    }
    found, settled = read(log)
    assert settled and (found["transaction"], found["where"]) == ("transaction_id", "event = purchase")


def test_a_customers_day_comes_first_though_some_come_twice(read):
    found, _ = read({"Member_number": "buyer", "Date": "day", "Product": "item"})
    assert found["transaction"] == ["Member_number", "Date"]


def test_walk_ins_under_one_name_are_a_question(read):
    columns = {"Date": "day", "Customer": lambda it: f"C{it.buyer}" if it.buyer > 50 else "Walk-in"}
    found, settled = read(columns | {"Product": "item", "Qty": "quantity"}, sorted(LINES, key=lambda it: it.item))
    assert found["transaction"] == ["Customer", "Date"] and not settled


def test_unnamed_numbers_that_restart_get_their_shop_and_day(read):
    found, _ = read({"a": "day", "b": "shop", "c": "daily", "d": "item", "e": "price"}, header=False)
    assert (sorted(found["transaction"]), found["item"]) == (["1", "2", "3"], "4")


def test_an_item_never_completes_a_transactions_id(read):
    columns = {"Folio": "daily", "Fecha": "day", "Sucursal": "shop", "Clave": lambda it: f"K{it.price}"}
    found, _ = read(columns | {"Cliente": lambda it: f"C{it.buyer}" if it.buyer < 40 else "PUBLICO"})
    assert (sorted(found["transaction"]), found["item"]) == (["Fecha", "Folio", "Sucursal"], "Clave")


@pytest.mark.parametrize("size", [6, 9, 14])
def test_a_code_for_each_day_is_a_question(read, size):
    rows = [it._replace(day=date(2024, 3, 1 + at // 3)) for at, it in enumerate(LINES[:size])]
    assert not read({"date": "day", "code": lambda it: f"X{it.day:%d}", "product": "item"}, rows)[1]


@pytest.mark.parametrize("form", ["%Y%m%d", "%b-%d-%y", "%b %d, %Y"])
def test_dates_are_known_by_their_cells(read, form):
    found, _ = read(SALES | {"FKDAT": lambda it: it.day.strftime(form)})
    assert (found["time"], found["date_format"]) == ("FKDAT", form)


def test_a_sales_order_is_an_id_and_no_amount(read):
    found, settled = read({"Sales Order": "order", "Material": "item", "Sales": lambda it: int(it.price) * it.quantity})
    assert settled and (found["transaction"], found["utility"]) == ("Sales Order", "Sales")


def test_an_event_called_transaction_does_not_make_its_row_the_header(read):
    event = {"event": lambda it: "transaction" if it.order % 3 else "view"}
    found, _ = read({"orderid": "order", "itemid": "item"} | event)
    assert (found["transaction"], found["item"], found["where"]) == ("orderid", "itemid", "event = transaction")

"""One made-up shop's orders, saved with the columns and the habits of many kinds of export.

Each function gives the rows of a file. `ORDERS` is what all of them must be read back as.
"""

import csv
import io
import random
from datetime import datetime, timedelta
from typing import NamedTuple

_GOODS = "Tea Mug Jam Scone Honey Kettle Spoon Coffee Bread Butter Cake Juice Soup Napkin Tray Candle".split()  # noqa: SIM905
PRICES = {name: round(1.5 + 1.35 * at, 2) for at, name in enumerate(_GOODS)}


class Line(NamedTuple):
    order: int
    position: int
    size: int
    total: float
    customer: int
    time: datetime
    name: str
    code: int
    quantity: int
    price: float
    value: float


def _orders(count):
    draw, time = random.Random(1), datetime(2024, 3, 1, 8)
    for order in range(1001, 1001 + count):
        names = list(dict.fromkeys(draw.choices(_GOODS, range(len(_GOODS), 0, -1), k=draw.choice([1, 2, 2, 3, 4, 6]))))
        amounts = [draw.choice([1, 1, 1, 2, 3]) for _ in names]
        values = [round(PRICES[name] * amount, 2) for name, amount in zip(names, amounts, strict=True)]
        time += timedelta(seconds=draw.randrange(600, 30_000))
        head = (len(names), round(sum(values), 2), 500 + order * 7 % 60, time)
        yield [
            Line(order, at + 1, *head, name, 4100 + 37 * _GOODS.index(name), amounts[at], PRICES[name], values[at])
            for at, name in enumerate(names)
        ]


ORDERS = list(_orders(150))
LINES = [line for order in ORDERS for line in order]


def as_text(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def table(columns, rows=LINES):
    """From a dict of each column's name to its cell."""
    return [list(columns), *([cell(row) for cell in columns.values()] for row in rows)]


def _first_line(cell):
    return lambda it: cell(it) if it.position == 1 else ""


def _hash(number):
    return f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"


def _some_skus(it):
    return "" if it.name in ("Jam", "Tray") else f"SKU-{it.code}"


def shopify():
    """The order is called Name, and most of its cells are only on its first line."""
    return table(
        {
            "Name": lambda it: f"#{it.order}",
            "Email": lambda it: f"c{it.customer}@example.com",
            "Financial Status": _first_line(lambda it: "paid"),
            "Paid at": _first_line(lambda it: f"{it.time} +0100"),
            "Subtotal": _first_line(lambda it: it.total),
            "Shipping": _first_line(lambda it: "4.90"),
            "Total": _first_line(lambda it: round(it.total + 4.9, 2)),
            "Discount Amount": _first_line(lambda it: "0.00"),
            "Created at": lambda it: f"{it.time} +0100",
            "Lineitem quantity": lambda it: it.quantity,
            "Lineitem name": lambda it: it.name,
            "Lineitem price": lambda it: it.price,
            "Lineitem compare at price": lambda it: it.price + 1,
            "Lineitem sku": _some_skus,
            "Lineitem requires shipping": lambda it: "true",
            "Lineitem fulfillment status": lambda it: ["pending", "fulfilled"][it.code % 2],
            "Billing Name": _first_line(lambda it: f"Buyer {it.customer}"),
            "Vendor": lambda it: f"Maker {it.code % 3}",
            "Id": _first_line(lambda it: 5_000_000_000 + it.order),
            "Tags": _first_line(lambda it: ["vip, gift", "gift", "vip", "gift, vip"][it.order % 4]),
            "Lineitem discount": lambda it: "0.00",
            "Receipt Number": lambda it: "",
        }
    )


def woocommerce():
    """The order's total is on every line, `Item #` counts the lines, and the price is called a cost."""
    return table(
        {
            "Order Number": lambda it: it.order,
            "Order Status": lambda it: "Completed",
            "Order Date": lambda it: f"{it.time:%Y-%m-%d %H:%M}",
            "Customer Note": lambda it: "",
            "First Name (Billing)": lambda it: f"Buyer {it.customer}",
            "Email (Billing)": lambda it: f"c{it.customer}@example.com",
            "Cart Discount Amount": lambda it: 0,
            "Order Subtotal Amount": lambda it: it.total,
            "Order Total Amount": lambda it: it.total,
            "SKU": _some_skus,
            "Item #": lambda it: it.position,
            "Item Name": lambda it: it.name,
            "Quantity (- Refund)": lambda it: it.quantity,
            "Item Cost": lambda it: it.price,
        }
    )


def square():
    """The newest line comes first, amounts have a currency sign, and no column has a unit's price."""
    columns = {
        "Date": lambda it: f"{it.time:%m/%d/%y}",
        "Time": lambda it: f"{it.time:%H:%M:%S}",
        "Time Zone": lambda it: "Eastern Time (US & Canada)",
        "Category": lambda it: ["Food", "Drinks", "None"][it.code % 3],
        "Item": lambda it: it.name,
        "Qty": lambda it: f"{it.quantity}.0",
        "Price Point Name": lambda it: "Regular",
        "SKU": _some_skus,
        "Modifiers Applied": lambda it: ["", "Oat, Iced", "Iced", "Iced, Oat"][it.code % 4],
        "Gross Sales": lambda it: f"${it.value + 1:.2f}",
        "Discounts": lambda it: "-$1.00",
        "Net Sales": lambda it: f"${it.value:.2f}",
        "Tax": lambda it: f"${it.value / 10:.2f}",
        "Transaction ID": lambda it: _hash(it.order),
        "Payment ID": lambda it: _hash(it.order + 9999),
        "Device Name": lambda it: "Register",
        "Customer ID": lambda it: _hash(it.customer) if it.customer % 2 else "",
        "Count": lambda it: it.quantity,
        "Itemization Type": lambda it: "Physical Good",
    }
    return table(columns, LINES[::-1])


def instacart():
    """The lines merged with their orders: `order_number` counts a customer's orders, and nothing has a value."""
    return table(
        {
            "order_number": lambda it: 1 + it.order % 9,
            "order_id": lambda it: it.order,
            "user_id": lambda it: it.customer,
            "order_dow": lambda it: it.time.weekday(),
            "add_to_cart_order": lambda it: it.position,
            "product_id": lambda it: it.code,
            "reordered": lambda it: (it.order + it.code) % 2,
            "product_name": lambda it: it.name,
            "aisle_id": lambda it: it.code % 5,
        }
    )


def marketplace():
    """As Olist's: a line for each unit, which `order_item_id` counts."""
    units = [
        unit._replace(position=at + 1)
        for order in ORDERS
        for at, unit in enumerate(line for line in order for _ in range(line.quantity))
    ]
    columns = {
        "order_id": lambda it: _hash(it.order),
        "order_item_id": lambda it: it.position,
        "product_id": lambda it: _hash(it.code),
        "seller_id": lambda it: _hash(it.code % 4),
        "shipping_limit_date": lambda it: it.time,
        "price": lambda it: it.price,
        "freight_value": lambda it: round(it.price / 7, 2),
        "product_name": lambda it: it.name,
    }
    return table(columns, units)


def bakery():
    columns = {"Date": lambda it: it.time.date(), "Time": lambda it: it.time.time()}
    return table(columns | {"Transaction": lambda it: it.order, "Item": lambda it: it.name})


def members():
    """No id: a member's day is the basket."""
    columns = {"Member_number": lambda it: it.customer, "Date": lambda it: f"{it.time:%d-%m-%Y}"}
    return table(columns | {"itemDescription": lambda it: it.name})


def two_shops():
    """Each shop numbers its own receipts."""
    columns = {"store": lambda it: "NS"[it.order > 1075], "receipt": lambda it: it.order % 75}
    return table(columns | {"article": lambda it: it.name, "amount": lambda it: it.value})


def daily_numbers():
    """The numbers start again every day."""
    firsts = {line.time.date(): line.order for line in LINES[::-1]}
    columns = {"Sold at": lambda it: it.time, "Ticket": lambda it: 1 + it.order - firsts[it.time.date()]}
    return table(columns | {"Product": lambda it: it.name, "Qty": lambda it: it.quantity, "Price": lambda it: it.price})


def misnamed_amounts():
    """The price is the line's total, and `name` is the buyer's."""
    columns = {"row": LINES.index, "bill": lambda it: it.order, "name": lambda it: f"Buyer {it.customer}"}
    return table(columns | {"goods": lambda it: it.name, "qty": lambda it: it.quantity, "price": lambda it: it.value})


def unknown_words():
    columns = {"Kuitti": lambda it: it.order, "Päivä": lambda it: it.time.date(), "Tuote": lambda it: it.name}
    more = {"Kpl": lambda it: it.quantity, "Hinta": lambda it: it.price, "Yhteensä": lambda it: it.value}
    return table(columns | more | {"Loppusumma": lambda it: it.total})


def headless_till():
    return [[it.time.date(), it.time.time(), it.order, it.name, it.quantity, it.price] for it in LINES]


def headless_pairs():
    return [[it.order, it.name] for it in LINES]


def baskets():
    return [[line.name for line in order] for order in ORDERS]


def padded_baskets():
    return [row + [""] * (6 - len(row)) for row in baskets()]


def numbered_baskets():
    return [[order[0].order, *row] for order, row in zip(ORDERS, baskets(), strict=True)]


def wide():
    rows = [[len(order), *row] for order, row in zip(ORDERS, padded_baskets(), strict=True)]
    return [["Item(s)", *(f"Item {at}" for at in range(1, 7))], *rows]


def pandas_wide():
    return [["", *range(6)], *([at, *row] for at, row in enumerate(padded_baskets()))]


def _per_order(more):
    columns = {"Order": lambda order: order[0].order * 7919 % 10007, "Day": lambda order: order[0].time.date()}
    return table(columns | more, ORDERS)


def joined():
    items = {"Products": lambda order: "; ".join(it.name for it in order), "Total": lambda order: order[0].total}
    return _per_order(items | {"Town": lambda order: ["Leeds, UK", "Lyon, FR", "York, UK"][order[0].order % 3]})


def printed_lists():
    return _per_order({"Bought": lambda order: str([it.name for it in order])})


def onehot():
    return _per_order({name: lambda order, name=name: any(it.name == name for it in order) for name in _GOODS})


def counts():
    return _per_order(
        {name: lambda order, name=name: sum(it.quantity for it in order if it.name == name) for name in _GOODS}
    )

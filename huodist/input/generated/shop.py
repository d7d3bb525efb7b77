"""A year of a made-up shop's invoices, with the traps that real ones have."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.arrays import strings

# ----------------------------------------------------------------------------------------------------------------------
# What the made-up shop sells.


class Product(NamedTuple):
    item: str
    name: str
    category: str
    price: float


# Each shelf is a name and a price, over and over.
_SHELVES = {
    "Tea": "Rose teapot 18.50, Rose teacup 4.25, Rose milk jug 7.50, Rose sugar bowl 6.75, Tea strainer 2.95,"
    "Tea cosy 6.50, Tea caddy 5.25, Breakfast tea 3.80, Mint tea 3.40, Enamel mug 5.50, Cake stand 14.00",
    "Coffee": "Coffee press 21.00, Hand grinder 24.50, Coffee beans 8.90, Milk frother 9.50,"
    "Coffee scoop 2.50, Espresso cup 3.75, Filter papers 2.20, Travel flask 13.50, Cocoa tin 4.60",
    "Baking": "Loaf tin 8.50, Proving basket 12.00, Dough scraper 3.25, Bread flour 2.80, Rolling pin 7.25,"
    "Mixing bowl 11.50, Biscuit cutters 4.50, Oven gloves 8.00, Striped apron 13.00, Cooling rack 6.25",
    "Garden": "Seed tray 3.50, Tomato seeds 2.40, Potting compost 6.50, Plant labels 1.95, Hand trowel 8.75,"
    "Watering can 15.50, Garden twine 2.60, Clay pot 3.90, Bird feeder 9.25, Bird seed 4.80, Knee pad 7.00",
    "Party": "Paper bunting 5.50, Party balloons 2.75, Paper plates 3.20, Cake candles 1.60, Party hats 3.60,"
    "Paper napkins 2.10, Fairy lights 11.00, Paper lantern 4.40, Gift ribbon 1.80",
    "Writing": "Fountain pen 22.00, Blue ink 6.20, Linen notebook 9.75, Blotting paper 2.30, Letter set 7.80,"
    "Desk diary 10.50, Pencil tin 4.10, Brass ruler 5.90, Sketch pad 6.60, Paint box 12.50",
    "Bath": "Lavender soap 3.95, Bath salts 7.40, Cotton flannel 3.30, Soap dish 6.10, Nail brush 2.85,"
    "Hand cream 6.90, Bath towel 16.00, Hot water bottle 10.75, Shaving brush 12.25",
    "Picnic": "Wicker hamper 34.00, Picnic blanket 22.50, Tin cups 3.10, Ice pack 2.45, Sandwich tin 6.40,"
    "Paper parasol 8.20, Bottle opener 3.55, Folding stool 17.00",
    "Home": "Beeswax candle 4.70, Lamp oil 7.60, Door mat 14.50, Wall clock 19.00, Photo frame 8.30,"
    "Glass jar 2.08, Coat hook 4.90, Cushion cover 11.25, Cat biscuits 5.80, Jigsaw puzzle 12.75",
    "Trinkets": "Fridge magnet 1.25, Key ring 1.50, Bookmark 0.95, Sticker sheet 0.85, Pin badge 1.10,"
    "Postcard 0.65, Pocket mirror 1.75, Spinning top 1.40",
    "Counter": "Greeting card 2.50, Wrapping paper 2.25, Gift voucher 25.00, Postage 14.95",
}

PRODUCTS = {
    name: Product(f"{category[:3].upper()}-{number:02}", name, category, float(price))
    for category, shelf in _SHELVES.items()
    for number, (name, price) in enumerate((entry.strip().rsplit(" ", 1) for entry in shelf.split(",")), 1)
}


def on_shelf(*categories: str) -> list[str]:
    """The names of the products in these categories."""
    return [name for name, product in PRODUCTS.items() if product.category in categories]


ORDINARY = on_shelf(*(category for category in _SHELVES if category != "Counter"))

# What customers buy as a set: how often, and the usual quantity of each product.
BUNDLES = (
    (9, {"Rose teapot": 1, "Rose teacup": 4, "Rose milk jug": 1, "Rose sugar bowl": 1, "Tea strainer": 1}),
    (6, {"Coffee press": 1, "Hand grinder": 1, "Coffee beans": 2}),
    (6, {"Loaf tin": 1, "Proving basket": 1, "Dough scraper": 1, "Bread flour": 3}),
    (8, {"Seed tray": 3, "Tomato seeds": 2, "Potting compost": 2, "Plant labels": 1, "Hand trowel": 1}),
    (7, {"Paper bunting": 2, "Party balloons": 3, "Paper plates": 2, "Cake candles": 1, "Party hats": 2}),
    (4, {"Fountain pen": 1, "Blue ink": 1, "Linen notebook": 2}),
    (5, {"Lavender soap": 3, "Bath salts": 1, "Cotton flannel": 2, "Soap dish": 1}),
    (3, {"Wicker hamper": 1, "Picnic blanket": 1, "Tin cups": 4}),
)


# ----------------------------------------------------------------------------------------------------------------------
# A year of a made-up shop's invoices, with the traps that real ones have.
#
# Beside its true bundles, it has a postage line on the invoices with no customer, a voucher that is bought alone, two
# best sellers that meet by chance, one household's habit, returns, and a huge order that a later invoice cancels.
# Some bundles come and go in the course of the year.

Choice = TypeVar("Choice")
Cart = dict[str, int]  # the quantity of each product, by name

SCHEMA = pa.schema(
    {
        "transaction": pa.int64(),
        "item": pa.string(),
        "name": pa.string(),
        "quantity": pa.int64(),
        "price": pa.float64(),
        "customer": pa.int64(),
        "date": pa.date32(),
        "category": pa.string(),
        "country": pa.string(),
    }
)

_OPENING = date(2025, 1, 1)
_DAYS = 365
_ORDERS = 6000
_CUSTOMERS = range(1001, 1901)
_COUNTRIES = ("United Kingdom", "France", "United Kingdom", "Germany", "United Kingdom")
_HOUSEHOLD, _WHOLESALER = 1042, 1777
_HABIT = {"Cat biscuits": 4, "Lamp oil": 1, "Jigsaw puzzle": 1}
_HUGE_ORDER = {"Glass jar": 48_000}
# By a bundle's first product: from an even part of the year to the one in which it sells.
_SEASONS: dict[str, Callable[[float], float]] = {
    "Wicker hamper": lambda part: 0.415 + part / 4,  # in summer
    "Fountain pen": lambda part: 0.667 + part / 3,  # from September
    "Lavender soap": lambda part: part * 0.495,  # until June
    "Coffee press": math.sqrt,  # more and more
    "Loaf tin": lambda part: 0.999 - 0.999 * math.sqrt(part),  # less and less
}


class _Invoice(NamedTuple):
    day: int
    customer: int | None
    basket: Cart


class _Dice:
    """Draws from `random()` alone, the one method whose sequence Python keeps across its versions."""

    def __init__(self, seed: int) -> None:
        self.uniform = random.Random(seed).random

    def chance(self, probability: float) -> bool:
        return self.uniform() < probability

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self.uniform() * len(choices))]


def shop_lines() -> pa.RecordBatch:
    """The invoice lines, in the order of their dates. They are the same on every call."""
    invoices = sorted(_invoices(_Dice(2025)), key=lambda invoice: invoice.day)
    lines = [
        {
            **PRODUCTS[name]._asdict(),
            "transaction": number,
            "quantity": quantity,
            "customer": customer,
            "date": _OPENING + timedelta(day),
            "country": _COUNTRIES[(customer or 0) % len(_COUNTRIES)],
        }
        for number, (day, customer, basket) in enumerate(invoices, 100_001)
        for name, quantity in basket.items()
    ]
    # Arrow imports pandas to take Python's values, which would be half of the demo's time. It casts texts without.
    texts = [strings("" if line[name] is None else str(line[name]) for line in lines) for name in SCHEMA.names]
    known = [pc.if_else(pc.utf8_length(cells).cast(pa.bool_()), cells, pa.nulls(len(lines))) for cells in texts]
    return pa.record_batch(known, SCHEMA.names).cast(SCHEMA)


def _invoices(dice: _Dice) -> Iterator[_Invoice]:
    kinds = [_browsing] * 12 + [_bundle] * 7 + [_voucher]
    for _ in range(_ORDERS):
        day = dice.pick(range(_DAYS))
        if dice.chance(0.12):
            yield _Invoice(day, None, _mail_order(dice))
            continue
        customer, basket = dice.pick(_CUSTOMERS), dice.pick(kinds)(dice)
        yield (order := _Invoice(_in_season(day, basket), customer, basket))
        if dice.chance(0.03):
            returned = {dice.pick(list(order.basket)): -1}
            yield _Invoice(min(order.day + dice.pick(range(1, 15)), _DAYS - 1), order.customer, returned)
    for day in range(3, _DAYS, 7):
        yield _Invoice(day, _HOUSEHOLD, _extras(dice, dice.pick((0, 0, 0, 1))) | _HABIT)
    yield _Invoice(340, _WHOLESALER, _HUGE_ORDER)
    yield _Invoice(341, _WHOLESALER, {name: -quantity for name, quantity in _HUGE_ORDER.items()})


def _in_season(day: int, basket: Cart) -> int:
    """A day that was drawn evenly, moved to the season of the bundle that the basket has most of."""
    for _, bundle in BUNDLES:
        if (season := _SEASONS.get(next(iter(bundle)))) and 2 * len(bundle.keys() & basket) > len(bundle):
            return int(season(day / _DAYS) * _DAYS)
    return day


def _extras(dice: _Dice, count: int) -> Cart:
    return {dice.pick(ORDINARY): dice.pick((1, 1, 1, 2, 3)) for _ in range(count)}


def _best_sellers(dice: _Dice) -> Cart:
    return {name: dice.pick((1, 2, 4)) for name in ("Greeting card", "Beeswax candle") if dice.chance(0.2)}


def _browsing(dice: _Dice) -> Cart:
    return _extras(dice, dice.pick((1, 1, 2, 2, 3, 4, 6))) | _best_sellers(dice)


def _bundle(dice: _Dice) -> Cart:
    usual = dice.pick([bundle for often, bundle in BUNDLES for _ in range(often)])
    bought = {name: quantity + dice.chance(0.15) for name, quantity in usual.items() if dice.chance(0.88)}
    return _extras(dice, dice.pick((0, 1, 1, 2, 3))) | _best_sellers(dice) | (bought or usual)


def _voucher(dice: _Dice) -> Cart:
    return {"Gift voucher": dice.pick((1, 1, 2))} | ({"Wrapping paper": 1} if dice.chance(0.05) else {})


def _mail_order(dice: _Dice) -> Cart:
    trinkets = on_shelf("Trinkets")
    return {dice.pick(trinkets): 1 for _ in range(dice.pick((2, 3, 4, 5)))} | {"Postage": 1}

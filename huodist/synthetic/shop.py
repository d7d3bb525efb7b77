"""A year of a made-up shop's invoices, with the traps that real ones have.

Beside its true bundles, it has a postage line on the invoices with no customer, a voucher that is
bought alone, two best sellers that meet by chance, one household's habit, returns, and a huge order
that a later invoice cancels. Some bundles come and go in the course of the year.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.arrays import strings
from huodist.synthetic.products import BUNDLES, ORDINARY, PRODUCTS, on_shelf

Choice = TypeVar("Choice")
Basket = dict[str, int]  # the quantity of each product, by name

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
    basket: Basket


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


def _in_season(day: int, basket: Basket) -> int:
    """A day that was drawn evenly, moved to the season of the bundle that the basket has most of."""
    for _, bundle in BUNDLES:
        if (season := _SEASONS.get(next(iter(bundle)))) and 2 * len(bundle.keys() & basket) > len(bundle):
            return int(season(day / _DAYS) * _DAYS)
    return day


def _extras(dice: _Dice, count: int) -> Basket:
    return {dice.pick(ORDINARY): dice.pick((1, 1, 1, 2, 3)) for _ in range(count)}


def _best_sellers(dice: _Dice) -> Basket:
    return {name: dice.pick((1, 2, 4)) for name in ("Greeting card", "Beeswax candle") if dice.chance(0.2)}


def _browsing(dice: _Dice) -> Basket:
    return _extras(dice, dice.pick((1, 1, 2, 2, 3, 4, 6))) | _best_sellers(dice)


def _bundle(dice: _Dice) -> Basket:
    usual = dice.pick([bundle for often, bundle in BUNDLES for _ in range(often)])
    bought = {name: quantity + dice.chance(0.15) for name, quantity in usual.items() if dice.chance(0.88)}
    return _extras(dice, dice.pick((0, 1, 1, 2, 3))) | _best_sellers(dice) | (bought or usual)


def _voucher(dice: _Dice) -> Basket:
    return {"Gift voucher": dice.pick((1, 1, 2))} | ({"Wrapping paper": 1} if dice.chance(0.05) else {})


def _mail_order(dice: _Dice) -> Basket:
    trinkets = on_shelf("Trinkets")
    return {dice.pick(trinkets): 1 for _ in range(dice.pick((2, 3, 4, 5)))} | {"Postage": 1}

"""What must be true of a line's value.

1. It differs between the lines of a transaction. What is the same on all of them is the order's total.
2. A name or a sum speaks for it, and no total contradicts it.
3. Among the lines of one item, a unit's price stays the same, and a line's total grows with the quantity.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from huodist.input.columns import folded
from huodist.input.guess.evidence import MOST, MOST_COLUMNS, NEARLY_ALL, PROBABLY, SURELY, Field, Sample, best
from huodist.input.options import VALUE_ROLES
from huodist.model.arrays import Floats
from huodist.model.frozen import Frozen
from huodist.model.options import Keywords

_BY_HALF = 0.5  # A discount or a tax can part a total from quantity times price, but not by this much.


class _Value(Frozen, eq=False):
    """One way to work out the lines' values."""

    quantity: Field | None
    amount: Field
    role: str  # of the amount: price or utility

    @cached_property
    def numbers(self) -> Floats:
        return self.amount.numbers * (self.quantity.numbers if self.quantity and self.role == "price" else 1)

    @property
    def rank(self) -> tuple[int, int]:
        """A column that is named like a line's total comes before one that is named like a price."""
        total, price = self.amount.says("utility"), self.amount.says("price")
        return total if total >= PROBABLY or not price else 0, price

    @property
    def keywords(self) -> Keywords:
        return {"quantity": self.quantity and self.quantity.name, self.role: self.amount.name}


def values_of(sample: Sample, key: Field, item: Field) -> list[tuple[Keywords, str]]:
    """The choices of the quantity with the price or the utility, each with its doubt."""
    numbers = [field for field in sample.free if _could_be_amount(field, key, item, sample)]
    totals = [field for field in numbers if is_total(field, key, item) or (field.filled < MOST and key.holds(field))]
    amounts = [field for field in numbers if field not in totals and field.filled >= MOST * item.filled]
    # A number that each item keeps, such as a count of its photos, is no quantity.
    kept = [field for field in amounts if item.repeats and item.paired(field).distinct <= item.distinct]
    counts = [field for field in amounts if field not in kept or field.says("quantity") == SURELY or field.is_flag]
    quantity = sample.named("quantity") or best(counts, "quantity", PROBABLY)
    if sample.options.no_values or {"utility", "price"} & sample.options.columns.keys():
        return [({"quantity": not sample.options.no_values and quantity and quantity.name}, "")]
    assumed = sample.named("utility") or sample.named("price")
    if assumed and not is_total(assumed, key, item, least=10):
        return [(_Value(quantity, assumed, _roles(quantity, assumed, item)[0]).keywords, "")]

    amounts = [field for field in amounts if field is not quantity and field.says("quantity") < PROBABLY]
    amounts = sorted(amounts, key=lambda field: -max(field.says("utility"), field.says("price")))[:MOST_COLUMNS]
    if quantity:  # another with as good a name is its rival, as qty_sold is that of stock_qty
        counts = [it for it in counts if it.says("quantity") == quantity.says("quantity")]
        counts = [quantity] if sample.named("quantity") else counts
    else:
        counts = [it for it in amounts if it in counts and it.is_count and not it.says("price")]
        counts = [field for field in counts if field.says("utility") < SURELY]
    ways = [
        _Value(count, amount, role)
        for count in (counts if quantity else [*counts, None])
        for amount in [field for field in amounts if field not in counts] or amounts
        for role in _roles(count, amount, item)
        if amount is not count
    ]
    # With no amount, a line is worth its quantity, or else 1.
    others = [field for field in sample.free if field.name not in (*key.names, item.name)]
    plain: Keywords = {"no_values": any(field.is_number or folded(field.name) in VALUE_ROLES for field in others)}
    if quantity:
        unasked = ways or sample.spelled("price") or sample.spelled("utility")
        plain = {"quantity": quantity.name, "utility": unasked and quantity.name}
    if not ways:
        return [(plain, "")]

    proven = [way for way in ways if _is_proven(way, ways, totals, key)]
    # A count that no name and no sum speaks for matters only beside a price.
    ways = [way for way in ways if way in proven or way.role == "price" or way.quantity is quantity]
    ways.sort(key=lambda way: (way.rank, way in proven, way.amount.kind == "amount"), reverse=True)
    value, stated = ways[0], [total for total in totals if total.says("utility")]
    rivals = [way for way in ways if _is_rival(way, value, proven)]
    # With no quantity a price is the line's value. Named as that, it gets none when the command is run.
    choices = [it.keywords if it.quantity or not rivals else {"utility": it.amount.name} for it in (value, *rivals)]
    doubt = ""
    if value not in proven and not any(value.rank):
        choices = choices if value.amount.kind == "amount" else [plain, *choices]
        doubt = "No column is plainly a line's value. With --no-values each line counts as 1."
    elif value not in proven and stated and not any(_adds_up(value, total, key, _BY_HALF) for total in stated):
        doubt = f"The values from {value.amount.name} don't add up to {stated[0].name}."
    return [(each, doubt) for each in choices]


def _is_rival(way: _Value, value: _Value, proven: Sequence[_Value]) -> bool:
    """Whether it gives other values than the likeliest way, and as much speaks for it."""
    if way is value or _agree(way.numbers, value.numbers):
        return False
    if value in proven:
        return way in proven and way.rank == value.rank
    if way not in proven and way.amount is value.amount:
        return any(value.rank) and way.quantity is not value.quantity
    priced = way.quantity and way.role == "price" and way.amount.says("price") == SURELY
    contradicts = (way in proven or priced) and not _agree(way.numbers, value.numbers, _BY_HALF)
    return bool(contradicts) or (way.rank == value.rank and (any(way.rank) or way.amount.kind == "amount"))


def _could_be_amount(field: Field, key: Field, item: Field, sample: Sample) -> bool:
    """Whether the column could hold amounts. A joined table's column can only if it is plainly called a price."""
    if not field.is_number or field.name in (*key.names, item.name) or field.says("aside"):
        return False
    if sample.is_joined(field):
        return field.says("price") == SURELY and not sample.is_joined(item)
    if field.kind == "amount":
        return True
    if any(map(field.says, ("id", "customer", "place"))) or key.is_numbered_by(field):
        return False
    return any(map(field.says, VALUE_ROLES)) or not (field.is_flag or field.is_row_number or field.distinct == 1)


def is_total(amount: Field, key: Field, item: Field, least: int = 1) -> bool:
    """An order's total is the same on all its lines, whatever their items. It takes `least` orders to show that.

    In a column of mostly 1s any two lines are alike, so the lines of one order must be far more so.
    """
    alike = key.steadies(amount.numbers, item.codes)
    if np.isnan(alike):
        return least == 1 and "order" in amount.name.casefold() and not amount.says("quantity")
    by_chance = ((amount.counts / amount.counts.sum()) ** 2).sum()
    of_line = (amount.says("price") and item.repeats and item.fixes(amount)) or amount.says("quantity") >= PROBABLY
    return bool(1 - alike < (1 - NEARLY_ALL) * (1 - by_chance) and not of_line and (key.counts > 1).sum() >= least)


def _roles(quantity: Field | None, amount: Field, item: Field) -> list[str]:
    """Among an item's lines, a unit's price stays the same, and a line's value grows with the quantity."""
    by_name = (
        ["price", "utility"] if amount.says("price") and amount.says("utility") < PROBABLY else ["utility", "price"]
    )
    if not quantity or folded(amount.name) == "utility":
        return by_name[:1]
    sold = np.where(quantity.numbers > 0, quantity.numbers, np.nan)
    stays, grows = (item.steadies(numbers, np.nan_to_num(sold)) for numbers in (amount.numbers, amount.numbers / sold))
    return ["price" if stays > grows else "utility"] if abs(stays - grows) > 0.5 else by_name


def _is_proven(value: _Value, ways: Sequence[_Value], totals: Sequence[Field], key: Field) -> bool:
    """Whether the values add up to the orders' totals, or a quantity times a price gives a line's total."""
    if any(_adds_up(value, total, key) for total in totals[:MOST_COLUMNS]):
        return True
    others = [way for way in ways if way.quantity is value.quantity and way.role != value.role]
    varies = value.quantity is not None and (value.quantity.numbers > 1).mean() > 0.1
    return varies and any(way.amount is not value.amount and _agree(way.numbers, value.numbers) for way in others)


def _adds_up(value: _Value, total: Field, key: Field, slack: float = 0.01) -> bool:
    stated = np.full(key.distinct + 1, np.nan)
    np.fmax.at(stated, key.codes, total.numbers)
    sums = np.bincount(key.codes[key.there], np.nan_to_num(value.numbers[key.there]), key.distinct)
    return _agree(sums.astype(np.float64), stated[:-1], slack)


def _agree(numbers: Floats, others: Floats, slack: float = 0.01) -> bool:
    close = np.abs(numbers - others) <= slack * np.maximum(np.abs(numbers), np.abs(others))
    return bool(close.mean() >= NEARLY_ALL)

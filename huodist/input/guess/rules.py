"""What must be true of a reading. Names only propose columns, and each of these functions can refute one.

1. `has_header`: a header is unlike the rows below it.
2. `makes_baskets`: a transaction's id is filled, and repeats.
3. `is_one_purchase`: a basket has one customer, one shop and one day.
4. `is_item`: the item differs between the lines of a basket, and doesn't just number them.
5. `is_one_list`: items that share a row or a cell change places. A value with a fixed place is no such item.
6. `is_total`: a line's value differs between the lines of a basket. An amount that doesn't is the basket's total.
7. `roles_of`: among the lines of one item a price stays the same, and a line's value grows with the quantity.
8. `adds_up`: the lines' values add up to the total, if the table has one.
9. `only_sales`: a line that is marked as viewed or cancelled is no sale.

Last, a run must be able to read the first rows that way. If one reading is left, and nothing about it is in doubt, it
is taken. Anything else is a question.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.cells.arrow import strings
from huodist.input.guess.evidence import ENOUGH, HALF, MOST, NEARLY_ALL, ROUNDING, SOME, Field, is_known
from huodist.model.arrays import Counts, Flags, Floats, flags

PACKED = r"[^\d\s][:=]\W{0,2}\d+(?:[:|]|$)|^[^(]*\)|\([^)]*$"  # as in tea=2, jam:3:1, or the halves of (7,2)
_FIRSTS = (0, 1, 10, 100, 1000, 10000)  # the numbers that an order's first line may have
_SOLD = r"(?i)^(purchased?|transaction|buy|bought|order(ed)?|sale|sold)$"
_SEEN = r"(?i)^((page|product|item)?[ _]?view(ed)?([ _]item)?|pv|click(ed)?|(add[ _]?to[ _]?)?cart|impression)$"
_CANCELLED = r"(?i)^((order[ _])?cancell?ed|void(ed)?|failed|declined|abandoned|storniert)$"


def has_header(fields: Sequence[Field]) -> bool:
    """Whether the row that gave these columns their names is unlike those below it."""
    named = [field for field in fields if field.name]
    names = [field.name for field in named]
    if sum(map(is_known, names)) >= min(2, len(names)) or names == [str(number) for number in range(len(names))]:
        return True
    if typed := [field for field in named if field.is_time or (field.is_number and not field.is_flag)]:
        return sum(Field.of("", strings([field.name])).kind == "text" for field in typed) > HALF * len(typed)
    # In a table of words, a header's don't recur below it, unless each column holds only the item that heads it.
    if flags(pc.is_in(strings(names), pa.concat_arrays([field.texts for field in named]))).mean() > SOME:
        return all(field.texts.to_pylist() in ([field.name], []) for field in fields)
    stands_out = len(named) == len(fields) and named[0].distinct < HALF * len(named[0].codes)
    could_be_basket = len(named) == 1 or (is_ragged(fields) and not stands_out)
    return not could_be_basket or any(is_known(name) or re.search(r"\D1$", name) for name in names)


def is_ragged(fields: Sequence[Field]) -> bool:
    """Whether rows are filled from the left, and end at different places."""
    there = np.array([field.there for field in fields])
    return bool(there[1:].size and (there[1:] > there[:-1]).any(axis=0).mean() < SOME and there[-1].mean() <= MOST)


def makes_baskets(key: Field) -> bool:
    """Whether the id is in most rows, and some of its baskets have several lines."""
    return key.filled >= MOST and 1 < key.distinct <= NEARLY_ALL * key.counts.sum()


def is_one_purchase(key: Field, fields: Sequence[Field]) -> bool:
    """Whether each id stands for one basket. It doesn't where the numbers restart in each shop or on each day."""
    fields = [field for field in fields if field.name not in key.names]
    # One customer or one time of day for each id proves it to be one purchase, even if that spans several shops.
    signs = [it for it in fields if (it.says("customer") or it.kind in ("moment", "clock")) and it.filled > HALF]
    if not key.repeats or any(sign.counts.max() < HALF * sign.counts.sum() and key.holds(sign) for sign in signs):
        return True
    constants = [field for field in fields if field.says("place") or field.says("customer")]
    if key.comes_back:  # either the lines are not sorted by it, or a later basket has the id again
        return key.runs > MOST * len(key.codes) and all(map(key.holds, constants + [it for it in fields if it.is_time]))
    return all(map(key.holds, constants + [it.by_day for it in fields if it.is_date and it.says("sale")]))


def is_item(field: Field, key: Field, least: float = SOME) -> bool:
    """Whether, of the lines that follow a basket's first, more than the share `least` add a new value to it."""
    pairs = key.paired(field)
    baskets = np.count_nonzero(np.bincount(key.codes[pairs.there]))
    later = int(pairs.counts.sum()) - baskets
    return bool(not later or pairs.distinct - baskets > least * later) and not numbers_lines(field, key)


def numbers_lines(field: Field, key: Field) -> bool:
    """Whether it counts the lines of each basket: 1, 2, 3, or 10, 20, 30."""
    if field.kind != "whole" or not key.repeats:
        return False
    ranks = np.unique(field.numbers, return_inverse=True)[1]  # so 10, 20, 30 become 0, 1, 2
    counted = np.bincount(key.codes[key.there], ranks[key.there], key.distinct) == key.counts * (key.counts - 1) // 2
    return bool(counted.mean() >= NEARLY_ALL and np.nanmin(field.numbers) in _FIRSTS)


def is_one_list(cells: Field, places: Counts | Flags, least: float = HALF) -> bool:
    """Whether, of the cells that repeat, at least the share `least` occur in more than one of the `places`."""
    taken = np.unique((places * cells.distinct + cells.codes)[cells.there]) % (cells.distinct or 1)
    moving = cells.counts[np.bincount(taken, minlength=cells.distinct) > 1].sum()
    return bool(moving and moving >= least * cells.counts[cells.counts > 1].sum())


def is_total(amount: Field, key: Field, item: Field) -> bool:
    """Whether the amount is the same on all the lines of a basket, whatever their items.

    In a column of mostly 1s any two lines are alike, so the lines of one basket must be far more so.
    """
    if amount.is_named("quantity") or (amount.says("price") and item.repeats and item.holds(amount, SOME)):
        return False
    if np.isnan(alike := key.steadies(amount.numbers, item.codes, 0)) or amount.distinct == 1:  # the rows can't tell
        return "order" in amount.name.casefold()
    by_chance = ((amount.counts / amount.counts.sum()) ** 2).sum()
    return bool(1 - alike < SOME * (1 - by_chance))


def roles_of(amount: Field, quantity: Field, item: Field) -> list[str]:
    """Whether the amount is a `price` or a `utility`, by the rows or else by its name. Both, if neither tells."""
    sold = np.where(quantity.numbers > 0, quantity.numbers, np.nan)
    stays, grows = (item.steadies(numbers, np.nan_to_num(sold)) for numbers in (amount.numbers, amount.numbers / sold))
    if abs(stays - grows) > HALF and amount.name.casefold() != "utility":
        return ["price" if stays > grows else "utility"]
    named = [role for role in ("utility", "price") if amount.is_named(role)]
    return named[:1] or [role for role in ("price", "utility") if amount.says(role)][:1] or ["utility", "price"]


def adds_up(values: Floats, total: Field, key: Field, slack: float = ROUNDING) -> bool:
    """Whether the values of each basket's lines make its total, which may stand on only one of them."""
    stated = np.full(key.distinct + 1, np.nan)
    np.fmax.at(stated, key.codes, total.numbers)
    sums = np.bincount(key.codes[key.there], np.nan_to_num(values[key.there]), key.distinct)
    return agree(sums.astype(np.float64), stated[:-1], slack)


def agree(numbers: Floats, others: Floats, slack: float = ROUNDING) -> bool:
    return bool((np.abs(numbers - others) <= slack * np.maximum(np.abs(numbers), np.abs(others))).mean() >= NEARLY_ALL)


def only_sales(field: Field) -> tuple[str, list[str]] | None:
    """If the column marks some lines as no sales: the condition that drops them, and a log's words for a purchase."""
    if field.distinct > ENOUGH or field.counts.max(initial=0) == len(field.codes):
        return None
    cells = sorted(field.texts.to_pylist())
    marks = r"(?i)^(1|t(rue)?|y(es)?|x)$" if field.is_flag and field.says("cancelled") else _CANCELLED
    sold, seen, cancelled = ([cell for cell in cells if re.search(form, cell)] for form in (_SOLD, _SEEN, marks))
    cells, one, several = (sold, "=", "in") if sold and seen else (cancelled, "!=", "not in")
    condition = f"{field.name} {one if len(cells) == 1 else several} {','.join(cells)}"
    return (condition, sold if seen else []) if cells else None

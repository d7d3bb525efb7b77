"""Guesses at how to read a table, before they are tried."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import permutations, product
from typing import Any

import numpy as np
import pyarrow.compute as pc

from huodist.input.columns import folded
from huodist.input.guess.evidence import (
    Field,
    Sample,
    best,
    has_counts,
    is_ragged,
    item_separator,
    series,
    share_items,
    short_header,
)
from huodist.input.lines.shapes import from_lists
from huodist.input.options import VALUE_ROLES
from huodist.model.arrays import to_arrow
from huodist.model.frozen import Frozen

# ----------------------------------------------------------------------------------------------------------------------
# A guess at how to read a table, before it is tried.

Keywords = dict[str, Any]  # as `huodist.read` takes them

# How well the evidence supports a guess. A name gives up to 3 points, and what the rows show the rest.
PLAIN = 7  # as when the rows bear out the names of both a transaction and an item
LIKELY = 4  # as when the rows alone show it
POSSIBLE = 2  # nothing speaks against it
RIVAL = 0.75  # a guess that is this close to the best is shown too


class Guess(Frozen):
    shape: str  # in words, to follow "It has"
    keywords: Keywords
    points: float
    objection: str | None = None  # why no options can read the table, though it has this shape


# ----------------------------------------------------------------------------------------------------------------------
# Once the transaction and the item are known: the item's name, a line's value, the customer and the time.

_MOST_UNNAMED = 6
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def other_roles(sample: Sample, key: Field, item: Field, context: bool) -> Keywords:
    fields = [field for field in sample.free if field.name not in (*key.names, item.name)]
    keywords = _name(fields, item) | _values(sample, fields, key, item)
    return keywords | (who_and_when(sample, key) if context else {})


def _name(fields: Sequence[Field], item: Field) -> Keywords:
    """An id has one name, and few ids share theirs."""
    fitting = [
        field
        for field in fields
        if field.kind == "text" and field.filled >= 0.5 and not field.is_code and not item.fixes(field) < 0.8
        if not field.says("customer") and field.distinct >= item.distinct * (0.3 if field.says("name") else 0.9)
    ]
    if name := best(fitting, "name", least=0 if item.is_code and item.repeats else 2 - item.is_code):
        return {"name": name.name}
    # A column that is called `name` serves unasked, and this one names something else.
    return {"name": item.name} if any(folded(field.name) == "name" for field in fields) else {}


def _values(sample: Sample, fields: Sequence[Field], key: Field, item: Field) -> Keywords:
    options = sample.options
    if options.no_values or {"utility", "price"} & set(options.columns):
        return {}
    numbers = [field for field in fields if field.is_number and field.filled >= 0.9 * item.filled]
    numbers = [field for field in numbers if not field.says("aside")]
    quantity = sample.named("quantity") or best(numbers, "quantity", least=2)
    numbers = [field for field in numbers if not key.is_numbered_by(field)]
    amounts = [field for field in numbers if field is not quantity and not is_total(field, key, item)]
    amounts = [field for field in amounts if field.kind == "amount" or not (field.says("id") or field.is_row_number)]
    price = best([field for field in amounts if field.says("utility") < 2.5], "price")
    if not quantity and (counts := [field for field in numbers if field.is_count and field is not price]):
        quantity = best(counts, "quantity") if price else None
    value = best([field for field in amounts if field not in (price, quantity)], "utility", least=2)
    if not price and not value:
        quantity, price, value = _unnamed(sample, numbers, amounts, quantity)
    if quantity and (amount := value or price):
        return {"quantity": quantity.name, _role_beside(quantity, amount, item, bool(value)): amount.name}
    if amount := value or price:
        return {"utility" if value else "price": amount.name}
    if quantity:  # a column that is called `price` would serve unasked
        unasked = sample.spelled("price") or sample.spelled("utility")
        return {"quantity": quantity.name, "utility": unasked and quantity.name}
    return {"no_values": any(field.is_number or folded(field.name) in VALUE_ROLES for field in fields)}


def is_total(amount: Field, key: Field, item: Field, least: int = 1) -> bool:
    """An order's total is the same on all its lines, whatever their items. It takes `least` orders to show that."""
    alike = key.steadies(amount.numbers, item.codes)
    if np.isnan(alike):
        return least == 1 and "order" in amount.name.casefold()
    of_item = amount.says("price") and item.fixes(amount) >= 0.9  # where a basket's items cost the same
    return alike >= 0.9 and amount.distinct > 1 and not of_item and int((key.counts > 1).sum()) >= least


def _role_beside(quantity: Field, amount: Field, item: Field, named_as_value: bool) -> str:
    """Among an item's lines, a unit's price stays the same, and a line's value grows with the quantity."""
    sold = np.where(quantity.numbers > 0, quantity.numbers, np.nan)
    stays, grows = (item.steadies(numbers, np.nan_to_num(sold)) for numbers in (amount.numbers, amount.numbers / sold))
    if folded(amount.name) != "utility" and abs(stays - grows) > 0.5:
        return "price" if stays > grows else "utility"
    return "utility" if named_as_value else "price"


def _unnamed(
    sample: Sample, numbers: Sequence[Field], amounts: Sequence[Field], quantity: Field | None
) -> tuple[Field | None, Field | None, Field | None]:
    """The quantity, the price and the value, where no name gives the last two away."""
    counts = [quantity] if quantity else [field for field in numbers if field.is_count and not field.is_flag]
    for count, (price, value) in product(counts[:_MOST_UNNAMED], permutations(amounts[:_MOST_UNNAMED], 2)):
        if count not in (price, value) and np.isclose(count.numbers * price.numbers, value.numbers, 0.01).mean() > 0.9:
            return count, None, value
    money = [field for field in amounts if field.kind == "amount"]
    if len(money) != 1:
        return quantity, None, best(amounts, "utility")
    if sample.options.no_header and len(counts) == 1:
        return counts[0], money[0], None
    return quantity, None, money[0]


def who_and_when(sample: Sample, key: Field) -> Keywords:
    """A transaction has one customer, and one day."""
    people = [field for field in sample.fields if field.distinct > 1 and field.kind in ("whole", "text")]
    customer = best([field for field in people if field.says("customer") and not key.fixes(field) < 1], "customer")
    dates = [field for field in sample.fields if field.kind in ("day", "moment") and field.filled]
    dates = sorted((field for field in dates if not key.fixes(field.by_day()) < 0.9), key=lambda field: -field.filled)
    time = best(dates, "time", least=0)
    when = _readable(time, sample.options.date_format) if time else {}
    return ({"customer": customer.name} if customer else {}) | when


def _readable(time: Field, given: tuple[str, ...]) -> Keywords:
    """The time and its form, unless the sample leaves open whether the day or the month comes first."""
    if given or time.share(r"^\d{4}[-/.]\d\d?[-/.]\d\d?") == 1:
        return {"time": time.name}
    year = "%Y" if time.share(r"^\d+\D\d+\D\d{4}") else "%y"
    days = [mark.join([*order, year]) for mark in "/.-" for order in permutations(["%d", "%m"])]
    forms = [day + clock for day in days for clock in _CLOCKS if not day.startswith("%m.")]
    fitting = [form for form in forms if not pc.strptime(time.texts, form, "s", error_is_null=True).null_count]
    return {"time": time.name, "date_format": fitting[0]} if len(fitting) == 1 else {}


# ----------------------------------------------------------------------------------------------------------------------
# Guesses at a table with a row for each item sold: which column is the transaction, and which the item.

_SHAPE = "a row for each item sold"
_MOST_KEYS = 8
_MOST_ITEMS = 12
_TOO_FEW = 3  # rows, in which nothing needs to repeat
_ENOUGH = 30  # rows, in which an item comes again
_FILLED = 0.8


def line_guesses(sample: Sample, context: bool) -> Iterator[Guess]:
    """The best guess for each way to part the rows into transactions."""
    keys = [(key, 3.0)] if (key := sample.named("transaction")) else _keys(sample)
    found = [
        (points + more, key, item)
        for key, points in keys
        for item, more in items_within(key, sample, points >= 2.5 or key.says("transaction") >= 2.5)
    ]
    kept: list[tuple[Field, Field]] = []
    for points, key, item in sorted(found, key=lambda each: -each[0]):
        # A day or a customer is made of transactions, and a category of items: neither is a rival.
        if not any(better.within(key) and not finer.fixes(item) < 0.9 for better, finer in kept):
            kept.append((key, item))
            keywords = {"transaction": key.names, "item": item.name, "item_separator": item_separator(item)}
            yield Guess(_SHAPE, keywords | other_roles(sample, key, item, context), points)


def what_ids_lack(sample: Sample) -> list[str]:
    """Why the column that is named like a transaction's id is none."""
    key = best(sample.free, "transaction", least=2.5)
    if key and key.filled < _FILLED:
        return [f"{key.name} is blank in {1 - key.filled:.0%} of them, as under merged cells. Put it on every line."]
    return [f"{key.name} never repeats, so each basket would have one item."] if key and not key.repeats else []


def _keys(sample: Sample) -> list[tuple[Field, float]]:
    """What could be a transaction's id, with its points."""
    fields = [field for field in sample.free if field.filled >= _FILLED and field.kind not in ("amount", "empty")]
    keys = [(field, points) for field in fields if (points := _as_key(field, sample))]
    keys = [(_told_apart(key, fields) if key.says("transaction") >= 2.5 else key, points) for key, points in keys]
    if date := best([field for field in fields if field.kind in ("day", "moment")], "time", least=0):
        keys += [*_visits(date, fields, keys), *_moments(date, fields)]
    return sorted(keys, key=lambda each: (-each[1], -each[0].distinct))[:_MOST_KEYS]


def _visits(date: Field, fields: Sequence[Field], keys: Sequence[tuple[Field, float]]) -> list[tuple[Field, float]]:
    """A customer's day, or better the id that goes with it."""
    customer = best([field for field in fields if not field.is_time], "customer")
    person = customer or next((key for key, points in keys if points < 1 and not key.is_time), None)
    if not person or person.within(date):
        return []
    if not (visits := next((pair for when in (date, date.by_day()) if (pair := person.paired(when)).repeats), None)):
        return []
    ids = [key for key, _ in keys if key.repeats and key.is_code and not key.is_time and key.within(visits)]
    ids = [key for key in ids if key.filled >= visits.filled and key.distinct >= visits.distinct]
    return [(max(ids, key=lambda key: key.filled, default=visits), 3 + visits.in_runs / 2 if customer else 1.5)]


def _moments(date: Field, fields: Sequence[Field]) -> list[tuple[Field, float]]:
    """The lines that one till rang up at the same time."""
    clock = next((field for field in fields if field.kind == "clock"), None)
    if not clock or not (moments := date.paired(clock)).in_runs:
        return []
    places = [field for field in fields if field.says("place") and moments.fixes(field) < 1]
    return [(reduce(Field.paired, places, moments), 1.2)]


def _as_key(field: Field, sample: Sample) -> float:
    named = field.says("transaction")
    if field.kind == "clock" or (field.is_row_number and sample.size > _TOO_FEW):
        return 0
    if named >= 2.5 and not field.is_time:
        return named + 2 * field.in_runs - (not field.is_code and field.distinct < 5) - (not field.repeats)
    if not field.repeats or field.distinct < 2 or field.is_flag or field.says("item") > 2:
        return 0
    if field.says("customer"):
        return 1.5 + field.in_runs / 2
    if field.is_number and any(map(field.says, ("quantity", "price", "utility", "aside"))):
        return 0
    if sample.size > _ENOUGH and (field.distinct**2 < sample.size or field.counts.max() > sample.size / 4):
        return 0  # a few kinds of rows
    if field.in_runs:
        return named + {"day": 0.2, "moment": 1}.get(field.kind, 2 if field.is_code else 0.5)
    # Scattered repeats are what any column of numbers has. They count if the table has little else.
    scattered = field.is_code and not field.is_time and field.distinct >= 20 and (named or len(sample.fields) <= 7)
    return named + 0.5 if scattered else 0


def _told_apart(key: Field, fields: Sequence[Field]) -> Field:
    """The id with its shop or its day, where each of these has its own numbers."""
    dates = [field.by_day() for field in fields if field.kind in ("day", "moment")]
    undated = [] if key.runs <= 1.05 * key.distinct or any(map(key.within, dates)) else dates[:1]
    for other in (*(field for field in fields if field.says("place")), *undated):
        if not key.within(other) and (pair := key.paired(other)).repeats:
            key = pair
    return key


def items_within(key: Field, sample: Sample, sure: bool) -> list[tuple[Field, float]]:
    """What could be the item in these transactions, with its points, the best first."""
    if item := sample.named("item"):
        return [(item, 3.0)] if "transaction" in sample.options.columns or _fits(key, item, sample, sure) else []
    fields = [field for field in sample.free if field.name not in key.names and _could_be_item(field, sample)]
    fields = sorted(fields, key=lambda field: -field.says("item"))[:_MOST_ITEMS]
    fields = [field for field in fields if _fits(key, field, sample, sure)]
    # An id is better than a name, unless the shop leaves it blank for some products.
    named = [field for field in fields if field.says("item") >= 2]
    fullest = max((field.filled for field in named or fields), default=0)
    fields.sort(key=lambda field: (field.filled < fullest, -field.says("item"), not field.is_code, -field.distinct))
    fields = [field for field in fields if field in (named or fields)]
    return [(field, _as_item(field) - rank / 100 - (field.filled < fullest)) for rank, field in enumerate(fields)]


def _as_item(field: Field) -> float:
    return 1 + (field.says("item") or (field.kind == "text"))


def _could_be_item(field: Field, sample: Sample) -> bool:
    named = field.says("item")
    if field.name not in sample.rows.columns:  # a joined column
        return False
    if field.is_time or field.kind in ("amount", "empty") or field.filled < 0.5:
        return False
    if field.is_number and any(field.says(role) >= 2 for role in ("quantity", "price", "utility")):
        return False
    if not field.repeats and field.is_code and sample.size > (_ENOUGH if named else _TOO_FEW) and field.in_order:
        return False  # the id of the line
    if named >= 2:
        return True
    if field.is_flag or field.is_count or (not field.repeats and sample.size > _ENOUGH):
        return False
    unnamed = sample.options.no_header or field.says("id") or len(sample.fields) == 2
    return not any(map(field.says, ("customer", "place", "transaction"))) and bool(field.kind == "text" or unnamed)


def _fits(key: Field, item: Field, sample: Sample, sure: bool) -> bool:
    """Whether the lines of a transaction have several items, and seldom one twice."""
    named = sure and (item.says("item") >= 2 or "item" in sample.options.columns)
    if not key.distinct or not item.distinct:  # they are in another table
        return True
    if not key.repeats:  # the first rows of lines that are sorted by item can't show more
        by_item = not sample.whole and item.in_runs
        given = not key.names or "transaction" in sample.options.columns
        return named and (given or by_item or sample.size <= _TOO_FEW)
    if sample.size > _ENOUGH:
        unique, few = item.distinct > 0.95 * sample.size, item.distinct < 5
        if (unique and not (sure and item.says("item") == 3)) or (few and not (item.says("item") or key.in_runs)):
            return False
    if key.is_numbered_by(item) and (item.says("item") < 3 or _has_other_item(sample, key, item)):
        return False
    pairs = key.paired(item)
    different = (pairs.distinct - key.distinct) / max(int(pairs.counts.sum()) - key.distinct, 1)
    return different >= (0.1 if named else 0.6 if sure or key.in_runs else 0.9)


def _has_other_item(sample: Sample, key: Field, item: Field) -> bool:
    others = [field for field in sample.free if field is not item and field.says("item") >= 2 and not field.is_count]
    return any(field.kind != "amount" and key.fixes(field) < 1 and not item.within(field) for field in others)


# ----------------------------------------------------------------------------------------------------------------------
# Guesses at a table with a row for each transaction.

_MOST_LEVELS = 50  # of an attribute
_PACKED = r"(?i)\b(quantity|qty)\W?[:=]\W{0,2}\d"  # as in "name:Tea|quantity:2"


def row_guesses(sample: Sample, context: bool) -> Iterator[Guess]:
    fields = [field for field in sample.free if field.name]
    guesses = [*_in_lists(sample), *_joined(sample)]
    if fields and "item" not in sample.options.columns:
        guesses += [*_onehot(sample, fields), *_across(sample, fields), *_attributes(sample, fields)]
    more = who_and_when(sample, Field.of("", to_arrow(np.arange(sample.size)))) if context and guesses else {}
    for guess in guesses:
        yield guess if guess.keywords.get("format") == "baskets" else replace(guess, keywords=guess.keywords | more)


def _id(sample: Sample) -> Keywords:
    unique = [field for field in sample.free if field.filled == 1 and not field.repeats and field.name]
    key = best([field for field in unique if field.is_code and field.kind in ("whole", "text")], "transaction")
    key = key or (best(unique, "id") if sample.wrapped else None)  # without one, all orders would be one
    return {"transaction": key.name} if key else {}


def _rest(sample: Sample, items: Iterable[Field]) -> Keywords:
    """What to do with the columns that hold no items."""
    key = _id(sample)
    taken = set(items)
    others = [field.name for field in sample.free if field not in taken and field.name not in ("", *key.values())]
    binary = [name for name, cells in sample.rows.columns.items() if "binary" in str(cells.type)]
    return key | {"ignore": tuple(name for name in sample.rows.columns if name in others or name in binary)}


def _unvalued(sample: Sample) -> Keywords:
    """A row's numbers are about its whole transaction, and say nothing of what each item is worth."""
    return {"no_values": any(field.is_number and field.name not in _id(sample).values() for field in sample.free)}


def _in_lists(sample: Sample) -> Iterator[Guess]:
    """Each set of lists that are in step is a table of lines, whose transactions are the rows."""
    in_step: dict[tuple, list[str]] = {}
    for name in sample.lists:
        in_step.setdefault(tuple(sample.rows.columns[name].value_lengths().to_pylist()), []).append(name)
    named = {role: names for role, names in sample.options.columns.items() if role != "transaction"}
    for names in in_step.values():
        if "item" in named and sample.spelled(named["item"][0]) not in names:
            continue
        rows = from_lists(sample.rows.without(set(sample.rows.columns) - set(names)), names[0])
        rows = replace(rows, untyped=frozenset())  # so that blank members stay, in step with the key
        lines = Sample.of_rows(rows, replace(sample.options, columns=named), sample.whole)
        key = replace(Field.of("", to_arrow(rows.positions)), names=())
        alone = [(field, POSSIBLE) for field in lines.fields if len(names) == 1 and field.distinct]
        for item, points in (items_within(key, lines, sure=True) or alone)[:1]:
            roles = other_roles(lines, key, item, context=False)
            valued = any(map(roles.get, (*VALUE_ROLES, "no_values"))) or not named.keys().isdisjoint(VALUE_ROLES)
            keywords = _id(sample) | {"item": item.name} | roles | ({} if valued else _unvalued(sample))
            yield Guess("a list of items in each row", keywords, LIKELY + points)


def _joined(sample: Sample) -> Iterator[Guess]:
    for field in [item] if (item := sample.named("item")) else sample.free:
        alone = len(sample.free) <= 2
        plural = field.says("item") >= 2 and field.name.rstrip(")").casefold().endswith(("s", "list", "basket"))
        expected = plural or len(sample.fields) == 1
        if field.filled < 0.5 or not (separator := sample.options.item_separator or item_separator(field, expected)):
            continue
        keywords = _id(sample) | {"item": field.name, "item_separator": separator}
        keywords |= {"quantity": field.name} if has_counts(field, separator) else _unvalued(sample)
        points = POSSIBLE + 1 + max(field.says("item"), 2 * alone) + ("transaction" in keywords)
        if separator == " " and sample.options.no_header and len(sample.fields) == 1:
            yield Guess("a basket on each line", {"format": "baskets", "separator": separator}, points)
        else:
            yield Guess("several items in a cell", keywords, points, _packed([field]))


def _packed(fields: Sequence[Field]) -> str | None:
    """The objection to cells that hold whole lines, whose every quantity would make another item."""
    name = next((field.name for field in fields if field.share(_PACKED) > 0.5), None)
    return name and f"{name} packs several fields of a line into one cell. Export a row for each item."


def _onehot(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    fields = [field for field in fields if not _is_about_row(field, sample)]
    marks = [field for field in fields if field.is_flag]
    counts = [field for field in fields if not field.is_flag and _is_sparse(field)]
    booleans = sum(field.share("(?i)^(true|false)$") == 1 for field in marks) > len(fields) / 2
    if booleans:  # a table doesn't mix them with quantities
        counts = []
    elif len(counts) > len(marks) / 4:  # then an item can be in all transactions
        counts += [field for field in fields if field.is_count and not field.says("utility")]
    else:
        counts = [field for field in counts if field.kind == "whole" and not field.says("utility")]
    items = {*marks, *counts}
    others = [field for field in fields if field not in items and (field.repeats or field.is_number)]
    if len(items) < 2 or len(others) > len(items) / (2 if booleans else 5):
        return
    if sample.options.no_header and len(marks) < len(fields):
        return
    worded = any(field.kind == "text" and field.share("(?i)^(y|n|yes|no)$") for field in marks)
    points = POSSIBLE + 0.5 if others and worded else LIKELY + 1 + 3 * (len(items) >= 5 and not others)
    yield Guess("a column for each item", {"format": "onehot"} | _rest(sample, items), points)


def _is_sparse(field: Field) -> bool:
    """Whether it could hold quantities of one item, which many transactions lack."""
    return field.is_number and not (field.numbers < 0).any() and bool((field.numbers > 0).mean() <= 0.8)


def _is_about_row(field: Field, sample: Sample) -> bool:
    """Whether it says which transaction this is, and not what is in it."""
    if field.is_time or field.is_row_number or field.says("transaction") >= 2.5 or field.says("customer") >= 3:
        return not field.is_flag or field.name not in sample.rows.columns
    return not field.repeats and sample.size > 3 and field.filled == 1 and (field.is_code or sample.size > 20)


def _across(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each cell names an item."""
    headless = sample.options.no_header
    cells = [field for field in fields if not field.is_time and field.kind != "amount" and not field.is_flag]
    if any(field.kind == "text" for field in cells):
        cells = [field for field in cells if field.kind == "text"]
    if len(cells) > 2 and cells[0].is_code and (_is_about_row(cells[0], sample) or _counts(cells[0], cells[1:])):
        del cells[0]
    numbered = [] if headless else series([field for field in cells if field.says("item") or not field.says("id")])
    if len(numbered) <= len(cells) / 2 and not any(field.says("item") for field in numbered):
        numbered = []
    if not (items := numbered or cells):
        return
    ragged = is_ragged(items)
    one_each = len(items) > 2 and all(field.distinct == 1 for field in items) and items[-1].filled < 1
    # Two columns of a table can share their values too, such as the towns that a flight joins.
    signs = share_items(items) + ragged + bool(headless or numbered)
    has_ids = not ragged and any(field.in_runs and field.distinct**2 > sample.size > 30 for field in items)
    if (signs < 2 and not one_each) or has_ids:
        return
    points = PLAIN + 1.5 if ragged or numbered else LIKELY + 1
    wide = Guess("items across each row", {"format": "wide"} | _rest(sample, items), points, _packed(items))
    if len(header := short_header(sample)) > 1:
        ignored = tuple(name for at, name in enumerate(header, 1) if str(at) in wide.keywords["ignore"])
        yield replace(wide, keywords={"format": "wide", "no_header": False, "ignore": ignored})
    elif header:
        yield replace(wide, objection=f"its first line, {header[0]}, is a header above baskets. Put '# ' before it.")
    elif headless and len(items) == len(fields) and sample.rows.separator:
        yield Guess("a basket on each line", {"format": "baskets"}, points)
    else:
        yield wide


def _counts(field: Field, others: Sequence[Field]) -> bool:
    return bool((field.numbers == np.sum([other.there for other in others], axis=0)).mean() > 0.9)


def _attributes(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each column takes a few values. Measurements would have to be put in bins first."""
    few = [field for field in fields if field.repeats and not _is_about_row(field, sample) and field.kind != "amount"]
    items = [field for field in few if field.distinct <= (20 if field.is_number else _MOST_LEVELS)]
    sold = any(field.says("item") >= 3 or field.says("transaction") >= 3 for field in fields if field.repeats)
    if len(items) >= max(2, len(fields) / 2) and not sold:
        points = POSSIBLE + 1 + (len(items) >= max(0.8 * len(fields), 3))
        yield Guess("attributes in its columns", {"format": "attributes"} | _rest(sample, items), points)

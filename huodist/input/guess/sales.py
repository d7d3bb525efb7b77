"""Guesses at a table with a row for each item sold: which column is the transaction, and which the item."""

from collections.abc import Iterator, Sequence
from functools import reduce

from huodist.input.guess.evidence import Field, best
from huodist.input.guess.guesses import Guess
from huodist.input.guess.item_cells import item_separator
from huodist.input.guess.roles import other_roles
from huodist.input.guess.sample import Sample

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

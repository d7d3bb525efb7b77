"""Guesses at a table with a row for each transaction."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from huodist.input.guess.cells import is_ragged, item_separator, share_items
from huodist.input.guess.evidence import Field, best
from huodist.input.guess.guesses import LIKELY, PLAIN, POSSIBLE, Guess, Keywords
from huodist.input.guess.roles import other_roles, who_and_when
from huodist.input.guess.sales import items_within
from huodist.input.guess.sample import Sample
from huodist.input.guess.vocabulary import is_known
from huodist.input.lines.shapes import from_lists
from huodist.input.parse.cells import strings
from huodist.model.arrays import to_arrow

_MOST_LEVELS = 50  # of an attribute


def has_header(sample: Sample) -> bool:
    """Whether the first row names the columns, and is no row like the others."""
    fields = [field for field in sample.fields if field.name]
    names = [field.name for field in fields]
    if sum(map(is_known, names)) >= min(2, len(names)) or names == [str(number) for number in range(len(names))]:
        return True
    typed = [field for field in fields if field.is_time or (field.is_number and not field.is_flag)]
    if typed:
        return sum(Field.of("", strings([field.name])).kind == "text" for field in typed) > len(typed) / 2
    if all(field.is_flag for field in fields):
        return not set(names) <= {text for field in fields for text in field.texts.to_pylist()}
    cells = {text for field in fields for text in field.texts[:2000].to_pylist()}
    if sum(name in cells for name in names) >= len(names) / 3:
        return all(field.texts.to_pylist() == [field.name] for field in fields)
    return bool(_numbered(fields)) or any(map(is_known, names)) or not (is_ragged(fields) or len(fields) == 1)


def row_guesses(sample: Sample, context: bool) -> Iterator[Guess]:
    fields = [field for field in sample.free if field.name]
    guesses = [*_in_lists(sample), *_joined(sample)]
    if fields and "item" not in sample.options.columns:
        guesses += [*_onehot(sample, fields), *_across(sample, fields), *_attributes(sample, fields)]
    each_row = Field.of("", to_arrow(np.arange(sample.size)))
    for guess in guesses:
        more = who_and_when(sample, each_row) if context and guess.keywords.get("format") != "baskets" else {}
        yield replace(guess, keywords=guess.keywords | more)


def _id(sample: Sample) -> Keywords:
    unique = [field for field in sample.free if field.filled == 1 and not field.repeats and field.name]
    key = best([field for field in unique if field.is_code and field.kind in ("whole", "text")], "transaction")
    return {"transaction": key.name} if key else {}


def _rest(sample: Sample, items: Sequence[Field]) -> Keywords:
    """What to do with the columns that hold no items."""
    key = _id(sample)
    others = [field.name for field in sample.free if field not in items and field.name not in ("", *key.values())]
    return key | {"ignore": tuple(others)}


def _in_lists(sample: Sample) -> Iterator[Guess]:
    """Each set of lists that are in step is a table of lines, whose transactions are the rows."""
    in_step: dict[bytes, list[str]] = {}
    for name in sample.lists:
        in_step.setdefault(str(sample.rows.columns[name].value_lengths().to_pylist()).encode(), []).append(name)
    for names in in_step.values():
        rows = from_lists(sample.rows.without(set(sample.rows.columns) - set(names)), names[0])
        lines = Sample.of_rows(rows, replace(sample.options, columns=_about_lines(sample)), sample.whole)
        key = replace(Field.of("", to_arrow(rows.positions)), names=())
        plain = [(lines.fields[0], POSSIBLE)] if len(names) == 1 else []
        for item, points in (items_within(key, lines, sure=True) or plain)[:1]:
            keywords = {"no_values": any(field.is_number for field in sample.free)}
            if any((roles := other_roles(lines, key, item, context=False)).get(role) for role in _VALUED):
                keywords = {}
            yield Guess("a list of items in each row", _id(sample) | {"item": item.name} | roles | keywords, 4 + points)


_VALUED = ("utility", "quantity", "price")


def _about_lines(sample: Sample) -> dict[str, tuple[str, ...]]:
    return {role: names for role, names in sample.options.columns.items() if role != "transaction"}


def _joined(sample: Sample) -> Iterator[Guess]:
    for field in [item] if (item := sample.named("item")) else sample.free:
        if field.filled >= 0.5 and (separator := sample.options.item_separator or item_separator(field)):
            key = _id(sample)
            numbers = [other for other in sample.free if other.is_number and other.name not in key.values()]
            keywords = key | {"item": field.name, "item_separator": separator, "no_values": bool(numbers)}
            named = max(field.says("item"), 2 * (len(sample.free) <= 2))
            yield Guess("several items in a cell", keywords, POSSIBLE + 1 + named + bool(key))


def _onehot(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    marks = [field for field in fields if field.is_flag and not _is_about_row(field, sample)]
    counts = [field for field in fields if field not in marks and _is_sparse(field)]
    items = [*marks, *counts]
    others = [field for field in fields if field not in items and not _is_about_row(field, sample)]
    if len(items) >= 2 and len(others) <= len(items) / 5 and not sample.options.no_header:
        worded = any(field.kind == "text" and field.share("(?i)^(y|n|yes|no)$") for field in marks)
        points = POSSIBLE + 0.5 if others and worded else LIKELY + 1 + (len(items) >= 5 and not others) * 3
        yield Guess("a column for each item", {"format": "onehot"} | _rest(sample, items), points)


def _is_sparse(field: Field) -> bool:
    """Whether it could hold quantities of one item, which many transactions lack."""
    return field.is_number and not (field.numbers < 0).any() and bool((field.numbers > 0).mean() <= 0.8)


def _is_about_row(field: Field, sample: Sample) -> bool:
    """Whether it says which transaction this is, and not what is in it."""
    if field.is_time or field.is_row_number or field.says("transaction") >= 2.5 or field.says("customer") >= 3:
        return not field.is_flag
    return not field.repeats and sample.size > 3 and field.filled == 1 and (field.is_code or sample.size > 20)


def _numbered(fields: Sequence[Field]) -> list[Field]:
    """The longest series of columns such as Item 1, Item 2."""
    stems = [re.sub(r"[\W_]*\d+[\W_]*", "", field.name.casefold()) for field in fields]
    stem, count = Counter(stems).most_common(1)[0] if stems else ("", 0)
    return [field for field, own in zip(fields, stems, strict=True) if own == stem and count > 1]


def _across(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each cell names an item."""
    headless = sample.options.no_header
    cells = [field for field in fields if not field.is_time and field.kind != "amount" and not field.is_flag]
    if any(field.kind == "text" for field in cells):
        cells = [field for field in cells if field.kind == "text"]
    if len(cells) > 2 and cells[0].is_code and _is_about_row(cells[0], sample):
        del cells[0]
    series = [] if headless else _numbered([field for field in cells if field.says("item") or not field.says("id")])
    items = series if series and (len(series) > len(cells) / 2 or series[0].says("item")) else cells
    if not items:
        return
    ragged = is_ragged(items)
    one_each = len(items) > 2 and all(field.distinct == 1 for field in items) and any(f.filled < 1 for f in items)
    if not (share_items(items) or one_each or (ragged and (headless or items is series))):
        return
    if not (headless or one_each or items is series or ragged):  # such as the towns that a flight joins
        return
    points = PLAIN + 1.5 if ragged or items is series else LIKELY + 1
    if headless and len(items) == len(fields) and sample.rows.separator:
        yield Guess("a basket on each line", {"format": "baskets"}, points)
    else:
        yield Guess("items across each row", {"format": "wide"} | _rest(sample, items), points)


def _attributes(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each column takes a few values. Measurements would have to be put in bins first."""
    few = [field for field in fields if field.repeats and not _is_about_row(field, sample) and field.kind != "amount"]
    items = [field for field in few if field.distinct <= (20 if field.is_number else _MOST_LEVELS)]
    sold = any(field.says("item") >= 3 or field.says("transaction") >= 3 for field in fields if field.repeats)
    if len(items) >= max(2, len(fields) / 2) and not sold:
        points = POSSIBLE + 1 + (len(items) >= 0.8 * len(fields))
        yield Guess("attributes in its columns", {"format": "attributes"} | _rest(sample, items), points)

"""Guesses at a table with a row for each transaction."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from huodist.input.guess.evidence import Field, best
from huodist.input.guess.first_row import series, short_header
from huodist.input.guess.guesses import LIKELY, PLAIN, POSSIBLE, Guess, Keywords
from huodist.input.guess.item_cells import has_counts, is_ragged, item_separator, share_items
from huodist.input.guess.roles import other_roles, who_and_when
from huodist.input.guess.sales import items_within
from huodist.input.guess.sample import Sample
from huodist.input.lines.shapes import from_lists
from huodist.input.plan.options import VALUE_ROLES
from huodist.model.arrays import to_arrow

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

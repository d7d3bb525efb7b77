"""What must be true of a table with a row for each transaction, and of a header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.cells.arrow import strings
from huodist.input.guess.evidence import PROBABLY, SURELY, Field, Sample, best, is_known
from huodist.input.guess.lines import (
    MOST_CELLS,
    Guess,
    about_basket,
    about_item,
    item_separator,
    items_in,
)
from huodist.input.guess.values import values_of
from huodist.input.lines.shapes import COUNT_FIRST, COUNT_LAST, from_lists
from huodist.input.options import VALUE_ROLES
from huodist.model.arrays import to_arrow
from huodist.model.options import Keywords

# ----------------------------------------------------------------------------------------------------------------------
# The shapes, each of which is told by its cells.

BASKETS, ATTRIBUTES = "a basket on each line", "attributes in its columns"
VALUED_ITEM = r"[^\d\s][:=]\W{0,2}\d+(?:[:|]|$)"  # as in tea=2, qty:2 or jam:3:1
_MOST_LEVELS = 50  # of an attribute


def row_guesses(sample: Sample) -> list[Guess]:
    """The guesses of the first shape that fits. The shapes come in the order of how plainly cells show them."""
    fields = [field for field in sample.free if field.name and not sample.is_joined(field)]
    guesses = list(_in_lists(sample))
    spread = bool(fields) and not sample.named("item") and sample.options.format is None
    if spread and not guesses:
        guesses = list(_onehot(sample, fields)) or list(_across(sample, fields))
    guesses = guesses or _joined(sample)
    if spread and all(guess.doubt for guess in guesses):
        guesses += _attributes(sample, fields)
    about = about_basket(sample, Field.of("", to_arrow(np.arange(sample.size)))) if guesses else {}
    for at, guess in enumerate(guesses):
        if "format" not in guess.keywords:
            guesses[at] = replace(guess, keywords=about | guess.keywords)
        elif ignored := guess.keywords.get("ignore"):  # a column that holds items has no other role
            guesses[at] = replace(guess, keywords={k: v for k, v in about.items() if v in ignored} | guess.keywords)
    return guesses


def _id(sample: Sample) -> Keywords:
    unique = [field for field in sample.free if field.filled == 1 and not field.repeats and field.name]
    key = best([field for field in unique if field.is_code and field.kind in ("whole", "text")], "transaction")
    key = key or (best(unique, "id") if sample.wrapped else None)  # without one, all orders would be one
    return {"transaction": key.names} if key else {}


def _rest(sample: Sample, items: Iterable[Field]) -> Keywords:
    """What to do with the columns that hold no items."""
    key, taken = _id(sample), set(items)
    others = {field.name for field in sample.free if field not in taken} - {"", *key.get("transaction", ())}
    others |= {name for name, cells in sample.rows.columns.items() if "binary" in str(cells.type)}
    return key | {"ignore": tuple(name for name in sample.rows.columns if name in others)}


def _unvalued(sample: Sample) -> Keywords:
    """A row's numbers are about its whole transaction, and say nothing of what each item is worth."""
    return {"no_values": any(field.is_number and field.names not in _id(sample).values() for field in sample.free)}


def _in_lists(sample: Sample) -> Iterator[Guess]:
    """Each set of lists that are in step is a table of lines, whose transactions are the rows."""
    in_step: dict[bytes, list[str]] = {}
    for name in sample.lists:
        in_step.setdefault(Field.of("", sample.rows.columns[name].value_lengths()).numbers.tobytes(), []).append(name)
    named = {role: names for role, names in sample.options.columns.items() if role != "transaction"}
    given, found = sample.named("item"), []
    for names in in_step.values():
        if given and given.name not in names:
            continue
        rows = from_lists(sample.rows.without(set(sample.rows.columns) - set(names)), names[0])
        rows = replace(rows, untyped=frozenset())  # so that blank members stay, in step with the key
        lines = Sample.of_rows(rows, replace(sample.options, columns=named), sample.whole)
        lines = replace(lines, assumed={role: name for role, name in sample.assumed.items() if name in names})
        key = Field.of("transaction", to_arrow(rows.positions))
        alone = [(field, "") for field in lines.fields if field.name == names[0] and field.distinct]
        found += [(lines, key, *choice) for choice in (alone if len(names) == 1 else items_in(key, lines))]
    surest = max((item.says("item") for _, _, item, _ in found), default=0)
    for lines, key, item, item_doubt in (each for each in found if each[2].says("item") == surest):
        by_name = not lines.assumed.keys().isdisjoint(VALUE_ROLES)  # a list is never an order's total
        for values, doubt in [({}, "")] if by_name else values_of(lines, key, item):
            valued = by_name or any(map(values.get, (*VALUE_ROLES, "no_values"))) or named.keys() & VALUE_ROLES
            keywords = _id(sample) | {"item": item.name} | about_item(lines, key, item)
            yield Guess(
                "a list of items in each row", keywords | (values if valued else _unvalued(sample)), item_doubt or doubt
            )


def _joined(sample: Sample) -> list[Guess]:
    """Cells that hold several items. A column that is named like items comes before any other."""
    guesses: dict[int, list[Guess]] = {}
    for field in [item] if (item := sample.named("item")) else sample.free:
        rank = SURELY if item else field.says("item")
        plural = rank >= PROBABLY and field.name.rstrip(")").casefold().endswith(("s", "list", "basket"))
        expected = plural or len(sample.fields) == 1
        if field.filled < 0.5 or not (separator := sample.options.item_separator or item_separator(field, expected)):
            continue
        if separator == " " and sample.options.no_header and len(sample.fields) == 1:
            return [Guess(BASKETS, {"format": "baskets", "separator": separator})]
        parts = Field.of("", pc.split_pattern(field.texts[:MOST_CELLS], separator).values)
        counted = parts.share(f"{COUNT_FIRST}|{COUNT_LAST}") > 0.02  # as in "2 x Tea, Mug"
        keywords = _id(sample) | {"item": field.name, "item_separator": separator}
        keywords |= {"quantity": field.name} if counted else _unvalued(sample)
        plain = rank or len(sample.free) <= 2 or "transaction" in keywords
        doubt = "" if plain else f"No column is plainly the items, and {field.name} may be none."
        guesses.setdefault(rank, []).append(Guess("several items in a cell", keywords, doubt))
    return guesses[max(guesses)] if guesses else []


def _onehot(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Nearly all columns are true or false, or quantities with many zeros."""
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
    answers = others and any(field.kind == "text" and field.share("(?i)^(y|n|yes|no)$") for field in marks)
    doubt = "A no could be an answer that counts, or an item that is absent." if answers else ""
    if sum(field.kind == "amount" for field in items) > len(items) / 2:
        doubt = "The numbers could be what each item is worth, or measurements."
    yield Guess("a column for each item", {"format": "onehot"} | _rest(sample, items), doubt)


def _is_sparse(field: Field) -> bool:
    """Whether it could hold quantities of one item, which many transactions lack."""
    return field.is_number and not (field.numbers < 0).any() and bool((field.numbers > 0).mean() <= 0.8)


def _is_about_row(field: Field, sample: Sample) -> bool:
    """Whether it says which transaction this is, and not what is in it."""
    if (
        field.is_time
        or field.is_row_number
        or field.says("transaction") >= PROBABLY
        or field.says("customer") == SURELY
    ):
        return not field.is_flag
    return not field.repeats and sample.size > 3 and field.filled == 1 and (field.is_code or sample.size > 20)


def _across(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each cell names an item. Cells of different kinds in fixed places are a table, and no baskets."""
    headless = sample.options.no_header
    cells = [field for field in fields if not field.is_time and field.kind != "amount" and not field.is_flag]
    cells = [field for field in cells if field.kind == "text"] or cells
    if len(cells) > 2 and cells[0].is_code and (_is_about_row(cells[0], sample) or _counts(cells[0], cells[1:])):
        del cells[0]
    numbered = [] if headless else _series([field for field in cells if field.says("item") or not field.says("id")])
    if len(numbered) <= len(cells) / 2 and not any(field.says("item") for field in numbered):
        numbered = []
    if not (items := numbered or cells):
        return
    ragged, shared = _is_ragged(items), _share_items(items)
    one_each = len(items) > 2 and all(field.distinct == 1 for field in items) and items[-1].filled < 1
    # Two columns of a table can share their values too, such as the towns that a flight joins.
    if shared + ragged + bool(headless or numbered) < 2 and not one_each:
        return
    sizes = [field.distinct for field in items]
    has_ids = any(field.in_runs and field.distinct**2 > sample.size > 30 for field in items)
    if not (ragged or numbered or one_each) and (has_ids or max(sizes) > 4 * min(sizes)):
        return
    fixed = not (ragged or numbered) and all(field.is_number for field in items)
    doubt = "Rows of equally many numbers can be baskets, or a table without a header." * fixed
    wide = Guess("items across each row", {"format": "wide"} | _rest(sample, items), doubt)
    if len(header := _short_header(sample)) > 1:
        ignored = tuple(name for at, name in enumerate(header, 1) if str(at) in wide.keywords["ignore"])
        yield replace(wide, keywords={"format": "wide", "no_header": False, "ignore": ignored})
    elif header:
        yield replace(wide, objection=f"its first line, {header[0]}, is a header above baskets. Put '# ' before it.")
    elif headless and len(items) == len(fields) and sample.rows.separator:
        yield Guess(BASKETS, {"format": "baskets"}, doubt)
    else:
        yield wide


def _counts(field: Field, others: Sequence[Field]) -> bool:
    """Whether it says how many of the others are filled."""
    return bool((field.numbers == np.sum([other.there for other in others], axis=0)).mean() > 0.9)


def _attributes(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each column takes a few values. Any table can be read so, and a table of sales shouldn't be."""
    few = [field for field in fields if field.repeats and not _is_about_row(field, sample) and field.kind != "amount"]
    items = [field for field in few if field.distinct <= (20 if field.is_number else _MOST_LEVELS)]
    sold = any(SURELY in (field.says("item"), field.says("transaction")) for field in fields if field.repeats)
    if len(items) >= max(2, len(fields) / 2) and not sold:
        plain = len(items) >= max(0.8 * len(fields), 3) and not any(field.is_time for field in fields)
        plain = plain and not any(field.says(role) >= PROBABLY for field in fields for role in VALUE_ROLES)
        doubt = "" if plain else "No column is plainly a transaction's id, and only some are attributes."
        yield Guess(ATTRIBUTES, {"format": "attributes"} | _rest(sample, items), doubt)


def _share_items(fields: Sequence[Field]) -> bool:
    """Whether the columns draw on one list of items, and a row seldom has one twice."""
    if len(fields) < 2:
        return False
    cells = [field.texts.take(to_arrow(field.codes[:MOST_CELLS], field.there[:MOST_CELLS])) for field in fields]
    pooled = Field.of("", pa.concat_arrays(cells))
    codes = pooled.codes.reshape(len(fields), -1)
    ordered = np.sort(codes, axis=0)
    twice = ((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0)).sum() / max(pooled.counts.sum(), 1)
    columns = np.zeros(pooled.distinct, np.int64)  # that each item is in
    for column in codes:
        columns[column[column >= 0]] += 1  # once for an index that repeats
    again = pooled.counts > 1
    least = 0.3 if twice <= 0.01 else 0.6
    return bool(twice <= 0.15 and pooled.counts[columns > 1].sum() >= least * pooled.counts[again].sum() > 0)


def _is_ragged(fields: Sequence[Field]) -> bool:
    """Whether rows are filled from the left, and end at different places."""
    there = np.array([field.there for field in fields])
    gaps = (there[1:] & ~there[:-1]).any(axis=0)
    return bool(len(fields) > 1 and gaps.mean() <= 0.05 and there[-1].mean() <= 0.8)


# ----------------------------------------------------------------------------------------------------------------------
# Whether the first row of a text file or a sheet is a header.

_ENOUGH = 500  # columns


def has_header(sample: Sample) -> bool:
    """Whether the row that was taken for the header is unlike those below it."""
    fields = [field for field in sample.fields[:_ENOUGH] if field.name]
    names = [field.name for field in fields]
    if sum(map(is_known, names)) >= min(2, len(names)) or names == [str(number) for number in range(len(names))]:
        return True
    if any(re.search(VALUED_ITEM, name) for name in names) and _is_ragged(fields):
        return False
    if typed := [field for field in fields if field.is_time or (field.is_number and not field.is_flag)]:
        return sum(Field.of("", strings([field.name])).kind == "text" for field in typed) > len(typed) / 2
    cells = {text for field in fields for text in field.texts[:2000].to_pylist()}
    if sum(name in cells for name in names) >= len(names) / 3:  # unless each column is for the item that heads it
        return len(fields) == len(sample.fields[:_ENOUGH]) and all(
            each.texts.to_pylist() == [each.name] for each in fields
        )
    return bool(_series(fields)) or any(map(is_known, names)) or not (_is_ragged(fields) or len(fields) == 1)


def _short_header(sample: Sample) -> list[str]:
    """The first row of a sample without a header, if it is one after all, such as `id,items` above longer rows."""
    cells = [field.texts[field.codes[0]].as_py() for field in sample.fields if field.there[0]]
    alone = all(field.counts[field.codes[0]] == 1 for field in sample.fields if field.there[0])
    return cells if sample.options.no_header and alone and is_known(cells[-1]) else []


def _series(fields: Sequence[Field]) -> list[Field]:
    """The longest series of columns such as Item 1, Item 2."""
    stems = [re.sub(r"[\W_]*\d+[\W_]*", "", field.name.casefold()) for field in fields]
    stem, count = Counter(stems).most_common(1)[0] if stems else ("", 0)
    alike = [field for field, own in zip(fields, stems, strict=True) if own == stem]
    numbers = [int(digits) for field in alike for digits in re.findall(r"\d{1,9}", field.name)[-1:]]
    return alike if count > 1 and numbers in ([*range(start, start + len(numbers))] for start in range(3)) else []

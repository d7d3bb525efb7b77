"""The guesses for a table with a row for each transaction. Its items are in lists, in one cell, or all over the row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.guess import rules
from huodist.input.guess.evidence import ENOUGH, FEW, HALF, MOST, NEARLY_ALL, STRAYS, SURELY, Field, Sample, best
from huodist.input.guess.lines import Guess, about_basket, about_item, item_separator, items_in, sales_in, values_of
from huodist.input.lines.shapes import COUNT_FIRST, COUNT_LAST, from_lists
from huodist.input.options import VALUE_ROLES
from huodist.model.arrays import to_arrow
from huodist.model.options import Keywords

BASKETS, WIDE, ATTRIBUTES = "a basket on each line", "items across each row", "attributes in its columns"


def row_guesses(sample: Sample) -> list[Guess]:
    """The guesses of the first shape that fits. The shapes that are hardest to mistake are tried first."""
    spread = not sample.named("item") and sample.options.format is None
    own = [field for field in sample.free if spread and field.name and not sample.is_joined(field)]
    # A column that says which transaction this is holds no items.
    named = {field for field in own if field.is_named("transaction") or field.says("customer") == SURELY}
    fields = [field for field in own if field.is_flag or not (field in named or field.is_time or field.is_row_number)]
    guesses = [*_in_lists(sample)] or [*_onehot(sample, fields)] or [*_across(sample, fields)] or _joined(sample)
    if all(guess.doubt for guess in guesses):
        guesses += _attributes(sample, fields)
    each_row = Field.of("", to_arrow(np.arange(sample.size)))
    about = about_basket(sample, each_row) | {"where": sales_in(sample)[1]} if guesses else {}
    for at, guess in enumerate(guesses):  # a column that holds items has no other role
        spare = guess.keywords.get("ignore", ()) if "format" in guess.keywords else about.values()
        guesses[at] = replace(guess, keywords={role: it for role, it in about.items() if it in spare} | guess.keywords)
    return guesses


def _id(sample: Sample) -> Keywords:
    unique = [field for field in sample.free if field.filled == 1 and not field.repeats and field.name]
    key = best([field for field in unique if field.is_code and field.kind in ("whole", "text")], "transaction")
    key = key or (best(unique, "id") if sample.wrapped else None)  # without one, all orders would be one
    return {"transaction": key.names} if key else {}


def _unvalued(sample: Sample) -> Keywords:
    """A row's numbers are about its whole transaction, and say nothing of what each item is worth."""
    return {"no_values": any(field.is_number and field.names not in _id(sample).values() for field in sample.free)}


def _in_lists(sample: Sample) -> Iterator[Guess]:
    """List columns whose lengths agree in every row make a table of lines, in which each row is a transaction."""
    in_step: dict[bytes, list[str]] = {}
    for name in sample.lists:
        in_step.setdefault(Field.of("", sample.rows.columns[name].value_lengths()).numbers.tobytes(), []).append(name)
    named = {role: names for role, names in sample.options.columns.items() if role != "transaction"}
    given, found = sample.named("item"), []
    for names in (names for names in in_step.values() if not given or given.name in names):
        rows = from_lists(sample.rows.without(set(sample.rows.columns) - set(names)), names[0])
        rows = replace(rows, untyped=frozenset())  # so that blank members stay, in step with the key
        lines = Sample.of_rows(rows, replace(sample.options, columns=named), sample.whole)
        key = Field.of("transaction", to_arrow(rows.positions))
        alone = [(field, "") for field in lines.fields if field.name == names[0] and field.distinct]
        found += [(lines, key, *choice) for choice in (alone if len(names) == 1 else items_in(key, lines))]
    surest = max((item.says("item") for _, _, item, _ in found), default=0)
    for lines, key, item, item_doubt in (each for each in found if each[2].says("item") == surest):
        for values, doubt in values_of(lines, key, item):
            valued = any(values.values()) or named.keys() & VALUE_ROLES
            keywords = _id(sample) | {"item": item.name} | about_item(lines, key, item)
            keywords |= values if valued else _unvalued(sample)
            yield Guess("a list of items in each row", keywords, item_doubt or doubt)


def _joined(sample: Sample) -> list[Guess]:
    """Cells that hold several items. A column that is named like items comes before any other."""
    guesses: dict[int, list[Guess]] = {}
    for field in [item] if (item := sample.named("item")) else sample.free:
        rank = SURELY if item else field.says("item")
        plural = field.name.rstrip(")").casefold().endswith(("s", "list", "basket"))
        expected = (plural and (field is item or field.is_named("item"))) or len(sample.fields) == 1
        if field.filled < HALF or not (separator := sample.options.item_separator or item_separator(field, expected)):
            continue
        if separator == " " and sample.options.no_header and len(sample.fields) == 1:
            return [Guess(BASKETS, {"format": "baskets", "separator": separator})]
        parts = Field.of("", pc.split_pattern(field.cells(), separator).values)
        counted = parts.share(f"{COUNT_FIRST}|{COUNT_LAST}") > STRAYS  # as in "2 x Tea, Mug"
        keywords = _id(sample) | {"item": field.name, "item_separator": separator}
        keywords |= {"quantity": field.name} if counted else _unvalued(sample)
        plain = rank or len(sample.free) <= 2 or "transaction" in keywords
        doubt = "" if plain else f"No column is plainly the items, and {field.name} may be none."
        guesses.setdefault(rank, []).append(Guess("several items in a cell", keywords, doubt))
    return guesses[max(guesses)] if guesses else []


# ----------------------------------------------------------------------------------------------------------------------
# Items all over the row. Their columns are alike, and make up most of the table apart from ids and times.


def _spread(sample: Sample, form: str, items: Sequence[Field]) -> Keywords:
    """The keywords that take these columns for items, and no others."""
    key, taken = _id(sample), set(items)
    others = {field.name for field in sample.free if field not in taken} - {"", *key.get("transaction", ())}
    others |= {name for name, cells in sample.rows.columns.items() if "binary" in str(cells.type)}
    return {"format": form} | key | {"ignore": tuple(name for name in sample.rows.columns if name in others)}


def _onehot(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """The columns are true or false, or else they are quantities with many zeros. No table mixes the two."""
    items = [field for field in fields if field.is_flag]
    words = [field for field in items if field.kind == "text"]
    in_words = len(words) > HALF * len(fields)
    answers = any(cell.casefold() in ("y", "n", "yes", "no") for field in words for cell in field.texts.to_pylist())
    if not in_words and not sample.options.no_header:
        counts = [field for field in fields if field.is_number and not (field.is_flag or field.says("utility"))]
        sparse = {field for field in counts if (field.numbers > 0).mean() <= MOST and not (field.numbers < 0).any()}
        items += [field for field in counts if field in sparse or (sparse and field.is_count)]
    fields, doubt = [field for field in fields if field.repeats or field.is_flag or field.kind == "amount"], ""
    if len(items) < max(2, len(fields) * (HALF if in_words and not answers else MOST)):
        return
    if answers and len(items) < len(fields):
        doubt = "A no could be an answer that counts, or an item that is absent."
    elif any(field.kind == "amount" for field in items):
        doubt = "The numbers could be what each item is worth, or measurements."
    yield Guess("a column for each item", _spread(sample, "onehot", items), doubt)


def _across(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each cell names an item. The columns draw on one list, or the rows end at different places."""
    headless = sample.options.no_header
    cells = [field for field in fields if field.kind != "amount" and not field.is_flag]
    cells = [field for field in cells if field.kind == "text"] or cells
    if len(cells) > 2 and cells[0].is_code:  # the first may be an id, or say how many items follow
        is_count = rules.agree(cells[0].numbers, np.sum([field.there for field in cells[1:]], axis=0))
        cells = cells[1:] if is_count or (sample.size > FEW and not cells[0].repeats) else cells
    numbered = [it for it in cells if not headless and re.search(r"(?<!\d)\d\d?\W*$|(?i:^item$)", it.name)]
    named = len(numbered) > 1 and (len(numbered) > HALF * len(cells) or numbered[0].says("item"))  # Item 1, Item 2
    if len(items := numbered if named else cells) < 2:
        return
    pooled, rows = Field.of("", pa.concat_arrays([field.cells() for field in items])), len(items[0].cells())
    ragged, sizes = rules.is_ragged(items), [field.distinct for field in items]
    # In a table whose columns share their values, such as answers, a row often has one twice.
    once = pooled.paired(Field.of("", to_arrow(np.arange(len(pooled.codes)) % rows))).distinct / pooled.counts.sum()
    alike = ragged or (once >= NEARLY_ALL and max(sizes) <= FEW * min(sizes))
    shared = alike and rules.is_one_list(pooled, np.arange(len(pooled.codes)) // rows, HALF if once == 1 else MOST)
    # Under any other header both signs are needed, since a flight's origin and destination share one list too.
    if (shared or ragged) if headless or named else (shared and ragged):
        fixed = not (ragged or named) and all(field.is_number for field in items)
        doubt = "Rows of equally many numbers can be baskets, or a table without a header." * fixed
        if headless and len(items) == len(sample.free) and sample.rows.separator:
            yield Guess(BASKETS, {"format": "baskets"}, doubt)
        else:
            yield Guess(WIDE, _spread(sample, "wide", items), doubt)


def _attributes(sample: Sample, fields: Sequence[Field]) -> Iterator[Guess]:
    """Each column takes a few values. Any table can be read so, and a table of sales shouldn't be."""
    few = [field for field in fields if (field.repeats or field.distinct == 1) and field.kind != "amount"]
    items = [it for it in few if it.distinct <= ENOUGH or (it.kind == "text" and it.distinct**2 <= sample.size)]
    sold = any(SURELY in (field.says("item"), field.says("transaction")) for field in sample.free if field.repeats)
    if len(items) >= max(2, HALF * len(fields)) and not sold:
        valued = any(it.is_time or any(map(it.is_named, VALUE_ROLES)) for it in sample.free)
        plain = len(items) > 2 and len(items) >= MOST * len(sample.free) and not valued
        doubt = "" if plain else "No column is plainly a transaction's id, and only some are attributes."
        yield Guess(ATTRIBUTES, _spread(sample, "attributes", items), doubt)

"""What must be true of a table with a row for each item sold.

1. A transaction's id is filled and repeats, and a basket's shop, customer and day are constant within it.
2. The item differs between the lines of a transaction, and is no amount, time or number of a line.
3. An item has one name, and one of each group.
4. Lines that are marked as viewed or cancelled are no sales.

Names propose columns, and the rows confirm or refute them. Each role gets a list of choices, the likeliest first.
The rows settle a role if it has one choice, and that has no doubt. Anything else becomes a question.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.cells.times import period_of, timestamp_of
from huodist.input.guess.evidence import (
    ENOUGH,
    MOST,
    MOST_COLUMNS,
    NEARLY_ALL,
    PERHAPS,
    PROBABLY,
    SURELY,
    Field,
    Sample,
    best,
    date_formats,
)
from huodist.input.guess.values import values_of
from huodist.input.lines.shapes import COUNT_FIRST, COUNT_LAST
from huodist.input.options import VALUE_ROLES
from huodist.model.arrays import to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.options import Keywords

LINES = "a row for each item sold"
MOST_READINGS = 4  # that a question offers

_TOO_FEW = 3  # rows, in which nothing needs to repeat


class Guess(Frozen):
    """A way to read a table, before it is tried."""

    shape: str  # in words, to follow "Read as"
    keywords: Keywords
    doubt: str = ""  # what the rows leave open, as a sentence
    objection: str = ""  # why no options can read the table, though it has this shape


def line_guesses(sample: Sample) -> tuple[list[Guess], bool]:
    """The likeliest guess and those that differ from it in one role, and whether the rows are plainly lines."""
    pairs = [(key, doubt, items) for key, doubt in _keys(sample) if (items := items_in(key, sample))]
    guesses: list[Guess] = []
    for key, key_doubt, items in pairs:
        for item, item_doubt in items[: 1 if guesses else MOST_READINGS]:
            keywords: Keywords = {"transaction": key.names, "item": item.name, "item_separator": item_separator(item)}
            keywords |= {"fill_down": key.filled > sample.column(*key.names).filled}
            keywords |= about_item(sample, key, item) | about_basket(sample, key)
            for values, doubt in values_of(sample, key, item)[: 1 if guesses else None]:
                guesses.append(Guess(LINES, keywords | values, key_doubt or item_doubt or doubt))
    if not pairs:
        return [], False
    key, key_doubt, items = pairs[0]
    named = bool(sample.named("transaction") or key.says("transaction") >= PROBABLY) and key.repeats
    return guesses, named or (not key_doubt and len(items) == 1)


# ----------------------------------------------------------------------------------------------------------------------
# The transaction: it is filled and repeats, and what describes a basket is constant within it.

PossibleColumns = list[tuple[Field, str]]  # columns, each with its doubt


def _keys(sample: Sample) -> PossibleColumns:
    if key := sample.named("transaction"):
        key = key.filled_down() if sample.options.fill_down or _is_on_first_lines(key) else key
        return [(key, "")] if "transaction" in sample.options.columns else _made_whole(key, sample)
    fields = [field for field in sample.free if not sample.is_joined(field) and _could_be_id(field)]
    others = [field for field in fields if field.says("transaction") < PROBABLY and _makes_baskets(field)]
    others = [field for field in others if sample.size <= ENOUGH or field.distinct**2 >= sample.size]  # and no kinds
    plain = [field for field in others if _is_plain_id(field, sample)]
    named = [field for field in fields if field.says("transaction") >= PROBABLY]
    named = [field for field in named if field.filled >= MOST and not is_kind(field) and _repeats(field, sample)] or [
        field.filled_down() for field in named if _is_on_first_lines(field)
    ]
    if not named:
        return _different([(key, "") for key in plain] or _stand_ins(others, sample))
    named = [key for key in named if not _is_torn(key, sample)] or named
    surest = max(key.says("transaction") for key in named)
    keys = [choice for key in named if key.says("transaction") == surest for choice in _made_whole(key, sample)]
    # If the lines stand together by another id and not by this one, the name may mislead.
    return _different(keys + [(key, "") for key in plain if keys[0][0].comes_back and not key.comes_back])


def _could_be_id(field: Field) -> bool:
    if field.kind not in ("whole", "text") or field.says("item") == SURELY or field.says("place"):
        return False
    if field.is_flag:
        return field.says("transaction") == SURELY and field.kind == "whole" and field.distinct == 1
    return not _is_amount(field)


def _is_amount(field: Field) -> bool:
    """Whether it is named like a value, a tax or the like, and has no words."""
    return not field.says("id") and any(map(field.says, (*VALUE_ROLES, "aside"))) and field.share(r"^\PL*$") >= MOST


def is_kind(field: Field) -> bool:
    """Whether it has a few words, such as cash and card."""
    return field.distinct < 5 and field.share(r"^\pL{3}[\pL ]*$") == 1


def _repeats(key: Field, sample: Sample) -> bool:
    """A few rows need not repeat an id, nor need the first rows of lines that are sorted by item."""
    by_item = not sample.whole and any(field.says("item") >= PROBABLY and field.in_runs for field in sample.fields)
    return key.repeats or by_item or (sample.size <= _TOO_FEW and not key.says("item"))


def _is_on_first_lines(key: Field) -> bool:
    return bool(0 < key.filled < NEARLY_ALL and key.there[0] and not key.repeats)


def _makes_baskets(key: Field) -> bool:
    return key.filled >= MOST and 1 < key.distinct <= NEARLY_ALL * key.counts.sum()


def _is_plain_id(key: Field, sample: Sample) -> bool:
    """Whether the rows alone show an id: it has one time, or where there is no time, its lines stand together."""
    if not key.is_code or key.says("customer") or _is_torn(key, sample):
        return False
    return key.holds(moment) if (moment := _moment(sample)) and moment.distinct > 1 else key.in_runs


def _stand_ins(fields: Sequence[Field], sample: Sample) -> PossibleColumns:
    """With no id, a customer's visit is a basket. A till's moment or another column may be one, which is a question."""
    customer, date, moment = best(sample.fields, "customer"), _date(sample.fields), _moment(sample)
    visits = [customer.paired(when) for when in (moment, date.by_day)] if customer and date and moment else []
    for visit in visits:
        if _makes_baskets(visit) and not _is_torn(visit, sample):
            return [(visit, "")]
    fields = [field for field in fields if field.says("customer") or field.in_runs or field.is_code]
    fields.sort(key=lambda field: (not field.says("customer"), not field.in_runs))
    keys = [key for field in fields[:2] for key, _ in _made_whole(field, sample)]
    if date and moment and moment.repeats:  # a time of day tells baskets apart better than a day does
        keys.insert(0 if moment.distinct > date.by_day.distinct else len(keys), _with_places(moment, sample))
    doubt = "No column is plainly a transaction's id, and {} may be none."
    return [(key, doubt.format(" with ".join(key.names))) for key in keys]


def _is_torn(key: Field, sample: Sample) -> bool:
    """Whether one id stands for several baskets, as where the numbers start again in each shop or on each day."""
    fields = [field for field in sample.fields if field.name not in key.names]
    # Several baskets would hardly have one customer, or one time of day.
    marks = [field for field in fields if field.says("customer") or field.kind in ("moment", "clock")]
    if not key.repeats or any(field.varies and key.holds(field) for field in marks):
        return False
    constants = [field for field in fields if field.says("place") or field.says("customer")]
    if key.comes_back:  # either the lines are not sorted by it, or a later basket has the id again
        constants += [field for field in fields if field.is_time]
    else:
        constants += [field.by_day for field in fields if field.is_date and field.says("sale")]
    return not all(map(key.holds, constants)) or (key.comes_back and key.runs <= MOST * sample.size)


def _made_whole(key: Field, sample: Sample) -> PossibleColumns:
    """The id, with what tells its baskets apart. That is a question, unless a shop or a day starts the ids again."""
    if not _is_torn(key, sample):
        return [(key, "")]
    placed = _with_places(key, sample)
    usual = [placed, placed.paired(date.by_day)] if (date := _date(sample.fields)) else [placed]
    fields = [field for field in sample.free if field.filled == 1 and 1 < field.distinct < key.distinct]
    pairs = [base.paired(field) for base in usual for field in fields[:MOST_COLUMNS] if field.kind != "amount"]
    pairs = usual + sorted(pairs, key=lambda pair: pair.distinct)
    whole = next((pair for pair in pairs if _makes_baskets(pair) and not _is_torn(pair, sample)), key)
    if whole is not key and whole in usual and key.comes_back:
        firsts = np.unique(whole.codes, return_index=True)[1]
        busiest = np.bincount(sample.column(*whole.names[len(key.names) :]).codes[firsts] + 1).max()
        if busiest >= MOST * key.distinct:  # if the ids start again, the busiest shop or day has most of them
            return [(whole, "")]
    keys = dict.fromkeys([whole, key] if key.comes_back else [key, whole])
    return [(each, f"The same {key.name} seems to stand for several baskets.") for each in keys]


def _with_places(key: Field, sample: Sample) -> Field:
    for place in sorted(sample.fields, key=lambda field: -field.says("place")):
        if place.says("place") and place.filled >= key.filled and key.paired(place).distinct > key.distinct:
            key = key.paired(place)
    return key


def _different(keys: PossibleColumns) -> PossibleColumns:
    """The choices without those that make the same baskets as an earlier one."""
    kept: PossibleColumns = []
    for key, doubt in keys:
        if not any(key.holds(other) and other.holds(key) for other, _ in kept):
            kept.append((key, doubt))
    return kept


def _date(fields: Sequence[Field]) -> Field | None:
    dates = [field for field in fields if field.is_date]
    return max(dates, key=lambda date: (date.says("sale"), date.filled, date.kind == "moment"), default=None)


def _moment(sample: Sample) -> Field | None:
    """The date, with the time of day if that has a column of its own."""
    date, clock = _date(sample.fields), next((field for field in sample.fields if field.kind == "clock"), None)
    return date.paired(clock) if date and clock else date


def why_no_key(sample: Sample) -> str:
    """Why the column that is named like a transaction's id is none, if there is one."""
    key = best(filter(_could_be_id, sample.free), "transaction", PROBABLY)
    if key and key.filled < MOST:
        return (
            f"{key.name} is blank in {1 - key.filled:.0%} of them. If those go with the line above, give --fill-down."
        )
    return f"{key.name} never repeats, so each basket would have one item." if key and not key.repeats else ""


# ----------------------------------------------------------------------------------------------------------------------
# The item: it differs between the lines of a transaction, and is no count, amount, time or number of a line.

_SEPARATORS = (",", ";", "|", " + ")
_WITHIN_NAMES = ("/", " ")  # so they count only in a column that is expected to hold lists
MOST_CELLS = 5000  # that are searched for items


def items_in(key: Field, sample: Sample) -> PossibleColumns:
    """What could be the item in these transactions. A column that tells more than the likeliest is its rival."""
    if item := sample.named("item"):
        given = sample.named("transaction") or not item.distinct or key.says("transaction") >= PROBABLY
        return [(item, "")] if given or _variety(key, item) >= 1 - NEARLY_ALL else []
    fields = [field for field in sample.free if field.name not in key.names and _could_be_item(field, sample)]
    fields = sorted(fields, key=lambda field: -field.says("item"))[:MOST_COLUMNS]
    fields = [field for field in fields if not key.is_numbered_by(field)] or [
        field for field in fields if field.says("item") == SURELY
    ]
    fitting = [field for field in fields if _variety(key, field) > (1 - NEARLY_ALL if _rank(field) else 0.5)]
    if not (fitting := [field for field in fitting if key.repeats or _rank(field)]):
        named = [field for field in fields if field.says("item") and key.says("transaction") >= PROBABLY]
        return [(field, f"{field.name} seldom differs between the lines of a transaction.") for field in named[:1]]
    # An id is better than a name, unless the shop leaves it blank for some products.
    fitting = [field for field in fitting if field.repeats or _rank(field)] or fitting
    fitting.sort(key=lambda it: (not _rank(it), -it.filled, -_rank(it), not _is_id(it), it.is_number, -it.distinct))
    item, *others = fitting
    rivals = [it for it in others if _tells_more(it, item) or (_rank(it) >= _rank(item) and not item.fixes(it))]
    plain = _rank(item) or ((_is_id(item) or not item.is_number) and not (is_kind(item) and sample.size > ENOUGH))
    doubt = "" if plain else f"No column is plainly the item, and {item.name} may be none."
    return [(field, doubt) for field in (item, *rivals)]


def _rank(item: Field) -> int:
    return item.says("item") if item.says("item") >= PROBABLY else 0


def _is_id(field: Field) -> bool:
    return field.is_code and bool(_rank(field) or field.says("id") or not field.is_number)


def _tells_more(field: Field, item: Field) -> bool:
    """Whether each of its cells belongs to one item, and it is finer or fuller."""
    recurs = field.distinct <= field.counts.sum() / 2
    return recurs and field.fixes(item) and (not item.fixes(field) or item.filled < NEARLY_ALL * field.filled)


def _could_be_item(field: Field, sample: Sample) -> bool:
    """A column that isn't named like the item must not look like anything else."""
    if sample.is_joined(field) or field.kind not in ("whole", "text") or field.filled < 0.5 or _is_amount(field):
        return False
    if field.is_row_number and sample.size > (ENOUGH if _rank(field) else _TOO_FEW):
        return False
    if not field.repeats and sample.size > ENOUGH and field.says("item") < SURELY:
        return bool(field.says("id")) and not (field.says("transaction") or re.search("(?i)line|row", field.name))
    other_role = any(map(field.says, ("customer", "place", "time"))) or field.says("transaction") >= PROBABLY
    return bool(_rank(field)) or not (
        other_role or field.is_flag or _marks(field) or (field.is_count and not field.says("id"))
    )


def _variety(key: Field, item: Field) -> float:
    """The part of the transactions' later lines that bring another item. It is 1 if none has several lines."""
    pairs = key.paired(item)
    baskets = np.count_nonzero(np.bincount(key.codes[pairs.there]))
    later = int(pairs.counts.sum()) - baskets
    return (pairs.distinct - baskets) / later if later else 1


def item_separator(field: Field, expected: bool = False) -> str | None:
    """What joins several items in a cell, if anything does.

    A comma is also common within one name, as in "Chair, black". But an item comes first in some
    cells and later in others, and a part of a name keeps its place.
    Where a list is `expected`, items that recur will do.
    """
    if field.is_time or (field.is_number and field.says("item") < SURELY):
        return None
    if field.share(r"^\[.*\]$") > 0.9:
        return ","
    cells = field.texts.take(to_arrow(field.codes[field.there][:MOST_CELLS]))
    for separator in _SEPARATORS + _WITHIN_NAMES * expected:
        lists = pc.split_pattern(cells, separator)
        offsets = to_numpy(lists.offsets)
        if (several := (np.diff(offsets) > 1).mean() if len(cells) else 0) < 0.1:
            continue
        words = pc.utf8_trim_whitespace(lists.values)
        parts = Field.of("", pc.replace_substring_regex(words, f"{COUNT_FIRST}|{COUNT_LAST}", r"\2\3"))
        first = np.zeros(len(parts.codes), np.bool_)
        first[offsets[:-1]] = True
        later = parts.codes[~first & parts.there]
        recur = expected and separator in _SEPARATORS and several >= 0.3 and parts.repeats
        if recur or (len(later) and np.isin(later, parts.codes[first]).mean() >= 0.5):
            return separator
    return None


def about_item(sample: Sample, key: Field, item: Field) -> Keywords:
    """The item's name, and as `groups` the columns that group the items, from narrow to broad.

    An item has one of each. Few items share a name, and a sentence is none.
    """
    texts = [field for field in sample.free if field.kind == "text" and field.filled >= 0.5 and field is not item]
    texts = [field for field in texts if item.fixes(field, MOST) and not (field.is_code or field.says("customer"))]
    texts = [field for field in texts if field.name not in key.names and field.share(r"(?s)\w \w+[.!]$|^.{150}") < 0.5]
    groups: list[Field] = []
    for field in sorted(texts, key=lambda field: field.distinct):
        fits = field.says("group") and item.repeats and 1 < field.distinct < MOST * item.distinct
        if fits and (not groups or (field.fixes(groups[0]) and field.distinct > groups[0].distinct)):
            groups.insert(0, field)
    is_id = item.is_code and (item.repeats or item.says("id"))
    telling = [field for field in texts if field.distinct >= item.distinct * (0.5 if field.says("name") else MOST)]
    telling = [field for field in telling if item.repeats or field.says("name") or sample.is_joined(field)]
    name = best(telling, "name", 0 if is_id else PERHAPS if item.is_code else PROBABLY)
    names = (name.name,) if name else _name_in_parts([field for field in texts if is_id and sample.is_joined(field)])
    if not names and sample.spelled("name") not in (None, item.name, *key.names):  # it would serve unasked
        names = (item.name,)
    return {"name": names, "groups": tuple(field.name for field in groups)}


def _name_in_parts(fields: Sequence[Field]) -> tuple[str, ...]:
    """The most telling column of words, and each further one that tells many more products apart."""
    words = [field for field in fields if field.share(r"^\d") < 0.5 and field.filled >= MOST]
    name = max(words, key=lambda field: field.distinct, default=None)
    while name and len(name.names) < 3:
        longer = max(map(name.paired, fields), key=lambda pair: pair.distinct)
        if longer.distinct < 1.25 * name.distinct:
            break
        name = longer
    return name.names if name and len(name.names) > 1 else ()


# ----------------------------------------------------------------------------------------------------------------------
# What describes a basket: its customer, its time and its shop. And the lines that are no sales.

_SOLD = r"(?i)^(purchased?|transaction|buy|bought|order(ed)?|sale|sold)$"
_SEEN = r"(?i)^((page|product|item)?[ _]?view(ed)?([ _]item)?|pv|click(ed)?|(add[ _]?to[ _]?)?cart|impression)$"
_CANCELLED = r"(?i)^((order[ _])?cancell?ed|void(ed)?|failed|declined|abandoned|storniert)$"


def about_basket(sample: Sample, key: Field) -> Keywords:
    """Each of these columns is constant within a transaction."""
    ids = [field for field in sample.fields if field.distinct > 1 and field.kind in ("whole", "text")]
    customer = best((field for field in ids if field.says("customer") and key.holds(field)), "customer")
    shops = [field for field in ids if field.says("place") == SURELY and field.repeats and not field.is_flag]
    shop = next((field for field in shops if key.holds(field) and field.distinct < key.distinct), None)
    time = _date([field for field in sample.fields if field.is_date and key.fixes(field.by_day)])
    found = {"customer": customer, "time": time, "within": shop}
    return {role: field.name for role, field in found.items() if field} | {"where": tuple(_sales_only(sample))}


def _marks(field: Field) -> tuple[str, list[str]] | None:
    """The test and the cells of a condition that keeps the sales, if the column marks some lines as none."""
    if field.distinct > 20 or field.counts.max(initial=0) == len(field.codes):
        return None
    cells = sorted(field.texts.to_pylist())
    if field.is_flag and field.says("cancelled"):
        return "!=", [cell for cell in cells if re.fullmatch(r"(?i)1|t(rue)?|y(es)?|x", cell)]
    sold, seen, cancelled = ([cell for cell in cells if re.search(form, cell)] for form in (_SOLD, _SEEN, _CANCELLED))
    return ("=", sold) if sold and seen else ("!=", cancelled) if cancelled else None


def _sales_only(sample: Sample) -> Iterator[str]:
    """The conditions that leave out views and cancelled lines. A column that the user's options use is left alone."""
    used = {sample.spelled(name) for name in sample.options.mentioned}
    for field in sample.fields:
        if field.name not in used and (marks := _marks(field)) and (cells := marks[1]):
            test = marks[0] if len(cells) == 1 else {"=": "in", "!=": "not in"}[marks[0]]
            yield f"{field.name} {test} {','.join(cells)}"


def with_date_formats(guess: Guess, sample: Sample) -> list[Guess]:
    """The guess with each format that reads its dates. If no format does, it does without the time."""
    options, keywords = sample.options, guess.keywords
    names = [*options.mentioned, *keywords.get("transaction", ())]
    names = [timestamp_of(name) for name in names if period_of(name)] + list(options.columns.get("time", ()))
    time = None if "time" in options.columns else keywords.get("time")
    texts = [field.texts for field in map(sample.column, filter(None, [*names, time])) if field.distinct]
    formats = date_formats(pa.concat_arrays(texts)) if texts else [()]
    formats = [form for form in formats if not options.date_format or set(form) <= set(options.date_format)]
    if time and not formats:
        return with_date_formats(replace(guess, keywords=keywords | {"time": None}), sample)
    doubt = guess.doubt or "The dates may have the day or the month first." * (len(formats) > 1)
    return [replace(guess, keywords=keywords | {"date_format": form}, doubt=doubt) for form in formats or [()]]

"""The guesses for a table with a row for each item sold.

Each role gets a list of the columns that keep the rules, the likeliest first. A choice may carry a doubt.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from huodist.input.guess import rules
from huodist.input.guess.evidence import ENOUGH, FEW, HALF, MOST, NEARLY_ALL, SOME, STRAYS, SURELY, Field, Sample, best
from huodist.input.lines.shapes import COUNT_FIRST, COUNT_LAST
from huodist.input.options import VALUE_ROLES
from huodist.model.arrays import Floats, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.options import Keywords

LINES = "a row for each item sold"
_MOST_COLUMNS = 12  # the most that are weighed against each other for one role
_SEPARATORS = (",", ";", "|", " + ")
_WITHIN_NAMES = ("/", " ")  # Names have these too, so they separate only where a list is expected.

Choices = list[tuple[Field, str]]  # columns, each with its doubt


class Guess(Frozen):
    """A way to read a table, before it is tried."""

    shape: str  # in words, to follow "Read as"
    keywords: Keywords
    doubt: str = ""  # what the rows leave open, as a sentence


def line_guesses(sample: Sample) -> tuple[list[Guess], bool]:
    """The likeliest guess and those that differ from it in one role, and whether the rows are plainly lines."""
    guesses, plain, told = list[Guess](), False, sample.options.columns.keys() >= {"transaction", "item"}
    sample, where = sales_in(sample)
    for key, key_doubt in _keys(sample):
        if (items := items_in(key, sample)) and not guesses:
            named = sample.named("transaction") or key.is_named("transaction")
            plain = told or bool(named and key.repeats) or (not key_doubt and len(items) == 1)
        for item, item_doubt in items[: 1 if guesses else FEW]:
            keywords: Keywords = {"transaction": key.names, "fill_down": key.filled > sample.column(*key.names).filled}
            keywords |= {"item": item.name, "item_separator": not told and item_separator(item)}
            keywords |= about_item(sample, key, item) | about_basket(sample, key) | {"where": where}
            for values, doubt in values_of(sample, key, item)[: 1 if guesses else FEW]:
                guesses.append(Guess(LINES, keywords | values, key_doubt or item_doubt or doubt))
    return guesses, plain


def sales_in(sample: Sample) -> tuple[Sample, tuple[str, ...]]:
    """The rows to judge, and the conditions that keep the sales. A log's views have no order, so they aren't judged."""
    used = set(map(sample.spelled, sample.options.mentioned))  # the user knows what these columns hold
    marks = {it: found for it in sample.fields if it.name not in used and (found := rules.only_sales(it))}
    for field, bought in [(it, words) for it, (_, words) in marks.items() if words][:1]:
        if (rows := np.isin(field.codes, [field.texts.index(word).as_py() for word in bought])).sum() > ENOUGH:
            sample = replace(sample, fields=tuple(Field.of(it.name, it.cells(rows), it.mark) for it in sample.fields))
    return sample, tuple(condition for condition, _ in marks.values())


def _labels(sample: Sample) -> list[Field]:
    """The columns that could say which basket or which item a line has: no times, amounts, shops or joined ones."""
    own = [field for field in sample.free if field.kind in ("whole", "text") and not sample.is_joined(field)]
    valued = [it for it in own if any(map(it.says, (*VALUE_ROLES, "aside"))) and it.share(r"^\PL*$") >= MOST]
    valued = [it for it in valued if not it.says("id") and (it.is_named("utility") or it.says("transaction") < SURELY)]
    return [it for it in own if it not in valued and (it.is_named("item") or not it.says("place"))]


# ----------------------------------------------------------------------------------------------------------------------
# The transaction: a column that is named like one, or else an id that the rows show, or else a customer's visit.


def _keys(sample: Sample) -> Choices:
    if key := sample.named("transaction"):
        return [(key.filled_down() if sample.options.fill_down or key.is_on_first_lines else key, "")]
    ids = [field for field in _labels(sample) if field.says("item") < SURELY]
    named = [field for field in ids if field.is_named("transaction") and not field.is_kind]
    # An id may not have repeated yet if there are only a few rows, or if the lines are sorted by item.
    by_item = not sample.whole and any(field.is_named("item") and field.in_runs for field in sample.free)
    early = [key for key in named if by_item or (sample.size < FEW and not key.says("item"))]
    named = [key for key in named if key.filled >= MOST and (key.repeats or key in early)] or [
        key.filled_down() for key in named if key.is_on_first_lines
    ]
    # With no name to propose it, an id must make more baskets than a basket has lines.
    others = [it for it in ids if not (it.is_named("transaction") or it.is_flag) and rules.makes_baskets(it)]
    many = [field for field in others if sample.size <= ENOUGH or field.distinct**2 >= sample.size]
    date, clock = _date(sample.fields), next((field for field in sample.fields if field.kind == "clock"), None)
    moment = date.paired(clock) if date and clock else date
    shown = [it for it in many if (it.holds(moment) if moment and moment.distinct > 1 else it.in_runs)]
    shown = [it for it in shown if it.is_code and not it.says("customer") and rules.is_one_purchase(it, sample.fields)]
    if named:
        named = [key for key in named if rules.is_one_purchase(key, sample.fields)] or named
        surest = max(key.says("transaction") for key in named)
        keys = [choice for key in named if key.says("transaction") == surest for choice in _made_whole(key, sample)]
        # If the lines stand together by another id and not by this one, the name may mislead.
        keys += [(key, "") for key in shown if keys[0][0].comes_back and not key.comes_back]
    else:
        # A code of which a shop has one a day may stand for that day, as the number of a shift does.
        day = date and sample.column(date.by_day.name, *(it.name for it in sample.fields if it.says("place")))
        keys = [(key, "") for key in shown if not (day and day.holds(key))]
        keys = keys or _stand_ins([it for it in others if it in many or it.is_steady], date, moment, sample)
    return [it for at, it in enumerate(keys) if not any(it[0].holds(key) and key.holds(it[0]) for key, _ in keys[:at])]


def _stand_ins(fields: Sequence[Field], date: Field | None, moment: Field | None, sample: Sample) -> Choices:
    """With no id, a customer's visit is a basket. Any other stand-in, such as a till's timestamp, is a question."""
    customer = best(sample.fields, "customer")
    visits = [customer.paired(moment), customer.paired(date.by_day)] if customer and date and moment else []
    walk_ins = customer and customer.counts.max() > max(ENOUGH, (1 - MOST) * sample.size)  # who share one id
    for visit in (visits := [*filter(rules.makes_baskets, visits)]):
        if rules.is_one_purchase(visit, sample.fields) and not walk_ins:
            return [(visit, "")]
    likely = [field for field in fields if field.says("customer") or field.in_runs or field.is_steady]
    likely = sorted(likely, key=lambda field: -field.distinct)[:FEW] + ([moment] if moment and moment.repeats else [])
    keys = visits[-1:] + [key for field in likely for key, _ in _made_whole(field, sample)]
    keys.sort(key=lambda key: -key.distinct)  # a key that is too coarse merges baskets, so the finest comes first
    keys += [field for field in fields if field.is_code and field not in likely][:1]
    return [(it, f"No column is plainly a transaction's id, and {' with '.join(it.names)} may be none.") for it in keys]


def _made_whole(key: Field, sample: Sample) -> Choices:
    """The id and the columns that it needs to be one purchase. Only ids that restart by shop or day leave no doubt."""
    if rules.is_one_purchase(key, sample.fields):
        return [(key, "")]
    placed, doubt = key, f"The same {key.name} seems to stand for several baskets."
    for place in sorted(sample.fields, key=lambda field: -field.says("place")):
        if place.says("place") and place.filled >= key.filled and not placed.holds(place):
            placed = placed.paired(place)
    usual = [placed, placed.paired(date.by_day)] if (date := _date(sample.fields)) else [placed]
    fields = [it for it in sample.free if it.filled == 1 and 1 < it.distinct < key.distinct and it.kind != "amount"]
    # A column that describes the line, as its item or its quantity does, would cut the baskets up.
    fields = [it for it in fields if not it.says("quantity") and key.paired(it).runs <= (1 + HALF) * key.runs]
    pairs = [it.paired(more) for it in usual for more in fields[:_MOST_COLUMNS]]
    for whole in sorted(usual + pairs, key=lambda pair: pair.distinct):
        if rules.makes_baskets(whole) and rules.is_one_purchase(whole, sample.fields):
            # If the ids start again, the busiest shop or day has most of them.
            added = sample.column(*whole.names[len(key.names) :]).codes[np.unique(whole.codes, return_index=True)[1]]
            restarts = np.bincount(added + 1).max() >= MOST * key.distinct
            if restarts and key.comes_back and whole in usual:
                return [(whole, "")]
            return [(each, doubt) for each in ((whole, key) if restarts or key.comes_back else (key, whole))]
    return [(key, doubt)]


def _date(fields: Sequence[Field]) -> Field | None:
    dates = [field for field in fields if field.is_date]
    return max(dates, key=lambda date: (date.says("sale"), date.filled, date.kind == "moment"), default=None)


def why_no_key(sample: Sample) -> str:
    """Why the column that is named like a transaction's id is none, if there is one."""
    key = best((field for field in _labels(sample) if field.is_named("transaction")), "transaction")
    if key and key.filled < MOST:
        return f"{key.name} is blank in {1 - key.filled:.0%} of them. If they go with the line above, give --fill-down."
    return f"{key.name} never repeats, so each basket would have one item." if key and not key.repeats else ""


def about_basket(sample: Sample, key: Field) -> Keywords:
    """The customer, the time and the shop, each of which is constant within a basket."""
    ids = [field for field in sample.fields if field.distinct > 1 and field.kind in ("whole", "text")]
    customer = best((field for field in ids if field.says("customer") and key.holds(field)), "customer")
    shops = [field for field in ids if field.says("place") == SURELY and field.repeats and not field.is_flag]
    shop = next((field for field in shops if key.holds(field) and field.distinct < key.distinct), None)
    time = _date([field for field in sample.fields if field.is_date and key.holds(field.by_day, SOME)])
    return {role: field.name for role, field in (("customer", customer), ("time", time), ("within", shop)) if field}


# ----------------------------------------------------------------------------------------------------------------------
# The item: a column that is named like one, or else one that looks like nothing else.


def items_in(key: Field, sample: Sample) -> Choices:
    """What could be the item in these baskets. An id is better than a name, unless it is blank for some products."""
    if item := sample.named("item"):
        given = sample.named("transaction") or key.is_named("transaction")
        return [(item, "")] if given or rules.is_item(item, key) else []
    fields = [it for it in _labels(sample) if it.name not in key.names and _could_be_item(it, sample)]
    fields = sorted(fields, key=lambda field: -field.says("item"))[:_MOST_COLUMNS]
    rank = {field: field.says("item") * field.is_named("item") for field in fields}
    fitting = [it for it in fields if (rank[it] or key.repeats) and rules.is_item(it, key, SOME if rank[it] else HALF)]
    if not (fitting := [field for field in fitting if field.repeats or rank[field]] or fitting):
        named = [field for field in fields if field.says("item") and key.is_named("transaction")]
        return [(field, f"{field.name} may be no item, to judge by the lines of a transaction.") for field in named[:1]]
    ids = [field for field in fitting if field.is_code and (rank[field] or field.says("id") or not field.is_number)]
    fitting.sort(key=lambda it: (not rank[it], -it.filled, -rank[it], it not in ids, it.is_number, -it.distinct))
    item, *others = fitting
    plain = rank[item] or item in ids or not (item.is_number or (item.is_kind and sample.size > ENOUGH))
    doubt = "" if plain else f"No column is plainly the item, and {item.name} may be none."
    # Another column is a rival if it has as good a name and cuts across the items, subdivides them or fills blanks.
    apart = [field for field in others if not item.holds(field, 1 - MOST)]
    within = [field for field in others if field.distinct <= HALF * field.counts.sum() and field.holds(item, SOME)]
    rivals = [field for field in apart if rank[field] >= rank[item] or field in within]
    rivals += [field for field in within if field not in apart and item.filled < NEARLY_ALL * field.filled]
    # A basket often has two lines of one category. A coarser column that never has is the product, and this its batch.
    coarser = [it for it in others if it.distinct < MOST * item.distinct and item.holds(it) and not it.is_number]
    products = [it for it in coarser if not rank[item] and sample.size > ENOUGH and rules.is_item(it, key, 1 - STRAYS)]
    return [(field, doubt) for field in sorted([*products, item, *rivals], key=lambda field: field.filled < NEARLY_ALL)]


def _could_be_item(field: Field, sample: Sample) -> bool:
    named = field.is_named("item")
    if not field.repeats and sample.size >= (ENOUGH if named else FEW):  # mostly the id of the line itself
        of_line = field.is_row_number or field.says("transaction") or re.search("(?i)line|row", field.name)
        return not of_line and bool(field.says("item") == SURELY or field.says("id") or sample.size <= ENOUGH)
    other = field.says("customer") or field.says("time") or field.is_named("transaction") or rules.only_sales(field)
    return field.filled >= HALF and (named or not (other or field.is_flag or (field.is_count and not field.says("id"))))


def item_separator(field: Field, expected: bool = False) -> str | None:
    """What joins several items in a cell, if anything does. Where a list is `expected`, items that recur will do."""
    if field.is_time or (field.is_number and field.says("item") < SURELY):
        return None
    if field.share(r"^\[.*\]$") >= NEARLY_ALL:
        return ","
    cells = field.cells().drop_null()
    for separator in _SEPARATORS + _WITHIN_NAMES * expected:
        lists = pc.split_pattern(cells, separator)
        if (several := np.count_nonzero(to_numpy(lists.value_lengths()) > 1)) > SOME * len(cells):
            words = pc.utf8_trim_whitespace(lists.values)
            parts = Field.of("", pc.replace_substring_regex(words, f"{COUNT_FIRST}|{COUNT_LAST}", r"\2\3"))
            recur = expected and separator in _SEPARATORS and several >= HALF * len(cells) and parts.repeats
            if recur or rules.is_one_list(parts, np.isin(np.arange(len(words)), to_numpy(lists.offsets))):
                return separator
    return None


def about_item(sample: Sample, key: Field, item: Field) -> Keywords:
    """The item's name, and as `groups` the columns that group the items, from narrow to broad.

    Both are constant for an item. A name is nearly unique to it, and is no sentence. A group varies within baskets.
    """
    texts = [it for it in sample.free if it.kind == "text" and it.filled >= HALF and it.name not in key.names]
    texts = [it for it in texts if it is not item and item.holds(it, HALF) and not (it.is_code or it.says("customer"))]
    texts = [field for field in texts if field.share(r"(?s)\w \w+[.!]$|^.{150}") < HALF]
    groups: list[Field] = []
    for field in sorted(texts, key=lambda field: field.distinct):
        fits = field.says("group") and item.repeats and field.distinct < MOST * item.distinct and not key.holds(field)
        if fits and (not groups or (field.holds(groups[0], SOME) and field.distinct > groups[0].distinct)):
            groups.insert(0, field)
    is_id = item.is_code and (item.repeats or item.says("id"))
    joined = [field for field in texts if is_id and sample.is_joined(field)][:_MOST_COLUMNS]
    names = [field for field in texts if field.is_named("name") or (is_id and item.repeats) or field in joined]
    name = best([it for it in names if it.distinct >= item.distinct * (HALF if it.says("name") else MOST)], "name", 0)
    if not name and len(joined) > 1:  # two columns of the products may tell them apart together
        pair = max((one.paired(other) for one, other in combinations(joined, 2)), key=lambda pair: pair.distinct)
        name = pair if pair.distinct >= HALF * item.distinct else None
    if not name and sample.spelled("name") not in (None, item.name, *key.names):  # or a run would take `name`
        name = item
    return {"name": name and name.names, "groups": tuple(field.name for field in groups)}


# ----------------------------------------------------------------------------------------------------------------------
# The value: an amount that a name or a sum speaks for, by itself or times the quantity.


class _Value(Frozen, eq=False):
    """One way to work out the lines' values."""

    quantity: Field | None
    amount: Field
    role: str  # of the amount: price or utility

    @property
    def numbers(self) -> Floats:
        return self.amount.numbers * (self.quantity.numbers if self.quantity and self.role == "price" else 1)

    @property
    def rank(self) -> tuple[float, float]:
        """By their names, a line's total comes before a price, and both before a cost or a profit."""
        total, price = self.amount.says("utility"), self.amount.says("price")
        if self.amount.says("cost"):
            return 0, max(total, price) / (SURELY + 1)
        return total if self.amount.is_named("utility") or not price else 0, price


def values_of(sample: Sample, key: Field, item: Field) -> list[tuple[Keywords, str]]:
    """The choices of the quantity with the price or the utility, each with its doubt."""
    others = [field for field in sample.free if field.name not in (*key.names, item.name)]
    numbers = [field for field in others if _could_be_amount(field, key, item, sample)]
    totals = [it for it in numbers if rules.is_total(it, key, item) or (it.filled < MOST and key.holds(it))]
    amounts = [field for field in numbers if field not in totals and field.filled >= MOST * item.filled]
    # A number that each item keeps, such as a count of its photos, is no quantity.
    counts = [it for it in amounts if it.says("quantity") == SURELY or not (item.repeats and item.holds(it))]
    counts = [it for it in counts if it.is_named("quantity") or (it.is_count and not it.says("price"))]
    counts.sort(key=lambda field: -(field.numbers == 1).mean())
    quantity = sample.named("quantity") or best(counts, "quantity")
    if sample.options.no_values or {"utility", "price"} & sample.options.columns.keys():
        return [({"quantity": not sample.options.no_values and quantity and quantity.name}, "")]

    amounts = [field for field in amounts if field is not quantity and not field.is_named("quantity")]
    # An item often sells for the same amount again, which tells a value from a measurement.
    again = {it: item.steadies(np.where(it.numbers > 0, it.numbers, np.nan), np.arange(sample.size)) for it in amounts}
    amounts = sorted(amounts, key=lambda it: (-max(it.says("utility"), it.says("price")), -again[it]))[:_MOST_COLUMNS]
    if quantity:  # another with as good a name is its rival, as qty_sold is that of stock_qty
        alike = [field for field in counts if field.says("quantity") == quantity.says("quantity")]
        counts = [quantity] if sample.named("quantity") else alike
    pairs = [(count, amount) for count in counts[:FEW] for amount in amounts if amount is not count]
    ways = [_Value(count, amount, role) for count, amount in pairs for role in rules.roles_of(amount, count, item)]
    # With no amount, a line is worth its quantity, or else 1. The keywords also keep a run from taking another column.
    if quantity:
        unasked = amounts or sample.spelled("price") or sample.spelled("utility")
        bare: Keywords = {"quantity": quantity.name, "utility": unasked and quantity.name}
    else:  # a count that no name speaks for matters only beside a price
        ways = [way for way in ways if way.role == "price"] + [_Value(None, amount, "utility") for amount in amounts]
        bare = {"no_values": any(field.is_number or field.name.casefold() in VALUE_ROLES for field in others)}
    ways, doubt = _weighed(ways, totals[:_MOST_COLUMNS], key) if ways else ([], "")
    choices = [{"quantity": way.quantity and way.quantity.name, way.role: way.amount.name} for way in ways]
    unnamed = ways[0].amount if doubt and not any(ways[0].rank) else None
    unlikely = not ways or (unnamed and (unnamed.kind == "whole" or again[unnamed] < SOME))
    return [(each, doubt) for each in ([bare, *choices] if unlikely else choices)]


def _could_be_amount(field: Field, key: Field, item: Field, sample: Sample) -> bool:
    """A joined table's column can be one only if it is plainly called a price."""
    if not field.is_number or field.says("aside"):
        return False
    if sample.is_joined(field):
        return field.says("price") == SURELY and not sample.is_joined(item)
    if field.kind == "whole" and any(map(field.says, ("id", "customer", "place"))):
        return False
    counting = field.is_row_number or rules.numbers_lines(field, key)
    return any(map(field.says, VALUE_ROLES)) or not (counting or field.is_flag or field.distinct == 1)


def _weighed(ways: list[_Value], totals: list[Field], key: Field) -> tuple[list[_Value], str]:
    """The likeliest way, then its rivals that give other values; and the doubt about the likeliest."""
    # A way is confirmed if its values add up to the basket's total, or if other columns give the same values.
    sure = {way for way in ways if any(rules.adds_up(way.numbers, total, key) for total in totals)}
    for one, other in combinations(ways, 2):
        if rules.agree(one.numbers, other.numbers) and not rules.agree(one.amount.numbers, other.amount.numbers):
            sure |= {one, other}
    value, *others = sorted(ways, key=lambda way: (way.rank, way in sure, way.amount.kind == "amount"), reverse=True)
    others = [way for way in others if not rules.agree(way.numbers, value.numbers)]
    if value in sure:
        return [value, *(way for way in others if way in sure and way.rank == value.rank)], ""
    if not any(value.rank):
        others = [way for way in others if way.quantity or way.amount not in (value.amount, value.quantity)]
        return [value, *others], "No column is plainly a line's value. With --no-values each line counts as 1."
    # A discount or a tax can make a line's total differ from quantity times price, but not by half.
    firm = [way for way in others if way in sure or (way.role == "price" and way.amount.says("price") == SURELY)]
    slack = HALF if value.amount.is_named(value.role) else 1 - MOST  # a vague name is trusted less far
    firm = [way for way in firm if not rules.agree(way.numbers, value.numbers, slack)]
    stated = [total for total in totals if total.says("utility")]
    contradicted = stated and not any(rules.adds_up(value.numbers, total, key, HALF) for total in stated)
    doubt = f"The values from {value.amount.name} don't add up to {stated[0].name}." if contradicted else ""
    return [value, *(way for way in others if way in firm or way.rank == value.rank)], doubt

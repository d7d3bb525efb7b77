"""`--antecedent-in` and `--consequent-in`. The read judges the items, while it still has their columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.association.request import RuleQuestion
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.given import Input
from huodist.input.plan.options import Options
from huodist.input.reading import read_transactions
from huodist.measures.filters import flag_of
from huodist.measures.given_patterns import positions
from huodist.model.arrays import to_arrow
from huodist.runtime.threads import Threads

SIDES = ("antecedent_in", "consequent_in")


def with_conditions(given: Any, conditions: dict[str, Any], per: Any = None, window: Any = None) -> Any:
    """What to run on, so that its transactions know which items meet the conditions, given by keyword."""
    options = Options.of(**conditions)
    if not options.on_items:
        return given
    if isinstance(given, Transactions):
        return _judged(given, options)
    if not isinstance(given, Input):
        return Input(given, Options.of(**conditions, per=per, window=window))
    return Input(given.inputs, replace(given.options, **{name: getattr(options, name) for name in SIDES}))


def within_conditions(question: RuleQuestion, data: Transactions) -> RuleQuestion:
    """The question, with each item kept to the sides that it may be on."""
    not_left, not_right = (
        set(np.flatnonzero(~data.meeting[flag]).tolist() if flag in data.meeting else ())
        for flag in map(flag_of, SIDES)
    )
    only_left, only_right = not_right.union(question.only_left), not_left.union(question.only_right)
    nowhere, itemsets = only_left & only_right, question.itemsets
    if needed := nowhere.intersection(itemsets.include):
        flags = [
            flag_of(name) for name, barred in zip(SIDES, (not_left, not_right), strict=True) if min(needed) in barred
        ]
        item = data.item_ids[min(needed)].as_py()
        raise InputError(f"The rules must have the item {item!r}, and it doesn't meet {' or '.join(flags)}.")
    return replace(
        question,
        itemsets=replace(itemsets, exclude=tuple(sorted(nowhere.union(itemsets.exclude)))),
        only_left=tuple(only_left - nowhere),
        only_right=tuple(only_right - nowhere),
    )


def _judged(data: Transactions, options: Options) -> Transactions:
    """Transactions that are read already can answer only for their items' ids and names."""
    asked = {name: value for name, value in options.chosen.items() if name in SIDES}
    if not (new := {name: getattr(options, name) for name in asked if asked[name] != data.origin.chosen.get(name)}):
        return data
    columns = data.origin.columns
    item = columns.get("level") or columns.get("item", "item")
    table = {"#": to_arrow(np.arange(len(data.item_ids))), item: data.item_ids}
    table |= {} if data.names is None else {columns.get("name", "name"): data.names}
    try:
        judging = Options(columns={"transaction": ("#",), "item": (item,)}, no_values=True, **new)
        items = read_transactions(pa.table(table), judging, Threads(1))
    except InputError as error:
        raise InputError(
            f"These transactions are read already, and know only {' and '.join(list(table)[1:])} of their items. "
            f"For a condition on another column, give {'= and '.join(new)}= to `read`."
        ) from error
    places = positions(data.item_ids, items.item_ids)
    meeting = {flag: meets[places] for flag, meets in items.meeting.items()}
    return replace(data, meeting=data.meeting | meeting, origin=replace(data.origin, chosen=data.origin.chosen | asked))

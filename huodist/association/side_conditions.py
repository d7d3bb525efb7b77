"""`--antecedent-in` and `--consequent-in`. The read judges the items, while it still has their columns."""

from dataclasses import replace
from typing import Any

import numpy as np

from huodist.association.request import RuleQuestion
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.rows import Rows, Span
from huodist.input.parse.times import Clock
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.headings import find
from huodist.input.plan.options import Options
from huodist.model.arrays import Flags
from huodist.model.options import SIDES, flag_of


def with_conditions(data: Transactions, conditions: dict[str, Any]) -> Transactions:
    """Transactions that are read already, with the items that meet the conditions, which are given by keyword."""
    options = Options.of(**conditions)
    return _judged(data, options) if options.on_items else data


def within_conditions(question: RuleQuestion, data: Transactions) -> RuleQuestion:
    """The question, with each item kept to the sides that it may be on."""
    not_left, not_right = (set(data.items.failing(flag_of(name))) for name in SIDES)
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
    known = {columns.get("level") or columns.get("item", "item"): data.items.ids}
    known |= {} if data.names is None else {columns.get("name", "name"): data.names}
    rows = Rows(known, (Span("the items", 1, len(data.items)),))
    try:
        meeting = {
            flag_of(name): np.logical_and.reduce([_holds(condition, rows) for condition in conditions])
            for name, conditions in new.items()
        }
    except InputError as error:
        raise InputError(
            f"These transactions are read already, and know only {' and '.join(known)} of their items. "
            f"For a condition on another column, give {'= and '.join(new)}= to `read`."
        ) from error
    origin = replace(data.origin, chosen=data.origin.chosen | asked)
    return replace(data, items=data.items.with_conditions(meeting), origin=origin)


def _holds(condition: Condition | Expression, items: Rows) -> Flags:
    """Whether each item meets the condition. Its column can be named in any letter case."""
    if isinstance(condition, Condition):
        if (at := find(condition.column, names := list(items.columns))) is None:
            raise InputError(f"The items have no column {condition.column}.")
        condition = replace(condition, column=names[at])
    return condition.holds(items, Numbers(None, {}), Clock())

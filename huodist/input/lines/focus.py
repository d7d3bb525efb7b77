"""Conditions on items, as of `--focus`. An item meets one if any of its lines does, and a denial if all do."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from huodist.input.parse.ids import encode
from huodist.input.parse.ranking import distinct
from huodist.input.parse.rows import Rows
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.layout import Layout
from huodist.model.arrays import Codes, Flags, to_arrow

_EVIDENCE = 2**14  # lines
_ODD_ITEMS = 0.02  # the part of the items whose lines can disagree in a column that describes them


def witnesses(
    layout: Layout, holds: Callable[[Condition | Expression], Flags], positions: np.ndarray, ids: pa.Array
) -> dict[str, list[pa.Array]]:
    """For each condition on items, the ids of a block's items that have a line which meets it, or which it denies."""
    found = {}
    for number, condition in enumerate(layout.on_items):
        seen = np.zeros(len(ids), np.bool_)
        seen[positions[holds(condition.opposite or condition)]] = True
        found[_role(number)] = [ids.take(to_arrow(np.flatnonzero(seen)))]
    return found


def items_meeting(
    layout: Layout, ids: dict[str, list[pa.Array]], codes: Callable[[Sequence[pa.Array]], list[Codes]], count: int
) -> dict[str, Flags]:
    """By flag and item code: whether it meets all the flag's conditions. `ids` has the witnesses of all blocks."""
    meeting: dict[str, Flags] = {}
    for number, condition in enumerate(layout.on_items):
        seen = np.zeros(count + 1, np.bool_)  # the last is for no item
        for part in codes(ids.get(_role(number), [])):
            seen[part] = True
        meeting[condition.flag] = meeting.get(condition.flag, np.True_) & (seen[:-1] != bool(condition.opposite))
    return meeting


def _role(number: int) -> str:
    return f"witnesses {number}"


def cuts_baskets(condition: Condition | Expression, passed: Flags, rows: Rows, layout: Layout) -> bool:
    """Whether a condition of --where chooses by item, and keeps only a part of some transaction."""
    amounts = (*layout.factors, layout.columns.get("quantity"))
    if passed.all() or not passed.any() or getattr(condition, "column", "") in amounts:
        return False
    items = encode(rows.columns[layout.columns["item"]][:_EVIDENCE], untyped=False).positions
    if _with_both(items, passed[:_EVIDENCE]).mean() > _ODD_ITEMS:
        return False
    transactions = np.zeros(len(rows), np.int32) if layout.keys else rows.positions
    for name in (name for name in layout.keys if name in rows.columns):
        coded = encode(rows.columns[name], untyped=False)
        transactions = distinct(to_arrow(transactions * np.int64(len(coded.values)) + coded.positions)).positions
    return bool(_with_both(transactions, passed).any())


def _with_both(groups: np.ndarray, passed: Flags) -> Flags:
    """For each group, whether some of its lines passed and some did not."""
    seen = np.zeros((2, groups.max() + 1), np.bool_)
    seen[passed.view(np.uint8), groups] = True
    return seen[0] & seen[1]

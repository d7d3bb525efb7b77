"""The conditions that choose items and keep baskets whole: `--focus`, and those on the sides of a rule.

`--focus` is judged line by line. An item with no line in focus is simply excluded from the search. Where
an item has lines of both kinds, the failing ones are marked, and in the end they count as no item's.

A side of a rule is judged by item. An item meets a condition if any of its lines in focus does, and it
meets a denial such as `!=` if all of them do.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from huodist.input.cells.arrow import Rows, distinct
from huodist.input.cells.ids import encode
from huodist.input.columns import Layout
from huodist.input.conditions import Condition, Expression
from huodist.model.arrays import Codes, Flags, to_arrow

FOCUS = "--focus"
OUT_OF_FOCUS = "out of focus"  # the key in a survey for the items that have a line which fails --focus

_EVIDENCE = 2**14  # lines
_ODD_ITEMS = 0.02  # the part of the items whose lines can disagree in a column that describes them

Coder = Callable[[Sequence[pa.Array]], list[Codes]]


def judge(
    layout: Layout, holds: Callable[[Condition | Expression], Flags], positions: np.ndarray, ids: pa.Array
) -> tuple[Flags | None, dict[str, list[pa.Array]]]:
    """Flag the lines of a block that fail --focus, or give None without it, and list the items that decide conditions.

    `positions` has each line's place in `ids`.
    """

    def items_of(lines: Flags) -> list[pa.Array]:
        seen = np.zeros(len(ids), np.bool_)
        seen[positions[lines]] = True
        return [ids.take(to_arrow(np.flatnonzero(seen)))]

    failing, found = None, {}
    if layout.focus:
        failing = ~np.logical_and.reduce([holds(condition) for condition in layout.focus])
        found = {FOCUS: items_of(~failing), OUT_OF_FOCUS: items_of(failing)}
    for number, condition in enumerate(layout.on_items):
        if condition.flag != FOCUS:
            deciding = holds(condition.opposite or condition)
            found[_key(number)] = items_of(deciding if failing is None else deciding & ~failing)
    return failing, found


def items_meeting(layout: Layout, ids: dict[str, list[pa.Array]], codes: Coder, count: int) -> dict[str, Flags]:
    """By flag and item code: whether the item meets all the flag's conditions. `ids` is the whole input's survey."""
    meeting = {FOCUS: _among(ids.get(FOCUS, []), codes, count)} if layout.focus else {}
    for number, condition in enumerate(layout.on_items):
        if condition.flag != FOCUS:
            meets = _among(ids.get(_key(number), []), codes, count) != bool(condition.opposite)
            meeting[condition.flag] = meeting.get(condition.flag, np.True_) & meets
    return meeting


def partly_in_focus(ids: dict[str, list[pa.Array]], codes: Coder, count: int) -> Flags:
    """By item code: whether some of its lines meet --focus and others don't."""
    return _among(ids.get(FOCUS, []), codes, count) & _among(ids.get(OUT_OF_FOCUS, []), codes, count)


def _among(ids: list[pa.Array], codes: Coder, count: int) -> Flags:
    seen = np.zeros(count + 1, np.bool_)  # the last is for no item
    for part in codes(ids):
        seen[part] = True
    return seen[:-1]


def _key(number: int) -> str:
    return f"condition {number}"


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

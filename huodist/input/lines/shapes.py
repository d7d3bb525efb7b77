"""Tables of any shape, as tables with a row per item. Each shape becomes lists, and lists become lines."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.lines.nested import flattened
from huodist.input.lines.separated import from_separated
from huodist.input.lines.spread import from_spread
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import plain, present
from huodist.input.parse.rows import Rows
from huodist.input.plan.headings import find
from huodist.input.plan.options import Options
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.columns import EMPTY_BASKET
from huodist.model.kinds import is_list


def reshape(rows: Rows, options: Options, numbers: Numbers, needed: Collection[str] | None = None) -> Rows:
    """The same rows, with one item or one list of items each. Of a struct, only the `needed` fields stay."""
    if options.spread:
        return from_spread(flattened(rows), options, numbers)
    rows = _unwrapped(flattened(rows, needed), options)
    return from_separated(rows, options) if options.item_separator else rows


def _unwrapped(rows: Rows, options: Options) -> Rows:
    """A row that holds a list of transactions, as in {"orders": [...]}, becomes a row for each of them."""
    names = list(rows.columns)
    key, item = (find(options.asked(role)[0], names) for role in ("transaction", "item"))
    if (
        key is None
        or item is None
        or not 0 < _depth(rows.columns[names[key]].type) < _depth(rows.columns[names[item]].type)
    ):
        return rows
    root = names[key].rpartition(".")[0]
    return records_of(rows, root) if names[item].startswith(f"{root}.") else rows


def records_of(rows: Rows, root: str) -> Rows:
    """A row for each struct in the lists that are called `root`."""
    lists = {name: cells for name, cells in rows.columns.items() if name.startswith(f"{root}.") and is_list(cells.type)}
    repeated = rows.without(lists).take(np.repeat(np.arange(len(rows)), _lengths(next(iter(lists.values())))))
    return repeated.adding({name: plain(cells.flatten()) for name, cells in lists.items()})


def _depth(kind: pa.DataType) -> int:
    return 1 + _depth(kind.value_type) if is_list(kind) else 0


def from_lists(rows: Rows, item: str) -> Rows:
    """A row for each member of the lists, which repeats the row's other cells.

    An empty list is a transaction with no item. It gets a row with no item, which `EMPTY_BASKET` marks.
    """
    lists = {name: column for name, column in rows.columns.items() if is_list(column.type)}
    if not lists:
        return rows
    if item not in lists:
        raise InputError(f"The column {next(iter(lists))} holds lists, and {item} doesn't. Name it with --item.")
    lengths = _lengths(lists[item])
    for name, column in lists.items():
        if len(bad := np.flatnonzero(_lengths(column) != lengths)):
            raise InputError(
                f"{rows.place(bad[0], name)}: the list has {_lengths(column)[bad[0]]} values for "
                f"{lengths[bad[0]]} items. Give one for each item."
            )
    empty = present(lists[item]) & (lengths == 0)
    members = {name: plain(column.flatten()) for name, column in lists.items()}
    owners = np.repeat(np.arange(len(rows)), lengths + empty)
    if empty.any():
        real = ~empty[owners]
        members = {name: cells.take(to_arrow(np.cumsum(real) - 1, real)) for name, cells in members.items()}
        members[EMPTY_BASKET] = to_arrow(empty[owners].view(np.int8))
    return rows.without(lists).take(owners).adding(members)


def _lengths(lists: pa.Array) -> Counts:
    return np.where(present(lists), to_numpy(pc.list_value_length(lists)), 0)

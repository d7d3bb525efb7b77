"""Tables with a row per transaction, as tables with a row per item."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import decoded, filled, flags, plain, present, shown, strings
from huodist.input.parse.rows import Rows
from huodist.input.plan.layout import folded
from huodist.input.plan.options import VALUE_ROLES, Options
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.kinds import is_list, is_text

_YES = ("true", "t", "yes", "y", "x")
_NO = ("false", "f", "no", "n", "?", "nan")
_ROW_NUMBERS = ("index", "unnamed: 0")  # as pandas calls them


def from_lists(rows: Rows, item: str) -> Rows:
    """A row for each member of the lists, which repeats the row's other cells."""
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
    repeated = rows.without(lists).take(np.repeat(np.arange(len(rows)), lengths))
    return repeated.adding({name: plain(column.flatten()) for name, column in lists.items()})


def _lengths(lists: pa.Array) -> Counts:
    return np.where(present(lists), to_numpy(pc.list_value_length(lists)), 0)


def from_onehot(rows: Rows, options: Options, numbers: Numbers) -> Rows:
    """A row for each cell that isn't false, empty or 0. The columns that an option names are no items."""
    item, quantity = options.asked("item")[0], options.asked("quantity")[0]
    kept = {*map(folded, options.mentioned), "", "__index_level_0__"} - {"item", "name", *VALUE_ROLES}
    names = [name for name in rows.columns if folded(name) not in kept]
    if names and folded(names[0]) in _ROW_NUMBERS:
        del names[0]
    holders, amounts = [np.empty(0, np.int64)], [np.empty(0)]
    for name in names:
        values = _quantities(rows, name, numbers)
        if name in (names[0], names[-1]):
            _refuse_ids(values, name)
        holders.append(np.flatnonzero(values))
        amounts.append(values[holders[-1]])
    positions = np.repeat(np.arange(len(names), dtype=np.int32), [len(part) for part in holders[1:]])
    items = pa.DictionaryArray.from_arrays(to_arrow(positions), strings(names))
    lines = rows.without(names).take(np.concatenate(holders))
    return lines.adding({item: items, quantity: to_arrow(np.concatenate(amounts))}, [item])


def _refuse_ids(values: np.ndarray, name: str) -> None:
    if len(values) > 5 and (values[1:] > values[:-1]).all():
        raise InputError(
            f"The column {name} only counts upwards, as ids do, and would be mined as an item. "
            "Name it with --transaction."
        )


def _quantities(rows: Rows, name: str, numbers: Numbers) -> np.ndarray:
    column = decoded(rows.columns[name])
    if pa.types.is_boolean(column.type):
        return flags(column)
    values = numbers.of(rows, name)
    if values.dtype.kind != "f" or not len(unread := np.flatnonzero(np.isnan(values))):
        return values
    values = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    if is_text(column.type):
        words = pc.utf8_lower(pc.utf8_trim_whitespace(column.take(to_arrow(unread))))
        yes, no = (flags(pc.is_in(words, value_set=strings(known))) for known in (_YES, _NO))
        values[unread] = yes
        if len(bad := unread[~yes & ~no & filled(words)]):
            raise InputError(
                f"{rows.place(bad[0], name)}: {shown(column, bad[0])} is neither true, false nor a quantity. "
                "If the column is no item, name it with --transaction or --customer, or remove it."
            )
    return values

"""Python's own lists and dicts, and the rows of a database's cursor, as Arrow tables."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.cells import plain, without_blanks
from huodist.input.plan.headings import folded
from huodist.input.plan.options import Options
from huodist.model.arrays import offsets_of, to_arrow

_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)
_ROWS_TO_JUDGE = 100
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}\b")


def table_of(data: Mapping | Sequence, options: Options) -> pa.Table:
    """The data as a table. It is baskets (a list, or a dict by id), a dict of columns, or a list of dicts."""
    if isinstance(data, Mapping):
        if _names_columns(data, options):
            return _from_columns(data)
        return _from_baskets(list(data.values()), options).append_column("transaction", column_of(list(data)))
    if data and all(isinstance(row, Mapping) for row in data) and _is_record(data[0], options):
        names = dict.fromkeys(name for row in data for name in row)
        return _from_columns({name: [row.get(name) for row in data] for name in names})
    if options.format is None and (sign := _sign_of_records(data)):
        raise InputError(
            f"These rows look like the records of a table, and not like baskets: {sign}. Give the database's cursor "
            'itself, or a data frame with named columns. If each row really is a basket, give format="baskets".'
        )
    return _from_baskets(data, options)


def from_cursor(cursor: Any) -> pa.Table:
    """The remaining rows of a DB-API cursor, or of a result of SQLAlchemy, which has its names in `keys`."""
    rows = cursor.fetchall()  # a cursor on the server has no description before its first fetch
    names = cursor.keys() if hasattr(cursor, "keys") else [column[0] for column in cursor.description or ()]
    if not names:
        raise InputError("The cursor has no result. Execute a SELECT on it first.")
    if rows and isinstance(rows[0], Mapping):
        return _from_columns({name: [row[name] for row in rows] for name in rows[0]})
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table(list(map(column_of, columns)), names=list(map(str, names)))


def _sign_of_records(rows: Sequence) -> str | None:
    """What shows that the rows are a table's: their fields have names, or each position has its own kind of value."""
    head = rows[:_ROWS_TO_JUDGE]
    if not head or not all(_is_basket(row) and hasattr(row, "__getitem__") for row in head):
        return None
    if any(isinstance(row, Mapping) for row in head) or len(set(map(len, head))) > 1:
        return None
    if type(head[0]).__name__ == "Row" or hasattr(head[0], "_fields"):
        return "their fields have names"
    places: dict[str, int] = {}
    for place, cells in enumerate(zip(*head, strict=True), 1):
        kinds = {_kind(cell) for cell in cells if not _is_missing(cell)}
        if len(kinds := kinds - {"whole numbers"} if "fractions" in kinds else kinds) == 1:
            places.setdefault(kinds.pop(), place)
    if len(head) < 2 or len(places) < 2 or len(set(map(len, rows))) > 1:
        return None
    return " and ".join(f"position {place} holds {kind}" for kind, place in list(places.items())[:2])


def _kind(cell: Any) -> str:
    if isinstance(cell, date | time | np.datetime64) or (isinstance(cell, str) and _DATE.match(cell)):
        return "dates"
    if isinstance(cell, Real | Decimal):
        return "fractions" if cell % 1 else "whole numbers"
    return "text"


def column_of(cells: Any) -> pa.Array | pa.ChunkedArray:
    """The cells in one Arrow type. Where they have several, such as numbers and strings, that is text."""
    try:
        return pa.array(cells, from_pandas=True)
    except _UNCONVERTIBLE:
        cells = list(cells)
    if names := dict.fromkeys(name for cell in cells if isinstance(cell, Mapping) for name in cell):
        records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
        fields = [plain(column_of([record.get(name) for record in records])) for name in names]
        return pa.StructArray.from_arrays(fields, list(map(str, names)))
    if any(map(_is_basket, cells)):
        return _lists([list(cell) if _is_basket(cell) else [] for cell in cells])
    return pa.array([_text(cell) for cell in cells], pa.large_string())


def _text(cell: Any) -> str | None:
    if _is_missing(cell):
        return None
    if isinstance(cell, Fraction):
        cell = float(cell)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).encode(errors="replace").decode()


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, Real) and cell != cell) or type(cell).__name__ in ("NAType", "NaTType")


def _is_basket(cell: Any) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | bytes)


def _names_columns(data: Mapping, options: Options) -> bool:
    names = {*options.columns, *(folded(str(key)) for key in data)}
    return options.spread or not names.isdisjoint(("item", "transaction"))


def _is_record(row: Mapping, options: Options) -> bool:
    """Whether the dict is a row of a table. The key `item` alone is no proof, since a basket can hold that item."""
    cells = {folded(str(key)): value for key, value in row.items()}
    item, transaction = (folded(options.asked(role)[0]) for role in ("item", "transaction"))
    named = not {"item", "transaction"}.isdisjoint(options.columns)
    worded = any(isinstance(value, str) or _is_basket(value) for value in cells.values())
    return options.spread or worded or (item in cells and (named or transaction in cells))


def _from_columns(columns: Mapping) -> pa.Table:
    if not all(map(_is_basket, columns.values())):
        raise InputError("A dict of columns needs a list under each name.")
    arrays = [column_of(cells if hasattr(cells, "__len__") else list(cells)) for cells in columns.values()]
    if len(set(map(len, arrays))) > 1:
        raise InputError("The columns differ in length. Give each column one value for each line.")
    return pa.table(arrays, names=[str(name) for name in columns])


def _from_baskets(baskets: Sequence, options: Options) -> pa.Table:
    if options.format in ("onehot", "attributes"):
        raise InputError(
            f"--format {options.format} needs the columns' names. Give a data frame, or a dict of columns."
        )
    item = options.asked("item")[0]
    if {list, tuple, set, frozenset}.issuperset(map(type, baskets)):  # these need no slow check of each basket
        return pa.table({item: without_blanks(_lists(baskets))})
    if any(missing := list(map(_is_missing, baskets))):  # None is no transaction, though an empty basket is
        table = _from_baskets([() if gap else basket for basket, gap in zip(baskets, missing, strict=True)], options)
        return table.take(to_arrow(np.arange(len(table)), ~np.array(missing)))
    if odd := [number for number, basket in enumerate(baskets, 1) if not _is_basket(basket)]:
        raise InputError(
            f"Basket {odd[0]} is {baskets[odd[0] - 1]!r:.60}, and not a collection. "
            "Give a list of items, or a dict of item to utility, for each transaction."
        )
    if not any(isinstance(basket, Mapping) for basket in baskets):
        return _from_baskets([list(basket) for basket in baskets], options)
    if any(len(basket) and not isinstance(basket, Mapping) for basket in baskets):
        raise InputError("Some baskets are dicts of item to utility, and others have no utilities. Use one kind.")
    utilities = [list(basket.values()) if len(basket) else [] for basket in baskets]
    return pa.table({item: _lists([list(basket) for basket in baskets]), "utility": _lists(utilities)})


def _lists(lists: Sequence[Collection]) -> pa.Array:
    members = column_of(list(chain.from_iterable(lists)))
    if isinstance(members, pa.ChunkedArray):
        members = members.cast(pa.large_string()).combine_chunks()
    return pa.LargeListArray.from_arrays(offsets_of(np.fromiter(map(len, lists), np.int64)), members)

"""Structs and lists of structs, as a column with a dotted name for each of their fields."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.cells import plain, present
from huodist.input.parse.rows import Rows
from huodist.input.plan.headings import folded
from huodist.model.arrays import lists_of, to_numpy
from huodist.model.kinds import is_list


def flattened(rows: Rows, needed: Collection[str] | None = None) -> Rows:
    """The rows with `lines` as `lines.sku`, `lines.price` and so on: all of them, or those that are needed."""
    spelling = {folded(name): name for name in needed or ()}  # as in the first file
    columns = {}
    for root, column in rows.columns.items():
        for name, cells in _fields(root, column):
            if name == root or needed is None:
                columns[name] = cells
            elif name in needed or (folded(name) in spelling and spelling[folded(name)] not in columns):
                columns[name if name in needed else spelling[folded(name)]] = cells
    if lacking := [name for name in needed or () if name not in columns]:
        raise InputError(
            f"{rows.spans[0].source} has no column {lacking[0]}, which the first input has. "
            "Name only files that have the same columns."
        )
    return replace(rows, columns=columns)


def _has_fields(kind: pa.DataType) -> bool:
    return _has_fields(kind.value_type) if is_list(kind) else pa.types.is_struct(kind) or pa.types.is_map(kind)


def _fields(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A map is a list of structs with the fields `key` and `value`."""
    if not _has_fields(column.type):
        yield name, column
    elif pa.types.is_struct(column.type):
        for field, cells in zip(column.type, column.flatten(), strict=True):
            yield from _fields(f"{name}.{field.name}", plain(cells))
    else:
        if pa.types.is_fixed_size_list(column.type):
            column = column.cast(pa.large_list(column.type.value_type))
        offsets = to_numpy(column.offsets) if len(column) else np.zeros(1, np.int64)
        members = column.values[offsets[0] : offsets[-1]]
        for inner, cells in _fields(name, plain(members)):
            yield inner, lists_of(offsets - offsets[0], cells, present(column) if column.null_count else None)

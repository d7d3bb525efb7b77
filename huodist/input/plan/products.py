"""The table of `--products`, joined to the lines on the item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.cells import TEXT, decoded, flags, present, shown
from huodist.input.parse.ids import clean, encode
from huodist.input.parse.ranking import rank
from huodist.input.parse.rows import Rows
from huodist.input.plan.advice import listed
from huodist.input.plan.layout import find
from huodist.model.arrays import to_arrow, to_numpy
from huodist.model.kinds import is_text


@dataclass(frozen=True)
class Products:
    ids: pa.Array  # as text, which every type of id can be compared as
    rows: Rows

    @classmethod
    def of(cls, table: Rows, key: str, columns: Sequence[str]) -> "Products":
        ids = clean(table.columns[key], untyped=False).cast(TEXT)
        rows = table.without(set(table.columns) - set(columns))
        _refuse_conflicts(ids, rows)
        return cls(ids, rows)

    def join(self, rows: Rows, item: str) -> tuple[Rows, int]:
        """The rows with their products' columns, and how many have an item that the table lacks."""
        items = encode(rows.columns[item], untyped=False)
        found = pc.index_in(items.values.cast(TEXT), value_set=self.ids, skip_nulls=True)
        lines = to_arrow(items.positions)
        columns = {}
        for name, column in self.rows.columns.items():
            values = decoded(column).take(found)
            columns[name] = _repeated(values, lines)
        unmatched = (present(items.values) & ~present(found))[items.positions]
        if self.rows.separator not in (None, ","):  # its numbers can't be taken to have a decimal point
            rows = replace(rows, separator=self.rows.separator)
        return rows.adding(columns, self.rows.untyped.intersection(columns)), int(unmatched.sum())


def key_of(table: Rows, item: str) -> str:
    """The column of --products that holds the item."""
    names = list(table.columns)
    for wanted in (item, "item"):
        if (at := find(wanted, names)) is not None:
            return names[at]
    raise InputError(
        f"--products {table.spans[0].source} has no column {item} to join on. Its columns are: "
        f"{listed(names)}. Give its column of items the name that it has in the input."
    )


def _repeated(values: pa.Array, positions: pa.Array) -> pa.Array:
    if is_text(values.type):  # a dictionary spares a copy of the text for each line
        return values.dictionary_encode().take(positions)
    return values.take(positions)


def _refuse_conflicts(ids: pa.Array, rows: Rows) -> None:
    """An item can be listed twice only if both rows say the same."""
    distinct, codes = rank(ids)
    if len(distinct) == len(ids) - ids.null_count:
        return
    firsts = pc.index_in(ids, value_set=ids)
    for name, column in rows.columns.items():
        values = decoded(column)
        same = flags(pc.equal(values, values.take(firsts))) | ~(present(values) | present(values.take(firsts)))
        if len(bad := np.flatnonzero(~same & (codes >= 0))):
            raise InputError(
                f"{rows.place(bad[0], name)}: --products gives the item {shown(ids, bad[0])} both "
                f"{shown(values, int(to_numpy(firsts)[bad[0]]))} and {shown(values, bad[0])}. "
                "Keep one row for each item."
            )

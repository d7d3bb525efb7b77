"""Rows and columns that would pass for transactions and items, where a row's items are spread over its columns."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.cells import decoded, filled, flags, for_distinct, shown, text_buffers
from huodist.input.parse.rows import Rows
from huodist.input.plan.item_columns import UNNAMED
from huodist.model.arrays import Counts, to_numpy
from huodist.model.kinds import is_text

TOTAL = re.compile(r"(?i)\s*((grand |order |sub[- ]?)?totals?|sum|(zwischen)?summe|gesamt(ergebnis)?|all)\s*:?\s*")

Entries = tuple[Counts, np.ndarray]  # of a column of a one-hot table: its rows that have the item, and their quantities


def check_onehot(rows: Rows, names: Sequence[str], columns: Sequence[Entries]) -> None:
    """Refuse ids, and the totals that a pivot table has at its right and at its foot."""
    if not names:
        return
    for at in (0, -1):
        holders, quantities = columns[at]
        if len(rows) > 5 and len(holders) >= len(rows) - 1 and (quantities[1:] > quantities[:-1]).all():
            raise InputError(
                f"The column {names[at]} only counts upwards, as ids do, and would be mined as an item. "
                "Name it with --transaction, or leave it out with --ignore."
            )
    if TOTAL.fullmatch(names[-1]) and len(names) > 2 and columns[-1][1].max(initial=0) > 1:
        sums = [quantities.sum(dtype=np.float64) for _, quantities in columns]
        if np.isclose(sum(sums[:-1]), sums[-1]):
            raise InputError(
                f"The column {names[-1]} is the sum of the others, and no item. Leave it out with --ignore."
            )
    bought = [(holders, quantities) for holders, quantities in columns if len(holders)]
    if len(bought) < 2 or any(holders[-1] != bought[0][0][-1] for holders, _ in bought):
        return
    last = bought[0][0][-1]
    sums_up = all(np.isclose(quantities[:-1].sum(dtype=np.float64), quantities[-1]) for _, quantities in bought)
    if _says_total(rows, last) or (sums_up and max(len(holders) for holders, _ in bought) > 3):
        raise _totals(rows, last)


def check_attributes(rows: Rows, names: Sequence[str]) -> None:
    """Refuse a column without a name, as under a header of two rows, and a last row of totals."""
    for name in names:
        if name.startswith(UNNAMED) and len(holders := np.flatnonzero(filled(rows.columns[name]))):
            raise InputError(
                f"{rows.place(holders[0])}: the header has no name above the cell of column {name!r}. If the header "
                "has two rows, remove the upper one. Otherwise name the column, or leave it out with --ignore."
            )
    if rows.untyped and len(rows) and _says_total(rows, len(rows) - 1, word="total"):
        raise _totals(rows, len(rows) - 1)


def check_line_breaks(rows: Rows, items: pa.Array, pattern: str) -> None:
    """Refuse an item of these lists that has the pattern of swallowed rows."""
    cells = items.values
    if text_buffers(cells.dictionary if pa.types.is_dictionary(cells.type) else cells)[1].min(initial=255) > ord("\r"):
        return
    if len(found := np.flatnonzero(for_distinct(cells, lambda words: flags(pc.match_substring_regex(words, pattern))))):
        row = int(np.searchsorted(to_numpy(items.offsets), found[0], "right")) - 1
        raise InputError(
            f"{rows.place(row)}: the item {shown(cells, found[0])} runs over several lines. If a quote was left open, "
            "close it in its row. If each line of a cell is an item, give --item-separator '\\n'."
        )


def _says_total(rows: Rows, row: int, word: str = "") -> bool:
    """Whether the first column has such a word in this row, and in no other."""
    labels = decoded(next(iter(rows.columns.values()), pa.nulls(row + 1)))
    label = labels[row]
    if not (
        is_text(labels.type) and label.is_valid and TOTAL.fullmatch(label.as_py()) and word in label.as_py().lower()
    ):
        return False
    return pc.sum(pc.equal(labels, label)).as_py() == 1


def _totals(rows: Rows, row: int) -> InputError:
    return InputError(f"{rows.place(row)} holds the totals of the rows above it, and is no transaction. Remove it.")

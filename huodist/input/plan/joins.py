"""The tables of `--join` and `--products`, whose rows are looked up for each line."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.parse.hashing import find_rows, index_rows
from huodist.errors import InputError
from huodist.input.parse.cells import TEXT, decoded, flags, known, only_where, present, shown, text_buffers
from huodist.input.parse.ids import as_keys, clean, encode, has_fractions
from huodist.input.parse.ranking import distinct
from huodist.input.parse.rows import Rows
from huodist.model.arrays import Codes, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_text
from huodist.model.spelling import joined_id


class JoinedTable(Frozen):
    """A table with a hash index of its keys. It is flat arrays, built once and sent once to each worker."""

    flag: str  # that asked for it, as messages say it
    on: tuple[str, ...]  # the columns of the lines that make the key
    keys: pa.Array  # as text, which every type of id can be compared as
    whole: bool  # whether 123.0 is the key 123
    slots: Codes
    rows: Rows

    @classmethod
    def of(cls, flag: str, on: tuple[str, ...], keys: Sequence[pa.Array], rows: Rows) -> "JoinedTable":
        ids = clean(combined(keys), untyped=False).cast(TEXT)
        whole = not has_fractions(ids)
        ids = as_keys(ids) if whole else ids
        slots, firsts = index_rows(*text_buffers(ids), present(ids).view(np.uint8))
        if len(repeats := np.flatnonzero((firsts != np.arange(len(ids))) & present(ids))):
            if flag == "--products":
                _refuse_conflicts(ids, rows, repeats, firsts[repeats])
            elif len(repeats := repeats[known(ids.take(to_arrow(repeats)), but="NA")]):
                raise InputError(
                    f"{rows.place(repeats[0])}: {flag} finds {shown(ids, repeats[0])} a second time, after "
                    f"{rows.place(firsts[repeats[0]])}. Give a table with one row for each {' and '.join(on)}."
                )
        return cls(flag, on, ids, whole, slots, replace(rows, spans=()))

    def join(self, rows: Rows) -> tuple[Rows, int]:
        """The rows with the table's columns, and how many have a key that the table lacks."""
        coded = encode(combined([rows.columns[name] for name in self.on]), untyped=False)
        wanted = as_keys(coded.values) if self.whole else coded.values.cast(TEXT)
        found = find_rows(self.slots, *text_buffers(self.keys), *text_buffers(wanted))
        matches = only_where(to_arrow(found, found >= 0), present(wanted))
        lines = to_arrow(coded.positions)
        columns = {name: _repeated(cells.take(matches), lines) for name, cells in self.rows.columns.items()}
        unmatched = (known(wanted, but="NA") & (found < 0))[coded.positions]
        if self.rows.separator not in (None, ","):  # its numbers can't be taken to have a decimal point
            rows = replace(rows, separator=self.rows.separator)
        rows = replace(rows, joined=rows.joined | dict.fromkeys(columns, self.flag))
        return rows.adding(columns, self.rows.untyped.intersection(columns)), int(unmatched.sum())


def combined(columns: Sequence[pa.Array]) -> pa.Array:
    """The cells of each row as one id, such as `Drinks|Other`. It is null if they all are."""
    if len(columns) == 1:
        return columns[0]
    positions, parts = np.zeros(len(columns[0]), np.int32), list[pa.Array]()
    for column in columns:  # only the combinations that occur are spelled
        coded = encode(column, untyped=False)
        width = max(len(coded.values), 1)
        pairs = distinct(to_arrow(positions * np.int64(width) + coded.positions))
        earlier, last = map(to_arrow, np.divmod(to_numpy(pairs.values), width))
        texts = as_keys(coded.values)
        positions, parts = pairs.positions, [*(part.take(earlier) for part in parts), texts.take(last)]
    ids = joined_id(parts).cast(TEXT)
    some = np.logical_or.reduce([present(part) for part in parts])
    return pa.DictionaryArray.from_arrays(to_arrow(positions), only_where(ids, some))


def _repeated(values: pa.Array, positions: pa.Array) -> pa.Array:
    if is_text(values.type):  # a dictionary spares a copy of the text for each line
        return values.dictionary_encode().take(positions)
    return values.take(positions)


def _refuse_conflicts(ids: pa.Array, rows: Rows, repeats: np.ndarray, firsts: np.ndarray) -> None:
    """An item can be listed twice only if both rows say the same."""
    for name, column in rows.columns.items():
        first, again = (decoded(column).take(to_arrow(positions)) for positions in (firsts, repeats))
        same = ~(present(first) | present(again))
        if len(bad := np.flatnonzero(~(same if same.all() else same | flags(pc.equal(first, again))))):
            raise InputError(
                f"{rows.place(repeats[bad[0]], name)}: --products gives the item {shown(ids, repeats[bad[0]])} both "
                f"{shown(first, bad[0])} and {shown(again, bad[0])}. Keep one row for each item."
            )

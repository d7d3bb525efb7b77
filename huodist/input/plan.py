"""What each task is told: which columns to read, which tables to join to them, and how."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import field, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.hashing import find_rows, index_rows
from huodist.errors import InputError
from huodist.input.cells.arrow import (
    TEXT,
    Rows,
    decoded,
    distinct,
    flags,
    known,
    only_where,
    present,
    shown,
    text_buffers,
)
from huodist.input.cells.ids import as_keys, clean, encode, has_fractions
from huodist.input.cells.times import PERIODS, times
from huodist.input.columns import Layout, find, folded, listed
from huodist.input.options import Options
from huodist.model.arrays import Codes, is_text, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.spelling import joined_id

# ----------------------------------------------------------------------------------------------------------------------
# The tables of `--join` and `--products`, whose rows are looked up for each line.


class JoinedTable(Frozen):
    """A table with a hash index of its keys. It is flat arrays, built once and sent once to each worker."""

    flag: str  # the flag that asked for it, as messages show it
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


def combined(columns: Sequence[pa.Array], join: Callable[[list[pa.Array]], pa.Array] = joined_id) -> pa.Array:
    """The cells of each row as one text, by default an id such as `Drinks|Other`. It is null if they all are."""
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
    ids = join(parts).cast(TEXT)
    some = np.logical_or.reduce([present(part) for part in parts])
    return pa.DictionaryArray.from_arrays(to_arrow(positions), only_where(ids, some))


def _repeated(values: pa.Array, positions: pa.Array) -> pa.Array:
    if is_text(values.type):  # a dictionary spares a copy of the text for each line
        return values.dictionary_encode().take(positions)
    return values.take(positions)


def _refuse_conflicts(ids: pa.Array, rows: Rows, repeats: np.ndarray, firsts: np.ndarray) -> None:
    """Refuse an item that is listed twice, unless both rows say the same."""
    for name, column in rows.columns.items():
        first, again = (decoded(column).take(to_arrow(positions)) for positions in (firsts, repeats))
        same = ~(present(first) | present(again))
        if len(bad := np.flatnonzero(~(same if same.all() else same | flags(pc.equal(first, again))))):
            raise InputError(
                f"{rows.place(repeats[bad[0]], name)}: --products gives the item {shown(ids, repeats[bad[0]])} both "
                f"{shown(first, bad[0])} and {shown(again, bad[0])}. Keep one row for each item."
            )


# ----------------------------------------------------------------------------------------------------------------------
# The plan of a read.


class ReadPlan(Frozen):
    options: Options
    layout: Layout | None = None  # None asks for every column
    tables: tuple[JoinedTable, ...] = ()
    large: bool = False  # whether skipping row groups is worth loading Arrow's code for it, and with that pandas
    marks: dict[str, str] = field(default_factory=dict)  # the decimal marks that an earlier pass settled
    has_returns: bool = False  # whether an earlier pass met a return, so that the lines which are ruled out matter

    @property
    def matched_quantity(self) -> str | None:
        """The column whose negative cells are returns that are to be matched with sales."""
        return self.layout.columns.get("quantity") if self.layout and self.options.returns != "ignore" else None

    @property
    def wants_all(self) -> bool:
        return self.layout is None or self.options.spread

    def wants(self, name: str) -> bool:
        """Whether to add a column that a file's path gives. In a one-hot or wide table it would pass for an item."""
        if self.options.format == "attributes" or folded(name) in map(folded, self.options.ignore):
            return True
        if self.layout is not None:
            return name in self.layout.own
        return not self.options.spread or folded(name) in map(folded, self.options.mentioned)

    def pick(self, names: Sequence[str], source: str, elsewhere: Collection[str] = ()) -> dict[str, int]:
        """The columns to read from a source, by their names in the first one, with their positions.

        The source's path gives the columns `elsewhere`.
        """
        if self.layout is None or self.wants_all:
            return self._all(names)
        picked = dict(_whole_columns(self.layout.own, tuple(names)))
        if lacking := [name for name, at in picked.items() if at is None and name not in elsewhere]:
            raise InputError(
                f"{source} has no column {lacking[0]}, which the first input has. Its columns are: "
                f"{listed(names)}. Name only files that have the same columns."
            )
        if extra := [name for name in names if folded(name) in self.layout.absent]:
            raise InputError(
                f"{source} has a column {extra[0]}, and the first input has none, so their values would "
                "differ in kind. Name only files that have the same columns."
            )
        return {name: at for name, at in picked.items() if at is not None}

    def join(self, rows: Rows) -> tuple[Rows, dict[str, int]]:
        """The rows with the columns of the joined tables, and by each one's flag the lines that it has no row for."""
        unmatched = {}
        for table in self.tables:
            rows, unmatched[table.flag] = table.join(self.derive(rows, *table.on))
        return rows, {flag: count for flag, count in unmatched.items() if count}

    def derive(self, rows: Rows, *names: str | None) -> Rows:
        """The rows with these columns added, where they are made from others: periods, and several levels as one."""
        derived = self.layout.derived if self.layout else {}
        for name in names:
            if name not in derived or name in rows.columns:
                continue
            if len(parts := derived[name]) > 1:
                rows = self.derive(rows, *parts)
                cells = combined([rows.columns[part] for part in parts])
            else:
                cells = PERIODS[name.rpartition(":")[2]].of(times(rows, parts[0], self.options.clock))
            rows = rows.adding({name: cells})
        return rows

    def _all(self, names: Sequence[str]) -> dict[str, int]:
        if len(set(names)) < len(names):
            needed = names if self.options.spread else self.options.mentioned
            for name in filter(None, needed):
                find(name, names)  # refuses a name that is there twice
        return {name: at for at, name in enumerate(names)}


@lru_cache(maxsize=16)
def _whole_columns(wanted: tuple[str, ...], names: tuple[str, ...]) -> tuple[tuple[str, int | None], ...]:
    """The position of each wanted column. It is cached, since thousands of files can have the same names."""
    return tuple(_whole_column(name, names) for name in wanted)


def _whole_column(name: str, names: Sequence[str]) -> tuple[str, int | None]:
    """The column and its position. A field such as `lines.sku` is read with its struct."""
    for whole in (name, *(name[:at] for at, letter in enumerate(name) if letter == ".")):
        if (position := find(whole, names)) is not None:
            return whole, position
    return name, None

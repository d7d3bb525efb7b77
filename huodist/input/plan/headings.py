"""The names of the columns that the input and its joined tables have, and how a typed name finds one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from unicodedata import normalize

import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.periods import period_of, timestamp_of
from huodist.input.parse.rows import Rows
from huodist.input.plan.join_options import Join
from huodist.input.plan.missing import MissingColumns, listed
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_list


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return normalize("NFC", " ".join(name.split()).casefold())


def find(wanted: str, names: Sequence[str]) -> int | None:
    """The position of the column with this name, or else with this name in another letter case."""
    matches = [at for at, name in enumerate(names) if name == wanted]
    matches = matches or [at for at, name in enumerate(names) if folded(name) == folded(wanted)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are called {wanted}. Rename all but one of them.")
    return matches[0] if matches else None


class Link(Frozen):
    """How a table is joined to the lines."""

    flag: str  # that asked for it, as messages say it
    table: int  # its position among the joins of the options
    on: tuple[str, ...]  # the columns of the lines that make the key
    keys: tuple[str, ...]  # the table's columns that hold the same values
    columns: dict[str, str]  # the table's other columns, by the names that they get in the lines
    of_items: bool  # whether the item leads to it, directly or through other tables

    @property
    def prefix(self) -> str:
        """What tells the table's columns from others of the same name, as in `buyer.name`."""
        return ",".join(self.on)


class Headings:
    """A joined column is `KEY.COLUMN`, and also just `COLUMN` if the input and the other tables lack that."""

    def __init__(self, sample: Rows, tables: Sequence[Rows], joins: Sequence[Join], item: str) -> None:
        self.sample = sample
        self.cells = dict(sample.columns)  # the first ones of each column
        self.untyped = set(sample.untyped)
        self.periods: dict[str, None] = {}  # the columns such as "Time:month" that were asked for
        self.links: list[Link] = []
        self._item = item
        # --products joins on the item, so it waits for a table of --join that gives the item.
        has_item = [find(item, list(rows.columns)) is not None for rows in (sample, *tables)]
        order = list(range(len(joins)))
        if joins and joins[0].column is None and not has_item[0] and any(has_item[2:]):
            order.insert(has_item.index(True, 2) - 1, order.pop(0))
        elif joins and joins[0].column is None and not has_item[0] and has_item[1] and self.look("item"):
            self._item = "item"  # --item names one of the other columns of --products
        keys = [_keys(join, table, self._item) for join, table in zip(joins, tables, strict=True)]
        others = [table.without(own.values()) for table, own in zip(tables, keys, strict=True)]
        self._counts = Counter(name for rows in (sample, *others) for name in set(map(folded, rows.columns)))
        for at in order:
            self._link(joins[at], at, others[at], keys[at])

    def _link(self, join: Join, position: int, table: Rows, keys: dict[str, str]) -> None:
        """Add the columns of a table, which is given without its keys."""
        if join.column and (lacking := [name for name in keys if self.look(name) is None]):
            raise InputError(
                f"{join.flag} finds no column {lacking[0]} in the input or an earlier table. The columns are: "
                f"{listed(list(self.cells))}"
            )
        on = tuple(self.look(name) or name for name in keys)
        of_items = any(folded(name) == folded(self._item) or name in self.of_items for name in on)
        link = Link(join.flag, position, on, tuple(keys.values()), {}, of_items)
        names = {own if self._counts[folded(own)] == 1 else f"{link.prefix}.{own}": own for own in table.columns}
        names = {name: own for name, own in names.items() if name not in self.cells}
        self.links.append(replace(link, columns=names))
        self.cells |= {name: table.columns[own] for name, own in names.items()}
        self.untyped |= {name for name, own in names.items() if own in table.untyped}

    def source_of(self, name: str) -> str:
        """The input's column that leads to this one: itself, or the key of its table, which may hold lists."""
        link = next((link for link in self.links if name in link.columns), None)
        sources = [self.source_of(key) for key in link.on] if link else [name]
        return max(sources, key=lambda source: is_list(self.type_of(source)))

    @property
    def of_items(self) -> list[str]:
        """The joined columns that describe items."""
        return [name for link in self.links if link.of_items for name in link.columns]

    @property
    def joined(self) -> Rows | None:
        """The first cells of the joined columns, for a message."""
        columns = {name: cells for name, cells in self.cells.items() if name not in self.sample.columns}
        length = min(map(len, columns.values()), default=0)
        cut = {name: cells[:length] for name, cells in columns.items()}
        spans = (replace(self.sample.spans[0], count=length),)
        return Rows(cut, spans, frozenset(self.untyped.intersection(cut))) if self.links else None

    def look(self, wanted: str, links: Sequence[Link] | None = None) -> str | None:
        """The column that a name means, in the input or else in the tables of these links."""
        if (at := find(wanted, names := list(self.sample.columns))) is not None:
            return names[at]
        found = []
        for link in self.links if links is None else links:
            for spellings in (list(link.columns.values()), [f"{link.prefix}.{own}" for own in link.columns.values()]):
                if (at := find(wanted, spellings)) is not None:
                    found.append(list(link.columns)[at])
        if len(found) > 1:
            raise InputError(f"Several joined tables have a column {wanted}. Name {' or '.join(found)}.")
        if not found and (period := period_of(wanted)) and (timestamp := self.look(timestamp_of(wanted), links)):
            self.periods[name := f"{timestamp}:{period.name}"] = None
            return name
        return found[0] if found else None

    def type_of(self, name: str) -> pa.DataType:
        return self.cells[name].type if name in self.cells else pa.string()


def _keys(join: Join, table: Rows, item: str) -> dict[str, str]:
    """The table's columns to join on, by the names that the user gave to those of the lines."""
    names, keys = list(table.columns), {}
    several = len(join.columns) > 1 and find(join.column or "", names) is None
    for column in join.columns if several else [join.column or item]:
        last_word = column.replace(":", ".").rpartition(".")[2]
        spellings = (column, "item") if join.column is None else (column, last_word, *["id"] * (not several))
        if not (found := [at for wanted in spellings if (at := find(wanted, names)) is not None]):
            raise MissingColumns(
                f"{join.flag.split()[0]} {table.spans[0].source} has no column {column} to join on. Its columns are: "
                f"{listed(names)}. Give its column of keys the name that it has in the input.",
                [join.flag if join.column else "--item"],
            )
        keys[column] = names[found[0]]
    return keys

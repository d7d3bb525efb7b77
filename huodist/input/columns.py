"""Which column of the input serves which role, and the errors for columns that are missing or in doubt."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.cells.amounts import read_text
from huodist.input.cells.arrow import Rows, decoded, filled, plain, without_nulls
from huodist.input.cells.times import period_of, timestamp_of
from huodist.input.conditions import Condition, Expression
from huodist.input.options import COUNTS, ROLES, VALUE_ROLES, Join, Options
from huodist.model.arrays import is_list, is_number, is_text
from huodist.model.frozen import Frozen
from huodist.model.rows import EMPTY_BASKET
from huodist.model.text import abridged

# ----------------------------------------------------------------------------------------------------------------------
# The errors for columns that are missing or in doubt. `input/guess` adds the call that would work.

_MOST_LISTED = 40


class MissingColumns(InputError):
    """The input lacks the columns of these flags."""

    def __init__(self, message: str, flags: Collection[str] = ()) -> None:
        super().__init__(message)
        self.roles = {flag.removeprefix("--") for flag in flags}


def missing_columns(missing: Mapping[str, str], sample: Rows, joined: Rows | None, options: Options) -> MissingColumns:
    wanted = " and ".join(f"{name} (for {flag})" for flag, name in missing.items())
    message = f"{sample.spans[0].source} has no column {wanted}.\n{_listing(sample, joined, options)}"
    if "--item" in missing and "item" in options.columns and joined is not None:
        # The user may mean a joined column, so a guess among the input's own would be another item.
        hint = "Name one of them with --item. For a column of another table, join that with --join KEY=FILE."
        return MissingColumns(f"{message}\n{hint}", [*missing, "--join"])
    return MissingColumns(message, missing)


def unnamed_values(unnamed: Sequence[str], sample: Rows, joined: Rows | None, options: Options) -> str:
    return (
        f"Each line's value is needed, and {listed(unnamed)} might hold it.\n{_listing(sample, joined, options)}\n"
        "Give --utility, or --quantity and --price, or --no-values to count each line as 1."
    )


def numeric_columns(rows: Rows, taken: Collection[str] = ()) -> list[str]:
    """The columns that could hold values. Pandas' row number and the ids that `convert` writes are left out."""
    return [
        name
        for name, column in rows.columns.items()
        if name not in taken
        and not re.fullmatch(r"|index|customer|segment|Unnamed: 0|__index_level_\d+__", name)
        and _is_numeric(column, name in rows.untyped)
    ]


def listed(names: Sequence[str]) -> str:
    return ", ".join(abridged([name[:60] for name in names], _MOST_LISTED))


def _listing(sample: Rows, joined: Rows | None, options: Options) -> str:
    own = f"The columns are: {listed(list(sample.columns))}"
    flags = " and ".join(join.flag for join in options.joins)
    return own if joined is None else f"{own}\nFrom {flags}: {listed(list(joined.columns))}"


def _is_numeric(column: pa.Array, untyped: bool) -> bool:
    if untyped and pa.types.is_dictionary(column.type):  # from the names of folders
        return False
    column = decoded(plain(column.flatten()) if is_list(column.type) else column)
    if not (untyped and is_text(column.type)):
        return is_number(column.type)
    there = filled(column)
    return bool(there.any() and np.isfinite(read_text(column, ".", strict=False)[0][there]).mean() >= 0.5)


# ----------------------------------------------------------------------------------------------------------------------
# The names of the columns that the input and its joined tables have, and how a typed name finds one.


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

    flag: str  # the flag that asked for it, as messages show it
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
    """The column names of the input and of its joined tables.

    A joined column is `KEY.COLUMN`, and also just `COLUMN` if the input and the other tables lack that name.
    """

    def __init__(self, sample: Rows, tables: Sequence[Rows], joins: Sequence[Join], item: str) -> None:
        self.sample = sample
        self.cells = dict(sample.columns)  # the first cells of each column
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
        spellings = (column, "item", "id") if join.column is None else (column, last_word, *["id"] * (not several))
        if not (found := [at for wanted in spellings if (at := find(wanted, names)) is not None]):
            raise MissingColumns(
                f"{join.flag.split()[0]} {table.spans[0].source} has no column {column} to join on. Its columns are: "
                f"{listed(names)}. Give its column of keys the name that it has in the input.",
                [join.flag if join.column else "--item"],
            )
        keys[column] = names[found[0]]
    return keys


# ----------------------------------------------------------------------------------------------------------------------
# Which columns hold items, in the shapes that spread a transaction over a row.

UNNAMED = "Unnamed: "  # and its position, as pandas calls a column with an empty heading
_ROW_NUMBERS = ("index", "unnamed: 0")


def item_columns(names: Sequence[str], options: Options, source: str) -> list[str]:
    """The columns that hold items: all but the row numbers, the ignored ones, and those that another option names."""
    known = set(map(folded, names))
    known |= {name[:at] for name in known for at, letter in enumerate(name) if letter == "."}  # whole structs
    if unknown := [name for name in options.ignore if folded(name) not in known]:
        raise InputError(f"{source} has no column {unknown[0]} (for --ignore). Its columns are: {listed(names)}.")
    if values := [role for role in VALUE_ROLES if known.intersection(map(folded, options.columns.get(role, ())))]:
        raise InputError(
            f"With --format {options.format} a row has several items, and its column for --{values[0]} can't say "
            "what each is worth. Give the column to --ignore, and take prices from --products."
        )
    unconditional = replace(options, where=(), focus=(), antecedent_in=(), consequent_in=())
    taken = _named(unconditional if options.format == "attributes" else options)  # a condition's column stays one
    others = {*taken, *map(folded, options.ignore), "", "__index_level_0__"}
    structs = tuple(f"{folded(name)}." for name in options.ignore)
    found = [name for name in names if folded(name) not in others and not folded(name).startswith(structs)]
    return found[1:] if found and folded(found[0]) in _ROW_NUMBERS else found


def spare_columns(names: Sequence[str], options: Options) -> list[str]:
    """The columns that no later step reads. If they stayed, they could pass for the items' values or names."""
    needed = _named(options)
    for condition in options.where + options.on_items:
        needed.update(
            map(folded, condition.columns_among(names) if isinstance(condition, Expression) else [condition.column])
        )
    return [name for name in names if folded(name) not in needed]


def _named(options: Options) -> set[str]:
    """The columns that the options name. An item can be called `name` or `price`."""
    return set(map(folded, options.mentioned)) - {"item", "name", *VALUE_ROLES}


# ----------------------------------------------------------------------------------------------------------------------
# Which column serves which role. It is decided once, from the first rows of the input.


class Layout(Frozen):
    own: tuple[str, ...]  # the columns to read from the input
    keys: tuple[str, ...] = ()  # the columns of the transaction's id; none if each row is a transaction
    columns: dict[str, str] = field(default_factory=dict)  # of the other roles
    factors: tuple[str, ...] = ()  # the columns whose product is a line's value; none if it counts as 1
    where: tuple[Condition | Expression, ...] = ()
    on_items: tuple[Condition | Expression, ...] = ()  # of --focus and its like
    derived: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a period or a combination, and its columns
    links: tuple[Link, ...] = ()  # to each joined table, with the columns to read from it
    absent: tuple[str, ...] = ()  # default columns of values that the first file lacks, as all must
    doubt: str | None = None  # the error for a measure that needs values, if their column is in doubt
    item_source: str = ""  # the input's column of items, or the key that leads to a joined one
    names: tuple[str, ...] = ()  # the columns of --name
    hierarchy: tuple[str, ...] = ()  # the columns of --hierarchy, from narrow to broad
    across: tuple[str, ...] = ()  # the column of --across, if it is given
    bulk: tuple[int, ...] = ()  # the numbers of --bulk, ascending
    unread: dict[str, str] = field(default_factory=dict)  # the roles of amounts that the run doesn't need

    @property
    def mined(self) -> str:
        return self.columns.get("level", self.columns["item"])

    @property
    def coded(self) -> list[str]:
        """The roles whose column gives each transaction an id, which partitions hold as a code."""
        return [role for role in ("per", "customer", "within") if role in self.columns]

    @property
    def timed(self) -> set[str]:
        """The columns that are read as times: that of --time, those with a period, and those compared with a date."""
        tested = (it.column for it in self.where + self.on_items if isinstance(it, Condition) and it.is_about_dates)
        return {*map(timestamp_of, [*self.derived, *tested]), self.columns.get("time", "")}

    @property
    def focus(self) -> tuple[Condition | Expression, ...]:
        return tuple(condition for condition in self.on_items if condition.flag == "--focus")

    @property
    def sets_aside(self) -> bool:
        """Whether some lines may not be chosen, because --where rules them out or they have no segment."""
        return bool(self.where) or "per" in self.columns

    @property
    def branches(self) -> list[str]:
        """The columns of --per and of `--where 'COLUMN = X'`. Like a store, each may tell apart baskets with one id."""
        equal = [it.column for it in self.choosing_branches if it.is_equality]
        return list(dict.fromkeys(filter(None, [self.columns.get("per"), *equal])))

    @property
    def choosing_branches(self) -> list[Condition]:
        """The conditions of --where that list values to keep or to leave out, other than ids, items and amounts."""
        others = {*self.keys, *self.factors, self.columns["item"], self.columns.get("quantity")}
        listing = (it for it in self.where if isinstance(it, Condition) and it.test in ("in", "not in"))
        return [it for it in listing if it.column not in others]

    @property
    def roles(self) -> dict[str, str]:
        named = {"transaction": ", ".join(self.keys), **self.columns, **self.unread}
        return {role: named[role] for role in ROLES if named.get(role)}

    def without_amounts(self) -> "Layout":
        """The layout in which each line counts as 1, and the columns of amounts are only named in the summary."""
        unread = {role: name for role, name in self.columns.items() if role in VALUE_ROLES}
        columns = {role: name for role, name in self.columns.items() if role not in unread}
        own = tuple(name for name in self.own if name not in unread.values() or name in (*self.keys, *columns.values()))
        return replace(self, own=own, columns=columns, factors=(), unread=unread)

    def nulled(self, name: str, cells: pa.Array) -> pa.Array:
        """The cells of a customer's or a transaction's id, with null for `NULL`. Other ids stay as typed."""
        if name == self.columns.get("customer") or (name,) == self.keys:
            return without_nulls(cells)
        return without_nulls(cells, but="NA") if name in self.keys else cells  # beside a number, NA can be a region


def lay_out(sample: Rows, tables: Sequence[Rows], options: Options) -> Layout:
    """The layout for the first rows of the input, and of each table of `options.joins`."""
    table = _Roles(sample, tables, options)
    found = {role: table.role(role) for role in ROLES}
    where, on_items = (tuple(map(table.condition, given)) for given in (options.where, options.on_items))
    hierarchy = tuple(dict.fromkeys(table.require("--hierarchy", name) for name in options.hierarchy))
    across = tuple(table.require("--across", name) for name in options.across)
    keys = found.pop("transaction")
    columns = {role: ", ".join(names) for role, names in found.items() if names}
    item = columns.get("item", "")
    item_source = table.source_of(item)
    if not keys and not is_list(table.type_of(item_source)):
        table.missing.setdefault("--transaction", "transaction")
    if item not in table.cells:
        table.missing.setdefault("--item", options.asked("item")[0])
    if table.missing:
        raise missing_columns(table.missing, sample, table.joined, options)
    if item != item_source and (options.item_separator or is_list(table.type_of(item))):
        raise InputError(
            f"The column {item} comes from a joined table, so it must hold one item in each cell. "
            "Join the table beforehand, or name a column of the input with --item and mine this one with --level."
        )
    table.check_types(
        [*keys, *columns.values(), *found["name"], *found["level"], *found["within"], *hierarchy, *across]
    )
    if options.bulk and "quantity" not in columns:
        raise InputError("--bulk counts the units of an item. Name their column with --quantity.")

    derived: dict[str, tuple[str, ...]] = {name: (timestamp_of(name),) for name in table.periods}
    derived |= {columns[role]: found[role] for role in ("level", "within") if len(found[role]) > 1}
    needed = [
        *(name for link in table.links for name in link.on),
        *(name for parts in derived.values() for name in parts),
        *found["name"],
        *hierarchy,
        *across,
    ]
    factors, unnamed = _factors(columns, options, table, {*keys, *columns.values(), *needed})
    columns = {role: name for role, name in columns.items() if role not in ("utility", "price") or name in factors}
    tested = (name for condition in where + on_items for name in table.columns_of(condition))
    used = dict.fromkeys([*keys, *columns.values(), *needed, *tested])
    return Layout(
        tuple(name for name in (*used, EMPTY_BASKET) if name in sample.columns and name != COUNTS),
        keys,
        columns,
        factors,
        where,
        on_items,
        derived,
        tuple(_narrowed(link, used) for link in table.links),
        absent=tuple(role for role in _default_values(options) if find(role, list(sample.columns)) is None),
        doubt=unnamed_values(unnamed, sample, table.joined, options) if unnamed else None,
        item_source=item_source,
        names=found["name"],
        hierarchy=hierarchy,
        across=across,
        bulk=options.bulk,
    )


def _narrowed(link: Link, used: Collection[str]) -> Link:
    return replace(link, columns={name: own for name, own in link.columns.items() if name in used})


def _default_values(options: Options) -> list[str]:
    """The roles of values that a column takes by its name alone."""
    unused = {"utility", "price"} if options.no_values or {"utility", "price"} & set(options.columns) else set()
    return [role for role in VALUE_ROLES if role not in options.columns and role not in unused]


def _factors(
    columns: dict[str, str], options: Options, table: "_Roles", taken: Collection[str]
) -> tuple[tuple[str, ...], list[str]]:
    """The columns that give a line's value, or else the unnamed numeric columns that might."""
    if options.no_values:
        return (), []
    if "utility" in columns:
        return (columns["utility"],), []
    roles = [role for role in ("quantity", "price") if role in columns]
    sure = len(roles) == 2 or options.format == "onehot" or any(role in options.columns for role in roles)
    unnamed = [] if sure else numeric_columns(table.sample, taken)
    if not sure and (joined := table.joined) is not None:
        beside_item = [name for link in table.links if columns["item"] in link.columns for name in link.columns]
        unnamed += [name for name in numeric_columns(joined, taken) if name in (*table.of_items, *beside_item)]
    return () if unnamed else tuple(columns[role] for role in roles), unnamed


class _Roles(Headings):
    """Finds the columns that the options name, and notes those that are missing."""

    def __init__(self, sample: Rows, tables: Sequence[Rows], options: Options) -> None:
        super().__init__(sample, tables, options.joins, options.asked("item")[0])
        self.options = options
        self.missing: dict[str, str] = {}  # flag: the column that it asks for

    def role(self, role: str) -> tuple[str, ...]:
        if role == "quantity" and self.options.counts_in_cells and COUNTS in self.sample.columns:
            return (COUNTS,)
        if role in self.options.columns:
            names = tuple(self.require(f"--{role}", name) for name in self.options.columns[role])
            return tuple(dict.fromkeys(names))
        if role in VALUE_ROLES and role not in _default_values(self.options):
            return ()
        taken = {folded(name) for other, names in self.options.columns.items() for name in names}
        if self.options.spread or (self.options.item_separator and role == "name"):  # a plain cell is about its row
            taken |= {folded(name) for name, cells in self.sample.columns.items() if not is_list(cells.type)}
        if role in ("transaction", "item"):  # they can serve twice, as in --item item --level item
            taken = set()
        # A customer's name is no item's, and an order's price is no line's.
        links = [link for link in self.links if link.of_items][:1]
        names = tuple(name for name in self.options.asked(role) if name not in taken)
        return tuple(found for name in names if (found := self.look(name, links)))

    def condition(self, condition: Condition | Expression) -> Condition | Expression:
        if isinstance(condition, Expression):
            return condition
        condition = replace(condition, column=self.require(condition.flag, condition.column))
        return condition.on_period() if condition.column in self.periods else condition

    def columns_of(self, condition: Condition | Expression) -> list[str]:
        return [condition.column] if isinstance(condition, Condition) else condition.columns_among(self.cells)

    def require(self, flag: str, wanted: str) -> str:
        if (name := self.look(wanted)) is None:
            self.missing[flag] = wanted
        return name or wanted

    def check_types(self, names: Sequence[str]) -> None:
        for name in names:
            kind = self.type_of(name)
            if pa.types.is_nested(kind.value_type if is_list(kind) else kind):
                raise InputError(
                    f"The column {name} holds {kind}. Name a column of plain values or lists. "
                    "If each inner list is an order, name its id with --transaction."
                )

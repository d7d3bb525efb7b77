"""Which column serves which role. It is decided once, from the first rows of the input."""

from collections.abc import Collection, Sequence
from dataclasses import field, replace

import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.cells import without_nulls
from huodist.input.parse.periods import timestamp_of
from huodist.input.parse.rows import Rows
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.headings import Headings, Link, find, folded
from huodist.input.plan.missing import missing_columns, numeric_columns, unnamed_values
from huodist.input.plan.options import COUNTS, ROLES, VALUE_ROLES, Options
from huodist.model.columns import EMPTY_BASKET
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_list


class Layout(Frozen):
    own: tuple[str, ...]  # the columns to read from the input
    keys: tuple[str, ...] = ()  # the columns of the transaction's id; none if each row is a transaction
    columns: dict[str, str] = field(default_factory=dict)  # of the other roles
    factors: tuple[str, ...] = ()  # the columns whose product is a line's value; none if it counts as 1
    where: tuple[Condition | Expression, ...] = ()
    on_items: tuple[Condition | Expression, ...] = ()  # of --focus and its like
    derived: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a period or several levels, and its columns
    links: tuple[Link, ...] = ()  # to each joined table, with the columns to read from it
    absent: tuple[str, ...] = ()  # default columns of values that the first file lacks, as all must
    doubt: str | None = None  # the error for a measure that needs values, if their column is in doubt
    item_source: str = ""  # the input's column of items, or the key that leads to a joined one

    @property
    def mined(self) -> str:
        return self.columns.get("level", self.columns["item"])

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
    def roles(self) -> dict[str, str]:
        named = {"transaction": ", ".join(self.keys), **self.columns}
        return {role: named[role] for role in ROLES if named.get(role)}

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
    table.check_types([*keys, *columns.values(), *found["level"]])

    derived: dict[str, tuple[str, ...]] = {name: (timestamp_of(name),) for name in table.periods}
    if len(found["level"]) > 1:
        derived[columns["level"]] = found["level"]
    needed = [
        *(name for link in table.links for name in link.on),
        *(name for parts in derived.values() for name in parts),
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

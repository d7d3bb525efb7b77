"""The options that say how to read the input."""

import os
import re
from collections.abc import Mapping
from dataclasses import field, fields
from pathlib import PurePath
from typing import Any

from huodist.errors import InputError
from huodist.input.cells.times import Clock, timestamp_of
from huodist.input.conditions import Condition, Expression, parse
from huodist.model.frozen import Frozen
from huodist.model.options import SIDES, SPREAD, checked, flag_of
from huodist.runtime.storage.urls import argument_without_secrets

# ----------------------------------------------------------------------------------------------------------------------
# What `--products` and `--join` ask for.


class Join(Frozen):
    column: str | None  # None for --products, which joins on the item
    table: Any = field(default=None, compare=False, repr=False)  # a path or a frame

    @property
    def columns(self) -> list[str]:
        """The columns of a key such as `store,sku`. They count unless one column has that whole name."""
        return [name.strip() for name in self.column.split(",")] if self.column else []

    @property
    def flag(self) -> str:
        return "--products" if self.column is None else f"--join {self.column}"

    @property
    def shown(self) -> str:
        """The flag's value for a result's record, which travels: with the file's name, and not its path."""
        is_path = isinstance(self.table, str | os.PathLike)
        name = PurePath(argument_without_secrets(os.fspath(self.table))).name if is_path else "a table"
        return name if self.column is None else f"{self.column}={name}"


def joins_of(products: Any, join: Any) -> tuple[Join, ...]:
    """The joins in their order. `join` is `COLUMN=FILE`, a dict of column to table, or a list of those.

    A key of several columns is `A,B`, or in a dict also a tuple.
    """
    joins = [] if products is None else [Join(None, products)]
    for given in join if isinstance(join, list | tuple) else [join]:
        if isinstance(given, Mapping):
            joins += [
                Join(",".join(map(str, key)) if isinstance(key, tuple) else str(key), given[key]) for key in given
            ]
        elif isinstance(given, str) and (parts := re.fullmatch(r"((?:(?!://)[^=])+?) *= *(.+)", given)):
            joins.append(Join(parts[1], parts[2]))
        else:
            what = repr(argument_without_secrets(given)) if isinstance(given, str) else f"a {type(given).__name__}"
            raise InputError(f"--join takes COLUMN=FILE, such as order_id=orders.csv, and got {what}.")
    from huodist.input.readers.choice import reusable  # the readers import this module

    return tuple(Join(join.column, reusable(join.table, Options())) for join in joins)


VALUE_ROLES = ("utility", "quantity", "price")
ROLES = ("transaction", "item", "name", *VALUE_ROLES, "level", "customer", "time", "within", "per")
ON_ITEMS = ("focus", *SIDES)  # their conditions choose items, and leave the lines alone
COUNTS = "(counts in the cells)"  # the column of quantities that `counts_in_cells` adds
DEFAULT_COLUMNS = ("transaction", "item", "name", *VALUE_ROLES)


class Use(Frozen):
    """What a run will do with the transactions. It lets the reading save work, and changes no row of the result."""

    only_search: bool = False  # whether the run builds lists from them, and measures no pattern on them afterwards
    values: bool = True  # whether anything that it gives depends on the values of the lines


class Options(Frozen):
    """The keywords of `huodist.read`, checked."""

    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the columns of each role that the user named
    where: tuple[Condition | Expression, ...] = ()
    focus: tuple[Condition | Expression, ...] = ()
    antecedent_in: tuple[Condition | Expression, ...] = ()
    consequent_in: tuple[Condition | Expression, ...] = ()
    joins: tuple[Join, ...] = ()  # of --products and --join
    hierarchy: tuple[str, ...] = ()
    bulk: tuple[int, ...] = ()
    across: tuple[str, ...] = ()
    min_basket_items: int | None = None
    window: int | None = None
    returns: str = "match"
    duplicates: str | None = None
    format: str | None = None
    ignore: tuple[str, ...] = ()
    item_separator: str | None = None
    no_header: bool = False
    no_values: bool = False
    skip_invalid: bool = False
    fill_down: bool = False
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: tuple[str, ...] = ()
    timezone: str | None = None
    sheet: tuple[str, ...] = ()
    command: tuple[str, ...] = ()  # the user's command without its column flags; empty in Python
    scratch: Any = None  # the run's scratch, for copies of input that can't be read where it is
    use: Use = field(default_factory=Use)

    @classmethod
    def of(cls, command: tuple[str, ...] = (), /, **keywords: Any) -> "Options":
        given = checked(keywords)
        columns = {role: given.pop(role) for role in ROLES if role in given}
        for name in ("where", *ON_ITEMS):
            given[name] = tuple(parse(each, flag_of(name)) for each in given.get(name, ()))
        joins = joins_of(given.pop("products", None), given.pop("join", ()))
        if "window" in given and "per" not in columns:
            raise InputError("--window joins the periods of --per. Add a period, as in --per Time:week.")
        return cls(columns, joins=joins, command=command, **given)

    def __post_init__(self) -> None:
        """Refuse options that contradict each other. The table of options checks each value alone."""
        if "utility" in self.columns and "price" in self.columns:
            raise InputError("--utility is a line's whole value, and --price that of one unit. Give only one.")
        if self.no_values and ("utility" in self.columns or "price" in self.columns):
            raise InputError("--no-values counts each line as 1, so it takes no --utility or --price.")
        if self.ignore and not self.spread:
            raise InputError("--ignore needs --format attributes, wide or onehot. Other shapes use only named columns.")
        if self.item_separator and self.format not in (None, "lines"):
            raise InputError(f"--item-separator splits the column of --item, so it takes no --format {self.format}.")
        self.clock.check()

    @property
    def clock(self) -> Clock:
        return Clock(self.date_format, self.timezone)

    @property
    def spread(self) -> bool:
        """Whether each row is a transaction whose items are spread over the columns."""
        return self.format in SPREAD

    @property
    def counts_in_cells(self) -> bool:
        """Whether the cells of the items hold their quantities too, as in `2 x Tea, Mug`."""
        item, quantity = (self.asked(role)[0].casefold() for role in ("item", "quantity"))
        return bool(self.item_separator) and item == quantity

    @property
    def entries_a_line(self) -> int:
        """The most entries that one line makes: its own, and one for each level."""
        return 1 + len(self.hierarchy) + len(self.bulk)

    @property
    def on_items(self) -> tuple[Condition | Expression, ...]:
        return tuple(condition for name in ON_ITEMS for condition in getattr(self, name))

    @property
    def chosen(self) -> dict[str, Any]:
        """The options that were given, by keyword and as plain values. The columns of the roles are not among them."""
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}
        chosen = {
            name: list(map(_as_typed, value)) if isinstance(value, tuple) else value for name, value in given.items()
        }
        for join in self.joins:
            chosen.setdefault("join" if join.column else "products", []).append(join.shown)
        others = ("columns", "joins", "command", "scratch", "use")
        return {name: value for name, value in chosen.items() if name not in others}

    def asked(self, role: str) -> tuple[str, ...]:
        """The columns that the user named for the role, or else its default name."""
        return self.columns.get(role, (role,) if role in DEFAULT_COLUMNS else ())

    @property
    def mentioned(self) -> list[str]:
        """Every column that these options could use, as the user wrote it."""
        names = [name for role in ROLES for name in self.asked(role)]
        names += [*self.hierarchy, *self.across]
        names += [condition.column for condition in self.where + self.on_items if isinstance(condition, Condition)]
        names += [name for join in self.joins if join.column for name in (join.column, *join.columns)]
        return list(dict.fromkeys([*names, *map(timestamp_of, names)]))


def _as_typed(value: Any) -> str | int:
    if isinstance(value, Condition):
        return value.text
    return str(value.expression) if isinstance(value, Expression) else value

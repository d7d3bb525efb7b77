"""Which column serves which role. It is decided once, from the first rows of the input."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from unicodedata import normalize

import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.rows import Rows
from huodist.input.plan.advice import missing_columns, numeric_columns, unnamed_values
from huodist.input.plan.conditions import Condition, Expression
from huodist.input.plan.options import ROLES, VALUE_ROLES, Options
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


@dataclass(frozen=True)
class Layout:
    keys: tuple[str, ...]  # the columns of the transaction's id; none if each row is a transaction
    columns: dict[str, str]  # of the other roles
    factors: tuple[str, ...]  # the columns whose product is a line's value; none if it counts as 1
    where: tuple[Condition | Expression, ...]
    days: dict[str, str]  # a column such as "time:date", and the one that it is made from
    own: tuple[str, ...]  # the columns to read from the input
    joined: tuple[str, ...]  # and from --products
    absent: tuple[str, ...]  # default columns of values that the first file lacks, as all must
    doubt: str | None  # the error for a measure that needs values, if their column is in doubt

    @property
    def mined(self) -> str:
        return self.columns.get("level", self.columns["item"])

    @property
    def roles(self) -> dict[str, str]:
        named = {"transaction": ", ".join(self.keys), **self.columns}
        return {role: named[role] for role in ROLES if named.get(role)}


def lay_out(sample: Rows, products: Rows | None, options: Options) -> Layout:
    table = _Table(sample, products, options)
    found = {role: table.role(role) for role in ROLES}
    where = tuple(table.condition(condition) for condition in options.where)
    keys = found.pop("transaction")
    columns = {role: names[0] for role, names in found.items() if names}
    listed = "item" in columns and is_list(table.type_of(columns["item"]))
    if not keys and not listed:
        table.missing.setdefault("--transaction", "transaction")
    if "item" not in columns or columns["item"] not in sample.columns:
        table.missing.setdefault("--item", options.asked("item")[0])
    if table.missing:
        raise missing_columns(table.missing, sample, products, options, table.named)
    table.check_types([*keys, *columns.values()])

    taken = {*keys, *columns.values(), *table.days.values()}
    factors, unnamed = _factors(columns, options, table, taken)
    columns = {role: name for role, name in columns.items() if role not in ("utility", "price") or name in factors}
    used = [*keys, *columns.values(), *(name for test in where for name in table.columns_of(test))]
    used = list(dict.fromkeys(table.days.get(name, name) for name in used))
    return Layout(
        keys,
        columns,
        factors,
        where,
        table.days,
        own=tuple(name for name in used if name in sample.columns),
        joined=tuple(name for name in used if name not in sample.columns),
        absent=tuple(role for role in _default_values(options) if find(role, list(sample.columns)) is None),
        doubt=unnamed_values(unnamed, sample, products, options, table.named) if unnamed else None,
    )


def _default_values(options: Options) -> list[str]:
    """The roles of values that a column takes by its name alone."""
    unused = {"utility", "price"} if options.no_values or {"utility", "price"} & set(options.columns) else set()
    return [role for role in VALUE_ROLES if role not in options.columns and role not in unused]


def _factors(
    columns: dict[str, str], options: Options, table: "_Table", taken: Collection[str]
) -> tuple[tuple[str, ...], list[str]]:
    """The columns that give a line's value, or else the unnamed numeric columns that might."""
    if options.no_values:
        return (), []
    if "utility" in columns:
        return (columns["utility"],), []
    roles = [role for role in ("quantity", "price") if role in columns]
    sure = len(roles) == 2 or options.format == "onehot" or any(role in options.columns for role in roles)
    unnamed = [] if sure else [name for rows in table.parts for name in numeric_columns(rows, taken)]
    return () if unnamed else tuple(columns[role] for role in roles), unnamed


class _Table:
    """The columns of the input and of --products, to look names up in."""

    def __init__(self, sample: Rows, products: Rows | None, options: Options) -> None:
        self.parts = [sample] if products is None else [sample, products]
        self.options = options
        self.days: dict[str, str] = {}
        self.missing: dict[str, str] = {}  # flag: the column that it asks for
        self.named: dict[str, tuple[str, ...]] = {}  # the roles that the user named correctly

    def role(self, role: str) -> tuple[str, ...]:
        if role in self.options.columns:
            names = tuple(self.require(f"--{role}", name) for name in self.options.columns[role])
            if f"--{role}" not in self.missing:
                self.named[role] = self.options.columns[role]
            return names
        if role in VALUE_ROLES and role not in _default_values(self.options):
            return ()
        taken = {folded(name) for other, names in self.options.columns.items() for name in names}
        if self.options.spread:  # a column that is kept for a condition says nothing about each item
            taken |= {folded(name) for name, cells in self.parts[0].columns.items() if not is_list(cells.type)}
        if role in ("transaction", "item"):  # they can serve twice, as in --item item --level item
            taken = set()
        return tuple(found for name in self.options.asked(role) if name not in taken and (found := self.look(name)))

    def condition(self, condition: Condition | Expression) -> Condition | Expression:
        if isinstance(condition, Expression):
            return condition
        return replace(condition, column=self.require("--where", condition.column))

    def columns_of(self, condition: Condition | Expression) -> list[str]:
        if isinstance(condition, Condition):
            return [condition.column]
        return condition.columns_among(name for rows in self.parts for name in rows.columns)

    def require(self, flag: str, wanted: str) -> str:
        if (name := self.look(wanted)) is None:
            self.missing[flag] = wanted
        return name or wanted

    def look(self, wanted: str) -> str | None:
        for rows in self.parts:
            if (at := find(wanted, names := list(rows.columns))) is not None:
                return names[at]
        if wanted.endswith(":date") and (source := self.look(wanted.removesuffix(":date"))):
            self.days[f"{source}:date"] = source
            return f"{source}:date"
        return None

    def type_of(self, name: str) -> pa.DataType:
        return next((rows.columns[name].type for rows in self.parts if name in rows.columns), pa.date32())

    def check_types(self, names: Sequence[str]) -> None:
        for name in names:
            kind = self.type_of(name)
            if pa.types.is_nested(kind.value_type if is_list(kind) else kind):
                raise InputError(f"The column {name} holds {kind}. Name a column of plain values or lists.")

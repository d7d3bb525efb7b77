"""The options that say how to read the input."""

import codecs
from dataclasses import field, fields
from typing import Any

from huodist.errors import InputError
from huodist.input.parse.periods import timestamp_of
from huodist.input.parse.times import Clock
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.grammar import parse
from huodist.input.plan.join_options import Join, joins_of
from huodist.model.frozen import Frozen
from huodist.model.numbers import whole

SPREAD = ("onehot", "attributes", "wide")
FORMATS = ("lines", *SPREAD, "baskets", "spmf")
VALUE_ROLES = ("utility", "quantity", "price")
ROLES = ("transaction", "item", "name", *VALUE_ROLES, "level", "customer", "time", "per")
ON_ITEMS = ("focus", "antecedent_in", "consequent_in")  # their conditions choose items, and leave the lines alone
LONGEST_WINDOW = 100_000  # periods
COUNTS = "(counts in the cells)"  # the column of quantities that `counts_in_cells` adds
DEFAULT_COLUMNS = ("transaction", "item", "name", *VALUE_ROLES)


class Options(Frozen):
    """The keywords of `huodist.read`, checked."""

    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the roles that the user named
    where: tuple[Condition | Expression, ...] = ()
    focus: tuple[Condition | Expression, ...] = ()
    antecedent_in: tuple[Condition | Expression, ...] = ()
    consequent_in: tuple[Condition | Expression, ...] = ()
    joins: tuple[Join, ...] = ()  # of --products and --join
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
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: tuple[str, ...] = ()
    timezone: str | None = None
    sheet: tuple[str, ...] = ()
    command: tuple[str, ...] = ()  # the user's command without its column flags; empty in Python
    scratch: Any = None  # the run's, for copies of input that can't be read where it is

    @classmethod
    def of(cls, **given: Any) -> "Options":
        given = {name: value for name, value in given.items() if value is not None}
        named = {role: tuple(map(str, _several(given.pop(role)))) for role in ROLES if role in given}
        given["columns"] = {role: columns for role, columns in named.items() if columns}
        for name in ("where", *ON_ITEMS):
            given[name] = tuple(parse(each, f"--{name.replace('_', '-')}") for each in _several(given.get(name, ())))
        given["joins"] = joins_of(given.pop("products", None), given.pop("join", ()))
        for name in ("ignore", "sheet", "date_format"):
            given[name] = tuple(map(str, _several(given.get(name, ()))))
        given |= {"timezone": str(given["timezone"])} if "timezone" in given else {}  # it can be a ZoneInfo
        given["min_basket_items"] = whole("--min-basket-items", given.get("min_basket_items"))
        given["window"] = whole("--window", given.get("window"), most=LONGEST_WINDOW)
        if given["window"] and "per" not in given["columns"]:
            raise InputError("--window joins the periods of --per. Add a period, as in --per Time:week.")
        given |= {name: "\t" for name in ("separator", "item_separator") if given.get(name) in ("tab", r"\t")}
        given |= {"item_separator": "\n"} if given.get("item_separator") == r"\n" else {}
        return cls(**given)

    def __post_init__(self) -> None:
        for role, columns in self.columns.items():
            if role not in ("transaction", "level") and len(columns) > 1:
                raise InputError(f"--{role} takes one column, and got {len(columns)}.")
        if "utility" in self.columns and "price" in self.columns:
            raise InputError("--utility is a line's whole value, and --price that of one unit. Give only one.")
        if self.no_values and ("utility" in self.columns or "price" in self.columns):
            raise InputError("--no-values counts each line as 1, so it takes no --utility or --price.")
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format must be one of {', '.join(FORMATS)}, and is {self.format!r}.")
        if self.ignore and not self.spread:
            raise InputError("--ignore needs --format attributes, wide or onehot. Other shapes use only named columns.")
        if self.item_separator is not None and not (isinstance(self.item_separator, str) and self.item_separator):
            raise InputError(f"--item-separator must be text such as , or ' + ', and is {self.item_separator!r}.")
        if self.item_separator and self.format not in (None, "lines"):
            raise InputError(f"--item-separator splits the column of --item, so it takes no --format {self.format}.")
        if self.returns not in ("match", "ignore"):
            raise InputError(f"--returns must be match or ignore, and is {self.returns!r}.")
        if self.duplicates not in (None, "drop", "latest", "sum"):
            raise InputError(f"--duplicates must be drop, latest or sum, and is {self.duplicates!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and is {self.decimal!r}.")
        if self.separator is not None and not _can_separate(self.separator):
            raise InputError(f"--separator must be one character such as ; or tab, and is {self.separator!r}.")
        self.clock.check()
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"--encoding {self.encoding} is not known. Give one such as cp1252, latin-1 or utf-16."
            ) from None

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
    def on_items(self) -> tuple[Condition | Expression, ...]:
        return tuple(condition for name in ON_ITEMS for condition in getattr(self, name))

    @property
    def chosen(self) -> dict[str, Any]:
        """Those that were given, but for the columns of the roles, by keyword and as plain values."""
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}
        chosen = {
            name: list(map(_as_typed, value)) if isinstance(value, tuple) else value for name, value in given.items()
        }
        for join in self.joins:
            chosen.setdefault("join" if join.column else "products", []).append(join.shown)
        return {name: value for name, value in chosen.items() if name not in ("columns", "joins", "command", "scratch")}

    def asked(self, role: str) -> tuple[str, ...]:
        """The columns that the user named for the role, or else its default name."""
        return self.columns.get(role, (role,) if role in DEFAULT_COLUMNS else ())

    @property
    def mentioned(self) -> list[str]:
        """Every column that these options could use, as the user wrote it."""
        names = [name for role in ROLES for name in self.asked(role)]
        names += [condition.column for condition in self.where + self.on_items if isinstance(condition, Condition)]
        names += [name for join in self.joins if join.column for name in (join.column, *join.columns)]
        return list(dict.fromkeys([*names, *map(timestamp_of, names)]))


def _as_typed(value: Any) -> str:
    return (
        value.text
        if isinstance(value, Condition)
        else str(value.expression if isinstance(value, Expression) else value)
    )


def _several(value: Any) -> tuple:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _can_separate(text: Any) -> bool:
    return isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n\0'

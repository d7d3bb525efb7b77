"""Which columns hold items, in the shapes that spread a transaction over a row."""

from collections.abc import Sequence
from dataclasses import replace

from huodist.errors import InputError
from huodist.input.plan.expressions import Expression
from huodist.input.plan.headings import folded
from huodist.input.plan.missing import listed
from huodist.input.plan.options import VALUE_ROLES, Options

UNNAMED = "Unnamed: "  # and its position, as pandas calls a column with an empty heading
_ROW_NUMBERS = ("index", "unnamed: 0")


def item_columns(names: Sequence[str], options: Options, source: str) -> list[str]:
    """All but the row numbers, the ignored columns, and those that another option names."""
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

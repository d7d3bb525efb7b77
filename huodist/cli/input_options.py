"""INPUT and the flags that say how to read it, for every command that takes transactions."""

from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from huodist.cli.execution import Command
from huodist.input.given import Input
from huodist.input.plan.options import FORMATS, ROLES, Options
from huodist.storage.urls import argument_without_secrets

# flag: what it takes (None for a switch, and ... if it can be repeated), and its help
_FLAGS = {
    "transaction": ("COLUMN...", "Column of the transaction's id; repeatable. COLUMN:date is a time's day."),
    "item": ("COLUMN", "Column of the item."),
    "name": ("COLUMN", "Column of the item's name."),
    "utility": ("COLUMN", "Column of a line's value."),
    "quantity": ("COLUMN", "Column of the quantity. It marks returns, and with --price gives the value."),
    "price": ("COLUMN", "Column of the price of one unit."),
    "no-values": (None, "Count each line as 1, whatever numbers the table has."),
    "products": ("FILE", "A table with a row per item, whose columns serve any flag."),
    "join": ("COLUMN=FILE...", "A table with a row per value of the column, or of A,B; repeatable."),
    "where": ("CONDITION...", "Keep lines such as 'Country = France' or 'sku not in A,B'; repeatable."),
    "focus": ("CONDITION...", "Mine only items such as 'aisle contains pasta', in whole baskets; repeatable."),
    "level": ("COLUMN...", "Mine this column, such as a category, in place of the items; repeatable."),
    "min-basket-items": ("N", "Leave out transactions with fewer items."),
    "customer": ("COLUMN", "Column of who made the transaction."),
    "time": ("COLUMN", "Column of when the transaction took place."),
    "per": ("COLUMN", "Treat each value of this column, or of COLUMN:month, as data of its own."),
    "window": ("N", "With --per a period, each segment is that period and the N - 1 before it."),
    "returns": ("HOW", "match (the default) lets a return cancel its sale; ignore only leaves it out."),
    "duplicates": ("HOW", "drop, latest or sum: for transactions that several files repeat."),
    "format": ("SHAPE", f"The shape of the data: {', '.join(FORMATS)}."),
    "ignore": ("COLUMN...", "In a table of attributes, wide or one-hot, this column holds no items; repeatable."),
    "item-separator": ("TEXT", "The item's cell holds several, as in 'tea, mug' or ['tea', 'mug']."),
    "no-header": (None, "There is no header, and columns go by number from 1."),
    "separator": ("CHAR", "What separates the cells of a text file, such as ; or tab."),
    "decimal": ("MARK", "The decimal mark, . or , where numbers can be read two ways."),
    "encoding": ("NAME", "The encoding of text that is not UTF-8, such as cp1252."),
    "date-format": ("FORM...", "The form of dates that are not like 2024-12-31, such as %d.%m.%Y; repeatable."),
    "timezone": ("ZONE", "Read timestamps that have a zone or an offset in this one, such as Europe/Paris."),
    "sheet": ("NAME...", "The sheet of a workbook to read; repeatable."),
    "skip-invalid": (None, "Leave out lines with a missing or unreadable number."),
}


def input_options(command: Command) -> Command:
    """Add INPUT... and its flags. The command gets them as `source`."""

    @wraps(command)
    def run(inputs: tuple[str, ...], **options: Any) -> None:
        given = {name: options.pop(name) for flag in _FLAGS if (name := flag.replace("-", "_")) in options}
        given |= {"command": running_command(), "scratch": click.get_current_context().params.get("scratch")}
        command(source=Input(inputs, Options.of(**given)), **options)

    for flag, (takes, text) in reversed(_FLAGS.items()):
        metavar, repeats = takes and takes.removesuffix("..."), bool(takes and takes.endswith("..."))
        run = click.option(f"--{flag}", metavar=metavar, multiple=repeats, is_flag=not takes, help=text)(run)
    return click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)(run)


def running_command(without: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The running command without its column flags and these options, for a message to complete."""
    context = click.get_current_context()
    words = ["huodist", str(context.info_name)]
    for parameter in sorted(context.command.params, key=lambda parameter: isinstance(parameter, click.Option)):
        name = str(parameter.name)
        if name in (*ROLES, "config", *without) or context.get_parameter_source(name) != ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        flag = [max(parameter.opts, key=len)] if isinstance(parameter, click.Option) else []
        for part in value if isinstance(value, tuple) else [value]:
            words += flag if isinstance(part, bool) else [*flag, argument_without_secrets(str(part))]
    return tuple(words)

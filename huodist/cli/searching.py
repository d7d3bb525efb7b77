"""What the commands that search have in common: `mine` and `rules`."""

from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from typing import TypeVar

import click

from huodist.api.outputs import check_outputs
from huodist.cli.execution import Command
from huodist.cli.input_options import Input
from huodist.cli.summary import show_input
from huodist.database.transactions import Transactions
from huodist.errors import InputError, MissingThreshold

Request = TypeVar("Request")


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


constraint_options = _together(
    click.option("--min-length", metavar="N", help="The fewest items in a row."),
    click.option("--max-length", metavar="N", help="The most items in a row."),
    click.option("--include", metavar="ITEM", multiple=True, help="Only rows with this item, by id or name."),
    click.option("--exclude", metavar="ITEM", multiple=True, help="Only rows without this item."),
)

result_options = _together(
    click.option("--top", metavar="K", help="Only the best K rows."),
    click.option("--count", is_flag=True, help="Print only the number of rows."),
    click.option("--max-patterns", metavar="N", help="Stop with an error past N rows.  [default: 20 million]"),
    click.option("-o", "--output", metavar="OUT", help="A .parquet, .csv, .jsonl or .txt file, or a FOLDER/."),
    click.option("--report", metavar="FILE.html", help="Also write a report that opens in a browser."),
)


def checked(ask: Callable[[], Request], source: Input) -> Request:
    """The request. If it lacks a threshold and the input lacks a flag too, one message mends both."""
    try:
        return ask()
    except MissingThreshold as missing:
        source.check_columns(suggesting=missing.flags)
        raise


def check_destination(source: Input, count: bool, output: str | None, report: str | None, resume: bool = False) -> None:
    if count and (output or report):
        raise InputError("--count prints a number, and writes no file. Leave out -o and --report, or --count.")
    check_outputs(output, report, source.paths, resume)


def show_count(found: int, data: Transactions) -> None:
    show_input(data.origin, len(data), len(data.item_ids))
    click.echo(Decimal(found))  # `str` refuses an integer of over 4,300 digits

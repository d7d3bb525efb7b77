"""What the commands that search have in common: `mine`, `bundles` and `rules`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from typing import Any

import click

from huodist.cli.execution import Command
from huodist.cli.show import show
from huodist.cli.summary import show_input
from huodist.errors import InputError, MissingThreshold
from huodist.input.advised import check_columns
from huodist.input.given import Input
from huodist.pipeline.destination import DESTINATION, Destination
from huodist.pipeline.miner import Miner
from huodist.pipeline.run import run, taken
from huodist.pipeline.sinks import Count, Store


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


constraint_options = together(
    click.option("--min-length", metavar="N", help="The fewest items in a row."),
    click.option("--max-length", metavar="N", help="The most items in a row."),
    click.option("--include", metavar="ITEM", multiple=True, help="Only rows with this item, by id or name."),
    click.option("--exclude", metavar="ITEM", multiple=True, help="Only rows without this item."),
)

min_segment_option = click.option(
    "--min-segment", metavar="N", help="With --per, leave out the segments with fewer transactions."
)
negative_option = click.option(
    "--negative", metavar="drop|zero", help="Leave out items of negative utility, or count them as 0."
)
long_option = click.option("--long", is_flag=True, help="Write a row for each item, for BI tools.")
report_option = click.option("--report", metavar="FILE.html", help="Also write a report that opens in a browser.")
resume_option = click.option("--resume", is_flag=True, help="Continue the job in -o FOLDER/.")
rows_option = click.option(
    "-o", "--output", metavar="OUT", help="A .parquet, .csv, .xlsx or .jsonl file, or a FOLDER/."
)

result_options = together(
    click.option("--top", metavar="K", help="Only the best K rows."),
    click.option("--count", is_flag=True, help="Print only the number of rows."),
    click.option("--max-patterns", metavar="N", help="Stop with an error past N rows.  [default: 20 million]"),
    click.option("-o", "--output", metavar="OUT", help="A .parquet, .csv, .xlsx, .jsonl or .txt file, or a FOLDER/."),
    long_option,
    report_option,
    resume_option,
)


@contextmanager
def with_missing_columns(source: Input) -> Iterator[None]:
    """If a threshold is missing and the input lacks a flag too, one message mends both."""
    try:
        yield
    except MissingThreshold as missing:
        check_columns(source.inputs, replace(source.options, command=(*source.options.command, *missing.flags)))
        raise


def search(
    miner_of: Callable[..., Miner], source: Input, execution: dict[str, Any], count: bool, long: bool, **options: Any
) -> None:
    """Run the miner that these options make, and print its outcome."""
    named = options["output"] is not None  # without a file, --long shapes what goes to a pipe
    destination = Destination(**taken(options, DESTINATION), long=long and named)
    with with_missing_columns(source):
        miner = miner_of(**options)
    if not count:
        result = run(miner, Store(destination), source, **execution)
        show(result, destination.output, execution["threads"], destination.report, long)
    elif destination != Destination():
        raise InputError("--count prints a number, and writes no file. Leave out -o and --report, or --count.")
    else:
        rows, about = run(miner, Count(), source, **execution)
        show_input(about.origin, about.transactions or 0, about.items)
        click.echo(Decimal(rows))  # `str` refuses an integer of over 4,300 digits

"""`huodist convert`."""

from typing import Any

import click

from huodist.api import convert as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.summary import show_fact, show_input
from huodist.input.given import Input
from huodist.storage import locate


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    help="A .parquet or .csv file, a Parquet dataset if it ends in /, or .txt for SPMF.",
)
@input_options
@execution_options
def convert(source: Input, execution: dict[str, Any], output: str) -> None:
    """Write any input as a clean table, or as text that SPMF accepts.

    Repeated lines are summed, and returns cancel their sales. What is written needs no flags to be read,
    and mines to the same patterns.

    \b
    Examples:
      huodist convert sales.xlsx --transaction Order --item SKU --utility Sales -o sales.parquet
      huodist convert baskets.csv --format baskets -o baskets.txt
    """
    written = api.convert(source, output, **execution)
    show_input(written.origin, len(written), len(written.item_ids))
    show_fact("Wrote", str(locate(output)))

"""`huodist evaluate`."""

from typing import Any

import click

from huodist.api import evaluate as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.searching import long_option
from huodist.cli.show import show
from huodist.cli.summary import show_fact
from huodist.database.signs import Negative
from huodist.input.given import Input
from huodist.model.arrays import to_numpy
from huodist.model.text import counted


@click.command()
@click.option("--patterns", metavar="FILE", required=True, help="A result of `mine`, or a CSV with `items`.")
@click.option("--negative", metavar="drop|zero", help="Leave out negative utilities, or count them as 0.")
@click.option("-o", "--output", metavar="OUT", help="Write the rows to this file or folder.")
@long_option
@input_options
@execution_options
def evaluate(
    source: Input, execution: dict[str, Any], patterns: str, negative: Negative | None, output: str | None, long: bool
) -> None:
    """Measure given patterns on any data, such as another period's.

    Each pattern gets its support, occupancy, utility, lift, adjusted lift and p-value, in the given order.
    Items are matched by id.

    \b
    Examples:
      huodist evaluate june.parquet --patterns found_in_may.parquet
      huodist evaluate sales.parquet --patterns bundles.csv --per Country -o by_country.csv
    """
    result = api.evaluate(
        source, patterns, negative=negative, output=output, long=long and output is not None, **execution
    )
    show(result, output, execution["threads"], long=long)
    if absent := sum(int((to_numpy(batch["support"]) == 0).sum()) for batch in result.encoded_batches()):
        show_fact("Note", f"A support of 0 in {absent:,} of {counted(len(result), 'rows')}")
        if absent == len(result):
            show_fact("Hint", "Items are matched by id. Give the --item or --level that the patterns were mined with.")

"""`huodist evaluate`."""

from typing import Any

import click

from huodist.api import evaluate as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.searching import long_option, min_segment_option, negative_option, report_option, rows_option
from huodist.cli.show import show
from huodist.cli.summary import show_fact
from huodist.input.given import Input
from huodist.model.arrays import to_numpy
from huodist.model.text import counted


@click.command()
@click.option("--patterns", metavar="FILE", required=True, help="A result of `mine` or `rules`, or a CSV with `items`.")
@negative_option
@rows_option
@min_segment_option
@long_option
@report_option
@input_options
@execution_options
def evaluate(
    source: Input, execution: dict[str, Any], output: str | None, report: str | None, long: bool, **options: Any
) -> None:
    """Measure given patterns or rules on any data, such as another period's.

    Each pattern gets its support, occupancy, utility, lift, adjusted lift and p-value, in the given order.
    Each rule gets its measures beside those that it came with. Items are matched by id.

    \b
    Examples:
      huodist evaluate june.parquet --patterns found_in_may.parquet
      huodist evaluate sales.parquet --patterns bundles.csv --per Country -o by_country.csv
      huodist evaluate june.parquet --patterns rules_of_may.parquet --report june.html
    """
    result = api.evaluate(
        source, **options, output=output, report=report, long=long and output is not None, **execution
    )
    show(result, output, execution["threads"], report, long)
    if absent := sum(int((to_numpy(batch["support"]) == 0).sum()) for batch in result.encoded_batches()):
        show_fact("Note", f"A support of 0 in {absent:,} of {counted(len(result), 'rows')}")
        if absent == len(result):
            show_fact("Hint", "Items are matched by id. Give the --item or --level that the patterns were mined with.")

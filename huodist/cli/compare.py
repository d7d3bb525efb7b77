"""`huodist compare`."""

from typing import Any

import click

from huodist.api import compare as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.mine import threshold_options
from huodist.cli.searching import long_option, report_option, rows_option, with_missing_columns
from huodist.cli.show import show
from huodist.input.given import Input


@click.command()
@threshold_options
@click.option("--patterns", metavar="FILE", help="Compare these, in the place of a search: a result, or a CSV.")
@click.option("--significance", metavar="ALPHA", help="Only changes that beat chance.  [default: 0.05 in a search]")
@click.option("--top", metavar="K", help="Only the K patterns with the strongest evidence, with all their rows.")
@click.option("--max-patterns", metavar="N", help="Stop with an error past N candidates.  [default: 20 million]")
@rows_option
@long_option
@report_option
@input_options
@execution_options
def compare(source: Input, execution: dict[str, Any], long: bool, **options: Any) -> None:
    """Find the patterns that are new, rising, fading or gone, or that differ between stores.

    A pattern that reaches the thresholds in some segment of --per is measured in all of them. Its rate, the part of
    the baskets that hold it, is then tested for a change. The result has a row for each pattern in each segment.

    \b
    Examples:
      huodist compare sales.parquet --per Time:month --min-support 1% --report changes.html
      huodist compare sales.parquet --per Time:week --window 4 --min-support 0.5% --min-length 2
      huodist compare sales.parquet --per Store --patterns bundles.csv -o by_store.xlsx
    """
    with with_missing_columns(source):
        result = api.compare(source, **options, long=long and options["output"] is not None, **execution)
    show(result, options["output"], execution["threads"], options["report"], long)

"""`huodist match`."""

from typing import Any

import click

from huodist.api import match as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.searching import long_option, negative_option, resume_option, rows_option
from huodist.cli.show import show
from huodist.input.given import Input


@click.command()
@click.option("--patterns", metavar="FILE", required=True, help="A result of `mine`, or a CSV with `items`.")
@click.option("--missing", metavar="N", help="Give instead those that hold some of a pattern and lack 1 to N items.")
@click.option("--by-customer", is_flag=True, help="Take all that a customer bought as one. Needs --customer.")
@negative_option
@rows_option
@long_option
@resume_option
@input_options
@execution_options
def match(source: Input, execution: dict[str, Any], output: str | None, long: bool, **options: Any) -> None:
    """List the transactions or the customers that hold a bundle, or nearly do.

    There is a row for each pattern and transaction that holds it. Items are matched by id.

    \b
    Examples:
      huodist match sales.parquet --patterns bundles.parquet -o orders.csv
      huodist match sales.parquet --patterns bundles.parquet --customer CustomerID --by-customer --missing 1
    """
    result = api.match(source, **options, output=output, long=long and output is not None, **execution)
    show(result, output, execution["threads"], long=long)

"""`huodist mine`."""

from functools import partial
from typing import Any

import click

from huodist.api import mine as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import Input, input_options
from huodist.cli.searching import check_destination, checked, constraint_options, result_options, show_count
from huodist.cli.show import show
from huodist.database.scope import for_measure
from huodist.model.request import Request


@click.command()
@click.option("--min-support", metavar="S", help="A count such as 50, or a fraction such as 0.005 or 0.5%.")
@click.option("--min-occupancy", metavar="D", help="The least average share of the basket: 0.3 or 30%.  [default: 0]")
@click.option("--min-utility", metavar="U", help="An amount, or a percentage of all utility. Implies --by utility.")
@click.option("--by", metavar="MEASURE", help="Rank by occupancy (the default), utility or support.")
@constraint_options
@click.option("--closed", is_flag=True, help="Only patterns with no superset of equal support in the result.")
@click.option("--maximal", is_flag=True, help="Only patterns with no superset in the result.")
@click.option("--min-lift", metavar="L", help="Only patterns whose items go together L times as often as by chance.")
@click.option("--min-customers", metavar="N", help="Only patterns that N customers bought. Needs --customer.")
@click.option("--max-overlap", metavar="F", help="Skip a row that shares more than F of its items with a better one.")
@click.option("--details", is_flag=True, help="Add every measure to every row.")
@click.option("--negative", metavar="drop|zero", help="Leave out items with a negative utility, or count them as 0.")
@result_options
@click.option("--resume", is_flag=True, help="Continue the job in -o FOLDER/.")
@input_options
@execution_options
def mine(
    source: Input,
    execution: dict[str, Any],
    count: bool,
    details: bool,
    output: str | None,
    resume: bool,
    report: str | None,
    **options: Any,
) -> None:
    """Find high utility occupancy patterns, high-utility itemsets or frequent itemsets.

    A pattern's support is how many transactions hold all its items. Its occupancy is its share of
    their value, on average, and its utility is its value summed over them.

    \b
    Examples:
      huodist mine sales.parquet --min-support 0.3% --min-occupancy 0.3
      huodist mine sales.csv --transaction Order --item SKU --utility Sales --min-support 50 --top 20
      huodist mine sales.parquet --min-support 0.5% --min-length 2 --min-lift 3 --max-overlap 0.4 --top 20
      huodist mine sales.parquet --by utility --top 50 -o best.csv
      huodist mine s3://shop/sales/ --min-support 10 -o s3://shop/job/ --scheduler tls://10.0.0.5:8786
    """
    request = checked(partial(Request.of, **options), source)
    check_destination(source, count, output, report, resume)
    data = for_measure(source.read(**execution), request.by, options["negative"])
    if count:
        show_count(api.count(data, **options, **execution), data)
    else:
        result = api.mine(data, details=details, output=output, resume=resume, report=report, **options, **execution)
        show(result, output, execution["threads"], report)

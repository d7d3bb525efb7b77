"""`huodist mine`."""

from typing import Any

import click

from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.searching import (
    constraint_options,
    min_segment_option,
    negative_option,
    result_options,
    search,
    together,
)
from huodist.itemsets.miner import PatternMiner

threshold_options = together(
    click.option("--min-support", metavar="S", help="A count such as 50, or a fraction such as 0.005 or 0.5%."),
    click.option("--min-occupancy", metavar="D", help="The least average share of the basket: 0.3 or 30%."),
    click.option("--min-utility", metavar="U", help="An amount, or a percentage of all utility. Implies --by utility."),
    click.option("--by", metavar="MEASURE", help="Rank by occupancy (the default), utility or support."),
    constraint_options,
    click.option("--closed", is_flag=True, help="Only patterns with no superset of equal support in the result."),
    click.option("--maximal", is_flag=True, help="Only patterns with no superset in the result."),
    click.option("--min-lift", metavar="L", help="Only patterns with a lift of at least L. Large baskets raise it."),
    click.option("--min-adjusted-lift", metavar="L", help="Only patterns that are L times as common as by chance."),
    click.option("--min-customers", metavar="N", help="Only patterns that N customers bought. Needs --customer."),
    click.option("--max-overlap", metavar="F", help="Skip a row that shares over F of its items with a better one."),
    click.option("--max-repeats", metavar="N", help="Skip a row with an item that N better ones have."),
    min_segment_option,
    negative_option,
)

pattern_options = together(
    threshold_options,
    click.option("--significance", metavar="ALPHA", help="Only patterns that beat chance at this level, as 0.05."),
    click.option("--details", is_flag=True, help="Add every measure to every row."),
    result_options,
)


@click.command()
@pattern_options
@input_options
@execution_options
def mine(**options: Any) -> None:
    """Find high utility occupancy patterns, high-utility itemsets or frequent itemsets.

    A pattern's support is how many transactions hold all its items. Its occupancy is its share of
    their value, on average, and its utility is its value summed over them.

    \b
    Examples:
      huodist mine sales.parquet --min-support 0.3% --min-occupancy 0.3
      huodist mine sales.csv --transaction Order --item SKU --utility Sales --min-support 50 --top 20
      huodist mine sales.parquet --min-support 0.5% --significance 0.05 --max-overlap 0.4 --top 20
      huodist mine sales.parquet --by utility --top 50 -o best.csv
      huodist mine s3://shop/sales/ --min-support 10 -o s3://shop/job/ --scheduler tls://10.0.0.5:8786
    """
    search(PatternMiner.of, **options)

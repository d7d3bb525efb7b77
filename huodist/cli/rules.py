"""`huodist rules`."""

from typing import Any

import click

from huodist.association.miner import RuleMiner
from huodist.association.side_conditions import SIDES, with_conditions
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.searching import constraint_options, min_segment_option, result_options, search
from huodist.input.given import Input
from huodist.pipeline.run import taken


@click.command()
@click.option("--min-support", metavar="S", help="Of both sides together: 50, or a fraction such as 0.5%.")
@click.option("--min-confidence", metavar="C", help="How often the consequent must follow: 0.6 or 60%.")
@click.option("--by", metavar="MEASURE", help="Sort by confidence, lift, leverage or support.  [default: confidence]")
@click.option("--min-improvement", metavar="D", help="Only rules whose confidence is D above every simpler rule's.")
@click.option("--min-lift", metavar="L", help="Only rules with a lift of at least L. Large baskets raise it.")
@click.option("--min-adjusted-lift", metavar="L", help="Only rules that hold L times as often as by chance.")
@click.option("--significance", metavar="ALPHA", help="Only rules that beat chance at this level, as 0.05.")
@click.option("--min-customers", metavar="N", help="Only rules that N customers support. Needs --customer.")
@click.option("--max-consequent", metavar="N", help="The most items on the right.")
@click.option("--antecedent", metavar="ITEM", multiple=True, help="Only rules with this item on the left.")
@click.option("--consequent", metavar="ITEM", multiple=True, help="Only rules with this item on the right.")
@click.option("--antecedent-in", metavar="CONDITION", multiple=True, help="On the left, only items that meet this.")
@click.option("--consequent-in", metavar="CONDITION", multiple=True, help="On the right, only items that meet this.")
@constraint_options
@click.option("--representative", is_flag=True, help="Only rules that no other rule in the result covers.")
@click.option("--details", is_flag=True, help="Add the adjusted lift and the p-value to every row.")
@min_segment_option
@result_options
@input_options
@execution_options
def rules(source: Input, **options: Any) -> None:
    """Find association rules: baskets with the items on the left tend to have those on the right.

    A rule's support is how many transactions hold both sides. Its confidence is the part of the
    transactions with the left side that have the right side too.

    \b
    Examples:
      huodist rules sales.parquet --min-support 0.5% --min-confidence 0.6 --significance 0.05 --top 20
      huodist rules sales.parquet --min-support 50 --min-confidence 30% --consequent 'Whole milk'
      huodist rules sales.parquet --min-support 50 --min-confidence 30% --min-improvement 5% --by lift --top 20
      huodist rules sales.parquet --min-support 1% --min-confidence 0.9 --representative -o rules.csv
    """
    conditions = taken(options, SIDES)
    search(RuleMiner.of, with_conditions(source, conditions), **options)

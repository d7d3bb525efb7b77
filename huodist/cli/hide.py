"""`huodist hide`."""

from typing import Any

import click

from huodist.api import hide as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.summary import show_fact, show_input
from huodist.input.given import Input
from huodist.storage import locate


@click.command()
@click.option("--sensitive", metavar="ITEM", multiple=True, help="An item to hide, by id or name; repeatable.")
@click.option("--min-support", metavar="S", help="The lowest support that will be mined: 50, 0.005 or 0.5%.")
@click.option("--min-confidence", metavar="C", help="The lowest confidence that will be mined: 0.6 or 60%.")
@click.option(
    "--method",
    metavar="move|delete",
    default="move",
    show_default=True,
    help="Move the item to other transactions where that is safe, or only delete it.",
)
@click.option("--seed", metavar="N", default="0", help="Another seed gives other edits. It needs no secrecy.")
@click.option("--max-patterns", metavar="N", help="The most frequent itemsets to hold, above 20 million.")
@click.option("-o", "--output", metavar="OUT", required=True, help="A .parquet, .csv or .txt file, or a FOLDER/.")
@input_options
@execution_options
def hide(source: Input, execution: dict[str, Any], output: str, **options: Any) -> None:
    """Edit transactions so that rules about sensitive items can't be mined from them.

    In the output, no rule with a sensitive item reaches both thresholds, and every other rule is as
    it was. Lower thresholds can still find the hidden rules, and this does not make data anonymous.

    \b
    Examples:
      huodist hide sales.parquet --sensitive 85123A --min-support 0.5% --min-confidence 0.3 -o shared.parquet
      huodist hide sales.csv --sensitive Gin --sensitive Rum --min-support 50 --min-confidence 40% \\
          --method delete -o shared.csv
    """
    hidden = api.hide(source, output=output, **options, **execution)
    show_input(hidden.origin, len(hidden.transactions), hidden.input_items)
    if hidden.origin.unnamed_values:
        show_fact("Left out", "all values. To keep them, name their column with --utility.")
    for label, text in hidden.facts():
        show_fact(label, text)
    show_fact("Wrote", str(locate(output)))

"""`huodist recommend`."""

from typing import Any

import click

from huodist.api import recommend as api
from huodist.applying.trial import HitRates
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.cli.searching import resume_option, rows_option
from huodist.cli.show import show
from huodist.cli.summary import show_input
from huodist.input.given import Input


@click.command()
@click.option("--rules", metavar="FILE", required=True, help="A result of `rules`. Its order decides.")
@click.option("--basket", metavar="ITEM", multiple=True, help="An item of one basket, in place of INPUT; repeatable.")
@click.option("--top", metavar="K", help="The most offers for a basket.  [default: 5]")
@click.option("--test", is_flag=True, help="Hide an item of each basket, and print how often the offers find it.")
@click.option("--seed", metavar="N", help="With --test, hide other items.")
@rows_option
@resume_option
@input_options
@execution_options
def recommend(source: Input, execution: dict[str, Any], basket: tuple[str, ...], **options: Any) -> None:
    """Offer each basket the items that go with it, by association rules.

    Going down the rules whose left side a basket holds, it is offered the first items that it lacks.
    Each offer says which rule made it.

    \b
    Examples:
      huodist recommend --rules rules.parquet --basket 'Rose teapot' --basket 'Earl Grey'
      huodist recommend open_baskets.parquet --rules rules.parquet --top 3 -o offers.csv
      huodist recommend june.parquet --rules rules_of_may.parquet --test
    """
    outcome = api.recommend(source if source.inputs else None, basket=basket or None, **options, **execution)
    if isinstance(outcome, HitRates):
        show_input(outcome.about.origin, outcome.about.transactions or 0, outcome.about.items)
        click.echo(outcome)
    else:
        show(outcome, options["output"], execution["threads"])


for _parameter in recommend.params:
    if isinstance(_parameter, click.Argument):  # --basket can stand for it
        _parameter.required, _parameter.metavar = False, "[INPUT]..."

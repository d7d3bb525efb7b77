"""`huodist describe`."""

import shlex
from functools import partial
from typing import Any

import click

from huodist.api import describe as api
from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options
from huodist.database.signs import Negative
from huodist.input.given import Input
from huodist.input.guess.readings import as_flags
from huodist.model.text import counted, printable
from huodist.storage.urls import argument_without_secrets


class _KeepsArguments(click.Command):
    """Every argument of `describe` is one of `mine` too, so the suggested command starts with them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[__name__] = [argument_without_secrets(word) for word in args]
        return super().parse_args(ctx, args)


@click.command(cls=_KeepsArguments)
@click.option("--by", metavar="MEASURE", help="Try the thresholds of occupancy, utility or support.")
@click.option("--negative", metavar="drop|zero", help="Leave out negative utilities, or count them as 0.")
@input_options
@execution_options
def describe(source: Input, execution: dict[str, Any], by: str | None, negative: Negative | None) -> None:
    """Profile the data, and show thresholds to try.

    It finds the columns that you don't name. It says what was read and left out, shows the first
    baskets and what could mislead a search, and counts the patterns at a grid of thresholds.

    \b
    Examples:
      huodist describe export.csv
      huodist describe sales.csv --transaction Order --item SKU --name Product --utility Sales
    """
    found = api.describe(source, by=by, negative=negative, **execution)
    heading = partial(click.style, bold=True)
    click.echo("\n".join(found.lines(heading, partial(click.style, dim=True))))
    if suggestion := found.grid.suggestion():
        flags, patterns = suggestion
        flags = flags[:2] if by and "--by" in flags else flags  # it is among the arguments already
        given = click.get_current_context().meta[__name__]
        command = shlex.join(["huodist", "mine", *flags, *given, *as_flags(found.options)])
        size = (
            ""
            if "per" in found.origin.columns
            else f", for {'about ' * (found.grid.sample < 1)}{counted(patterns, 'patterns')}"
        )
        click.echo(f"\n{heading(f'A first search{size}')}\n  {printable(command)}")

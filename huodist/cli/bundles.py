"""`huodist bundles`."""

import shlex
from dataclasses import replace
from typing import Any

import click

from huodist.cli.execution import execution_options
from huodist.cli.input_options import input_options, running_command
from huodist.cli.mine import pattern_options
from huodist.cli.searching import search
from huodist.cli.summary import note, show_fact
from huodist.input.given import Input
from huodist.input.guess.completion import complete
from huodist.input.guess.readings import Reading, as_flags
from huodist.itemsets.bundles import BundleMiner
from huodist.model.text import listed, shortened
from huodist.pipeline.destination import DESTINATION


@click.command()
@pattern_options
@input_options
@execution_options
def bundles(source: Input, execution: dict[str, Any], **options: Any) -> None:
    """Find the best bundles that beat chance, with no threshold to give.

    It finds the columns, chooses the support and the length, and leaves out charges such as postage. It gives
    the best 20 that are no near-copies, with every measure, and the `huodist mine` command behind them.
    It takes all the options of that command, and those that you give stand.

    \b
    Examples:
      huodist bundles sales.csv
      huodist bundles sales.csv --level Category --report bundles.html
      huodist bundles sales.csv --per Store --top 5 -o bundles.xlsx
    """
    output = {name: options.pop(name) for name in (*DESTINATION, "count")}
    miner, reading = BundleMiner(**options), complete(source.inputs, source.options)
    search(lambda: miner, Input(reading.source, reading.options), execution, **output)
    if "format" in reading.found:  # the summary has the columns
        show_fact("Read as", str(reading))
    if miner.charges:
        names = listed([shortened(name, 40) for name in miner.charges], 10)
        show_fact("Charges", f"Kept out of the bundles, as no products: {names}.")
    show_fact("Command", "This gives the same rows, and you can change any choice in it:")
    note(f"  {_as_mine(reading, miner.request.given, (*output, *miner.request.given, 'details'))}")


def _as_mine(reading: Reading, given: dict[str, Any], left_out: tuple[str, ...]) -> str:
    """The command with all that was found and chosen. It writes no file, since those are there now."""
    typed = ("huodist", "mine", *running_command(left_out)[2:])
    call = replace(reading, options=replace(reading.options, command=typed)).call
    return f"{call} {shlex.join(map(str, as_flags(given)))} --details"

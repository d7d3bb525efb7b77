"""`huodist demo`."""

from contextlib import chdir
from tempfile import TemporaryDirectory

import click

from huodist.cli.summary import note
from huodist.storage import locate
from huodist.synthetic.line_files import open_lines
from huodist.synthetic.shop import SCHEMA, shop_lines

_FILE = "shop.parquet"


@click.command()
@click.option("-o", "--output", metavar="FILE", help="Only write the shop's lines, as .parquet or .csv.")
def demo(output: str | None) -> None:
    """Find the bundles of a small made-up shop, or write its invoice lines to practise on.

    \b
    Examples:
      huodist demo
      huodist demo -o shop.parquet
    """
    if output is not None:
        lines = _write_shop(output)
        note(f"Wrote {lines:,} invoice lines of a made-up shop to {locate(output)}")
        return

    from huodist.cli.bundles import bundles

    click.echo(
        "The bundles that sell together in a made-up shop. To run this search yourself:\n\n"
        f"  huodist demo -o {_FILE}\n  huodist bundles {_FILE}\n",
        err=True,
    )
    with TemporaryDirectory() as folder, chdir(folder):
        _write_shop(_FILE)
        with bundles.make_context("bundles", [_FILE]) as context:
            bundles.invoke(context)


def _write_shop(path: str) -> int:
    with open_lines(locate(path), SCHEMA) as write:
        lines = shop_lines()
        write(lines)
    return lines.num_rows

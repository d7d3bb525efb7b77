"""The summary of a run, on standard error."""

import click

from huodist.cli.messages import wrapped
from huodist.display.facts import about_input, what_was_read
from huodist.model.origin import Origin
from huodist.model.text import printable

_INDENT = " " * 10


def note(line: str) -> None:
    """Say one line on standard error."""
    click.echo(printable(line), err=True)


def show_fact(label: str, text: str) -> None:
    """Say one line of the summary, such as `Found     8 patterns`."""
    lines = wrapped(text, len(_INDENT))
    click.echo(click.style(label.ljust(len(_INDENT)), dim=True) + f"\n{_INDENT}".join(lines), err=True)


def show_input(origin: Origin, transactions: int, items: int | None) -> None:
    """Say what was read, through which columns, and what was left out."""
    show_fact("Read", what_was_read(origin, transactions, items))
    for label, text in about_input(origin):
        show_fact(label, text)

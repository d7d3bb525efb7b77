"""Text for standard error. It imports no heavy library, because Ctrl-C can leave one half imported."""

import shutil
import sys
import textwrap

import click

from huodist.model.text import printable

_INDENT = " " * 10


def note(line: str) -> None:
    """Say one line on standard error."""
    click.echo(printable(line), err=True)


def show_fact(label: str, text: str) -> None:
    """Say one line of the summary, such as `Found     8 patterns`."""
    lines = wrapped(text, len(_INDENT))
    click.echo(click.style(label.ljust(len(_INDENT)), dim=True) + f"\n{_INDENT}".join(lines), err=True)


def show_error(message: str) -> None:
    """An indented line is a command to copy, and stays whole."""
    for line in f"huodist: {message}".splitlines():
        click.echo(printable(line) if line.startswith(" ") else "\n".join(wrapped(line, 0)), err=True)


def wrapped(text: str, indent: int) -> list[str]:
    """The printable text, in lines that fit. A terminal itself would break a line within a word or a flag."""
    if not sys.stderr.isatty():
        return [printable(text)]
    width = max(shutil.get_terminal_size().columns - indent, 20)
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)

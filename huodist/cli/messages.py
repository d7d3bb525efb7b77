"""Text for standard error. It imports no heavy library, because Ctrl-C can leave one half imported."""

import shutil
import sys
import textwrap

import click

from huodist.model.text import printable


def show_error(message: str) -> None:
    """An indented line is a command to copy, and stays whole."""
    for line in f"huodist: {message}".splitlines():
        click.echo(printable(line) if line.startswith(" ") else "\n".join(wrapped(line, 0)), err=True)


def wrapped(text: str, indent: int) -> list[str]:
    """The printable text. A terminal would break it within a word or a flag."""
    if not sys.stderr.isatty():
        return [printable(text)]
    width = max(shutil.get_terminal_size().columns - indent, 20)
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)

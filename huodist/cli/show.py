"""What a command prints of its result."""

import os
import sys
from decimal import Decimal

import click

from huodist.cli.messages import show_fact
from huodist.errors import RunError
from huodist.model.about import Origin
from huodist.model.text import counted
from huodist.pipeline.run import Counted
from huodist.results.display.summary import about_input, what_was_read
from huodist.results.formats import write_text
from huodist.results.frames import long_batches, long_schema
from huodist.results.result import Result
from huodist.runtime.storage.urls import without_secrets


def show(
    result: Result, output: object = None, threads: int | None = None, report: object = None, long: bool = False
) -> None:
    """Print the summary, and the rows too unless they have been written to `output`."""
    _summarize(result)
    if output is not None:
        show_fact("Wrote", without_secrets(str(output)))
    elif sys.stdout.isatty() and result.about.kind in ("offers", "matches"):
        from huodist.cli.terminal import show_listing

        show_listing(result)
    elif sys.stdout.isatty() and result.about.kind == "comparisons":
        from huodist.cli.terminal import show_sparklines

        show_sparklines(result)
    elif sys.stdout.isatty():
        from huodist.cli.terminal import show_table  # rich takes long to import

        show_table(result)
    else:
        _pipe(result, threads, long)
    if report is not None:
        show_fact("Wrote", without_secrets(str(report)))


def show_count(counted: Counted) -> None:
    show_input(counted.about.origin, counted.about.transactions or 0, counted.about.items)
    click.echo(Decimal(counted.rows))  # `str` refuses an integer of over 4,300 digits


def show_input(origin: Origin, transactions: int, items: int | None) -> None:
    """Say what was read, through which columns, and what was left out."""
    show_fact("Read", what_was_read(origin, transactions, items))
    for label, text in about_input(origin):
        show_fact(label, text)


def _summarize(result: Result) -> None:
    about = result.about
    if about.transactions is not None:
        show_input(about.origin, about.transactions, about.items)
    found = counted(len(result), about.kind)
    if (about.min_support or 1) > 1 and "segment" not in result.schema.names:
        found += f" with a support of at least {about.min_support:,}"
    if about.kind == "comparisons":
        from huodist.results.display.trends import extent

        found = extent(result)
    show_fact("Found", found)
    for note in about.notes:
        show_fact("Note", note)
    if not len(result) and about.hint:
        for line in about.hint.splitlines():
            show_fact("Hint", line)


def _pipe(result: Result, threads: int | None, long: bool) -> None:
    schema = long_schema(result.schema) if long else result.schema
    batches = (lambda: long_batches(result.encoded_batches())) if long else result.encoded_batches
    try:
        write_text(sys.stdout.buffer.write, ".csv", schema, batches, result.about, threads)
        sys.stdout.flush()
    except OSError as error:
        # Python would flush what is left at exit, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # then the reader has all that it wants
            raise RunError(f"Can't write the rows to standard output: {error.strerror}.") from None

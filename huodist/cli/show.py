"""What a command prints of its result."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click

from huodist.cli.flags import typed_command
from huodist.cli.messages import note, show_fact
from huodist.errors import RunError
from huodist.model.about import Origin
from huodist.model.text import counted, listed, shell_line, shortened
from huodist.pipeline.run import DESTINATION, Counted
from huodist.results.display.summary import about_input, what_was_read
from huodist.results.formats import write_text
from huodist.results.frames import long_batches, long_schema
from huodist.results.result import Result
from huodist.runtime.storage.urls import without_secrets

if TYPE_CHECKING:
    from huodist.input.guess.readings import Reading


def show(
    result: Result, output: object = None, threads: int | None = None, report: object = None, long: bool = False
) -> None:
    """Print the summary, and the rows too unless they have been written to `output`."""
    _summarize(result)
    if output is not None:
        show_fact("Wrote", without_secrets(str(output)))
    elif sys.stdout.isatty():
        from huodist.cli.terminal import show_listing, show_sparklines, show_table  # rich takes long to import

        shows = {"offers": show_listing, "matches": show_listing, "comparisons": show_sparklines}
        shows.get(result.about.kind, show_table)(result)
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


def show_choices(reading: "Reading", charges: Sequence[str], command: str, options: dict[str, Any]) -> None:
    """Say what the running command has chosen, and print the explicit `command` that gives the same rows.

    `charges` has the names of the items that were left out. The printed command has the columns that were found,
    these options, and whatever else was typed. It writes no file, since the files are there now.
    """
    from huodist.input.guess.readings import as_flags

    if "format" in reading.found:  # the summary has the columns
        show_fact("Read as", str(reading))
    if reading.note:
        show_fact("Note", reading.note)
    if charges:
        names = listed([shortened(name, 40) for name in charges], 10)
        show_fact("Charges", f"Kept out, as no products: {names}.")
    typed = ("huodist", command, *typed_command(without=(*DESTINATION, "count", *options))[2:])
    explicit = replace(reading, options=replace(reading.options, command=typed)).call
    show_fact("Command", "This gives the same rows, and you can change any choice in it:")
    note(f"  {explicit} {shell_line(as_flags(options))}")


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
    for sentence in about.notes:
        show_fact("Note", sentence)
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

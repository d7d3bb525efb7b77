"""The ways in: options that are completed for a command, and advice that is added to an error."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from huodist.errors import InputError
from huodist.input.guess.guesser import Guesser
from huodist.input.guess.guesses import LIKELY, PLAIN
from huodist.input.guess.misreadings import (
    against_baskets,
    against_default_names,
    against_default_values,
    against_reused_ids,
)
from huodist.input.guess.readings import Reading, completed
from huodist.input.guess.suggestions import advice
from huodist.input.plan.headings import folded
from huodist.input.plan.missing import MissingColumns
from huodist.input.plan.options import DEFAULT_COLUMNS, Options
from huodist.input.planning import plan_reading
from huodist.input.sources import open_sources, reusable

_FEW_ROWS = 5000  # for the checks of a run that may need no advice
_CONTEXT = ("name", "customer", "time", "date_format")


def complete(given: Any, options: Options) -> Reading:
    """The one reading that the evidence makes clear, with the names, the values, the customer and the time.

    What the user gave stands. Read `reading.source` with `reading.options`. Where no reading is clear,
    the InputError has the advice.
    """
    found = readings(given, options, context=True)
    if len(found) > 1 or (found[0].found and found[0].points < LIKELY):
        raise InputError(f"The input doesn't make clear how it is to be read.\n{advice(found)}")
    return found[0]


def readings(given: Any, options: Options, context: bool = False) -> list[Reading]:
    """The best reading, and its rival if it has one. If the options say enough, it has found nothing."""
    given = reusable(given, options)
    sources, paths = open_sources(given, options, threads=1)
    if isinstance(given, list | dict) and len(sources) == 1 and not paths:  # they are slow to convert
        given = sources[0]
    guesser, as_given = Guesser(given, options, context), [Reading(given, options, {})]
    try:
        layout = plan_reading(sources, options)[0].layout
    except MissingColumns as error:
        if not error.roles <= {"transaction", "item"} - options.columns.keys():
            raise advised(error, given, options) from None
        if found := guesser.from_scratch():
            return found
        raise InputError(f"{error}\n{advice([], guesser.objections)}") from None
    if layout is None or options.format not in (None, "lines") or not guesser.can_look:
        return as_given
    if found := against_default_names(guesser) or against_reused_ids(guesser) or against_default_values(guesser):
        return found
    if not (context or layout.doubt or len(layout.factors) > 1) or not (found := guesser.for_values()):
        return as_given
    kept = found[0].found
    if not layout.doubt and kept.get("utility") not in layout.factors[1:]:  # unless the price is a line's total
        kept = {name: value for name, value in kept.items() if context and name in _CONTEXT}
    return [replace(found[0], options=completed(options, kept), found=kept, points=PLAIN)]


def advised(error: MissingColumns, given: Any, options: Options) -> InputError:
    """The error, with the calls that would work."""
    if options.format not in (None, "lines") or not error.roles.issubset(DEFAULT_COLUMNS):
        return InputError(str(error))
    columns = {role: names for role, names in options.columns.items() if role not in error.roles}
    guesser = Guesser(given, replace(options, columns=columns))
    return InputError(f"{error}\n{advice(guesser.from_scratch(), guesser.objections)}")


def advice_on_values(doubt: str, given: Any, options: Options) -> str:
    with suppress(InputError):
        for reading in Guesser(given, _bare(options), rows=_FEW_ROWS).for_values():
            found = {name: value for name, value in reading.found.items() if name != "name"}
            lead = "No column looks like a line's value" if "no_values" in found else "This fits the first rows"
            return f"{doubt}\n{lead}:\n  {Reading(given, completed(options, found), found).call}"
    return doubt


def refuse_misleading_names(given: Any, options: Options) -> None:
    guesser = Guesser(given, _bare(options))
    if not guesser.can_look:
        return
    if found := against_default_names(guesser):
        cause = "The columns that are called transaction and item would give the wrong baskets."
        flags = "--transaction transaction --item item"
    elif found := against_default_values(guesser):
        role = "utility" if guesser.sample and guesser.sample.spelled("utility") else "price"
        cause = f"The column {role} is the same on all lines of a transaction, so it is no line's value."
        flags = f"--{role} {role}"
    else:
        return
    found = [replace(reading, options=completed(options, reading.found)) for reading in found]
    raise InputError(f"{cause}\n{advice(found)}\nTo go by the names all the same, give {flags}.")


def refuse_table_as_baskets(given: Any, options: Options) -> None:
    if found := against_baskets(Guesser(given, options, rows=_FEW_ROWS)):
        raise InputError(
            "This is a table, and --format baskets would take each of its cells for an item.\n"
            f"{advice(found)}\nIf each cell is an item, give --format wide --no-header."
        )


def _bare(options: Options) -> Options:
    """For a run that may need no advice, little is read again: no joined table but those about items."""
    about_items = ("", folded(options.asked("item")[0]))
    joins = tuple(join for join in options.joins if folded(join.column or "") in about_items)
    columns = {role: names for role, names in options.columns.items() if role in DEFAULT_COLUMNS}
    return replace(options, columns=columns, joins=joins)

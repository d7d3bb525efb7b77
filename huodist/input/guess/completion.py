"""The ways in: options that are completed for a command, and advice that is added to an error."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from huodist.errors import InputError
from huodist.input.guess.guesses import LIKELY
from huodist.input.guess.messages import advice
from huodist.input.guess.search import Search
from huodist.input.guess.trial import Reading, completed
from huodist.input.plan.advice import MissingColumns
from huodist.input.plan.headings import folded
from huodist.input.plan.options import DEFAULT_COLUMNS, Options
from huodist.input.planning import plan_reading
from huodist.input.sources import open_sources, reusable

_FEW_ROWS = 5000  # for the checks of a run that may need no advice


def complete(given: Any, options: Options) -> Reading:
    """The one reading that the evidence makes clear, with the names, the values, the customer and the time.

    What the user gave stands. Read `reading.source` with `reading.options`. Where no reading is clear,
    the InputError has the advice.
    """
    found = readings(given, options, context=True)
    if len(found) > 1 or (found[0].shape and found[0].points < LIKELY):
        raise InputError(f"The input doesn't make clear how it is to be read.\n{advice(found)}")
    return found[0]


def readings(given: Any, options: Options, context: bool = False) -> list[Reading]:
    """The best reading, and its rival if it has one. If the options say enough, it has found nothing."""
    given = reusable(given, options)
    search, as_given = Search(given, options, context), [Reading(given, options, {})]
    try:
        layout = plan_reading(open_sources(given, options, threads=1)[0], options)[0].layout
    except MissingColumns as error:
        if not error.roles <= {"transaction", "item"} - options.columns.keys():
            raise advised(error, given, options) from None
        if not (found := search.from_scratch()):
            raise InputError(f"{error}\n{advice([], search.failures)}") from None
        return found
    if layout is None or options.format not in (None, "lines"):
        return as_given
    if found := search.against_defaults():
        return found
    if not (found := search.for_values()):
        return as_given
    wanted = {"customer", "time", "date_format", "name"} if context else set()
    if layout.doubt or (found[0].found.get("utility") or "") in layout.factors[1:]:  # a price that is a line's total
        wanted = set(found[0].found)
    kept = {name: value for name, value in found[0].found.items() if name in wanted}
    return [Reading(given, completed(options, kept), kept)]


def advised(error: MissingColumns, given: Any, options: Options) -> InputError:
    """The error, with the calls that would work."""
    if options.format not in (None, "lines") or not error.roles.issubset(DEFAULT_COLUMNS):
        return InputError(str(error))
    columns = {role: names for role, names in options.columns.items() if role not in error.roles}
    search = Search(given, replace(options, columns=columns))
    return InputError(f"{error}\n{advice(search.from_scratch(), search.failures)}")


def advice_on_values(doubt: str, given: Any, options: Options) -> str:
    with suppress(InputError):
        for reading in Search(given, _bare(options), rows=_FEW_ROWS).for_values():
            found = {name: value for name, value in reading.found.items() if name != "name"}
            lead = "No column looks like a line's value" if "no_values" in found else "This fits the first rows"
            return f"{doubt}\n{lead}:\n  {Reading(given, completed(options, found), found).call}"
    return doubt


def refuse_misleading_names(given: Any, options: Options) -> None:
    if found := Search(given, _bare(options)).against_defaults():
        found = [replace(reading, options=completed(options, reading.found)) for reading in found]
        raise InputError(
            "The columns that are called transaction and item don't hold transactions and their items.\n"
            f"{advice(found)}\nTo use them all the same, give --transaction transaction --item item."
        )


def refuse_table_as_baskets(given: Any, options: Options) -> None:
    if found := Search(given, options, rows=_FEW_ROWS).against_baskets():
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

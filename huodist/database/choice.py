"""Choosing a measure that the data allows, for the commands that are not told one."""

from collections.abc import Sequence
from contextlib import suppress

from huodist.database.scope import Negative, for_measure
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.question import Measure


def first_possible(
    data: Transactions, measures: Sequence[Measure], negative: Negative | None
) -> tuple[Transactions, Measure]:
    """The data as the first measure that can count it does. If none can, the last one says why."""
    for by in measures[:-1]:
        with suppress(InputError):
            return for_measure(data, by, negative), by
    return for_measure(data, measures[-1], negative), measures[-1]

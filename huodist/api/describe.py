"""`huodist.describe`."""

from dataclasses import replace
from os import PathLike
from typing import Any, get_args

from huodist.advice.description import Description, description
from huodist.database.signs import Negative, first_possible
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.given import Input
from huodist.input.plan.options import Options
from huodist.model.question import By
from huodist.pipeline.run import EXECUTION, opened, taken
from huodist.search.request import Request


def describe(
    transactions: Any,
    *,
    by: str | None = None,
    negative: Negative | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
) -> Description:
    """Profile the data: its size, what could mislead a search, and the patterns at some thresholds.

    A table whose columns are not named as `read` expects is read as its first rows suggest, and the
    profile says how. The counts take a few seconds at most. One that was cut off shows as "more than N".

    Parameters
    ----------
    transactions : Transactions, or any source that `read` takes
    by : {"occupancy", "utility", "support"}
        The measure whose thresholds are tried. By default the first of these that the data allows.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    threads, workers, scheduler, client, memory, scratch
        Where the data is read, as for `mine`. Patterns are counted on this process's threads.

    Returns
    -------
    Description
        It prints as the command's text. `huodist.read(source, **profile.options)` reads the data the same way.

    Raises
    ------
    InputError
        If no way to read the table fits its rows. The message lists the columns and the shapes.

    Examples
    --------
    >>> import huodist
    >>> profile = huodist.describe([{"tea": 6, "milk": 2}, {"tea": 3, "milk": 1}, {"jam": 4}])
    >>> profile.transactions, profile.items, profile.value
    (3, 3, 16.0)
    >>> profile.grid.suggestion()
    (['--min-support', '40%', '--min-occupancy', '0.1'], 3)
    >>> huodist.describe([{"bill": 1, "sku": "tea"}, {"bill": 1, "sku": "jam"}, {"bill": 2, "sku": "tea"}]).options
    {'transaction': 'bill', 'item': 'sku'}
    """
    execution = taken(dict(locals()), EXECUTION)
    measures = get_args(By) if by is None else (Request.of(by=by, min_support=1).by,)

    def profile(given: Transactions | Input) -> Description:
        with opened(given, execution) as (data, runner):
            return description(*first_possible(data, measures, negative, runner), runner)

    if isinstance(transactions, Transactions):
        return profile(transactions)

    from huodist.input.guess.completion import readings

    given = transactions if isinstance(transactions, Input) else Input(transactions, Options(scratch=scratch))
    best, *rivals = readings(given.inputs, given.options)
    if not best.found:
        return profile(Input(best.source, best.options))
    try:
        found = profile(Input(best.source, best.options))
    except InputError as error:
        raise InputError(f"{error}\nThe input was taken as {best}") from None
    return replace(found, options=best.found, readings=tuple(map(str, (best, *rivals))))

"""`huodist.describe`."""

from os import PathLike
from typing import Any, get_args

from huodist.advice.description import Description, description
from huodist.database.signs import Negative, first_possible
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

    The counts take a few seconds at most. One that was cut off shows as "more than N".

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes with no options
    by : {"occupancy", "utility", "support"}
        The measure whose thresholds are tried. By default the first of these that the data allows.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    threads, workers, scheduler, client, memory, scratch
        Where the data is read, as for `mine`. Patterns are counted on this process's threads.

    Examples
    --------
    >>> import huodist
    >>> profile = huodist.describe([{"tea": 6, "milk": 2}, {"tea": 3, "milk": 1}, {"jam": 4}])
    >>> profile.transactions, profile.items, profile.value
    (3, 3, 16.0)
    >>> profile.grid.suggestion()
    (['--min-support', '40%', '--min-occupancy', '0.1'], 3)
    """
    execution = taken(dict(locals()), EXECUTION)
    measures = get_args(By) if by is None else (Request.of(by=by, min_support=1).by,)
    with opened(transactions, execution) as (data, runner):
        return description(*first_possible(data, measures, negative, runner), runner)

"""`huodist.evaluate`."""

from os import PathLike
from typing import Any

from huodist.api.load import load
from huodist.database.signs import Negative, first_possible
from huodist.input.given import paths_of
from huodist.measures.evaluation import evaluation
from huodist.measures.given import Given
from huodist.model.question import By
from huodist.pipeline.destination import Destination
from huodist.pipeline.run import EXECUTION, opened, taken
from huodist.results.result import Result
from huodist.storage import locate


def evaluate(
    transactions: Any,
    patterns: Any,
    *,
    negative: Negative | None = None,
    output: str | PathLike[str] | None = None,
    long: bool = False,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
) -> Result:
    """Measure given patterns on any transactions, such as those of another period.

    Each pattern gets its support, occupancy, utility, lift, adjusted lift and p-value, and its customers if
    the data has them. The rows keep the given order. On the data that they were mined from, they get the
    mined values bit for bit.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes with no options
        If they were read with `per`, each pattern is measured in every segment, or only in its own
        if it was mined in one.
    patterns : Result, path, data frame or list of lists
        Items are matched by id, and 7 is "7". A frame has them in `items` or `itemsets`. A pattern
        with an item that the data lacks has a support of 0, and null measures.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    output : str or path
        Also write the rows, as `Result.write` does.
    long : bool
        Write a row for each item, with the number of its pattern.
    threads, workers, scheduler, client, memory, scratch
        Where the tasks run, as for `mine`.

    Examples
    --------
    >>> import huodist
    >>> june = [{"tea": 3, "milk": 1}, {"tea": 1, "milk": 1, "jam": 2}, {"jam": 4}]
    >>> for row in huodist.evaluate(june, [["tea", "milk"], ["tea", "figs"]]):
    ...     print(row["items"], row["support"], row["occupancy"], row["utility"], row["p_value"])
    ['milk', 'tea'] 2 0.75 6.0 1.0
    ['figs', 'tea'] 0 None None None
    """
    execution, destination = taken(dict(locals()), EXECUTION), Destination(output, long=long)
    is_path = isinstance(patterns, str | PathLike)
    destination.check((*paths_of(transactions), *([str(locate(patterns))] if is_path else [])))
    given = Given.of(load(patterns) if is_path else patterns)
    with opened(transactions, execution) as (data, runner):
        data, _ = first_possible(data, _measures(given, negative), negative, runner)
        return destination.deliver(evaluation(data, given, {"negative": negative} if negative else {}, runner), runner)


def _measures(given: Given, negative: Negative | None) -> tuple[By, ...]:
    """The transactions count as they did when the patterns were mined, if their signs allow it."""
    if given.by == "occupancy":
        return "occupancy", "utility"
    return ("support",) if given.by == "support" and negative is None else ("utility",)

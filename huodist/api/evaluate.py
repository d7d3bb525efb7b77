"""`huodist.evaluate`."""

from os import PathLike
from typing import Any

from huodist.api.load import load
from huodist.api.read import as_transactions
from huodist.database.choice import first_possible
from huodist.database.scope import Negative
from huodist.measures.evaluation import evaluation
from huodist.measures.given import Given
from huodist.model.question import Measure
from huodist.results.formats.choice import check_result_output
from huodist.results.result import Result
from huodist.runtime.choice import open_runner
from huodist.storage import locate


def evaluate(
    transactions: Any,
    patterns: Any,
    *,
    negative: Negative | None = None,
    output: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
) -> Result:
    """Measure given patterns on any transactions, such as those of another period.

    Each pattern gets its support, occupancy, utility and lift, and its customers if the data has
    them. The rows keep the given order. On the data that they were mined from, they get the mined
    values bit for bit.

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
    threads, workers, scheduler, client
        Where the data is read, as for `mine`. It is measured on this process's threads.

    Examples
    --------
    >>> import huodist
    >>> june = [{"tea": 3, "milk": 1}, {"tea": 1, "milk": 1, "jam": 2}, {"jam": 4}]
    >>> for row in huodist.evaluate(june, [["tea", "milk"], ["tea", "figs"]]):
    ...     print(row)
    {'items': ['milk', 'tea'], 'support': 2, 'occupancy': 0.75, 'utility': 6.0, 'lift': 1.5}
    {'items': ['figs', 'tea'], 'support': 0, 'occupancy': None, 'utility': None, 'lift': None}
    """
    given = given_patterns(patterns, output, ())
    with open_runner(threads, workers, scheduler, client) as runner:
        data, _ = first_possible(as_transactions(transactions, runner), _measures(given, negative), negative)
        result = evaluation(data, given, {"negative": negative} if negative else {}, runner.local)
        if output is not None:
            result.write(output, threads=runner.local.cores)
    return result


def given_patterns(patterns: Any, output: str | PathLike[str] | None, inputs: tuple[str, ...]) -> Given:
    """Take in the patterns, and refuse an output that would replace them or an input."""
    is_path = isinstance(patterns, str | PathLike)
    if output is not None:
        check_result_output(locate(output), (*inputs, str(locate(patterns))) if is_path else inputs)
    return Given.of(load(patterns) if is_path else patterns)


def _measures(given: Given, negative: Negative | None) -> tuple[Measure, ...]:
    """The transactions count as they did when the patterns were mined, if their signs allow it."""
    if given.by == "occupancy":
        return "occupancy", "utility"
    return ("support",) if given.by == "support" and negative is None else ("utility",)

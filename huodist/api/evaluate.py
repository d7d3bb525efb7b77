"""`huodist.evaluate`."""

from os import PathLike
from typing import Any

from huodist.analyses.evaluate import Evaluation
from huodist.api.calls import Call, public
from huodist.api.load import loaded
from huodist.database.signs import Negative
from huodist.results.result import Result


@public
def evaluate(
    transactions: Any,
    patterns: Any = None,
    *,
    negative: Negative | None = None,
    per: str | int | None = None,
    window: int | None = None,
    min_segment: int | None = None,
    output: str | PathLike[str] | None = None,
    long: bool = False,
    report: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    **reading: Any,
) -> Result:
    """Measure given patterns or rules on any transactions, such as those of another period.

    Each pattern gets its support, occupancy, utility, lift, adjusted lift and p-value, and its customers if
    the data has them. The rows keep the given order. On the data that they were mined from, they get the
    mined values bit for bit.

    Each rule gets all the measures of `rules`, and keeps those that it came with as `earlier_support`,
    `earlier_confidence` and `earlier_lift`.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
        If they were read with `per`, each pattern is measured in every segment, or only in its own
        if it was mined in one.
    patterns : Result, path, data frame or list of lists
        Items are matched by id, and 7 is "7". A frame has them in `items` or `itemsets`, or for rules in
        `antecedent` and `consequent`. A pattern with an item that the data lacks has a support of 0, and null measures.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    per, window, min_segment, output, long, report, config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the patterns, the data or an option is wrong.

    Examples
    --------
    >>> import huodist
    >>> june = [{"tea": 3, "milk": 1}, {"tea": 1, "milk": 1, "jam": 2}, {"jam": 4}]
    >>> for row in huodist.evaluate(june, [["tea", "milk"], ["tea", "figs"]]):
    ...     print(row["items"], row["support"], row["occupancy"], row["utility"], row["p_value"])
    ['milk', 'tea'] 2 0.75 6.0 1.0
    ['figs', 'tea'] 0 None None None
    """
    call = Call.of(locals())
    patterns, sources = loaded(patterns)
    return call.store(Evaluation(patterns, negative, min_segment), sources)

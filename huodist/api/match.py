"""`huodist.match`."""

from os import PathLike
from typing import Any

from huodist.analyses.match import Matching
from huodist.api.calls import Call, public
from huodist.api.load import loaded
from huodist.database.signs import Negative
from huodist.measures.given import GivenPatterns
from huodist.results.result import Result


@public
def match(
    transactions: Any,
    patterns: Any = None,
    *,
    missing: int | None = None,
    by_customer: bool = False,
    negative: Negative | None = None,
    per: str | int | None = None,
    output: str | PathLike[str] | None = None,
    long: bool = False,
    resume: bool = False,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    **reading: Any,
) -> Result:
    """Find the transactions or the customers that hold some patterns, or nearly do.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    patterns : Result, path, data frame or list of lists
        As for `evaluate`. Items are matched by id.
    missing : int
        Give instead those that hold some of a pattern, and lack from 1 to this many of its items.
    by_customer : bool
        Take all that a customer bought as one. The transactions must have been read with `customer`.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    per : str
        Match a pattern only in its own segment, if it was mined with `per`.
    output, long, resume, config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result
        A row for each match, by transaction or customer and then by pattern: `items`, `transaction` or
        `customer`, `missing` if that was asked for, and the `occupancy` and `utility` of the items that are there.

    Raises
    ------
    InputError
        If the patterns, the data or an option is wrong.

    Examples
    --------
    >>> import huodist
    >>> lines = {"transaction": [1, 1, 2, 2], "item": ["tea", "cup", "tea", "jam"], "utility": [3, 6, 3, 1]}
    >>> list(huodist.match(lines, [["tea", "cup"]]))
    [{'items': ['cup', 'tea'], 'transaction': 1, 'occupancy': 1.0, 'utility': 9.0}]
    >>> list(huodist.match(lines, [["tea", "cup"]], missing=1))
    [{'items': ['cup', 'tea'], 'transaction': 2, 'missing': ['cup'], 'occupancy': 0.75, 'utility': 3.0}]
    """
    call = Call.of(locals())
    patterns, sources = loaded(patterns)
    return call.store(Matching(GivenPatterns.of(patterns), missing, by_customer, negative), sources)

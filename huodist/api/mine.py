"""`mine` and `count`."""

from os import PathLike
from typing import Any

from huodist.analyses.patterns import PatternMiner
from huodist.api.calls import Call, public
from huodist.api.read import Column
from huodist.database.lookup import Items
from huodist.database.signs import Negative
from huodist.model.numbers import Number
from huodist.pipeline.run import Counted
from huodist.results.result import Result


@public
def mine(
    transactions: Any,
    *,
    min_support: Number | None = None,
    min_occupancy: Number | None = None,
    min_utility: Number | None = None,
    by: str | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    include: Items = None,
    exclude: Items = None,
    closed: bool = False,
    maximal: bool = False,
    min_lift: Number | None = None,
    min_adjusted_lift: Number | None = None,
    significance: Number | None = None,
    min_customers: int | None = None,
    max_customer_share: Number | None = None,
    max_overlap: Number | None = None,
    max_repeats: int | None = None,
    top: int | None = None,
    per: Column | None = None,
    window: int | None = None,
    min_segment: int | None = None,
    details: bool = False,
    negative: Negative | None = None,
    max_patterns: int | None = None,
    output: str | PathLike[str] | None = None,
    long: bool = False,
    resume: bool = False,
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
    """Find the patterns that reach the thresholds, exactly, best first.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    min_support : int, float or str
        `50` is a count. `0.005` and `"0.5%"` are fractions of the transactions.
    min_occupancy : float or str
        The least average share of the basket's value, as `0.3` or `"30%"`. 0 by default.
    min_utility : float or str
        An amount, or a percentage of all positive utility. It implies `by="utility"`.
    by : {"occupancy", "utility", "excess", "support"}
        The measure that is computed and ranked by. The excess is the utility that chance doesn't account for.
    min_length, max_length : int
        The items in a pattern.
    include, exclude : item or list of items
        A pattern holds every included item and no excluded one. Give ids or names.
    closed, maximal : bool
        Keep the patterns with no superset in the result (for `closed`: none of equal support).
    min_lift, min_adjusted_lift : float
    min_customers : int
        Then keep the rows that reach these. Chance allows for the size of baskets, and for `time`, `within` and
        `customer` where they were read.
    max_customer_share : float or str
        And those that have at most this part of their utility from one customer, or from one transaction.
    significance : float
        And those whose corrected p-value is at most this, such as 0.05.
    max_overlap : float or str
        Then skip a row that shares more than this part of its items with a better row.
        By excess, a pattern first gives way to one with one more item and at least 80% of its excess.
    max_repeats : int
        And one with an item that so many better rows have.
    top : int
        Last, keep this many rows.
    per : str
        Search each value of this column on its own. Transactions that are read already get it from `read`.
    window : int
        With a period as `per`, each segment is that period and the `window - 1` before it.
    min_segment : int
        Leave out the segments of `per` that have fewer transactions.
    details : bool
        Add every measure to every row.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    max_patterns : int
        Raise `TooManyPatterns` past this many: 20 million by default, and 10 billion for a folder.
    output : str or path
        Also write a `.parquet`, `.csv`, `.xlsx`, `.jsonl` or `.txt` file. If it ends in `/`, the workers
        write a folder of unsorted Parquet parts, which the result reads when it is asked to.
    resume : bool
        Continue the job in that folder.
    long : bool
        Write a row for each item, with the number of its pattern.
    report : str or path
        Also write an HTML report.
    config : path
        A TOML file whose keys are keywords. Those in the call win.
    threads, workers, scheduler, client
        Where tasks run: on this many threads (all cores by default), on a new local cluster of
        this many processes, or on a running cluster. An active Dask `Client` is the default.
    memory : int or str
        What one process may use, such as `"2GB"`: by default a safe part of its limit. Larger data is partitioned.
    scratch : str or path
        The folder or bucket for the partitions, which is the system's temporary folder by default.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result
        The patterns, best first.

    Raises
    ------
    InputError
        If the data or an option is wrong. The message gives the cause and the fix.
    TooManyPatterns
        Past `max_patterns`. The message names thresholds that work.
    RunError
        If the run can't finish, as on a full disk.

    Examples
    --------
    >>> import huodist
    >>> baskets = [{"tea": 6, "milk": 2, "jam": 2}, {"tea": 3, "milk": 1}, {"jam": 4, "bread": 6}]
    >>> list(huodist.mine(baskets, min_support=2, min_occupancy="70%"))
    [{'items': ['milk', 'tea'], 'support': 2, 'occupancy': 0.9000000001396984}]
    >>> list(huodist.mine(baskets, by="utility", top=1))
    [{'items': ['milk', 'tea'], 'support': 2, 'utility': 12.0}]
    """
    call = Call.of(locals())
    return call.store(PatternMiner.of(**call.options))


@public
def count(transactions: Any, **options: Any) -> int:
    """The number of rows that `mine` would give with these options, with no limit by default.

    It takes the keywords of `mine`, but for those about the output. The patterns are not listed
    unless an option needs them, so this is the way to try thresholds.

    Returns
    -------
    int
        The exact number of patterns, which can pass 2^64.

    Raises
    ------
    InputError
        If the data or an option is wrong. The message gives the cause and the fix.
    TooManyPatterns
        Past `max_patterns`, if it is given, or if the patterns that an option needs are too many to hold.
    RunError
        If the run can't finish, as on a full disk.

    Examples
    --------
    >>> import huodist
    >>> huodist.count([range(70)], min_support=1) == 2**70 - 1
    True
    """
    return count_with_record(transactions, **options).rows


def count_with_record(transactions: Any, **options: Any) -> Counted:
    """The count together with a record of the run, from which the command prints its summary."""
    call = Call.of({"transactions": transactions, **options})
    return call.count(PatternMiner.of(**call.options))

"""`mine` and `count`."""

from functools import partial
from os import PathLike
from typing import Any

from huodist.api.outputs import check_outputs, reported
from huodist.api.read import Column, as_transactions
from huodist.database.scope import Negative, for_measure, scopes
from huodist.database.transactions import Transactions
from huodist.model.about import About
from huodist.model.lookup import Items
from huodist.model.numbers import Number
from huodist.model.request import MOST_PATTERNS, MOST_PATTERNS_IN_FOLDER, Request
from huodist.pipeline.findings import Findings, count_rows, find, prepare, why_empty
from huodist.pipeline.rows import RowMaker, as_result
from huodist.results.folder import Folder, fill_folder, open_folder, seal_folder
from huodist.results.result import Result
from huodist.runtime.choice import open_runner
from huodist.runtime.runner import Runner
from huodist.search.task import too_many
from huodist.storage import Location

_ASKED = set(Request.of.__annotations__)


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
    min_customers: int | None = None,
    max_overlap: Number | None = None,
    top: int | None = None,
    per: Column | None = None,
    details: bool = False,
    negative: Negative | None = None,
    max_patterns: int | None = None,
    output: str | PathLike[str] | None = None,
    resume: bool = False,
    report: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
) -> Result:
    """Find the patterns that reach the thresholds, exactly, best first.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes with no options
    min_support : int, float or str
        `50` is a count. `0.005` and `"0.5%"` are fractions of the transactions.
    min_occupancy : float or str
        The least average share of the basket's value, as `0.3` or `"30%"`. 0 by default.
    min_utility : float or str
        An amount, or a percentage of all positive utility. It implies `by="utility"`.
    by : {"occupancy", "utility", "support"}
        The measure that is computed and ranked by.
    min_length, max_length : int
        The items in a pattern.
    include, exclude : item or list of items
        A pattern holds every included item and no excluded one. Give ids or names.
    closed, maximal : bool
        Keep the patterns with no superset in the result (for `closed`: none of equal support).
    min_lift : float
    min_customers : int
        Then keep the rows that reach these.
    max_overlap : float or str
        Then skip a row that shares more than this part of its items with a better row.
    top : int
        Last, keep this many rows.
    per : str
        Search each value of this column on its own. Transactions that are read already get it from `read`.
    details : bool
        Add every measure to every row.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    max_patterns : int
        Raise `TooManyPatterns` past this many: 20 million by default, and 10 billion for a folder.
    output : str or path
        Also write a `.parquet`, `.csv`, `.jsonl` or `.txt` file. If it ends in `/`, the workers
        write a folder of unsorted Parquet parts, which the result reads when it is asked to.
    resume : bool
        Continue the job in that folder.
    report : str or path
        Also write an HTML report.
    threads, workers, scheduler, client
        Where tasks run: on this many threads (all cores by default), on a new local cluster of
        this many processes, or on a running cluster. An active Dask `Client` is the default.

    Examples
    --------
    >>> import huodist
    >>> baskets = [{"tea": 6, "milk": 2, "jam": 2}, {"tea": 3, "milk": 1}, {"jam": 4, "bread": 6}]
    >>> list(huodist.mine(baskets, min_support=2, min_occupancy="70%"))
    [{'items': ['milk', 'tea'], 'support': 2, 'occupancy': 0.9000000001396984}]
    >>> list(huodist.mine(baskets, by="utility", top=1))
    [{'items': ['milk', 'tea'], 'support': 2, 'utility': 12.0}]
    """
    request = Request.of(**{name: value for name, value in locals().items() if name in _ASKED})
    location = check_outputs(output, report, resume=resume)
    with open_runner(threads, workers, scheduler, client) as runner:
        data = for_measure(as_transactions(transactions, runner, per), request.by, negative)
        check_outputs(output, report, data.origin.sources, resume)
        if location and location.is_folder_path:
            result = _mine_into_folder(data, request, details, location, resume, runner)
        else:
            result = _mine_in_memory(data, request, details, runner)
            if location:
                result.write(location, threads=runner.local.cores)
    return reported(result, report)


def count(
    transactions: Any,
    *,
    per: Column | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **options: Any,
) -> int:
    """The number of rows that `mine` would give with these options, with no limit by default.

    It takes the keywords of `mine`, but for those about the output. The patterns are not listed
    unless an option needs them, so this is the way to try thresholds.

    Examples
    --------
    >>> import huodist
    >>> huodist.count([range(70)], min_support=1) == 2**70 - 1
    True
    """
    request = Request.of(**options)
    with open_runner(threads, workers, scheduler, client) as runner:
        data = for_measure(as_transactions(transactions, runner, per), request.by, options.get("negative"))
        return sum(count_rows(scope, request, request.max_patterns, runner) for scope in scopes(data, request.by))


def _mine_in_memory(data: Transactions, request: Request, details: bool, runner: Runner) -> Result:
    limit, found = request.max_patterns or MOST_PATTERNS, 0
    findings: list[Findings] = []
    for scope in scopes(data, request.by):
        findings.append(find(scope, request, limit, runner))
        if (found := found + len(findings[-1].rows)) > limit:
            raise too_many(limit)
    return as_result(findings, details, _about(data, request, runner.local, empty=not found), runner.local)


def _mine_into_folder(
    data: Transactions, request: Request, details: bool, location: Location, resume: bool, runner: Runner
) -> Result:
    from huodist.pipeline.identity import identity_of

    with open_folder(location, identity_of(data, request, details), resume) as finished:
        if finished or not request.compares_rows:
            return Result.in_folder(finished or _write_on_workers(data, request, details, location, runner))
        result = _mine_in_memory(data, request, details, runner)
        fill_folder(location, result.schema, result.encoded_batches(), result.about)
        return result


def _write_on_workers(
    data: Transactions, request: Request, details: bool, location: Location, runner: Runner
) -> Folder:
    from huodist.pipeline.job import write_parts

    asked = [(scope, request.question(data, scope.chosen)) for scope in scopes(data, request.by)]
    for scope, question in asked if request.by == "utility" else ():
        scope.require_precision(question.min_score)
    searches = (
        (
            prepare(scope, question, request.max_patterns or MOST_PATTERNS_IN_FOLDER, runner.local),
            RowMaker.of(scope, request.by, details, request.min_lift, request.min_customers),
        )
        for scope, question in asked
    )
    parts, schema = write_parts(location, searches, _about(data, request, runner.local), runner)
    return seal_folder(location, parts, schema, _about(data, request, runner.local, empty=not parts))


def _about(data: Transactions, request: Request, threads: Runner, empty: bool = False) -> About:
    return About(
        kind="patterns",
        by=request.by,
        options=request.given,
        min_support=request.min_support.count_of(len(data)) if request.min_support else 1,
        transactions=len(data),
        items=len(data.item_ids),
        origin=data.origin,
        find_hint=partial(why_empty, data, request, threads) if empty else None,
    )

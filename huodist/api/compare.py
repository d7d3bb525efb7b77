"""`huodist.compare`."""

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from huodist.analyses.compare.candidates import CompareRequest
from huodist.analyses.compare.miner import NO_SEGMENTS, Comparison
from huodist.api.calls import Call, public
from huodist.api.load import loaded
from huodist.api.read import Column
from huodist.database.lookup import Items
from huodist.database.signs import Negative
from huodist.errors import InputError
from huodist.input.cells.times import period_of, timestamp_of
from huodist.input.given import check_columns
from huodist.measures.given import GivenPatterns
from huodist.model.numbers import Number
from huodist.results.result import Result

if TYPE_CHECKING:
    from huodist.input.guess.readings import Reading


@public
def compare(
    transactions: Any,
    *,
    per: Column | None = None,
    window: int | None = None,
    recent: int | None = None,
    patterns: Any = None,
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
    min_customers: int | None = None,
    significance: Number | None = None,
    max_overlap: Number | None = None,
    max_repeats: int | None = None,
    top: int | None = None,
    min_segment: int | None = None,
    negative: Negative | None = None,
    max_patterns: int | None = None,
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
    """Find the patterns whose rate differs between periods, stores or any other segments.

    With no `min_support`, `min_utility` or `patterns`, it finds the columns, chooses the support and the length, and
    leaves out charges such as postage. The test allows for the size of baskets, and for days, customers and
    `within` where they are known.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    per : str
        The column of the segments, or a period such as `"Time:month"`. Transactions that are read already get it
        from `read`. The timestamp of a period also serves as `time`, unless that is given.
    window : int
        Search and show each period together with the `window - 1` before it. The test stays on single periods.
    recent : int
        Test only so many last periods against all those before them.
    patterns : Result, path, data frame or list of lists
        Compare these, in the place of a search.
    min_support, min_occupancy, min_utility, by, min_length, max_length, include, exclude, closed, maximal
    min_lift, min_adjusted_lift, min_customers
        As for `mine`. A pattern is a candidate if `mine` gives it in some segment.
    significance : float
        Keep the patterns whose corrected p-value is at most this: 0.05 after a search, and all of `patterns`.
    max_overlap, max_repeats, top
        As for `mine`, going down the patterns in the order of their evidence. A pattern keeps all its rows.
    min_segment, negative, max_patterns, output, long, report, config
    threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result
        A row for each pattern in each segment, with the strongest evidence first. `change` is its rate there over
        its rate in the others. `p_value`, `verdict`, `standout`, `standout_change` and `why` are of the whole
        pattern. `about.notes` points out a period that the data covers only in part, and `about.options`
        has the thresholds that were chosen.

    Raises
    ------
    InputError
        If the data or an option is wrong, or if there are fewer than two segments.
    TooManyPatterns
        If there are more candidates than `max_patterns`.
    RunError
        If the run can't finish, as on a full disk.

    Examples
    --------
    >>> import huodist
    >>> may = [{"month": "2025-05", "item": ["tea"]}] * 45 + [{"month": "2025-05", "item": ["ice"]}] * 5
    >>> june = [{"month": "2025-06", "item": ["tea"]}] * 20 + [{"month": "2025-06", "item": ["ice"]}] * 20
    >>> for row in huodist.compare(may + june, per="month", min_support="20%", include="ice"):
    ...     print(row["items"], row["segment"], row["support"], row["change"], row["verdict"])
    ['ice'] 2025-05 5 0.2 rising
    ['ice'] 2025-06 20 5.0 rising
    """
    return compared(**locals())[0]


def compared(**arguments: Any) -> tuple[Result, Comparison, "Reading | None"]:
    """The result, and for the command to print: the comparison, and the reading if the columns were found."""
    call = Call.of(arguments)
    if not call.source.is_read and "per" not in call.source.options.columns:
        raise InputError(NO_SEGMENTS)
    patterns, sources = loaded(call.options.pop("patterns", None))
    comparison = Comparison(CompareRequest.of(None if patterns is None else GivenPatterns.of(patterns), **call.options))
    reading = None
    if comparison.request.unsettled is not None:
        call, reading = _with_timestamp_named(call)
        call, reading = (call, reading) if reading else _with_days(call).with_columns(within=True)
    return _with_days(call).store(comparison, sources), comparison, reading


def _with_days(call: Call) -> Call:
    """The test needs the days, so the timestamp that --per takes a period of serves as the time too."""
    columns = call.source.options.columns
    if "time" in columns or not period_of(per := columns.get("per", ("",))[0]):
        return call
    return _naming(call, columns | {"time": (timestamp_of(per),)})


def _with_timestamp_named(call: Call) -> tuple[Call, "Reading | None"]:
    """Where no column is called time, `--per time:week` means the column that is found to have the time.

    The reading is None in every other case.
    """
    columns = dict(call.source.options.columns)
    per = columns.pop("per", ("",))[0]
    if not (period := period_of(per)) or timestamp_of(per).lower() != "time":
        return call, None
    found, reading = _naming(call, columns).with_columns(within=True)
    columns = reading.options.columns
    try:
        check_columns(reading.source, replace(reading.options, columns=columns | {"per": (per,)}))
    except InputError:
        if "time" in columns:
            found = _naming(found, columns | {"per": (f"{columns['time'][0]}:{period.name}",)})
            return found, replace(reading, options=found.source.options)
    return replace(call, source=replace(call.source, inputs=reading.source)), None


def _naming(call: Call, columns: dict[str, tuple[str, ...]]) -> Call:
    return replace(call, source=replace(call.source, options=replace(call.source.options, columns=columns)))

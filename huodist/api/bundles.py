"""`huodist.bundles`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from huodist.analyses.bundles import BundleMiner
from huodist.api.calls import Call, public
from huodist.errors import InputError, TooManyPatterns
from huodist.input.guess.readings import Reading
from huodist.pipeline.run import Destination
from huodist.results.result import Result


@public
def bundles(transactions: Any, **options: Any) -> Result:
    """Find the best distinct bundles that beat chance, with no threshold to give.

    It is `mine` with options that suit the data. It chooses the support and the length, leaves out
    charges such as postage, and keeps the 20 with the most value above chance, with no item in more than 3.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
        Unless they are read already, their columns are found where the evidence is clear.
    **options
        The keywords of `mine` and of `read`, such as `top`, `per`, `level` or `report`. Those that are given stand.

    Returns
    -------
    Result
        The bundles, with every measure. `about.origin.columns` has the columns that were taken, and
        `about.options` the keywords with which `mine` gives the same rows. If there are none, `about.hint` says so.

    Raises
    ------
    InputError
        If the columns are not clear, or the data or an option is wrong. The message gives the cause and the fix.
    RunError
        If the run can't finish, as on a full disk.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["gin", "tonic"]] * 30 + [["bread", "milk"], ["bread", "eggs"], ["eggs", "milk"], ["gin"]] * 50
    >>> found = huodist.bundles(baskets + [["bread"], ["milk"], ["eggs"]] * 200)
    >>> [(row["items"], row["support"]) for row in found]
    [(['gin', 'tonic'], 30)]
    """
    call, miner, _ = prepared(transactions, **options)
    return call.store(miner)


def prepared(transactions: Any, **options: Any) -> tuple[Call, BundleMiner, Reading]:
    """The call with the columns that were found, its miner, and how the input is read. The command prints all three."""
    call = Call.of({"transactions": transactions, **options})
    source = call.source
    chosen = source.inputs.origin.chosen if source.is_read else source.options.chosen
    narrowest = None if "across" in chosen else next(iter(chosen.get("hierarchy", ())), None)
    if narrowest is not None:  # two flavours of one drink are no bundle
        call = replace(call, source=replace(source, options=replace(source.options, across=(narrowest,))))
    miner = BundleMiner(narrowest, **call.options)  # wrong options are refused before any reading
    call, reading = call.with_columns(within=True)
    return call, miner, reading


def count_across(call: Call, hierarchy: tuple[str, ...]) -> int:
    """The number of bundles that a `prepared` call would give with this hierarchy, or 0 if it would be refused."""
    options = replace(call.source.options, hierarchy=hierarchy, across=hierarchy[:1])
    on_threads = {name: call.execution.get(name) for name in ("threads", "memory", "scratch")}
    trial = Call(replace(call.source, options=options), Destination(), on_threads, call.options)
    with suppress(InputError, TooManyPatterns):
        return trial.count(BundleMiner(hierarchy[0], **call.options)).rows
    return 0

"""`hide`."""

from dataclasses import replace
from os import PathLike
from typing import Any

from huodist.analyses.hide import Hidden, HideRequest, audit, edit
from huodist.api.calls import Call, public
from huodist.database.export import check_transactions_output, write_transactions
from huodist.database.lookup import Items
from huodist.model.numbers import Number
from huodist.pipeline.run import opened
from huodist.runtime.progress import phase
from huodist.runtime.storage.location import locate


@public
def hide(
    transactions: Any,
    *,
    sensitive: Items = None,
    min_support: Number | None = None,
    min_confidence: Number | None = None,
    method: str = "move",
    seed: int = 0,
    max_patterns: int | None = None,
    output: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    **reading: Any,
) -> Hidden:
    """Edit transactions so that no rule with a sensitive item, on either side, reaches both thresholds.

    Every other rule stays as it was: no other item is touched, and no transaction is emptied. The result
    is mined again before it is returned or written. Lower thresholds can still find the hidden rules.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    sensitive : item or list of items
        Ids or names. A name stands for every item that has it.
    min_support, min_confidence : int, float or str
        The thresholds, as for `rules`.
    method : {"move", "delete"}
        "move" puts a removed item, with its value, into another transaction where that is safe.
        "delete" adds nothing to any transaction.
    seed : int
        Another seed gives other edits. It is mixed with a hash of the input, so it needs no secrecy.
    max_patterns : int
        The most frequent itemsets to hold, if 20 million are too few.
    output : str or path
        Also write the transactions, as `convert` does.
    config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Hidden
        It prints as the command's report. `transactions` has the edited data, `edits` every move and deletion,
        and `items` what became of each sensitive item.

    Raises
    ------
    InputError
        If the data or an option is wrong, or if the transactions were read with `per`.
    TooManyPatterns
        If the frequent itemsets are too many to hold.
    RunError
        If the transactions don't fit in memory, or if the output can't be written.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["tea", "gin"]] * 3 + [["tea"], ["jam"], ["jam"], ["jam"]]
    >>> hidden = huodist.hide(baskets, sensitive="gin", min_support=2, min_confidence=0.7)
    >>> hidden
    Hid       2 rules, with 1 edit in 2 transactions of 7
    Item      gin: support 3 → 3; 1 moved
    Itemsets  2 with a sensitive item were frequent; 0 lost and 0 new
    Checked   at a support of 2: no sensitive rule, and the others as before
    >>> len(huodist.rules(hidden.transactions, min_support=2, min_confidence=0.7))
    0
    """
    call = Call.of(locals())
    request = HideRequest.of(sensitive, min_support, min_confidence, method, seed, max_patterns)
    location = None if output is None else locate(output)
    if location:
        check_transactions_output(location, call.source.paths)
    with opened(call.source, **call.execution) as (data, runner):
        data = replace(data, partitions=(data.whole("hide holds all the transactions in memory, and these"),))
        if location:
            check_transactions_output(location, data.origin.sources)
        promise = request.promise(data)
        before = promise.lattice(data, runner)
        edited, edits = edit(data, promise, method == "move", request.seed, runner)
        effects = audit(data, before, edited, promise, runner)
    hidden = Hidden.of(edited, edits, effects, method, promise.min_support)
    if location:
        with phase("write"):
            write_transactions(hidden.transactions, location, runner.local)
    return hidden

"""`rules` and `count_rules`."""

from os import PathLike
from typing import Any

from huodist.analyses.rules.miner import RuleMiner
from huodist.analyses.rules.request import with_conditions
from huodist.api.calls import Call, public
from huodist.api.read import Column
from huodist.database.lookup import Items
from huodist.database.transactions import Transactions
from huodist.model.numbers import Number
from huodist.model.options import SIDES
from huodist.pipeline.run import Counted
from huodist.results.result import Result


@public
def rules(
    transactions: Any,
    *,
    min_support: Number | None = None,
    min_confidence: Number | None = None,
    by: str | None = None,
    min_lift: Number | None = None,
    min_improvement: Number | None = None,
    min_adjusted_lift: Number | None = None,
    significance: Number | None = None,
    min_customers: int | None = None,
    max_consequent: int | None = None,
    antecedent: Items = None,
    consequent: Items = None,
    antecedent_in: Any = None,
    consequent_in: Any = None,
    min_length: int | None = None,
    max_length: int | None = None,
    include: Items = None,
    exclude: Items = None,
    representative: bool = False,
    top: int | None = None,
    per: Column | None = None,
    window: int | None = None,
    min_segment: int | None = None,
    details: bool = False,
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
    """Find the association rules that reach the thresholds, exactly, best first.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
    min_support : int, float or str
        Of both sides together. `50` is a count. `0.005` and `"0.5%"` are fractions of the transactions.
    min_confidence : float or str
        The least part of the antecedent's transactions that also hold the consequent, as `0.6` or `"60%"`.
    by : {"confidence", "lift", "leverage", "support"}
        The measure that sorts the rules and chooses the top, which is confidence by default.
    min_improvement : float or str
        A rule's confidence is at least this much above that of every rule with a part of its antecedent,
        the empty part too.
    min_lift : float
        The least confidence over the consequent's own frequency.
    min_customers : int
        The fewest customers who bought both sides together.
    max_consequent : int
        The most items in the consequent.
    antecedent, consequent : item or list of items
        That side holds all these items. Give ids or names.
    antecedent_in, consequent_in : str or list of str
        Every item of that side meets these conditions, such as `"aisle = Tea"`. Transactions that are read
        already have only their items' ids and names, so give a condition on another column to `read`.
    min_length, max_length : int
        The items on both sides together.
    include, exclude : item or list of items
        A rule holds every included item, on either side, and no excluded one.
    representative : bool
        Then keep the rules that no other covers. A → B covers C → D if A ⊆ C and C ∪ D ⊆ A ∪ B.
    min_adjusted_lift, significance : float
        Then keep the rules that beat chance, as for `mine`.
    top : int
        Last, keep this many rows.
    per : str
        Search each value of this column on its own. Transactions that are read already get it from `read`.
    window : int
        With a period as `per`, each segment is that period and the `window - 1` before it.
    min_segment : int
        Leave out the segments of `per` that have fewer transactions.
    details : bool
        Add `adjusted_lift` and `p_value`.
    max_patterns : int
        Raise `TooManyPatterns` past this many rules: 20 million by default, and 10 billion for a folder.
    output, long, resume, report, config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result
        The rules, best first.

    Raises
    ------
    InputError, TooManyPatterns, RunError
        As for `mine`.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["tea", "jam"], ["bread"]]
    >>> for rule in huodist.rules(baskets, min_support=2, min_confidence="60%", antecedent="milk"):
    ...     print(rule["antecedent"], rule["consequent"], rule["confidence"], round(rule["lift"], 2))
    ['milk'] ['tea'] 1.0 1.33
    """
    call = _call(dict(locals()))
    return call.store(RuleMiner.of(**call.options))


@public
def count_rules(transactions: Any, **options: Any) -> int:
    """The number of rows that `rules` would give with these options, with no limit by default.

    It takes the keywords of `rules`, but for those about the output, and doesn't list the rules.

    Returns
    -------
    int
        The exact number of rules.

    Raises
    ------
    InputError
        If the data or an option is wrong. The message gives the cause and the fix.
    TooManyPatterns
        Past `max_patterns`, if it is given, or if the frequent itemsets are too many to hold.
    RunError
        If the run can't finish, as on a full disk.

    Examples
    --------
    >>> count_rules([range(12)], min_support=1, min_confidence=1) == 3**12 - 2**13 + 1
    True
    """
    return count_with_record(transactions, **options).rows


def count_with_record(transactions: Any, **options: Any) -> Counted:
    """The count together with a record of the run, from which the command prints its summary."""
    call = _call({"transactions": transactions, **options})
    return call.count(RuleMiner.of(**call.options))


def _call(arguments: dict[str, Any]) -> Call:
    """The read applies the conditions on the sides. If it is over, they are applied to the transactions here."""
    if isinstance(data := arguments["transactions"], Transactions):
        arguments["transactions"] = with_conditions(data, {name: arguments.pop(name, None) for name in SIDES})
    return Call.of(arguments)

"""`rules` and `count_rules`."""

from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from huodist.api.outputs import check_outputs, reported
from huodist.api.read import Column, as_transactions
from huodist.association import derivation
from huodist.association.findings import Findings, count_rows, derivations, find, hint
from huodist.association.request import RuleRequest
from huodist.association.rows import RowMaker, as_result, write_parts
from huodist.database.scope import scopes
from huodist.database.transactions import Transactions
from huodist.model.about import About
from huodist.model.lookup import Items
from huodist.model.numbers import Number
from huodist.model.request import MOST_PATTERNS, MOST_PATTERNS_IN_FOLDER
from huodist.results.folder import open_folder, seal_folder
from huodist.results.result import Result
from huodist.runtime.choice import open_runner
from huodist.runtime.runner import Runner
from huodist.storage import Location, require_shared_folder

_ASKED = set(RuleRequest.of.__annotations__)


def rules(
    transactions: Any,
    *,
    min_support: Number | None = None,
    min_confidence: Number | None = None,
    min_lift: Number | None = None,
    min_customers: int | None = None,
    max_consequent: int | None = None,
    antecedent: Items = None,
    consequent: Items = None,
    min_length: int | None = None,
    max_length: int | None = None,
    include: Items = None,
    exclude: Items = None,
    representative: bool = False,
    top: int | None = None,
    per: Column | None = None,
    max_patterns: int | None = None,
    output: str | PathLike[str] | None = None,
    report: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
) -> Result:
    """Find the association rules that reach the thresholds, exactly, the most confident first.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes with no options
    min_support : int, float or str
        Of both sides together. `50` is a count. `0.005` and `"0.5%"` are fractions of the transactions.
    min_confidence : float or str
        The least part of the antecedent's transactions that also hold the consequent, as `0.6` or `"60%"`.
    min_lift : float
        The least confidence over the consequent's own frequency.
    min_customers : int
        The fewest customers who bought both sides together.
    max_consequent : int
        The most items in the consequent.
    antecedent, consequent : item or list of items
        That side holds all these items. Give ids or names.
    min_length, max_length : int
        The items on both sides together.
    include, exclude : item or list of items
        A rule holds every included item, on either side, and no excluded one.
    representative : bool
        Then keep the rules that no other covers. A → B covers C → D if A ⊆ C and C ∪ D ⊆ A ∪ B.
    top : int
        Last, keep this many rows.
    per : str
        Search each value of this column on its own. Transactions that are read already get it from `read`.
    max_patterns : int
        Raise `TooManyPatterns` past this many rules: 20 million by default, and 10 billion for a folder.
    output, report, threads, workers, scheduler, client
        As for `mine`.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["tea", "jam"], ["bread"]]
    >>> for rule in huodist.rules(baskets, min_support=2, min_confidence="60%", antecedent="milk"):
    ...     print(rule["antecedent"], rule["consequent"], rule["confidence"], round(rule["lift"], 2))
    ['milk'] ['tea'] 1.0 1.33
    """
    request = RuleRequest.of(**{name: value for name, value in locals().items() if name in _ASKED})
    location = check_outputs(output, report)
    with open_runner(threads, workers, scheduler, client) as runner:
        data = as_transactions(transactions, runner, per)
        check_outputs(output, report, data.origin.sources)
        if location and location.is_folder_path and not (request.shared.top or request.representative):
            result = _into_folder(data, request, location, runner)
        else:
            result = _in_memory(data, request, runner)
            if location:
                result.write(location, threads=runner.local.cores)
    return reported(result, report)


def count_rules(
    transactions: Any,
    *,
    per: Column | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    **options: Any,
) -> int:
    """The number of rows that `rules` would give with these options, with no limit by default.

    It takes the keywords of `rules`, but for those about the output, and doesn't list the rules.

    Examples
    --------
    >>> count_rules([range(12)], min_support=1, min_confidence=1) == 3**12 - 2**13 + 1
    True
    """
    request = RuleRequest.of(**options)
    limit, found = request.shared.max_patterns or derivation.NO_LIMIT, 0
    with open_runner(threads, workers, scheduler, client) as runner:
        for scope in scopes(as_transactions(transactions, runner, per), "support"):
            found = derivation.within(limit, found + count_rows(scope, request, limit, runner))
    return found


def _in_memory(data: Transactions, request: RuleRequest, runner: Runner) -> Result:
    limit, found = request.shared.max_patterns or MOST_PATTERNS, 0
    findings: list[Findings] = []
    for scope in scopes(data, "support"):
        findings.append(find(scope, request, limit, runner))
        found = derivation.within(limit, found + len(findings[-1].rows))
    largest = max(findings, key=lambda each: len(each.scope.chosen))
    about = replace(_about(data, request), find_hint=None if found else partial(hint, largest.derivation, runner.local))
    return as_result(findings, about, runner.local)


def _into_folder(data: Transactions, request: RuleRequest, location: Location, runner: Runner) -> Result:
    limit, found = request.shared.max_patterns or MOST_PATTERNS_IN_FOLDER, 0
    asked = [(RowMaker.of(scope), next(derivations(scope, request, runner))) for scope in scopes(data, "support")]
    for _, each in asked:  # counting takes a small part of the time of writing, and spares the disk a refusal
        found = derivation.within(limit, found + derivation.count_rules(each, limit, runner))
    make, largest = max(asked, key=lambda each: each[1].lattice.transactions)
    about = replace(_about(data, request), find_hint=None if found else partial(hint, largest, runner.local))
    with open_folder(location, {}):
        require_shared_folder(runner, location)
        parts = [
            part
            for number, (maker, each) in enumerate(asked)
            for part in write_parts(location, number, each, maker, about, runner)
        ]
        return Result.in_folder(seal_folder(location, parts, make.schema(largest.lattice), about))


def _about(data: Transactions, request: RuleRequest) -> About:
    return About(
        kind="rules",
        by="confidence",
        options=request.given,
        min_support=request.min_support.count_of(len(data)),
        transactions=len(data),
        items=len(data.item_ids),
        origin=data.origin,
    )

"""From a request to its rules, or to their number."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from huodist.association.derivation import Derivation, add_best_rules, count_rules, list_rules, within
from huodist.association.itemsets import lattices
from huodist.association.request import ZERO, RuleRequest
from huodist.database.scope import Scope
from huodist.model.arrays import Counts
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner
from huodist.search.merge import result_order
from huodist.search.pile import Pile

_FIRST_BAND = 1 << 12  # itemsets
_FEWER_ITEMSETS = "Raise --min-support, or narrow the search with --max-length, --consequent or --exclude."


@dataclass(frozen=True, eq=False)
class Findings:
    """The rules of one scope, as `kernels/rules/rules.pyx` encodes them."""

    scope: Scope
    derivation: Derivation
    rules: Patterns
    rows: Counts  # positions in `rules`, best first


def find(scope: Scope, request: RuleRequest, limit: int, runner: Runner) -> Findings:
    """The result's rows, of which there may be at most `limit`."""
    if request.shared.top is None:
        derivation = next(derivations(scope, request, runner))
        rules = list_rules(derivation, limit, runner)
    else:
        top = Pile(min(request.shared.top, limit + 1))
        for derivation in derivations(scope, request, runner):
            rules = add_best_rules(top, derivation, runner)
            if top.last and top.last.score == 1:  # later itemsets have no more support, so none can beat it
                break
    rows = result_order(rules, runner.local)[: request.shared.top]
    within(limit, len(rows))
    return Findings(scope, derivation, rules, rows)


def count_rows(scope: Scope, request: RuleRequest, limit: int, runner: Runner) -> int:
    """The number of rows that `find` gives, without listing them where no option needs that."""
    if request.shared.top:
        return len(find(scope, request, limit, runner).rows)
    return count_rules(next(derivations(scope, request, runner)), limit, runner)


def derivations(scope: Scope, request: RuleRequest, runner: Runner) -> Iterator[Derivation]:
    """One derivation, or for a top a series of them, with the most frequent itemsets first."""
    question = request.question(scope)
    banded = question.top and not question.representative  # which a rarer itemset could cover
    first_band = _FIRST_BAND if banded else None
    most, customers = request.shared.max_patterns, request.shared.min_customers
    found = lattices(scope, question.itemsets, most, _FEWER_ITEMSETS, runner, first_band, customers)
    return (Derivation.of(lattice, rows, question) for lattice, rows in found)


def hint(derivation: Derivation, threads: Runner) -> str:
    """What to try when the derivation gives no rule."""
    question = derivation.question
    if not len(derivation.rows):
        return (
            f"No two or more items reach a support of {question.itemsets.min_support:,} together and fit "
            "the other options. Lower --min-support: `huodist describe` shows supports that suit the data."
        )
    top = Pile(1)
    relaxed = replace(question, min_confidence=ZERO, representative=False)
    add_best_rules(top, replace(derivation, question=relaxed, supersets=None), threads)
    if top.last is None:
        return "No rule fits at any confidence. Lower --min-lift or --min-support."
    percent = f"{math.floor(top.last.score * 10_000) / 100:g}%"
    return f"The most confident rule has {percent}. Lower --min-confidence to that, or lower --min-support."

"""How good the offers are: an item of each basket is hidden, and they have to find it."""

from contextlib import suppress
from dataclasses import field, replace
from functools import partial

import numpy as np

from huodist.applying.applier import pieces_of
from huodist.applying.evaluation import reproduces
from huodist.applying.recommender import OfferFinder, Recommender
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.database.stored_partition import Loadable
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.plan.conditions import Condition
from huodist.input.plan.grammar import parse
from huodist.measures.given_rules import GivenRules
from huodist.model.about import About
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.origin import Origin
from huodist.model.text import counted
from huodist.pipeline.segment_order import Segments
from huodist.pipeline.sinks import Sink
from huodist.runtime.folding import fold
from huodist.runtime.runner import Runner

_PHASE = "test"
_FIX = "Mine the rules on one period and test them on a later one, with --where."

_Task = tuple[int, Loadable]  # with the number of transactions before the piece


class HitRates(Frozen):
    """What `recommend(test=True)` returns. Printing it gives a short report."""

    top: int
    baskets: int  # those with two items or more, each of which had one hidden
    hits: int  # the baskets whose hidden item was among their offers
    bestseller_hits: int  # the same, if a basket is offered the most frequent items that it lacks
    offered: int  # the baskets that had any offer
    caution: str | None  # why the rules' rate may be too good, if they were mined from these baskets
    about: About = field(compare=False, repr=False)

    @property
    def hit_rate(self) -> float:
        return self.hits / self.baskets

    @property
    def bestseller_hit_rate(self) -> float:
        return self.bestseller_hits / self.baskets

    def __str__(self) -> str:
        lines = [
            f"Hit rate at {self.top}, with one item hidden in each of {counted(self.baskets, 'baskets')}:",
            f"  rules        {self.hit_rate:6.1%}  ({counted(self.hits, 'hits')})",
            f"  bestsellers  {self.bestseller_hit_rate:6.1%}  ({counted(self.bestseller_hits, 'hits')})",
            f"The rules had an offer for {self.offered / self.baskets:.1%} of the baskets.",
        ]
        return "\n".join(filter(None, [*lines, self.caution]))


class HitRateTest(Sink[Recommender, HitRates], Frozen):
    """Scores a recommender's offers, in place of listing them."""

    seed: int

    def take(self, analysis: Recommender, data: Transactions, runner: Runner) -> HitRates:
        scores: list[Counts] = []
        Segments(data, runner).visit(
            lambda scope: self._score(analysis.finder(scope), scope, runner), None, lambda _, own: scores.append(own)
        )
        baskets, hits, bestseller_hits, offered = np.sum(scores, axis=0).tolist()
        if not baskets:
            raise InputError("--test hides an item of each basket, and no basket has two. Check --transaction.")
        caution = _caution(analysis.rules, data, runner)
        return HitRates(analysis.top, baskets, hits, bestseller_hits, offered, caution, analysis.about(data, runner))

    def _score(self, finder: OfferFinder, scope: Scope, runner: Runner) -> Counts:
        pieces, runner = pieces_of(scope.data), scope.data.runner_for(runner)
        tasks = list(zip(offsets_of(np.array([len(piece) for piece in pieces])).tolist(), pieces, strict=False))
        supports = fold(runner, _PHASE, partial(_supports, self.seed, len(finder.codes)), tasks)
        ranks = np.argsort(np.argsort(-supports, kind="stable"))
        return fold(runner, _PHASE, partial(_counts, self.seed, finder, ranks), tasks)


def hidden_places(seed: int, before: int, lengths: Counts) -> Counts:
    """Which item each basket hides. A basket takes the random number at its own position in the data."""
    draws = np.random.PCG64(seed).advance(before).random_raw(len(lengths))
    return (draws % np.maximum(lengths, 1).astype(np.uint64)).astype(np.int64)


def _hide(seed: int, task: _Task) -> tuple[Partition, Counts, Codes]:
    """The partition without its hidden items, the transactions that lost one, and those items."""
    partition = task[1].load()
    lengths = partition.lengths
    rows = np.flatnonzero(lengths > 1)
    places = (partition.offsets[:-1] + hidden_places(seed, task[0], lengths))[rows]
    items, values = np.delete(partition.items, places), np.delete(partition.values, places)
    shown = replace(partition, offsets=offsets_of(lengths - (lengths > 1)), items=items, values=values)
    return shown, rows, partition.items[places]


def _supports(seed: int, item_count: int, task: _Task) -> Counts:
    """The bestsellers are chosen without a look at what is hidden."""
    return np.bincount(_hide(seed, task)[0].items, minlength=item_count)


def _counts(seed: int, finder: OfferFinder, ranks: Counts, task: _Task) -> Counts:
    shown, rows, hidden = _hide(seed, task)
    shown, wanted, hits, offered = shown.take(rows), finder.codes[hidden], 0, 0
    for baskets, offers in finder.hits(shown):
        hits += int((finder.index.offered[offers] == wanted[baskets]).sum())
        offered += 1 + int((np.diff(baskets) > 0).sum())
    passed_over = shown.per_transaction(np.add, ranks[shown.items] < shown.per_entry(ranks[hidden]))
    return np.array([len(shown), hits, np.count_nonzero(ranks[hidden] - passed_over < finder.top), offered])


def _caution(rules: GivenRules, data: Transactions, runner: Runner) -> str | None:
    """A warning if the rules have seen baskets of the test, or may have."""
    if reproduces(data, rules, runner):
        return f"The rules came from this same data, so their rate is too good. {_FIX}"
    mined, tested = rules.about.origin, data.origin
    wider = {*mined.chosen.get("where", ())} < {*tested.chosen.get("where", ())}
    if {*mined.sources} & {*tested.sources} and (wider or {*mined.sources} > {*tested.sources}):
        return f"The rules came from data that includes this, so their rate is too good. {_FIX}"
    if any(_exclusive(first, second) for first in _conditions(mined) for second in _conditions(tested)):
        return None
    if mined.period and tested.period:
        first, last = max(mined.period[0], tested.period[0]), min(mined.period[1], tested.period[1])
        if first > last:
            return None
        shared = f"The rules' period overlaps this one from {first[:10]} to {last[:10]}."
    elif {*mined.sources} & {*tested.sources}:
        shared = "The rules came from the same input, and no --where keeps their baskets apart from these."
    else:
        return None
    return f"{shared} If they have seen some of these baskets, their rate is too good. {_FIX}"


def _conditions(origin: Origin) -> list[Condition]:
    """Those of `--where`. An Arrow expression is recorded only as text, so it tells nothing."""
    conditions = []
    for text in origin.chosen.get("where", ()):
        with suppress(InputError):
            conditions.append(parse(text))
    return [each for each in conditions if isinstance(each, Condition)]


def _exclusive(first: Condition, second: Condition) -> bool:
    """Whether it is certain that no line meets both conditions."""
    if first.column != second.column:
        return False
    if first.test == second.test == "in":
        return {*first.values}.isdisjoint(second.values)
    for one, other in ((first, second), (second, first)):
        if one.opposite and one.opposite.test == other.test:
            return {*other.values} <= {*one.values}
        if one.test in ("<", "<=", "in") and other.test in (">", ">=", "in"):
            end = max(_position(value, after=one.test != "<") for value in one.values)
            return end <= min(_position(value, after=other.test == ">") for value in other.values)
    return False


def _position(value: str, after: bool) -> tuple[float, str]:
    """A key that sorts numbers, or dates as text. `after` lies past the value, and past all the times of a day."""
    try:
        return float(value), "~" * after
    except ValueError:
        return 0, value + "~" * after

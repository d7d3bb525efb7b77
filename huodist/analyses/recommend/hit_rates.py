"""How good the offers are: an item of each basket is hidden, and the rules and two usual methods have to find it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from huodist._kernels.analyses.pairs import sum_over_baskets
from huodist.analyses.applying import pieces_of
from huodist.analyses.evaluate import reproduces
from huodist.analyses.recommend.learning import DAY
from huodist.analyses.recommend.offers import OfferFinder, Recommender, RuleIndex
from huodist.analyses.recommend.pairs import Pairs, Ranking, added, all_partners, each_alone
from huodist.database.partition import Partition, Step
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.conditions import Condition, parse
from huodist.measures.given import GivenRules, positions
from huodist.model.about import About, Origin
from huodist.model.arrays import Codes, Counts, Flags, offsets_of, owners_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.text import counted
from huodist.pipeline.miner import Segments
from huodist.runtime.runner import Runner, add_each

_PHASE = "test"

# ----------------------------------------------------------------------------------------------------------------------
# The test, and what it returns.


class Score(NamedTuple):
    """How one method did."""

    hits: int  # the baskets whose hidden item was among their offers
    offered: int  # the baskets that had any offer
    items: int  # the distinct items that it offered


class HitRates(Frozen):
    """What `recommend(test=True)` returns. Printing it gives a short report."""

    top: int
    baskets: int  # those with two items or more, each of which had one hidden
    scores: dict[str, Score]  # of the "rules", of "cosine" and of the "bestsellers"
    learnt_from: int | None  # how many earlier transactions, if no rules were given
    caution: str | None  # why the rules' rate may be too good, if they were mined from these baskets
    about: About = field(compare=False, repr=False)

    @property
    def hits(self) -> int:
        return self.scores["rules"].hits

    @property
    def bestseller_hits(self) -> int:
        return self.scores["bestsellers"].hits

    @property
    def offered(self) -> int:
        return self.scores["rules"].offered

    @property
    def hit_rate(self) -> float:
        return self.hits / self.baskets

    @property
    def cosine_hit_rate(self) -> float:
        return self.scores["cosine"].hits / self.baskets

    @property
    def bestseller_hit_rate(self) -> float:
        return self.bestseller_hits / self.baskets

    def __str__(self) -> str:
        shown = " and one shown" if self.about.given("each_item") else ""
        lines = [] if self.learnt_from is None else [f"Learnt from the first {counted(self.learnt_from, 'baskets')}."]
        baskets = counted(self.baskets, "later baskets" if lines else "baskets")
        lines.append(f"Hit rate at {self.top}, with one item hidden{shown} in each of {baskets}:")
        lines.append(f"  {'':11}  hit rate  {'hits':>9}  with an offer  items offered")
        for method, (hits, offered, items) in self.scores.items():
            rates = f"{hits / self.baskets:8.1%}  {hits:9,}  {offered / self.baskets:13.1%}"
            lines.append(f"  {method:11}  {rates}  {items:13,}")
        return "\n".join(filter(None, [*lines, self.caution]))


# The hits of a method and its baskets with an offer, and by item whether it was offered.
_Tally = tuple[Counts, Flags]


def hit_rates(recommender: Recommender, each_item: bool, seed: int, data: Transactions, runner: Runner) -> HitRates:
    """Given rules are tested on all the transactions. Without any, each segment is split, to learn and to test."""
    if data.items.depth > 1:
        raise InputError("--test can't hide an item that --hierarchy or --bulk would give away. Leave these out.")
    given, top = recommender.given, recommender.top
    learner = recommender.learner(data, each_item) if given is None else None
    data = data if learner else recommender.prepare(data, runner)
    counts, offered = np.zeros(8, np.int64), [set[object](), set[object](), set[object]()]

    def score(scope: Scope) -> tuple[Counts, list[pa.Array]]:
        if learner:
            known, later = _split(scope.data, runner)
            tested, offerable = _hidden(later, seed, runner), learner.offerable(known, runner)
            index = RuleIndex.of(learner.as_given([learner.learn(known, offerable, runner)]))
            in_data = positions(index.catalog.item_ids, data.item_ids)
            finder = OfferFinder(None, index, index.trie(), in_data, len(data.item_ids), top)
        else:  # the other two methods learn from what is not hidden
            known = tested = _hidden(scope.data, seed, runner)
            finder, offerable = recommender.finder(scope), listed
        shown = replace(tested, partitions=tuple(pieces_of(tested))).through(_PHASE, partial(_shown, each_item), runner)
        supports = known.supports(runner)
        items = np.flatnonzero(offerable & (supports > 0))
        by_sales = items[np.argsort(-supports[items], kind="stable")]
        tallies = (
            shown.total(_PHASE, partial(_by_rules, finder), runner, add_each),
            reduce(add_each, _by_cosine(known, supports, items, shown, top, runner)),
            shown.total(_PHASE, partial(_by_sales, by_sales, len(supports), top), runner, add_each),
        )
        (sums, flags), catalogs = zip(*tallies, strict=True), (finder.index.catalog.item_ids, *[data.item_ids] * 2)
        ids = [ids.take(to_arrow(np.flatnonzero(own))) for ids, own in zip(catalogs, flags, strict=True)]
        return np.array([len(shown), *np.concatenate(sums), len(known)]), ids

    def keep(_: Counts, outcome: tuple[Counts, list[pa.Array]]) -> None:
        counts[:] += outcome[0]
        for seen, ids in zip(offered, outcome[1], strict=True):
            seen.update(ids.to_pylist())

    only = None if learner else recommender.only
    listed = np.ones(len(data.item_ids), np.bool_) if only is None else only.flags(data.item_ids, data.names)
    Segments(data, runner).visit(score, None, keep)
    baskets, *sums, learnt = counts.tolist()
    if not baskets:
        raise InputError("--test hides an item of each basket, and no tested basket has two. Check --transaction.")
    methods = enumerate(("rules", "cosine", "bestsellers"))
    scores = {method: Score(sums[2 * at], sums[2 * at + 1], len(offered[at])) for at, method in methods}
    about = recommender.about(learner.noted(data) if learner else data, runner)
    about = replace(about, options=about.options | ({"each_item": True} if each_item else {}))
    if given is None:
        return HitRates(top, baskets, scores, learnt, None, about)
    return HitRates(top, baskets, scores, None, _caution(given, data, runner), about)


def _shown(each_item: bool, partition: Partition) -> Partition:
    """The baskets that have a hidden item, with the items that the methods get to see."""
    shown = partition.take(np.flatnonzero(partition.columns["hidden"] >= 0))
    if not each_item:
        return shown
    places = shown.offsets[:-1] + shown.columns["draw"] % shown.lengths
    return shown.rebuilt(slice(None), np.arange(len(shown) + 1), shown.items[places], shown.values[places])


def _by_rules(finder: OfferFinder, shown: Partition) -> _Tally:
    hits, served, offered = 0, 0, np.zeros(len(finder.index.catalog.item_ids), np.bool_)
    for baskets, offers in finder.hits(shown):
        offered[items := finder.index.offered[offers]] = True
        hits += int((finder.items[items] == shown.columns["hidden"][baskets]).sum())
        served += 1 + int((np.diff(baskets) > 0).sum())
    return np.array([hits, served]), offered


# ----------------------------------------------------------------------------------------------------------------------
# The usual methods that the rules are compared with. They may offer the same items as the rules.

_COSINE_UNIT = 1 << 40
_BYTES_AN_OFFER = 80  # 20 while it waits for a better one, and the rest for the pairs that are in memory beside it


def _by_sales(by_sales: Counts, item_count: int, top: int, shown: Partition) -> _Tally:
    """A basket is offered the items that it lacks among the first of `by_sales`, up to its own end."""
    count, offered = len(by_sales), np.zeros(item_count, np.bool_)
    ranks = np.full(item_count, count)
    ranks[by_sales] = np.arange(count)
    owners = owners_of(shown.offsets)
    held = np.sort(owners << 32 | ranks[shown.items]).astype(np.int32)
    lacking_before = held - (np.arange(len(held)) - shown.offsets[owners])
    passed = (lacking_before < top) & (held < count)  # these push the basket's last offer further down
    passes = np.bincount(owners[passed], minlength=len(shown))
    ends = np.minimum(top + passes, count)
    reaching = len(shown) - np.cumsum(np.bincount(ends, minlength=count))[:count]
    offered[by_sales] = reaching > np.bincount(held[passed], minlength=count)
    return np.array([(ranks[shown.columns["hidden"]] < ends).sum(), (ends > passes).sum()]), offered


def _by_cosine(
    known: Transactions, supports: Counts, items: Counts, shown: Transactions, top: int, runner: Runner
) -> Iterator[_Tally]:
    """A basket is offered those of the items whose cosines with its own add up to most. Each piece gives a tally.

    The cosines of all pairs need not fit in memory. They come for one range of the items at a time, and each basket
    keeps its best offers so far. If the offers of all baskets don't fit, that is repeated for each batch of baskets.
    """
    ranking = Ranking(top, np.ones(item_count := len(supports)))
    sizes = offsets_of(np.array([len(part) for part in shown.partitions])) * min(top, item_count) * _BYTES_AN_OFFER
    for _, batch in groupby(zip(sizes // runner.local.memory, shown.partitions, strict=False), itemgetter(0)):
        baskets, best = replace(shown, partitions=tuple(part for _, part in batch)), dict[int, Pairs]()
        for lefts, pairs in all_partners(known, each_alone(items), _evenly, runner):
            summing = partial(_sum_of_cosines, _cosines(lefts[:, 0], pairs, supports), ranking)
            for at, offers in enumerate(baskets.each(_PHASE, summing, runner)):
                best[at] = added(item_count, ranking, best[at], offers) if at in best else offers
        for at, hidden in enumerate(baskets.each(_PHASE, _hidden_items, runner)):
            offers = best.pop(at)
            hits, served = offers.items == hidden[owners_of(offers.offsets)], np.diff(offers.offsets) > 0
            yield np.array([hits.sum(), served.sum()]), np.bincount(offers.items, minlength=item_count) > 0


def _cosines(items: Codes, pairs: Pairs, supports: Counts) -> Pairs:
    """From the rows of some items, a row for every item, with its cosines to those as the weights."""
    places, roots = np.sort(pairs.items.astype(np.int64) << 32 | np.arange(len(pairs.items))), np.sqrt(supports)
    rows, places = places >> 32, places.astype(np.uint32)
    partners, both = np.repeat(items, np.diff(pairs.offsets))[places], pairs.supports[places]
    cosines = np.ceil(_COSINE_UNIT * (both / roots[partners] / roots[rows])).astype(np.int64)
    return Pairs(np.searchsorted(rows, np.arange(len(supports) + 1)), partners, both, cosines)


def _sum_of_cosines(cosines: Pairs, ranking: Ranking, shown: Partition) -> Pairs:
    return Pairs(*sum_over_baskets(shown, cosines, ranking))


def _hidden_items(shown: Partition) -> Codes:
    return shown.columns["hidden"]


def _evenly(partition: Partition) -> Counts:
    return np.ones(len(partition), np.int64)


# ----------------------------------------------------------------------------------------------------------------------
# The baskets to learn from, the baskets to test on, and their hidden items. None of it depends on the partitions.


def _split(data: Transactions, runner: Runner) -> tuple[Transactions, Transactions]:
    """The first four fifths of the transactions, and the rest: by time, and at one time in the order of their ids.

    The time of the first later one is found in two passes, for its day and then for its moment.
    """
    if not len(data):
        return data, data
    wanted, cutoff = len(data) * 4 // 5, 0
    for unit in (DAY, 1):
        tallies = list(data.each(_PHASE, partial(_times_in, unit, cutoff), runner))
        times, counts = map(np.concatenate, zip(*tallies, strict=True))
        order = np.argsort(times)
        cutoff = int(times[order][np.searchsorted(np.cumsum(counts[order]), wanted, side="right")])
        wanted -= int(counts[times < cutoff].sum())
    quotas = wanted - offsets_of(np.array([counts[times == cutoff].sum() for times, counts in tallies]))[:-1]
    early, late = ([partial(_side, first, cutoff, quota) for quota in quotas.tolist()] for first in (True, False))
    return _with_steps(data, early, runner), _with_steps(data, late, runner)


def _times(partition: Partition) -> Counts:
    return np.zeros(len(partition), np.int64) if partition.times is None else partition.times


def _times_in(unit: int, day: int, partition: Partition) -> tuple[Counts, Counts]:
    """All the days, or in a finer unit the moments of one day, and how many transactions each has."""
    times = _times(partition)
    return np.unique((times if unit == DAY else times[times // DAY == day]) // unit, return_counts=True)


def _side(first: bool, cutoff: int, quota: int, partition: Partition) -> Partition:
    """The first side has the transactions before the cutoff, and `quota` of those at it."""
    times = _times(partition)
    early = (times < cutoff) | ((times == cutoff) & (np.cumsum(times == cutoff) <= quota))
    return partition.take(np.flatnonzero(early == first))


def _hidden(data: Transactions, seed: int, runner: Runner) -> Transactions:
    befores = offsets_of(np.array([len(part) for part in data.partitions]))[:-1]
    return _with_steps(data, (partial(_hide, seed, before) for before in befores.tolist()), runner)


def _hide(seed: int, before: int, partition: Partition) -> Partition:
    """The partition without its hidden items. They are in the column "hidden", which is -1 if there is none.

    A basket takes the random number at its own position in the data. The column "draw" has what is left of it.
    """
    lengths = partition.lengths
    draws = np.random.PCG64(seed).advance(before).random_raw(len(lengths))
    rest, chosen = np.divmod(draws, np.maximum(lengths, 1).astype(np.uint64))
    places = (partition.offsets[:-1] + chosen.astype(np.int64))[lengths > 1]
    hidden = np.full(len(partition), -1, np.int32)
    hidden[lengths > 1] = partition.items[places]
    items, values = np.delete(partition.items, places), np.delete(partition.values, places)
    shown = replace(partition, offsets=offsets_of(lengths - (lengths > 1)), items=items, values=values)
    return shown.with_column("hidden", hidden).with_column("draw", rest.astype(np.uint32))


def _with_steps(data: Transactions, steps: Iterable[Step], runner: Runner) -> Transactions:
    """Each partition gets its own step, which may count on its rows. So the result must not be split by segment."""
    parts = (part.through(step) for part, step in zip(data.partitions, steps, strict=True))
    return replace(data, partitions=tuple(data.map(_PHASE, methodcaller("summarized"), parts, runner)))


# ----------------------------------------------------------------------------------------------------------------------
# Whether given rules have seen the baskets that they are tested on.

_FIX = "Mine the rules on one period and test them on a later one, with --where."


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
    """The conditions of `--where`. An Arrow expression is recorded only as text, so it is left out."""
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

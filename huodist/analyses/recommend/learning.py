"""Learning rules with one or two items on the left, in the order that makes good offers, with no threshold.

A basket weighs 1 / √size, since two items say less about each other in a full trolley. The rule A → b ranks by

    weight of baskets with both × (1 − 0.3 / their number) / ((weight of those with A + 1)^0.85 × (support of b)^0.2)

That is its confidence, lowered where few baskets stand behind it, and where b is in many baskets anyway.
`python -m benchmarks acting quality` has the shops that the constants were tuned on, and shows what they achieve.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from huodist._kernels.analyses.pairs import share_out
from huodist.analyses.charges import Charges
from huodist.analyses.recommend.pairs import (
    FEWER_PAIRS,
    PIECE_ENTRIES,
    Pairs,
    Ranking,
    best_partners,
    each_alone,
    sum_by_item,
)
from huodist.database.items import PRODUCT
from huodist.database.partition import Partition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.input.item_list import ItemList
from huodist.input.lines.block import NO_TIME
from huodist.measures.evaluator import of_supports
from huodist.measures.given import GivenPatterns, GivenRules
from huodist.model.about import About, LeftOut
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, owners_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.rows import Catalog
from huodist.pipeline.miner import Segments
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Learning the rules.

PAGE = 5  # the offers for a basket, or on a product's page, unless --top says otherwise

_UNIT = 1 << 20  # the weight of a basket of one item
_DISCOUNT, _SHRINKAGE, _DAMPING, _POPULARITY = 0.3, 1, 0.85, 0.2  # the constants of the formula, in its order
# Two items make a left side if one is among so many best offers of the other, and so many baskets have both.
_BEST_JOINED, _LEAST_JOINED = 10, 3
# The pages of rules that are kept for each item, since a basket may hold some of the best. More change no hit rate.
_PAGES_KEPT = 2
_MOST_FOR_TWO = 100  # rules for a left side of two items. These are many, and single items fill a long page anyway.
_CANDIDATES = 1 << 21  # rules of two items that are judged at a time
_BYTES_A_RULE = 150  # with its measures and its place in the index
_MOST_SHARE = 0.19  # of the pages of five offers that one item may be on
_EVEN_SHARES = 4  # where there are few items to offer, one may still be on so many times its even share of the pages
_MOST_FULL = 28  # items that can be on their limit of pages, at that share. A page may have to pass over them all.


class LearntRules(Frozen, eq=False):
    """Rules of one scope, in the data's item codes."""

    lefts: Codes  # by rule: its two items, or its one item twice
    consequents: Codes
    measures: dict[str, np.ndarray]


class _Rules(Frozen, eq=False):
    """Some left sides, with a row of offers for each."""

    lefts: Codes
    supports: Counts  # by left side
    offers: Pairs
    scores: Floats  # by offer


class Learner:
    """Learns from the segments of one database, or from parts of them.

    With `pages_only`, it learns just the rules that are on the products' pages, one page after another.
    """

    def __init__(self, data: Transactions, top: int, only: ItemList | None, pages_only: bool = False) -> None:
        self._pages_only = pages_only
        self._data, self._page, self.charges = data, max(top, PAGE), Charges.of(data)
        self._usable = np.ones(len(data.item_ids), np.bool_)  # on the left of a rule
        self._usable[[*self.charges.codes, *data.out_of_focus]] = False
        listed = True if only is None else only.flags(data.item_ids, data.names)
        self._listed = self._usable & (data.items.heights == PRODUCT) & listed
        self._stopped = np.zeros(len(data.item_ids), np.bool_)  # in any scope so far

    def offerable(self, data: Transactions, runner: Runner) -> Flags:
        """By item: whether it is a product that is on offer, and still sells."""
        stopped = stopped_selling(data, runner) & self._listed
        self._stopped |= stopped
        return self._listed & ~stopped

    def learn(self, data: Transactions, offerable: Flags, runner: Runner) -> LearntRules:
        """The rules of one scope, best first."""
        supports = data.supports(runner)
        data, items = _with_own_items(data, supports)
        supports = supports[items]
        factors = offerable[items] / np.maximum(supports, 1) ** _POPULARITY
        offers = self._of_one(data, supports, factors, self._usable[items], runner)
        _require_room(len(offers.items))
        lefts, left_supports, order = each_alone(np.arange(len(items))), supports, np.arange(len(offers.items))
        if not self._pages_only:
            parts = [_Rules(lefts, supports, offers, _scores(offers, factors, sum_by_item(data, _weights, runner)))]
            parts += self._of_two(data, parts[0], factors, runner)
            lefts, left_supports = np.concatenate([p.lefts for p in parts]), np.concatenate([p.supports for p in parts])
            offers = Pairs.join([part.offers for part in parts])
            order = np.argsort(-np.concatenate([part.scores for part in parts]), kind="stable")
            del parts
        rows, right = owners_of(offers.offsets)[order], offers.items[order]
        measures = of_supports(offers.supports[order], left_supports[rows], supports[right], len(data))
        return LearntRules(items[lefts].take(rows, axis=0), items[right], measures)

    def _of_one(self, data: Transactions, supports: Counts, factors: Floats, usable: Flags, runner: Runner) -> Pairs:
        """A row for each item, with the offers that it keeps, best first."""
        most = self._page if self._pages_only else _PAGES_KEPT * self._page
        ranking = Ranking(most + _MOST_FULL, factors, _DISCOUNT)
        pairs = best_partners(data, each_alone(np.arange(len(supports))), _weights, ranking, runner)

        # The items that sell most choose their pages first, since theirs are seen most.
        choosers = np.flatnonzero(usable & (np.diff(pairs.offsets) > 0))
        choosers = choosers[np.argsort(-supports[choosers], kind="stable")]
        share = max(_MOST_SHARE / PAGE, _EVEN_SHARES / (np.count_nonzero(factors[choosers]) or 1))
        return pairs.keep(share_out(pairs, choosers, self._page, int(share * self._page * len(choosers)), most))

    def _of_two(self, data: Transactions, ones: _Rules, factors: Floats, runner: Runner) -> Iterator[_Rules]:
        """The rules of two items that add something to those of one item, for some left sides at a time.

        A rule is kept if it would get on the page of each of its items, and neither makes its offer sooner.
        """
        all_lefts, supports, weights = _left_sides(ones)
        if not len(all_lefts):
            return
        offsets = ones.offers.offsets
        full = np.diff(offsets) >= self._page
        last_on_page = np.zeros(len(full))  # by item: the score to beat
        last_on_page[full] = ones.scores[offsets[:-1][full] + self._page - 1]
        keys = owners_of(offsets) << 32 | ones.offers.items
        by_key = np.argsort(keys)
        keys, scores_by_key = keys[by_key], ones.scores[by_key]

        def score_alone(items: Codes, offered: Codes) -> Floats:
            """The scores of these rules of one item, or 0 for those that were not kept."""
            wanted = items.astype(np.int64) << 32 | offered
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            return np.where(keys[found] == wanted, scores_by_key[found], 0)

        ranking = Ranking(min(_PAGES_KEPT * self._page, _MOST_FOR_TWO), factors, _DISCOUNT)
        step, count = _CANDIDATES // ranking.most, len(ones.scores)
        for first in range(0, len(all_lefts), step):
            own = slice(first, first + step)
            lefts = all_lefts[own]
            offers = best_partners(data, lefts, _weights, ranking, runner)
            scores, rows = _scores(offers, factors, weights[own]), owners_of(offers.offsets)
            kept = scores > last_on_page[lefts].max(axis=1)[rows]
            for items in lefts.T:
                kept[kept] = scores[kept] > score_alone(items[rows[kept]], offers.items[kept])
            count += int(kept.sum())
            _require_room(count, growth=len(all_lefts) / own.stop)
            yield _Rules(lefts, supports[own], offers.keep(kept), scores[kept])

    def learn_all(self, runner: Runner) -> GivenRules:
        """The rules of each segment, one segment after another."""
        data, found = self._data, dict[int, LearntRules]()
        count = entries = 0  # the rules so far, and the entries that they were learnt from

        def alone(scope: Scope) -> LearntRules:
            nonlocal count, entries
            rules = self.learn(scope.data, self.offerable(scope.data, runner), runner)
            count, entries = count + len(rules.lefts), entries + scope.data.entries
            _require_room(count, growth=data.entries / max(entries, 1))
            return rules

        Segments(data, runner).visit(alone, None, lambda places, rules: found.update({int(places[0]): rules}))
        parts = [found[place] for place in sorted(found)]
        places = np.repeat(sorted(found), [len(part.lefts) for part in parts])
        return self.as_given(parts, None if data.segment_ids is None else data.segment_ids.take(to_arrow(places)))

    def as_given(self, parts: list[LearntRules], segments: pa.Array | None = None) -> GivenRules:
        """The learnt rules as `GivenRules`, which is the only form that the rest of `recommend` knows."""
        data = self._data
        one, other = np.concatenate([part.lefts for part in parts]).T
        lefts, lengths = np.column_stack([np.minimum(one, other), np.maximum(one, other)]), 1 + (one != other)
        codes = np.concatenate([np.delete(lefts, 2 * np.flatnonzero(one == other)), *(p.consequents for p in parts)])
        offsets = offsets_of(np.concatenate([lengths, np.ones_like(lengths)]))
        used = np.bincount(codes, minlength=len(data.item_ids)) > 0
        items, entries = data.items.keep(used), (np.cumsum(used, dtype=np.int32) - 1)[codes]
        measures = {name: to_arrow(np.concatenate([p.measures[name] for p in parts])) for name in parts[0].measures}
        about = About(
            "rules", "confidence", transactions=len(data), items=len(data.item_ids), origin=data.origin, ranked=False
        )
        sides = GivenPatterns(offsets, entries, items.ids, segments)
        return GivenRules(sides, items.names, measures, about)

    def noted(self, data: Transactions) -> Transactions:
        """The transactions, with a line in their summary on the items that have stopped selling."""
        where = "" if data.segment_ids is None else " in some segment"
        count = int(self._stopped.sum())
        return data.noting(LeftOut(f"items no longer sold{where}, from the offers", count)) if count else data


def as_result(rules: GivenRules) -> Result:
    """Learnt rules, with the columns that `huodist rules` gives."""
    sides, count = rules.sides, len(rules)
    catalog = Catalog(sides.ids, rules.names)
    columns = catalog.lists(sides.offsets[: count + 1], sides.entries, "antecedent")
    columns |= catalog.lists(sides.offsets[count:], sides.entries, "consequent") | rules.measures
    return Result.of(pa.table(columns | ({} if sides.segments is None else {"segment": sides.segments})), rules.about)


def _with_own_items(data: Transactions, supports: Counts) -> tuple[Transactions, Codes]:
    """The transactions with a table of only the items that they hold, and those items' former codes.

    A small segment then costs no time for the items of the others. It is not worth a copy if most items are held.
    """
    held = np.flatnonzero(supports)
    if not 0 < 2 * len(held) < len(supports):
        return data, np.arange(len(supports), dtype=np.int32)
    partitions = tuple(part.through(partial(_recoded, held)) for part in data.partitions)
    return replace(data, partitions=partitions, items=data.items.take(held)), held.astype(np.int32)


def _recoded(held: Counts, partition: Partition) -> Partition:
    codes = np.empty(held[-1] + 1, np.int32)
    codes[held] = np.arange(len(held))
    return replace(partition, items=codes[partition.items])


def _left_sides(ones: _Rules) -> tuple[Codes, Counts, Counts]:
    """The left sides of two items, with their supports and weights. Each is an item and one of its best offers.

    So counting their rows takes at most `_BEST_JOINED` times the steps that the rules of one item took.
    """
    offers, owners = ones.offers, owners_of(ones.offers.offsets)
    ranks = np.arange(len(owners)) - offers.offsets[owners]
    joined = np.flatnonzero((ranks < _BEST_JOINED) & (offers.supports >= _LEAST_JOINED))
    low, high = np.minimum(owners[joined], offers.items[joined]), np.maximum(owners[joined], offers.items[joined])
    # The rarer item comes first, since its baskets are searched for the other.
    lefts = np.where(ones.supports[low] <= ones.supports[high], [low, high], [high, low])
    _, distinct = np.unique(lefts[0] << 32 | lefts[1], return_index=True)
    joined = joined[distinct]
    return np.ascontiguousarray(lefts.T[distinct], np.int32), offers.supports[joined], offers.weights[joined]


def _require_room(rules: int, growth: float = 1) -> None:
    """`growth` is how many times as many rules there may be in the end."""
    what = f"The {'first ' if growth > 1 else ''}{rules:,} learnt rules"
    require_memory(rules * _BYTES_A_RULE, what, FEWER_PAIRS, growth)


def _scores(pairs: Pairs, factors: Floats, weights: Counts) -> Floats:
    """By pair: the score of its rule. Within a row, they are in the order of the kernel's. `weights` is by row."""
    divisors = np.repeat((weights / _UNIT + _SHRINKAGE) ** _DAMPING, np.diff(pairs.offsets))
    return pairs.weights * (1 - _DISCOUNT / pairs.supports) * factors[pairs.items] / divisors


def _weights(partition: Partition) -> Counts:
    return np.rint(_UNIT / np.sqrt(np.maximum(partition.sizes, 1))).astype(np.int64)


# ----------------------------------------------------------------------------------------------------------------------
# Items that have stopped selling.

DAY = 86_400_000_000  # in the units of a partition's times

_LONG_SILENCE, _SHORT_SILENCE = 90, 28  # days with no sale
_MISSED_SALES = 10  # that an item's earlier rate must predict, for the short silence to be enough
_STRAYS = 0.01  # of the transactions. The data ends where only these are left, since their dates may be wrong.

_Calendar = tuple[Counts, Counts, Counts]  # days, how many transactions each has, and by item its last day


def stopped_selling(data: Transactions, runner: Runner) -> Flags:
    """By item: whether its last sale is long before the end of the data. Without times, none is."""
    item_count = len(data.item_ids)
    days, counts, last = data.in_pieces(PIECE_ENTRIES).total("days", partial(_calendar, item_count), runner, _merged)
    if not len(days):
        return np.zeros(item_count, np.bool_)
    dated, so_far = last > NO_TIME, np.cumsum(counts)
    silence = days[np.searchsorted(so_far, (1 - _STRAYS) * so_far[-1])] - np.where(dated, last, days[-1])
    before = so_far[np.searchsorted(days, last)]
    missed = data.supports(runner) / before * (so_far[-1] - before)
    return (silence >= _LONG_SILENCE) | ((silence >= _SHORT_SILENCE) & (missed >= _MISSED_SALES))


def _calendar(item_count: int, partition: Partition) -> _Calendar:
    last = np.full(item_count, NO_TIME)
    if (times := partition.times) is None:
        return last[:0], last[:0], last
    days = np.where(times == NO_TIME, NO_TIME, times // DAY)
    np.maximum.at(last, partition.items, partition.per_entry(days))
    return *np.unique(days[days > NO_TIME], return_counts=True), last


def _merged(first: _Calendar, second: _Calendar) -> _Calendar:
    days, places = np.unique(np.concatenate([first[0], second[0]]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([first[1], second[1]])).astype(np.int64)
    return days, counts, np.maximum(first[2], second[2])

"""`recommend`: the offers that rules make for a basket, and the test of how good they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.analyses.offers import Offerer, useful_offers
from huodist._kernels.common import ragged
from huodist.analyses.applying import Applier, Finder, Hits, Trie, ids_at, owners_of, pieces_of, rarest_first
from huodist.analyses.evaluate import reproduces
from huodist.database.lookup import folded_label
from huodist.database.partition import Loadable, Partition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.conditions import Condition, parse
from huodist.measures.given import GivenRules, as_sets, by_segment, positions
from huodist.model.about import About, LeftOut, Origin
from huodist.model.arrays import Codes, Counts, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.rows import Catalog, decoded
from huodist.model.text import counted
from huodist.pipeline.miner import Segments
from huodist.pipeline.run import Sink
from huodist.results.result import Result
from huodist.runtime.runner import Runner, fold

# ----------------------------------------------------------------------------------------------------------------------
# Rules, indexed by their antecedents, and the columns of their offers.


class RuleIndex(Frozen, eq=False):
    """An offer is one item of one rule's consequent. Offers are numbered going down the rules."""

    catalog: Catalog  # of the rules' items
    antecedents: tuple[Counts, Codes]
    measures: dict[str, pa.Array]  # by rule
    offered: Codes  # by offer: its item
    rules: Counts  # by offer: its rule

    @staticmethod
    def of(given: GivenRules) -> "RuleIndex":
        sides, count = given.sides, len(given)
        order = pc.sort_indices(sides.ids)
        catalog = Catalog(sides.ids.take(order), None if given.names is None else given.names.take(order))
        offsets, items = as_sets(sides.offsets, positions(sides.ids, catalog.item_ids)[sides.entries])
        antecedents = offsets[: count + 1], items[: offsets[count]]
        return RuleIndex(catalog, antecedents, given.measures, items[offsets[count] :], owners_of(offsets[count:]))

    def named_by(self, data: Transactions) -> "RuleIndex":
        """Rules that have no names get those of the data."""
        if self.catalog.names is not None or data.names is None:
            return self
        return replace(self, catalog=self.catalog.named(data.names, positions(self.catalog.item_ids, data.item_ids)))

    def trie(self, rules: Counts | None = None) -> Trie:
        """Of all the rules, or of these ascending ones."""
        rules = np.arange(len(self.antecedents[0]) - 1) if rules is None else rules
        offsets, items = ragged.take(*self.antecedents, rules)
        paths, item_count = rarest_first(offsets, items), len(self.catalog.item_ids)
        starts = np.searchsorted(self.rules, rules)
        counts = np.searchsorted(self.rules, rules, side="right") - starts
        owners = np.repeat(np.arange(len(rules)), counts)
        offers = np.arange(len(owners)) + (starts + counts - np.cumsum(counts))[owners]
        # Most rules of a long itemset repeat an offer of a shorter rule, and the trie is far smaller without them.
        useful = useful_offers(Trie.of(offsets, paths, item_count, owners, offers), self.offered)[offers]
        kept, owners = np.unique(owners[useful], return_inverse=True)
        return Trie.of(*ragged.take(offsets, paths, kept), item_count, owners, offers[useful])

    def columns(self, baskets: Codes, offers: Codes) -> dict[str, pa.Array]:
        """Those that follow the transaction. The offers of a basket are neighbours, best first."""
        places = np.arange(len(baskets))
        firsts = np.maximum.accumulate(places * (np.diff(baskets, prepend=-1) > 0))
        rules = self.rules[offers]
        return {
            "rank": to_arrow(places - firsts + 1),
            **self.catalog.cells(self.offered[offers]),
            **self.catalog.lists(*ragged.take(*self.antecedents, rules), "because"),
            "rule": to_arrow(rules + 1),
            **{name: values.take(to_arrow(rules)) for name, values in self.measures.items()},
        }


# ----------------------------------------------------------------------------------------------------------------------
# Each basket's offers as the rows of a result, for the run.

UNKNOWN = "items in no rule"
NO_OFFER = "No rule fits and adds an item. Mine more rules, with a lower --min-support or --min-confidence."


class OfferFinder(Finder, eq=False):
    index: RuleIndex
    trie: Trie
    codes: Codes  # by the data's item code: the index's, or -1
    top: int

    def search(self, partition: Partition) -> Callable[[int, int], tuple[Codes, Codes, int]]:
        offerer = Offerer(self.trie, self.index.offered)
        return lambda first, enough: offerer.for_baskets(partition, self.codes, first, self.top, enough)

    def columns(self, partition: Partition, hits: Hits) -> dict[str, pa.Array]:
        return {"transaction": ids_at(partition.ids, hits[0]), **self.index.columns(*hits)}


class Recommender(Applier):
    def __init__(self, rules: GivenRules, top: int) -> None:
        super().__init__(About("offers", "rank", {"top": top}))
        self.rules, self.top, self._index = rules, top, RuleIndex.of(rules)

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        return super().identify(data, runner) | {"--rules": self.rules.digest}

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        data = replace(data, windows=None)  # a basket gets the rules of the window that its own period ends
        segments = self.rules.sides.segments
        if segments is not None and data.segment_ids is None:
            require_one_segment(segments, "Give the same --per, so that each basket gets those of its own segment.")
        self._index = self._index.named_by(data)
        self._codes = positions(data.item_ids, self._index.catalog.item_ids)
        self._trie = by_segment(segments, data, self._index.trie)
        unknown = int((self._codes < 0).sum())
        return data.noting(LeftOut(UNKNOWN, unknown)) if unknown else data

    def finder(self, scope: Scope) -> OfferFinder:
        return OfferFinder(scope.segment, self._index, self._trie(scope), self._codes, self.top)

    def hint(self, scope: Scope, runner: Runner) -> str:
        if len(self.rules) and (self._codes < 0).all():
            return "No item is in a rule. Items are matched by id: give the --item or --level that the rules had."
        return NO_OFFER


def require_one_segment(segments: pa.Array, fix: str) -> None:
    """The rules of several segments have no common order."""
    if len(segments.unique()) > 1:
        raise InputError(f"These rules were mined with --per, in several segments. {fix}")


# ----------------------------------------------------------------------------------------------------------------------
# The offers for one basket, from rules that are indexed once.


class BasketRecommender:
    """Threads can share it."""

    def __init__(self, rules: GivenRules) -> None:
        if rules.sides.segments is not None:
            require_one_segment(rules.sides.segments, "For one basket, mine its segment alone, with --where.")
        self._index = RuleIndex.of(rules)
        self._offerer = Offerer(self._index.trie(), self._index.offered)
        self.schema = decoded(self.batch([]).schema)
        catalog = self._index.catalog
        self._ids = catalog.item_ids.cast(pa.string()).to_pylist()
        labels: list[list[str]] = [self._ids, [] if catalog.names is None else catalog.names.to_pylist()]
        self._lookups = [(plain, _codes_by(map(plain, each))) for plain in (str, folded_label) for each in labels]

    def offers(self, basket: Sequence[str], top: int) -> Result:
        codes = [self._code(text) for text in basket]
        unknown = {text for text, code in zip(basket, codes, strict=True) if code < 0}
        return _Offers(self, self._offerer.for_basket(codes, top), top, len({*codes} - {-1}), len(unknown))

    def batch(self, offers: list[int]) -> pa.RecordBatch:
        columns = self._index.columns(np.zeros(len(offers), np.int32), np.array(offers, np.int32))
        return pa.record_batch({"transaction": to_arrow(np.ones(len(offers), np.int64)), **columns})

    def rows(self, offers: list[int]) -> Iterator[dict[str, Any]]:
        """The rows of `batch`. Building one in Arrow takes many times as long as choosing the offers."""
        index, known = self._index, self._values
        for rank, offer in enumerate(offers, 1):
            rule, item = index.rules.item(offer), index.offered.item(offer)
            because = index.antecedents[1][slice(*index.antecedents[0][rule : rule + 2].tolist())].tolist()
            cells = [labels[item] for labels in known[0]] + [[labels[code] for code in because] for labels in known[0]]
            values = 1, rank, *cells, rule + 1, *[measure[rule] for measure in known[1]]
            yield dict(zip(self._columns, values, strict=True))

    @cached_property
    def _columns(self) -> list[str]:
        return self.schema.names

    @cached_property
    def _values(self) -> tuple[list[list], list[list]]:
        """The ids and the names by item, and the measures by rule."""
        catalog = self._index.catalog
        labels = [each.to_pylist() for each in (catalog.item_ids, catalog.names) if each is not None]
        return labels, [values.to_pylist() for values in self._index.measures.values()]

    def _code(self, text: str) -> int:
        """An id comes before a name, and exact case before any case. An item that no rule has is -1."""
        for plain, lookup in self._lookups:
            if codes := lookup.get(plain(text)):
                if len(codes) > 1:
                    some = ", ".join(self._ids[code] for code in codes[:10])
                    raise InputError(f"--basket {text!r} fits {len(codes):,} items. Give one of their ids: {some}.")
                return codes[0]
        return -1


class _Offers(Result):
    """It makes nothing until it is asked to, since a caller may want many of these a second."""

    explain, ordered, _block = None, True, None

    def __init__(self, source: BasketRecommender, offers: list[int], top: int, known: int, unknown: int) -> None:
        self._source, self._offers, self._counts = source, offers, (top, known, unknown)
        self.schema, self._rows = source.schema, len(offers)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._source.rows(self._offers)

    def _row(self, position: int) -> dict[str, Any]:
        return list(self)[position]

    def encoded_batches(self) -> list[pa.RecordBatch]:
        return [self._source.batch(self._offers)]

    @cached_property
    def about(self) -> About:  # type: ignore[override]
        top, known, unknown = self._counts
        hint = NO_OFFER if known else "No rule has any of these items. Give their ids or names as the rules have them."
        return About(
            kind="offers",
            by="rank",
            options={"top": top},
            transactions=1,
            items=known + unknown,
            origin=Origin(left_out=(LeftOut(UNKNOWN, unknown),) if unknown else ()),
            find_hint=None if self._offers else lambda: hint,
        )


def _codes_by(labels: Iterator[str]) -> dict[str, list[int]]:
    codes: dict[str, list[int]] = {}
    for code, label in enumerate(labels):
        codes.setdefault(label, []).append(code)
    return codes


# ----------------------------------------------------------------------------------------------------------------------
# How good the offers are: an item of each basket is hidden, and they have to find it.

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

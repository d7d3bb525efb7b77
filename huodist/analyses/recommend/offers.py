"""The offers that rules make: for each transaction, for one basket, and for each item alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.analyses.offers import Offerer, first_offers, useful_offers
from huodist._kernels.common import ragged
from huodist.analyses.applying import Applier, Finder, Hits, Trie, ids_at, rarest_first
from huodist.analyses.recommend.learning import Learner, as_result
from huodist.database.lookup import find_items, folded_label
from huodist.database.partition import Partition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.item_list import ItemList
from huodist.measures.given import GivenRules, as_sets, by_segment, in_levels_of, positions
from huodist.model.about import About, LeftOut, Origin
from huodist.model.arrays import Codes, Counts, Flags, owners_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.rows import Catalog, decoded, value_codes
from huodist.model.text import counted
from huodist.pipeline.miner import Analysis
from huodist.pipeline.run import Destination
from huodist.results.result import Result
from huodist.runtime.memory import release_memory_above
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Rules, indexed by their antecedents, and the columns of their offers.


class RuleIndex(Frozen, eq=False):
    """An offer is one item of one rule's consequent. Offers are numbered going down the rules."""

    catalog: Catalog  # of the rules' items
    antecedents: tuple[Counts, Codes]
    measures: dict[str, pa.Array]  # by rule
    offered: Codes  # by offer: its item
    rules: Counts  # by offer: its rule
    segments: pa.Array | None  # by rule
    numbers: Counts | None = None  # by rule: its place among all the rules, if these are only some

    @staticmethod
    def of(given: GivenRules) -> "RuleIndex":
        sides, count = given.sides, len(given)
        order = pc.sort_indices(sides.ids)
        catalog = Catalog(sides.ids.take(order), None if given.names is None else given.names.take(order))
        offsets, items = as_sets(sides.offsets, positions(sides.ids, catalog.item_ids)[sides.entries])
        antecedents = offsets[: count + 1], items[: offsets[count]]
        offered, rules = items[offsets[count] :], owners_of(offsets[count:])
        return RuleIndex(catalog, antecedents, given.measures, offered, rules, sides.segments)

    def offering(self, only: ItemList | None) -> "RuleIndex":
        """Without the offers of items that are not listed. The rules keep their numbers."""
        if only is None:
            return self
        listed = only.flags(self.catalog.item_ids, self.catalog.names)[self.offered]
        return replace(self, offered=self.offered[listed], rules=self.rules[listed])

    def named_by(self, data: Transactions) -> "RuleIndex":
        """Rules that have no names get those of the data."""
        if self.catalog.names is not None or data.names is None:
            return self
        return replace(self, catalog=self.catalog.named(data.names, positions(self.catalog.item_ids, data.item_ids)))

    def part(self, rules: Counts) -> tuple["RuleIndex", Codes]:
        """The index of only these ascending rules and of their items, and the codes that those items have here."""
        offsets, lefts = ragged.take(*self.antecedents, rules)
        starts = np.searchsorted(self.rules, rules)
        counts = np.searchsorted(self.rules, rules, side="right") - starts
        owners = np.repeat(np.arange(len(rules)), counts)
        offered = self.offered[np.arange(len(owners)) + (starts + counts - np.cumsum(counts))[owners]]
        items, codes = np.unique(np.concatenate([lefts, offered]), return_inverse=True)
        lefts, offered = np.split(codes.astype(np.int32), [len(lefts)])
        ids, names, rows = self.catalog.item_ids, self.catalog.names, to_arrow(items)
        catalog = Catalog(ids.take(rows), None if names is None else names.take(rows))
        measures = {name: values.take(to_arrow(rules)) for name, values in self.measures.items()}
        return RuleIndex(catalog, (offsets, lefts), measures, offered, owners, None, rules), items

    def trie(self) -> Trie:
        """The trie of the antecedents, with their offers as its values."""
        (offsets, items), item_count = self.antecedents, len(self.catalog.item_ids)
        paths, offers = rarest_first(offsets, items), np.arange(len(self.offered))
        whole = Trie.of(offsets, paths, item_count, self.rules, offers)
        if len(paths) == len(offsets) - 1:  # each has one item on its left
            return whole
        # Most rules of a long itemset repeat an offer of a shorter rule, and the trie is far smaller without them.
        useful = useful_offers(whole, self.offered)
        if useful.all():  # as learnt rules are
            return whole
        del whole
        kept, owners = np.unique(self.rules[useful], return_inverse=True)
        return Trie.of(*ragged.take(offsets, paths, kept), item_count, owners, offers[useful])

    def columns(self, baskets: np.ndarray, offers: Codes) -> dict[str, pa.Array]:
        """The columns of a result that come after `transaction`. The offers of a basket are neighbours, best first."""
        places = np.arange(len(baskets))
        firsts = np.maximum.accumulate(places * (np.diff(baskets, prepend=-1) > 0))
        rules = self.rules[offers]
        return {
            "rank": to_arrow(places - firsts + 1),
            **self.catalog.cells(self.offered[offers]),
            **self.catalog.lists(*ragged.take(*self.antecedents, rules), "because"),
            "rule": to_arrow(1 + (rules if self.numbers is None else self.numbers[rules])),
            **{name: values.take(to_arrow(rules)) for name, values in self.measures.items()},
        }


# ----------------------------------------------------------------------------------------------------------------------
# Each basket's offers as the rows of a result, for the run.

UNKNOWN = "items in no rule"
NO_OFFER = "No rule fits and adds an item. Mine more rules, with a lower --min-support or --min-confidence."
_NOTHING_LEARNT = "No basket holds two products of which one can be offered. Check --transaction, --focus and --only."
_NONE_TO_ADD = "Nothing that was bought with these items is left to offer."


class OfferFinder(Finder, eq=False):
    """A result keeps the finder of each segment, so its size must depend only on that segment's rules."""

    index: RuleIndex
    trie: Trie
    items: Codes  # by the index's item code: the data's, or -1
    item_count: int  # of the data
    top: int

    def search(self, partition: Partition) -> Callable[[int, int], tuple[Codes, Codes, int]]:
        offerer, known = Offerer(self.trie, self.index.offered), np.flatnonzero(self.items >= 0)
        codes = np.full(self.item_count, -1, np.int32)
        codes[self.items[known]] = known
        return lambda first, enough: offerer.for_baskets(partition, codes, first, self.top, enough)

    def columns(self, partition: Partition, hits: Hits) -> dict[str, pa.Array]:
        return {"transaction": ids_at(partition.ids, hits[0]), **self.index.columns(*hits)}


class Recommender(Applier):
    """The miner of `recommend`.

    If it is given no rules, it learns them from the transactions, and writes them where `save` says.
    """

    def __init__(
        self, rules: GivenRules | None, top: int, only: ItemList | None = None, save: Destination | None = None
    ) -> None:
        super().__init__(About("offers", "rank", {"top": top}))
        self.given, self.top, self.only, self._save = rules, top, only, save
        self.charges: list[str] = []  # the names of the charges that learning leaves out

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        only = {"--only": sha256(self.index.offered.tobytes()).hexdigest()} if self.only else {}
        return super().identify(data, runner) | {"--rules": self._rules.digest} | only

    def learner(self, data: Transactions, pages_only: bool) -> Learner:
        learner = Learner(data, self.top, self.only, pages_only)
        self.charges = learner.charges.names
        return learner

    def indexed(self, data: Transactions, runner: Runner, pages_only: bool = False) -> Transactions:
        """Build `self.index`, and return the transactions with the notes that this adds to their summary."""
        if self.given is None:
            learner = self.learner(data, pages_only and not self._save)
            self._rules = learner.learn_all(runner)
            release_memory_above(runner.local.memory // 2)
            if self._save:
                self._save.check(data.origin.sources)
                self._save.deliver(as_result(self._rules), runner)
            data, self.index = learner.noted(data), RuleIndex.of(self._rules)
        else:
            self._rules = replace(self.given, sides=in_levels_of(data, self.given.sides))
            self.index = RuleIndex.of(self._rules).named_by(data).offering(self.only)
        self.codes = positions(data.item_ids, self.index.catalog.item_ids)
        unknown = int((self.codes < 0).sum())
        return data.noting(LeftOut(UNKNOWN, unknown)) if unknown else data

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        data = self.indexed(data, runner)
        data = replace(data, windows=None)  # a basket gets the rules of the window that its own period ends
        segments = self.index.segments
        if segments is not None and data.segment_ids is None:
            require_one_segment(segments, "Give the same --per, so that each basket gets those of its own segment.")
        items = positions(self.index.catalog.item_ids, data.item_ids)

        def finder_of(rules: Counts | None) -> OfferFinder:
            index, own = (self.index, slice(None)) if rules is None else self.index.part(rules)
            return OfferFinder(None, index, index.trie(), items[own], len(data.item_ids), self.top)

        self._finder = by_segment(segments, data, finder_of)
        return data

    def finder(self, scope: Scope) -> OfferFinder:
        return replace(self._finder(scope), segment=scope.segment)

    def hint(self, scope: Scope, runner: Runner) -> str:
        if self.given is None:
            return _NONE_TO_ADD if len(self._rules) else _NOTHING_LEARNT
        if len(self._rules) and (self.codes < 0).all():
            return "No item is in a rule. Items are matched by id: give the --item or --level that the rules had."
        return NO_OFFER


class OtherBaskets(Analysis):
    """The offers for one basket, or else for each item alone. The transactions only serve to learn or to name."""

    def __init__(self, recommender: Recommender, basket: Sequence[str] | None) -> None:
        self._recommender, self._basket = recommender, basket

    @property
    def asked(self) -> About:
        asking = {"each_item": True} if self._basket is None else {"basket": list(self._basket)}
        return About("offers", "rank", self._recommender.asked.options | asking)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        if self._basket is not None and len(data.segment_ids or ()) > 1:
            raise InputError("--basket is in no segment of --per. Leave --per out, and choose a segment with --where.")
        return self._recommender.indexed(data, runner, pages_only=self._basket is None)

    def result(self, data: Transactions, runner: Runner) -> Result:
        recommender, about = self._recommender, self.about(data, runner)
        hint = partial(recommender.hint, Scope.of(data), runner)
        if self._basket is None:
            items = recommender.codes[recommender.codes >= 0]
            return for_each_item(recommender.index, recommender.top, items, replace(about, find_hint=hint))
        basket = [*self._basket, *_levels_over(self._basket, data, recommender.codes >= 0)]
        offers = BasketRecommender(recommender.index).offers(basket, recommender.top)
        notes = tuple(f"Ignored in --basket: {counted(each.count, UNKNOWN)}." for each in offers.about.origin.left_out)
        all_unknown = len(recommender.index.rules) and not offers.known
        find_hint = offers.about.find_hint if len(offers) or all_unknown else hint
        return Result.of(offers.to_arrow(), replace(about, notes=notes, find_hint=find_hint))


def _levels_over(basket: Sequence[str], data: Transactions, in_rules: Flags) -> list[str]:
    """The ids of the items that stand over those of the basket, and that some rule has."""
    codes: list[int] = []
    for text in basket if data.items.depth > 1 else ():
        with suppress(InputError):  # an item that is not known is noted later
            codes += find_items("--basket", [text], data)
    above = np.setdiff1d(data.items.lineage[codes, 1:], [-1]) if codes else np.empty(0, np.int32)
    return data.item_ids.take(to_arrow(above[in_rules[above]])).to_pylist()


def for_each_item(index: RuleIndex, top: int, items: Codes | None = None, about: About | None = None) -> Result:
    """The offers for a basket of each of these items, or of each that the rules have. Each segment has its own."""
    about = about or About("offers", "rank", {"top": top, "each_item": True}, find_hint=lambda: NO_OFFER)
    offsets, lefts = index.antecedents
    offers = np.flatnonzero(np.diff(offsets)[index.rules] == 1)
    pages = lefts[offsets[index.rules[offers]]].astype(np.int64)
    fitting = (pages != index.offered[offers]) & (True if items is None else np.isin(pages, items, kind="table"))
    if index.segments is not None:
        pages += len(index.catalog.item_ids) * value_codes(index.segments)[index.rules[offers]].astype(np.int64)
    by_page = np.sort(pages[fitting] << 32 | offers[fitting])
    pages, offers = by_page >> 32, by_page.astype(np.int32)
    shown = first_offers(pages, index.offered[offers], len(index.catalog.item_ids), top)
    pages, offers = pages[shown], offers[shown]
    columns = index.columns(pages, offers)
    del columns["rule"]  # the pages are the same whether or not the other rules were learnt
    columns = {name: columns[name] for name in ("because", "because_names") if name in columns} | columns
    if index.segments is not None:
        columns["segment"] = index.segments.take(to_arrow(index.rules[offers]))
    return Result.of(pa.table(columns), replace(about, find_hint=None) if len(offers) else about)


def require_one_segment(segments: pa.Array, fix: str) -> None:
    """Refuse the rules of several segments, which have no common order."""
    if len(segments.unique()) > 1:
        raise InputError(f"These rules were mined with --per, in several segments. {fix}")


# ----------------------------------------------------------------------------------------------------------------------
# The offers for one basket, from rules that are indexed once.


class BasketRecommender:
    """Finds the offers for one basket at a time. Threads can share it."""

    def __init__(self, index: RuleIndex) -> None:
        if index.segments is not None:
            require_one_segment(index.segments, "For one basket, mine its segment alone, with --where.")
        self._index = index
        self._offerer = Offerer(self._index.trie(), self._index.offered)
        self.schema = decoded(self.batch([]).schema)
        catalog = self._index.catalog
        self._ids = catalog.item_ids.cast(pa.string()).to_pylist()
        labels: list[list[str]] = [self._ids, [] if catalog.names is None else catalog.names.to_pylist()]
        self._lookups = [(plain, _codes_by(map(plain, each))) for plain in (str, folded_label) for each in labels]

    def offers(self, basket: Sequence[str], top: int) -> "_Offers":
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
    """The offers for one basket. Rows are made only on demand, since a caller may want many of these a second."""

    explain, ordered, _block = None, True, None

    def __init__(self, source: BasketRecommender, offers: list[int], top: int, known: int, unknown: int) -> None:
        self._source, self._offers, self.known, self._counts = source, offers, known, (top, unknown)
        self.schema, self._rows = source.schema, len(offers)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._source.rows(self._offers)

    def _row(self, position: int) -> dict[str, Any]:
        return list(self)[position]

    def encoded_batches(self) -> list[pa.RecordBatch]:
        return [self._source.batch(self._offers)]

    @cached_property
    def about(self) -> About:  # type: ignore[override]
        known, (top, unknown) = self.known, self._counts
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

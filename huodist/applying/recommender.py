"""Each basket's offers as the rows of a result, for the run."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from huodist._kernels.apply.offers import Offerer
from huodist.applying.applier import Applier, Finder, Hits, ids_at
from huodist.applying.rule_index import RuleIndex
from huodist.applying.trie import Trie
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.given_patterns import by_segment, positions
from huodist.measures.given_rules import GivenRules
from huodist.model.about import About
from huodist.model.arrays import Codes
from huodist.model.origin import LeftOut
from huodist.runtime.runner import Runner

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

"""Rules, indexed by their antecedents, and the columns of their offers."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.apply.offers import useful_offers
from huodist._kernels.common import ragged
from huodist.applying.trie import Trie, owners_of, rarest_first
from huodist.database.transactions import Transactions
from huodist.measures.given_patterns import as_sets, positions
from huodist.measures.given_rules import GivenRules
from huodist.model.arrays import Codes, Counts, to_arrow
from huodist.model.columns import Catalog
from huodist.model.frozen import Frozen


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

"""`match`: the transactions or the customers that hold given patterns."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.analyses.matches import Matcher
from huodist._kernels.common import ragged
from huodist.analyses.applying import Applier, Finder, Hits, Trie, ids_at, rarest_first
from huodist.database.partition import OWN_SUMS, Loadable, Partition
from huodist.database.segments import Scope
from huodist.database.signs import Negative
from huodist.database.strata import CUSTOMERS, StrataGroup, load, strata_groups
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.evaluator import with_nulls
from huodist.measures.given import GivenPatterns, by_segment, match, positions
from huodist.model.about import About, LeftOut
from huodist.model.arrays import Codes, Counts, Flags, offsets_of, owners_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.numbers import Number
from huodist.model.options import check
from huodist.model.rows import Catalog
from huodist.runtime.runner import Runner
from huodist.search.request import as_given

# ----------------------------------------------------------------------------------------------------------------------
# All that a customer bought, as one transaction.


class Purchases(Frozen):
    """A `Loadable` with one transaction for each known customer of the group, in the order of their ids."""

    group: StrataGroup
    wanted: Flags  # by item code. The other items only count towards the total.

    def load(self) -> Partition:
        # Each piece is added to the sums so far. Floats are then added in the order of the transactions,
        # wherever the partitions were cut, and so give the same bits.
        merged: list[Partition] = []
        for piece in map(load, self.group.partitions()):
            assert piece.customers is not None
            columns = {name: piece.columns[name] for name in ("customer", *OWN_SUMS) if name in piece.columns}
            piece = replace(piece, ids=to_arrow(piece.customers), columns=columns)
            merged = [self._merged(Partition.join([*merged, piece]))]
        return merged[0]

    def _merged(self, partition: Partition) -> Partition:
        assert partition.customers is not None
        if (partition.customers < 0).any():
            partition = partition.take(np.flatnonzero(partition.customers >= 0))
        customers, owners = np.unique(np.asarray(partition.customers), return_inverse=True)
        listed = self.wanted[partition.items] | (partition.values < 0)  # so that the total's signs stay known
        # With levels, these columns have the sum of all the items, so the others need not join the unlisted part.
        own = {name: np.bincount(owners, partition.columns[name]) for name in OWN_SUMS if name in partition.columns}
        rest = replace(partition, values=partition.values * (~listed & (not own)), columns={}).totals()
        pairs = partition.per_entry(owners)[listed] << 32 | partition.items[listed]
        keys, places = np.unique(pairs, return_inverse=True)
        return Partition(
            offsets_of(np.bincount(keys >> 32, minlength=len(customers))),
            keys.astype(np.int32),
            np.bincount(places, partition.values[listed], len(keys)).astype(np.float64),
            to_arrow(customers),
            unlisted=np.bincount(owners, rest, len(customers)).astype(np.float64),
            columns={"customer": customers, **own},
        )


def purchases(data: Transactions, wanted: Flags, runner: Runner) -> list[Purchases]:
    return [Purchases(group, wanted) for group in strata_groups(data, CUSTOMERS, runner)]


def noting_strangers(data: Transactions, runner: Runner) -> Transactions:
    """Note in the summary how many transactions have no known customer."""
    if data.customer_ids is None:
        raise InputError("--by-customer needs to know who bought. Name that column with --customer.")
    count = data.total("customers", _strangers, runner)
    return data.noting(LeftOut("transactions with no known customer", count)) if count else data


def _strangers(partition: Partition) -> int:
    return int(np.count_nonzero(np.asarray(partition.customers) < 0))


# ----------------------------------------------------------------------------------------------------------------------
# The miner of `match`, whose rows are the transactions or customers that hold the given patterns.


class PatternIndex(Frozen, eq=False):
    offsets: Counts
    items: Codes
    rarest_first: Codes  # the same runs as `items`, each with its rarest items first
    missing: int  # the most items that a match lacks. If it is not 0, a match lacks at least one.
    trie: Trie

    @staticmethod
    def of(offsets: Counts, items: Codes, item_count: int, missing: int) -> "PatternIndex":
        """Build the index. A pattern that is given twice is matched once."""
        paths, every = rarest_first(offsets, items), np.arange(len(offsets) - 1)
        trie = Trie.of(offsets, paths, item_count, every, every)
        starts = trie.nodes[:, 1]
        if len(firsts := trie.values[starts[:-1][np.diff(starts) > 0]]) < len(every):
            return PatternIndex.of(*ragged.take(offsets, items, np.sort(firsts).astype(np.int64)), item_count, missing)
        # A basket that lacks at most N of a pattern's items has one of any N + 1, so only those are indexed.
        if missing:
            owners = owners_of(offsets)
            keys = np.flatnonzero(np.arange(len(items)) - offsets[owners] <= missing)
            trie = Trie.of(np.arange(len(keys) + 1), paths[keys], item_count, np.arange(len(keys)), owners[keys])
        return PatternIndex(offsets, items, paths, missing, trie)


class MatchFinder(Finder, eq=False):
    index: PatternIndex
    catalog: Catalog  # of the patterns' items
    codes: Codes  # by the data's item code: the catalog's, or -1
    unit: float | None  # what values are divided by, or None if their column is in doubt
    customer_ids: pa.Array | None  # if each transaction is all that a customer bought

    def search(self, partition: Partition) -> Callable[[int, int], tuple[Codes, Codes, int]]:
        return Matcher(self.index, partition, self.codes).find

    def columns(self, partition: Partition, hits: Hits) -> dict[str, pa.Array]:
        rows, patterns = hits
        occupancy, value, lacking = Matcher(self.index, partition, self.codes).measure(rows, patterns)
        columns = self.catalog.lists(*ragged.take(self.index.offsets, self.index.items, patterns.astype(np.int64)))
        if self.customer_ids is None or partition.customers is None:
            columns["transaction"] = ids_at(partition.ids, rows)
        else:
            columns["customer"] = ids_at(self.customer_ids, partition.customers[rows])
        if self.index.missing:
            columns |= self.catalog.lists(*lacking, "missing")
        if self.unit:
            columns |= {"occupancy": with_nulls(occupancy), "utility": to_arrow(value / self.unit)}
        return columns


class Matching(Applier):
    def __init__(
        self, patterns: GivenPatterns, missing: Number | None, by_customer: bool, negative: Negative | None
    ) -> None:
        self._missing = check("missing", missing) or 0
        self._patterns, self._negative = patterns, negative
        options = as_given({"missing": self._missing or None, "by_customer": by_customer, "negative": negative})
        super().__init__(About("matches", "customer" if by_customer else "transaction", options))

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        return super().identify(data, runner) | {"--patterns": self._patterns.digest}

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        data = replace(data, windows=None)  # a basket belongs to the window that its own period ends
        if not data.origin.unnamed_values:
            data = self._patterns.counted(data, self._negative, runner)
        if self.asked.by == "customer":
            data = noting_strangers(data, runner)
        matched = match(self._patterns, data)
        self._catalog, self._codes = matched.catalog, positions(data.item_ids, matched.catalog.item_ids)

        def index(rows: Counts | None) -> PatternIndex:
            runs = matched.offsets, matched.entries
            offsets, items = runs if rows is None else ragged.take(*runs, rows)
            return PatternIndex.of(offsets, items, len(matched.codes), self._missing)

        self._index = by_segment(self._patterns.segments, data, index)
        return data

    def finder(self, scope: Scope) -> MatchFinder:
        data = scope.data
        unit = None if data.origin.unnamed_values else data.unit
        customer_ids = data.customer_ids if self.asked.by == "customer" else None
        return MatchFinder(scope.segment, self._index(scope), self._catalog, self._codes, unit, customer_ids)

    def pieces(self, scope: Scope, runner: Runner) -> Sequence[Loadable]:
        if self.asked.by == "customer":
            return purchases(scope.data, self._codes >= 0, runner)
        return super().pieces(scope, runner)

    def hint(self, scope: Scope, runner: Runner) -> str:
        if not len(self._patterns):
            return "No patterns were given."
        if (self._codes < 0).all():
            return "The data has none of these items. They are matched by id: give the --item or --level that they had."
        if self._missing:
            return f"No {self.asked.by} has a part of a pattern and lacks so few of its items."
        return f"No {self.asked.by} holds a whole pattern. --missing 1 gives those that lack one item."

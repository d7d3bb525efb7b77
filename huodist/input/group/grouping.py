"""From blocks of lines to transactions, on the driver's threads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from huodist._kernels.group import grouping
from huodist._kernels.parse import decimals
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.input.lines.encoding import Lines
from huodist.input.parse.ids import unify
from huodist.input.parse.ranking import rank, split
from huodist.input.parse.rows import BLOCK_ROWS
from huodist.input.plan.layout import Layout
from huodist.model.arrays import Codes, Counts, Floats, offsets_of, to_arrow, to_numpy
from huodist.model.origin import LeftOut
from huodist.runtime.runner import Runner

RETURNS = "returns (items whose quantity sums to 0 or less)"


@dataclass(frozen=True)
class Keys:
    """The transactions that the runs of lines belong to."""

    runs: list[Codes]  # per block
    ids: pa.Array
    customers: Codes | None
    customer_ids: pa.Array | None
    segments: Codes | None
    segment_ids: pa.Array | None


def group(
    blocks: list[Lines], item_ids: pa.Array, item_codes: Sequence[Codes], layout: Layout, threads: Runner
) -> Transactions:
    """Sum the lines of each item in each transaction. `blocks` is emptied, to free them early."""
    keys = _identify(blocks, layout)
    blocks[:] = [replace(block, keys={}, row_numbers=None) for block in blocks]
    pa.default_memory_pool().release_unused()  # Arrow would keep it for itself, and NumPy needs it now
    lengths = np.zeros(len(keys.ids), np.int32)
    for block, runs in zip(blocks, keys.runs, strict=True):
        grouping.count_lines(block.starts, runs, lengths)
    entries = _Entries(blocks, lengths)
    _place(blocks, keys.runs, entries.offsets)
    waiting = dict(enumerate(zip(blocks, keys.runs, item_codes, strict=True)))
    blocks.clear()
    keys.runs.clear()
    threads.map("group", lambda number: entries.spread(*waiting.pop(number)), list(waiting))
    returns = entries.sum(threads)

    unlisted = entries.unlisted if entries.unlisted.any() else None
    rows = Partition(entries.offsets, entries.items, entries.values, keys.ids, unlisted, keys.customers, keys.segments)
    rows = rows if lengths.all() else rows.take(np.flatnonzero(lengths))
    transactions = Transactions((rows,), entries.places, item_ids, None, keys.customer_ids, keys.segment_ids)
    if returns.count:
        transactions = transactions.noting(returns if layout.factors else replace(returns, value=None))
    return transactions


def _place(blocks: Sequence[Lines], runs: Sequence[Codes], offsets: Counts) -> None:
    cursors = offsets[:-1].astype(np.int32)
    for block, transactions in zip(blocks, runs, strict=True):
        grouping.place_runs(block.starts, transactions, cursors)


def _identify(blocks: Sequence[Lines], layout: Layout) -> Keys:
    def ranked(name: str) -> tuple[pa.Array, Codes]:
        return unify([block.keys[name] for block in blocks], name)

    columns = [ranked(name) for name in layout.keys] or [unify(_row_numbers(blocks), "of row numbers")]
    segment = [ranked(layout.columns["per"])] if "per" in layout.columns else []
    (distinct, runs), *others = segment + columns
    parts = [to_arrow(np.arange(len(distinct), dtype=np.int32))] if others else []
    for ids, codes in others:  # each further column splits the transactions so far
        distinct, runs = rank(to_arrow(runs * np.int64(len(ids)) + codes))
        before, own = np.divmod(to_numpy(distinct), max(len(ids), 1))
        parts = [*(part.take(to_arrow(before)) for part in parts), to_arrow(own)]
    fields = [ids.take(part) for (ids, _), part in zip(columns, parts[len(segment) :], strict=False)] or [distinct]

    customers = customer_ids = None
    if "customer" in layout.columns:
        customer_ids, buyers = ranked(layout.columns["customer"])
        customers = np.full(len(distinct), -1, np.int32)
        np.maximum.at(customers, runs, buyers)
    return Keys(
        split(runs, [len(block.starts) - 1 for block in blocks]),
        fields[0] if len(fields) == 1 else pa.StructArray.from_arrays(fields, names=layout.keys),
        customers,
        customer_ids,
        to_numpy(parts[0]) if segment else None,
        segment[0][0] if segment else None,
    )


def _row_numbers(blocks: Sequence[Lines]) -> list[pa.Array]:
    """Rows that are transactions are numbered from 1, through all the sources."""
    firsts = offsets_of(np.array([block.rows_read for block in blocks], np.int64)) + 1
    return [to_arrow(block.row_numbers + first) for block, first in zip(blocks, firsts, strict=False)]


class _Entries:
    """The lines, laid out by transaction, and then summed in place."""

    def __init__(self, blocks: Sequence[Lines], lengths: Codes) -> None:
        self.lengths, self.offsets = lengths, offsets_of(lengths)
        self.longest = int(lengths.max(initial=0))
        self.places = self._places([(block.places, block.largest) for block in blocks])
        self.quantity_places: int | None = 0
        size = int(self.offsets[-1])
        self.items, self.values = np.empty(size, np.int32), np.empty(size)
        self.quantities = np.empty(size if any(block.has_returns for block in blocks) else 0)
        self.unlisted = np.zeros(len(lengths) if any(block.items.values.null_count for block in blocks) else 0)
        if len(self.quantities):
            self.quantity_places = self._places([decimals.survey(_quantities(block)) for block in blocks])

    def _places(self, surveys: Sequence[tuple[int, float]]) -> int | None:
        """The decimal places at which all amounts, and their sums, are exact whole numbers."""
        places = max((places for places, _ in surveys), default=0)
        units = max((largest for _, largest in surveys), default=0) * 10.0**places
        decimal = all(places >= 0 for places, _ in surveys) and (not places or units < decimals.MOST_UNITS)
        return places if decimal and units * self.longest < 2**53 else None

    def spread(self, block: Lines, places: Codes, item_codes: Codes) -> None:
        grouping.spread_items(block.starts, places, block.items.positions, item_codes, self.items)
        _spread(block.starts, places, block.values, self.places, self.values)
        if len(self.quantities):
            _spread(block.starts, places, _quantities(block), self.quantity_places, self.quantities)

    def sum(self, threads: Runner) -> LeftOut:
        """Sort and sum each transaction, close the gaps that this leaves, and count the returns."""
        cuts = np.searchsorted(self.offsets, np.arange(0, len(self.items), BLOCK_ROWS))
        ranges = list(pairwise(sorted({*cuts.tolist(), len(self.lengths)})))
        results = threads.map("group", self._sum_range, ranges)
        end = 0
        for (first, _), (stop, _) in zip(ranges, results, strict=True):
            start = int(self.offsets[first])
            if start != end:
                self.items[end : end + stop - start] = self.items[start:stop]
                self.values[end : end + stop - start] = self.values[start:stop]
            end += stop - start
        if end < len(self.items):
            self.offsets, self.items, self.values = (offsets_of(self.lengths), self.items[:end], self.values[:end])
        value = sum(returns["value"] for _, returns in results) / 10 ** (self.places or 0)
        return LeftOut(RETURNS, sum(returns["count"] for _, returns in results), value)

    def _sum_range(self, transactions: tuple[int, int]) -> tuple[int, dict]:
        exact = self.places is not None and self.quantity_places is not None
        longest = int(self.lengths[slice(*transactions)].max())
        summer = grouping.Summer(self.items, self.values, self.quantities, self.unlisted, exact, longest)
        summer.run(self.offsets, self.lengths, *transactions)
        return summer.end, summer.returns


def _quantities(block: Lines) -> Floats:
    return np.asarray(block.quantities, np.float64)


def _spread(starts: Codes, places: Codes, amounts: Floats, decimal_places: int | None, out: Floats) -> None:
    if decimal_places is None:
        grouping.spread_amounts(starts, places, decimals.tidied(amounts), 0, out)
    else:
        grouping.spread_amounts(starts, places, amounts, 10.0**decimal_places, out)

"""The partners of an item, or of two, which are the items that share a basket with them, for data of any size.

A row of a matrix belongs to a *left side*: two item codes, which are the same for one item alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from huodist._kernels.analyses.pairs import add_pairs, count_pairs, count_steps
from huodist.database.items import ItemTable
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner, Stop

# Gives each basket's weight. Weights are whole and positive, so their sums are the same in any order.
Weigh = Callable[[Partition], Counts]

PIECE_ENTRIES = 1 << 20  # the entries of one task that sums something by item
FEWER_PAIRS = "Lower --top, or use --focus or --level."

_PHASE = "pairs"
_BYTES_A_PAIR = 160  # 20 in each of a task's three matrices, and room for those that are on their way to the driver
_BYTES_A_KEPT_PAIR = 30  # 20 in a matrix, and 8 for the column that is being joined
_RANGES_A_CORE = 2
_PAIRS_A_RANGE = 1 << 21  # for data in memory, where a pass costs little, larger ranges save no time
_HUGE = 1000  # items in a basket, from which on it is cheaper to fetch the basket than its pairs
_BYTES_A_HUGE_ENTRY = 200  # 30 while they are fetched, and the rest leaves room for the pairs


class Pairs(Frozen, eq=False):
    """A sparse matrix. Row `r` has the pairs from `offsets[r]` to `offsets[r + 1]`, each with a partner in `items`."""

    offsets: Counts
    items: Codes
    supports: Counts  # how many baskets hold the pair
    weights: Counts  # the sum of those baskets' weights

    def keep(self, kept: Flags) -> "Pairs":
        at = np.flatnonzero(kept)
        return Pairs(np.searchsorted(at, self.offsets), self.items[at], self.supports[at], self.weights[at])

    def between(self, first: int, end: int) -> "Pairs":
        own = slice(self.offsets[first], self.offsets[end])
        return Pairs(self.offsets[first : end + 1] - own.start, self.items[own], self.supports[own], self.weights[own])

    @staticmethod
    def empty(rows: int) -> "Pairs":
        return Pairs(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int64))

    @staticmethod
    def join(blocks: list["Pairs"]) -> "Pairs":
        """The rows of one matrix after those of another. The list is emptied, so that no two copies are held."""
        lengths, *columns = zip(*((np.diff(b.offsets), b.items, b.supports, b.weights) for b in blocks), strict=True)
        blocks.clear()
        return Pairs(offsets_of(np.concatenate(lengths)), *(np.concatenate(columns.pop(0)) for _ in range(3)))


class Ranking(Frozen, eq=False):
    """Keeps the `most` pairs of a row that have the highest scores above 0. Of equal ones, the lower item wins.

    A pair's score is its weight × (1 − discount / its support) × the factor of its item.
    """

    most: int
    factors: Floats  # by item
    discount: float = 0  # the part of one basket that a pair loses


def each_alone(items: np.ndarray) -> Codes:
    """The left sides of these ascending items."""
    return np.column_stack([items, items]).astype(np.int32)


def best_partners(data: Transactions, lefts: Codes, weigh: Weigh, ranking: Ranking, runner: Runner) -> Pairs:
    """A row for each left side, best first. Items that conflict, by --hierarchy, --bulk or --across, are no partners.

    The rows are counted for one range at a time, so all the pairs are never in memory together. How the ranges are cut
    has no effect on the result.
    """
    item_count, steps = len(data.item_ids), _steps(data, lefts, runner)
    kept = int(np.minimum(steps, min(ranking.most, item_count)).sum())
    require_memory(kept * _BYTES_A_KEPT_PAIR, "The best pairs of all items", FEWER_PAIRS)
    if (partition := data.shared_partition) is not None:
        return _ranked(partition, data.items, lefts, steps, Pairs.empty(len(lefts)), weigh, ranking, runner)

    # A pair's rank is known only once the counts of all partitions are added. The huge baskets are added last.
    huge, others = _huge_apart(data, runner)
    blocks = []
    for own, pairs in _all_partners(others, lefts, weigh, steps - count_steps(huge, item_count, lefts), runner):
        own_steps = count_steps(huge, item_count, own)
        blocks.append(_ranked(huge, data.items, own, own_steps, pairs, weigh, ranking, runner))
    return Pairs.join(blocks)


def all_partners(data: Transactions, lefts: Codes, weigh: Weigh, runner: Runner) -> Iterator[tuple[Codes, Pairs]]:
    """As many of the left sides at a time as memory has room for, with their whole rows, which are in no order."""
    return _all_partners(data, lefts, weigh, _steps(data, lefts, runner), runner)


def added(item_count: int, ranking: Ranking | None, left: Pairs, right: Pairs) -> Pairs:
    return Pairs(*add_pairs(left, right, item_count, ranking))


def sum_by_item(data: Transactions, weigh: Weigh, runner: Runner) -> Counts:
    """By item: the weight of the baskets that hold it."""
    return data.in_pieces(PIECE_ENTRIES).total(_PHASE, partial(_sum_by_item, weigh, len(data.item_ids)), runner)


def _ranked(
    partition: Partition,
    items: ItemTable,
    lefts: Codes,
    steps: Counts,
    earlier: Pairs,
    weigh: Weigh,
    ranking: Ranking,
    runner: Runner,
) -> Pairs:
    """The best of the partition's pairs plus the earlier ones. Each thread ranks a row as soon as it has counted it."""
    ranges = _ranges(steps + np.diff(earlier.offsets), _RANGES_A_CORE * runner.local.cores)
    counting = partial(count_pairs, partition, weigh(partition), len(items), items.extents)
    counted = dict[tuple[int, int], Pairs]()

    def count(_: None, rows: tuple[int, int], stop: Stop) -> Pairs:
        own = slice(*rows)
        return Pairs(*counting(lefts[own], steps[own], earlier.between(*rows), ranking, stop))

    runner.local.run(_PHASE, count, None, ranges, counted.__setitem__)
    return Pairs.join([counted.pop(rows) for rows in ranges])


def _huge_apart(data: Transactions, runner: Runner) -> tuple[Partition, Transactions]:
    """The huge baskets in memory, or none if they don't fit, and the other transactions."""
    if not 0 < data.total(_PHASE, _huge_entries, runner) * _BYTES_A_HUGE_ENTRY <= runner.local.memory:
        return Partition(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), pa.nulls(0)), data
    huge = Partition.join(list(data.each(_PHASE, partial(_of_size, True), runner)))
    return huge, replace(data, partitions=tuple(part.through(partial(_of_size, False)) for part in data.partitions))


def _huge_entries(partition: Partition) -> int:
    return int(partition.lengths.sum(where=partition.lengths >= _HUGE))


def _of_size(huge: bool, partition: Partition) -> Partition:
    chosen = (partition.lengths >= _HUGE) == huge
    return partition if chosen.all() else partition.take(np.flatnonzero(chosen))


def _all_partners(
    data: Transactions, lefts: Codes, weigh: Weigh, steps: Counts, runner: Runner
) -> Iterator[tuple[Codes, Pairs]]:
    item_count, workers = len(data.item_ids), data.runner_for(runner)
    longest, room = np.minimum(steps, item_count), min(workers.memory // workers.threads, runner.local.memory)
    most = room // _BYTES_A_PAIR
    if data.shared_partition is not None:  # the data takes some of the room
        most = min(most // 2, max(_PAIRS_A_RANGE, data.entries))
    for first, end in _ranges(longest, 1 + int(longest.sum()) // max(most, 1)):
        counting = partial(_count, weigh, item_count, data.items.extents, lefts[first:end])
        yield lefts[first:end], data.total(_PHASE, counting, runner, partial(added, item_count, None))


def _steps(data: Transactions, lefts: Codes, runner: Runner) -> Counts:
    """By left side: how many steps it takes to count its row, which has at most as many pairs."""
    counting = partial(count_steps, item_count=len(data.item_ids), lefts=lefts)
    return data.in_pieces(PIECE_ENTRIES).total(_PHASE, counting, runner)


def _ranges(costs: Counts, count: int) -> list[tuple[int, int]]:
    """Cut the rows into at most `count` ranges of about equal cost. There is at least one."""
    cuts = np.searchsorted(np.cumsum(costs), np.arange(1, count) * (costs.sum() / count)).tolist()
    return list(pairwise(sorted({0, *cuts, len(costs)}))) or [(0, 0)]


def _sum_by_item(weigh: Weigh, item_count: int, partition: Partition) -> Counts:
    """The floats of `bincount` are exact, since a partition's sums stay below 2^53."""
    return np.bincount(partition.items, partition.per_entry(weigh(partition)), item_count).astype(np.int64)


def _count(weigh: Weigh, item_count: int, extents: Codes | None, lefts: Codes, partition: Partition) -> Pairs:
    steps, none = count_steps(partition, item_count, lefts), Pairs.empty(len(lefts))
    return Pairs(*count_pairs(partition, weigh(partition), item_count, extents, lefts, steps, none, None, bytearray(1)))

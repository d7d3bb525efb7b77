"""The best partners of every item, among those that share a basket with it, for data of any size."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from huodist._kernels.analyses.pairs import add_pairs, count_pairs
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner, Stop

# Gives each basket's weight. Weights are whole and positive, so their sums are the same in any order.
Weigh = Callable[[Partition], Counts]

PIECE_ENTRIES = 1 << 20  # the entries of one task that sums something by item

_PHASE = "pairs"
_BYTES_A_PAIR = 160  # 20 in each of a task's three matrices, and room for those that are on their way to the driver
_BYTES_A_KEPT_PAIR = 30  # 20 in a matrix, and 8 for the column that is being joined
_BYTES_A_RULE = 130  # with its measures and its place in the index
_RANGES_A_CORE = 2


class Pairs(Frozen, eq=False):
    """A sparse matrix. Row `r` has the pairs from `offsets[r]` to `offsets[r + 1]`, each with a partner in `items`."""

    offsets: Counts
    items: Codes
    supports: Counts  # how many baskets hold the pair
    weights: Counts  # the sum of those baskets' weights

    def keep(self, kept: Flags) -> "Pairs":
        at = np.flatnonzero(kept)
        return Pairs(np.searchsorted(at, self.offsets), self.items[at], self.supports[at], self.weights[at])

    @staticmethod
    def join(blocks: list["Pairs"]) -> "Pairs":
        """The rows of one matrix after those of another. The list is emptied, so that no two copies are held."""
        lengths, *columns = zip(*((np.diff(b.offsets), b.items, b.supports, b.weights) for b in blocks), strict=True)
        blocks.clear()
        return Pairs(offsets_of(np.concatenate(lengths)), *(np.concatenate(columns.pop(0)) for _ in range(3)))


class Ranking(Frozen, eq=False):
    """Keeps the `most` pairs of a row that have the highest scores above 0. Of equal ones, the lower item wins."""

    most: int
    factors: Floats  # by item
    discount: float = 0  # the part of one basket that a pair loses

    def scores(self, pairs: Pairs) -> Floats:
        """Each pair's score, by the same formula as in the kernel."""
        return pairs.weights * (1 - self.discount / pairs.supports) * self.factors[pairs.items]


def best_partners(data: Transactions, weigh: Weigh, ranking: Ranking, runner: Runner, rules_each: int = 0) -> Pairs:
    """A row for each item, best first. Items that conflict, by --hierarchy, --bulk or --across, are no partners.

    The rows are counted for one range of items at a time, so all the pairs are never in memory together. How the
    ranges are cut has no effect on the result. There must be room for `rules_each` rules of each item afterwards.
    """
    item_count, extents = len(data.item_ids), data.items.extents
    steps = sum_by_item(data, _lengths, runner)  # by item: the work of counting its row
    kept = int(np.minimum(steps, min(ranking.most, item_count)).sum())
    size = max(kept * _BYTES_A_KEPT_PAIR, int(np.minimum(steps, rules_each).sum()) * _BYTES_A_RULE)
    require_memory(size, "The best pairs of all items", "Lower --top, or use --focus or --level.")
    if (partition := data.shared_partition) is not None:
        return _in_memory(partition, weigh(partition), extents, ranking, steps, runner.local)
    # A pair's rank is known only once the counts of all partitions are added, so a range's pairs have to fit whole.
    workers, longest = data.runner_for(runner), np.minimum(steps, item_count)
    room = min(workers.memory // workers.threads, runner.local.memory) // _BYTES_A_PAIR
    blocks = []
    for items in _ranges(longest, 1 + int(longest.sum()) // max(room, 1)):
        counting = partial(_count, weigh, item_count, extents, items)
        pairs = data.total(_PHASE, counting, runner, partial(_add, item_count, None))
        nothing = Pairs(np.zeros_like(pairs.offsets), pairs.items[:0], pairs.supports[:0], pairs.weights[:0])
        blocks.append(_add(item_count, ranking, pairs, nothing))
    return Pairs.join(blocks)


def sum_by_item(data: Transactions, weigh: Weigh, runner: Runner) -> Counts:
    """By item: the weight of the baskets that hold it."""
    return data.in_pieces(PIECE_ENTRIES).total(_PHASE, partial(_sum_by_item, weigh, len(data.item_ids)), runner)


def _in_memory(
    partition: Partition, weights: Counts, extents: Codes | None, ranking: Ranking, steps: Counts, threads: Runner
) -> Pairs:
    """Each thread takes a range, and ranks each row as soon as it has counted it."""
    ranges, blocks = _ranges(steps, _RANGES_A_CORE * threads.cores), dict[tuple[int, int], Pairs]()

    def count(_: None, items: tuple[int, int], stop: Stop) -> Pairs:
        return Pairs(*count_pairs(partition, weights, len(steps), extents, *items, ranking, stop))

    def collect(items: tuple[int, int], pairs: Pairs) -> list[tuple[int, int]]:
        blocks[items] = pairs
        return []

    threads.unfold(_PHASE, count, None, ranges, collect)
    return Pairs.join([blocks.pop(items) for items in ranges])


def _ranges(costs: Counts, count: int) -> list[tuple[int, int]]:
    """Cut the items into at most `count` ranges of about equal cost. There is at least one."""
    cuts = np.searchsorted(np.cumsum(costs), np.arange(1, count) * (costs.sum() / count)).tolist()
    return list(pairwise(sorted({0, *cuts, len(costs)}))) or [(0, 0)]


def _lengths(partition: Partition) -> Counts:
    return partition.lengths


def _sum_by_item(weigh: Weigh, item_count: int, partition: Partition) -> Counts:
    """The floats of `bincount` are exact, since a partition's sums stay below 2^53."""
    return np.bincount(partition.items, partition.per_entry(weigh(partition)), item_count).astype(np.int64)


def _count(weigh: Weigh, item_count: int, extents: Codes | None, items: tuple[int, int], partition: Partition) -> Pairs:
    return Pairs(*count_pairs(partition, weigh(partition), item_count, extents, *items, None, bytearray(1)))


def _add(item_count: int, ranking: Ranking | None, left: Pairs, right: Pairs) -> Pairs:
    return Pairs(*add_pairs(left, right, item_count, ranking))

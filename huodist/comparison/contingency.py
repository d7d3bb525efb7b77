"""The passes that measure patterns and items in all segments at once."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from huodist._kernels.common import ragged
from huodist._kernels.database.summing import count_items
from huodist._kernels.measure.measures import SUMS
from huodist.database.holders import Holders
from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.measures.given_patterns import Matched
from huodist.measures.scanner import Scanner
from huodist.measures.tree import Tree
from huodist.model.arrays import Codes, Counts
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads

_PHASE = "measure"
_ENTRIES = 2_000_000  # in a partition, whose items then stay in the processor's cache
_MOST_BYTES = 1 << 29  # for the cells of one pass
_PART_OF_MEMORY = 12  # the cells are copied a few times, on their way from a worker and into a test


class Contingency:
    """Its tables have a row for each pattern, and a column for each segment without its window."""

    def __init__(self, data: Transactions, runner: Runner) -> None:
        self._scale = Scope.of(data).scale
        data = data.in_pieces(_ENTRIES)
        self._data, self._runner, self._scanner = data, runner, Scanner(Scope.of(data))
        self._width = len(data.segment_ids or ())

    @property
    def item_totals(self) -> Counts:
        return self._scanner.supports(self._runner)

    def batches(self, count: int, cell_bytes: int) -> Iterator[Counts]:
        """So many patterns, in runs whose tables fit in memory. There is at least one."""
        room = min(self._runner.memory // self._runner.threads, self._runner.local.memory) // _PART_OF_MEMORY
        step = max(min(room, _MOST_BYTES) // (self._width * cell_bytes + 100), 1)
        return (np.arange(start, min(start + step, count)) for start in range(0, max(count, 1), step))

    def supports(self, patterns: Matched) -> np.ndarray:
        return self._table(patterns, None)

    def sums(self, patterns: Matched) -> np.ndarray:
        """As `kernels/measure/table.pxd` says."""
        return self._table(patterns, self._scale)

    def of_items(self, codes: Codes) -> Counts:
        table = np.zeros((len(codes), self._width), np.int64)
        count = partial(_items_in, codes, len(self._data.item_ids))
        for span, part in self._data.each(_PHASE, count, self._runner) if len(codes) else ():
            table[:, span.start : span.stop] += part
        return table

    def _table(self, patterns: Matched, scale: float | None) -> np.ndarray:
        """A pattern with an item that the data lacks has only zeros."""
        codes = patterns.codes[patterns.entries]
        table = np.zeros((len(patterns.offsets) - 1, self._width), SUMS if scale else np.uint32)
        if not len(table) or not len(known := np.flatnonzero(np.minimum.reduceat(codes, patterns.offsets[:-1]) >= 0)):
            return table
        offsets, codes = ragged.take(patterns.offsets, codes, known)
        tree = Tree(offsets, self._scanner.labels(offsets, codes, self._runner), np.arange(len(known)), 0)
        rows = known if len(known) < len(table) else slice(None)
        for span, part in self._parts(tree, scale):
            if len(self._data.partitions) == 1 and part.shape == table.shape:
                return part
            whole_numbers(table)[rows, span.start : span.stop] += whole_numbers(part)
        return table

    def _parts(self, tree: Tree, scale: float | None) -> Iterator[tuple[range, np.ndarray]]:
        """A lone partition in memory is shared by the threads. Partitions ascend by segment, so each has few."""
        data = self._data
        if data.shared_partition is not None:
            return iter([(data.partitions[0].segment_range, tree.by_segment(scale, self._holders, self._runner.local))])
        return data.each(_PHASE, partial(_table_in, tree, scale, self._scanner.items(self._runner)), self._runner)

    @cached_property
    def _holders(self) -> Holders:
        return Holders(self._data.whole(), self._scanner.items(self._runner))


def whole_numbers(table: np.ndarray) -> np.ndarray:
    """A view that can be added up: of sums, it has their fields as a third axis."""
    return table.view(np.int64).reshape(*table.shape, SUMS.itemsize // 8) if table.dtype == SUMS else table


def _table_in(tree: Tree, scale: float | None, items: Counts, partition: Partition) -> tuple[range, np.ndarray]:
    with watching(Watcher()):
        return partition.segment_range, tree.by_segment(scale, Holders(partition, items), Threads(1))


def _items_in(codes: Codes, count: int, partition: Partition) -> tuple[range, Counts]:
    span = partition.segment_range
    table = np.zeros((len(codes), len(span)), np.int64)
    for column in range(len(span)):
        table[:, column] = count_items(partition.in_segments(span[column : column + 1]).items, count)[codes]
    return span, table

"""What `match` and `recommend` share: an index of sets of items, and rows that each come from one transaction."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from huodist.database.partition import AnyPartition, Loadable, Partition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.model.about import About
from huodist.model.arrays import Codes, Counts, offsets_of, owners_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.options import flag_of
from huodist.model.spelling import flat_ids
from huodist.pipeline.miner import BATCH_ROWS, Emit, Miner, ScopeRows, TaskSet
from huodist.runtime.runner import Runner, Stop
from huodist.search.lists import Sizes

# ----------------------------------------------------------------------------------------------------------------------
# An index of sets of items, which finds those that a basket holds without looking at the others.


class Trie(Frozen, eq=False):
    """Each set is a path from a root, and has its values at the path's end. Node `i` is the root for item `i`.

    A node's children are neighbours. `kernels/analyses/trie.pxd` walks it.
    """

    roots: int
    items: Codes  # by node
    nodes: Codes  # by node, and one more: its first child, and the place of its first value
    values: Codes  # ascending in each node
    lowest: Codes  # by node: the lowest value that it or a node below it has

    @staticmethod
    def of(offsets: Counts, items: Codes, roots: int, owners: Counts, values: np.ndarray) -> "Trie":
        """The sets are runs of `items`, none of them empty. `owners` has the set of each of the ascending `values`."""
        ends, lengths = items[offsets[:-1]].astype(np.int64), np.diff(offsets)
        levels, count = [np.empty(0, np.int64)], roots
        longer = np.flatnonzero(lengths > 1)
        while len(longer):
            steps = ends[longer] << 32 | items[offsets[longer] + len(levels)]
            level, places = np.unique(steps, return_inverse=True)
            ends[longer], count = count + places, count + len(level)
            levels.append(level)
            longer = longer[lengths[longer] > len(levels)]
        steps, homes = np.concatenate(levels), ends[owners]
        first_children = roots + offsets_of(np.bincount(steps >> 32, minlength=count))
        nodes = np.column_stack([first_children, offsets_of(np.bincount(homes, minlength=count))])
        lowest = np.full(count, np.iinfo(np.int32).max, np.int32)
        np.minimum.at(lowest, homes, values.astype(np.int32))
        for level in reversed(levels):
            np.minimum.at(lowest, level >> 32, lowest[count - len(level) : count].copy())
            count -= len(level)
        return Trie(
            roots,
            np.concatenate([np.arange(roots), steps]).astype(np.int32),
            nodes.astype(np.int32),
            values[np.argsort(homes, kind="stable")].astype(np.int32),
            lowest,
        )


def rarest_first(offsets: Counts, items: Codes) -> Codes:
    """Sort the items of each run by how few runs have them, so that most baskets fail a path early."""
    by_rank = np.argsort(np.bincount(items), kind="stable").astype(np.int32)
    keys = owners_of(offsets) << 32 | np.argsort(by_rank)[items]
    return by_rank[np.sort(keys).astype(np.int32)]


# ----------------------------------------------------------------------------------------------------------------------
# Miners whose rows each come from one transaction. There can be very many such rows.

Hits = tuple[Codes, Codes]  # for each row, its transaction in a piece and its offer or pattern

NO_HITS: Hits = np.empty(0, np.int32), np.empty(0, np.int32)

_PIECE_ENTRIES = 1 << 18
_BYTES_A_HIT = 8
_MOST_KEPT = 1 / 8  # of the driver's memory, for the hits that it keeps between counting and writing them


class Finder(Frozen, ABC, eq=False):
    """Finds the rows for the transactions of one scope. It is sent to the workers."""

    segment: pa.Scalar | None

    @abstractmethod
    def search(self, partition: Partition) -> Callable[[int, int], tuple[Codes, Codes, int]]:
        """Return a function `search(first, enough)`, which finds hits from transaction `first` on until it has enough.

        That function returns the two arrays of the hits, and the transaction to go on from.
        """

    @abstractmethod
    def columns(self, partition: Partition, hits: Hits) -> dict[str, pa.Array]: ...

    def hits(self, partition: Partition) -> Iterator[Hits]:
        search, first = self.search(partition), 0
        while first < len(partition):
            rows, found, first = search(first, BATCH_ROWS)
            if len(rows):
                yield rows, found

    def batch(self, partition: Partition, hits: Hits) -> pa.RecordBatch:
        segments = {} if self.segment is None else {"segment": pa.repeat(self.segment, len(hits[0]))}
        return pa.record_batch(self.columns(partition, hits) | segments)


class Applier(Miner):
    """A miner whose rows are in the order of the transactions, and are never all in memory."""

    def __init__(self, asked: About) -> None:
        self._asked = asked

    @property
    def asked(self) -> About:
        return self._asked

    @property
    def max_rows(self) -> int:
        """The rows take no memory, so they need no limit."""
        return sys.maxsize

    @abstractmethod
    def finder(self, scope: Scope) -> Finder: ...

    def pieces(self, scope: Scope, runner: Runner) -> Sequence[Loadable]:
        return pieces_of(scope.data)

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        layout = [len(part) for part in data.partitions]  # a task is a piece of one of these
        options = {flag_of(name): str(value) for name, value in self.asked.options.items()}
        return options | {
            "the input": data.digest,
            "the ids of the transactions or customers": data.digest_with_ids(runner),
            "--memory": f"{len(layout)} {hash(tuple(layout))}",
        }

    def schema(self, scope: Scope) -> pa.Schema:
        return self.finder(scope).batch(scope.data.partitions[0].load().between(0, 0), NO_HITS).schema

    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        counting = partial(_found, self.finder(scope), 0)
        return sum(
            n for n, _ in scope.data.runner_for(runner).map(self.asked.kind, counting, self.pieces(scope, runner))
        )

    def find(self, scope: Scope, limit: int, runner: Runner) -> ScopeRows:
        """The hits are kept if they are few enough, and else are found again as the rows are asked for."""
        finder, pieces = self.finder(scope), self.pieces(scope, runner)
        share = len(scope.data) / max(len(scope.database), 1) / max(len(pieces), 1)
        finding = partial(_found, finder, int(runner.local.memory * _MOST_KEPT * share) // _BYTES_A_HIT)
        found = scope.data.runner_for(runner).map(self.asked.kind, finding, pieces)

        def batches(data: Transactions) -> Iterator[pa.RecordBatch]:  # `data` keeps its scratch from being removed
            for piece, (count, kept) in zip(pieces, found, strict=True):
                if count:
                    partition = piece.load()
                    yield from (finder.batch(partition, hits) for hits in kept or finder.hits(partition))

        held = _BYTES_A_HIT * sum(count for count, kept in found if kept)
        return ScopeRows(sum(count for count, _ in found), partial(batches, scope.data), None, held)

    def streams(self, data: Transactions) -> bool:
        return True

    def tasks(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[TaskSet]:
        pieces = self.pieces(scope, runner)
        yield TaskSet(
            self.asked.kind,
            lambda cores: list(map(str, range(len(pieces)))),
            lambda: partial(_run_task, self.finder(scope), pieces),
            runner=scope.data.runner_with_access(runner),
        )


def pieces_of(data: Transactions) -> Sequence[AnyPartition]:
    """The transactions in pieces, one for each task."""
    return data.in_pieces(_PIECE_ENTRIES).partitions


def ids_at(ids: pa.Array, rows: Codes) -> pa.Array:
    return flat_ids(ids.take(to_arrow(rows)))


def _found(finder: Finder, most_kept: int, piece: Loadable) -> tuple[int, list[Hits]]:
    count, kept = 0, []
    for hits in finder.hits(piece.load()):
        count += len(hits[0])
        kept.append(hits)
        if count > most_kept:
            kept.clear()
    return count, kept


def _run_task(finder: Finder, pieces: Sequence[Loadable], task: str, emit: Emit, stop: Stop) -> tuple[int, list[str]]:
    partition, count = pieces[int(task)].load(), 0
    for hits in finder.hits(partition):
        if stop[0]:
            break
        emit(finder.batch(partition, hits))
        count += len(hits[0])
    return count, []

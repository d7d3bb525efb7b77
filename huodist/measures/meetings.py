"""How often the two sides of a split would meet if items were dealt out anew within each stratum, such as a day.

With `n` a stratum's counts of baskets, `nA × nB - nAB` pairs of two different baskets have A in the first and B in
the second. The stratum's weight turns those into meetings within one basket: it is the pairs of lines that share a
basket, over the pairs that don't. Strata with one basket, and the baskets with no known stratum, make one pool.

A customer often has one large basket and a few small ones. That weight is then huge, and the sum swings more than
Poisson's tail allows for. So for customers all `nA × nB` pairs count, and the weight is over all the pairs of lines.
It is the more cautious way, since a real bundle then adds to its own expectation.

Each stratum's term is a whole number of `_UNIT`, so the sums are the same however the transactions are divided.
"""

from dataclasses import replace
from functools import reduce
from math import ceil
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from huodist.database.holders import Holders
from huodist.database.partition import Partition
from huodist.database.strata import CUSTOMERS, Strata, StrataGroup, load, stratum_keys
from huodist.database.transactions import Transactions
from huodist.measures.scanner import Scanner, Tree
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, fold
from huodist.runtime.threads import Threads

_UNIT = 2.0**-28
_BYTES_A_TALLY = 8
_LEAST_WORK = 2_000_000  # the number of tallies that makes another thread worth starting


class Splits(Frozen, eq=False):
    """Patterns, each split in two in several ways.

    A side or a whole pattern is given as the number of a set of labels.
    """

    offsets: Counts  # of the sets
    labels: Codes
    starts: Counts  # by pattern: where its splits begin, and the end of the last
    lefts: Codes  # by split, as are the next three
    rights: Codes
    members: Counts
    wholes: Codes | None  # not needed when the strata are customers
    supports: Counts  # by set

    def of_rows(self, patterns: Flags) -> Flags:
        """Repeat each pattern's flag for each of its splits."""
        return np.repeat(patterns, np.diff(self.starts))

    def only(self, patterns: Flags) -> "Splits":
        own = self.of_rows(patterns)
        by_split = {name: getattr(self, name)[own] for name in ("lefts", "rights", "members")}
        wholes = None if self.wholes is None else self.wholes[own]
        return replace(self, starts=offsets_of(np.diff(self.starts)[patterns]), wholes=wholes, **by_split)


def meetings_in_all(scanner: Scanner, splits: Splits, strata: Strata, runner: Runner) -> Floats:
    """The expected meetings of each split, if all the baskets of its member were one stratum."""
    counts = splits.supports
    pairs = counts[splits.lefts] * counts[splits.rights] - (0 if strata == CUSTOMERS else counts[splits.wholes])
    return _weights(strata, scanner.classes(runner).lines)[splits.members] * pairs


def meetings(scanner: Scanner, splits: Splits, strata: Strata, room: int, runner: Runner) -> Floats:
    """The expected meetings of each split, summed over the strata. A task takes about `room` bytes at most."""
    swapped = splits.supports[splits.lefts] > splits.supports[splits.rights]
    rarer, commoner = np.where(swapped, splits.rights, splits.lefts), np.where(swapped, splits.lefts, splits.rights)
    data, order = scanner.scope.data, np.argsort(commoner)
    wholes = np.empty(0, np.int32) if strata == CUSTOMERS or splits.wholes is None else splits.wholes[order]
    used = np.flatnonzero(np.bincount(np.concatenate([rarer, commoner, wholes])))
    counting = _Counting(
        Tree(splits.offsets, splits.labels, used, 0),
        scanner.items(runner),
        strata,
        (rarer[order], commoner[order], wholes),
        splits.members[order],
        splits.supports[used] / max(len(data), 1),
        room,
    )
    if (rows := data.shared_partition) is not None:
        if strata not in (known := _in_memory.setdefault(data, {})):
            known[strata] = _Numbered.of(strata, stratum_keys(strata, rows), rows.sizes, scanner.scope.members.sizes)
        found = counting.of_rows(scanner.holders, known[strata], runner.local)
    else:
        groups = scanner.groups(strata, runner)
        found = fold(data.runner_for(runner), "measure", counting.of_group, groups, _Counted.plus)
    by_split = np.empty(len(order))
    by_split[order] = counting.closed(found).meetings * _UNIT
    return by_split


def _weights(strata: Strata, lines: Counts) -> Floats:
    """The weight of each stratum, from the sum of its baskets' sizes and the sum of their squares."""
    total, squares = lines.T.astype(np.float64)
    pairs = total * total - (total if strata == CUSTOMERS else squares)
    return np.divide(squares - total, pairs, out=np.zeros(len(lines)), where=pairs > 0)


def _lines_by(owners: np.ndarray, sizes: Counts, count: int) -> Counts:
    """For each owner, the sum of its baskets' sizes and the sum of their squares."""
    return np.column_stack([np.bincount(owners, each, count) for each in (sizes, sizes * sizes)]).astype(np.int64)


class _Numbered(Frozen, eq=False):
    """The strata of a partition, numbered from 1. Stratum 0 is the pool."""

    numbers: Codes  # by transaction
    weights: Floats  # by stratum, in units. That of the pool is 0.
    lines: Counts  # by member: the sum of the sizes of its pool's baskets, and the sum of their squares

    @staticmethod
    def of(strata: Strata, keys: Counts, sizes: Counts, baskets: Counts) -> "_Numbered":
        """Number the strata. The members lie one after another, with `baskets` baskets each, and share no stratum."""
        members, known = np.repeat(np.arange(len(baskets)), baskets), keys >= 0
        distinct, owners = np.unique(keys, return_inverse=True)
        if len(baskets) > 1:
            distinct, owners = np.unique(owners * len(baskets) + members, return_inverse=True)
        lines = _lines_by(owners, sizes * known, len(distinct))
        apart = lines[:, 0].astype(np.float64) ** 2 > lines[:, 1]  # whether two of its baskets have items
        numbers = (np.cumsum(apart) * apart).astype(np.int32)[owners]
        weights = np.append(0, _weights(strata, lines[apart]) / _UNIT)
        return _Numbered(numbers, weights, _lines_by(members, sizes * (numbers == 0), len(baskets)))


_in_memory: WeakKeyDictionary[Transactions, dict[Strata, _Numbered]] = WeakKeyDictionary()


class _Counted(NamedTuple):
    """What some transactions add. The pool's term can be worked out only when all its transactions are counted."""

    meetings: Counts  # by split, in the strata that are whole
    pooled: Counts  # by set: the baskets of the pool that hold it
    lines: Counts  # as in `_Numbered`

    def plus(self, other: "_Counted") -> "_Counted":
        return _Counted(*map(np.add, self, other))


class _Counting(Frozen, eq=False):
    """What the tasks of one pass share."""

    tree: Tree
    items: Counts  # by label
    strata: Strata
    sets: tuple[Codes, Codes, Codes]  # by split: its rarer side, its commoner side and, unless it is empty, its whole
    members: Counts  # by split
    rates: Floats  # for each set of the tree: the part of the transactions that hold it
    room: int

    def of_rows(self, holders: Holders, numbered: _Numbered, threads: Runner) -> _Counted:
        """Count one partition.

        If the tallies would not fit, or threads can share the work, it is cut into whole strata.
        """
        rows, numbers = holders.partition, numbered.numbers
        tallies = np.minimum(self.rates * len(rows), len(numbered.weights)).sum()
        count = max(ceil(tallies * _BYTES_A_TALLY / self.room), min(threads.cores, ceil(tallies / _LEAST_WORK)))
        count = max(min(count, len(numbered.weights) - 1), 1)

        def of_slice(number: int) -> _Counted:
            own, codes = holders, numbers
            if count > 1:
                chosen = np.flatnonzero(np.where(numbers > 0, numbers, np.arange(len(rows))) % count == number)
                own, codes = Holders(rows.take(chosen), self.items), numbers[chosen]
            with watching(Watcher()):
                counter, pooled = self.tree.by_stratum(codes, numbered.weights, own)
            return _Counted(counter.meetings(*self.sets), pooled, 0 * numbered.lines)

        return fold(threads, "measure", of_slice, range(count), _Counted.plus)._replace(lines=numbered.lines)

    def of_group(self, group: StrataGroup) -> _Counted:
        """Count one group. The pieces of a single large stratum are counted as a pool, which is then closed."""

        def of_piece(rows: Partition) -> _Counted:
            keys = np.full(len(rows), -1) if group.single else stratum_keys(self.strata, rows)
            numbered = _Numbered.of(self.strata, keys, rows.sizes, np.array([len(rows)]))
            return self.of_rows(Holders(rows, self.items), numbered, Threads(1))

        with watching(Watcher()):
            found = reduce(_Counted.plus, map(of_piece, map(load, group.partitions())))
        total, squares = found.lines[0].tolist()
        return self.closed(found) if group.single and total * total > squares else found

    def closed(self, counted: _Counted) -> _Counted:
        """Add the pool's term as that of a whole stratum. The term is cut to a whole number as the kernel does it."""
        weights, (rarer, commoner, wholes) = (_weights(self.strata, counted.lines) / _UNIT)[self.members], self.sets
        term = (weights * (counted.pooled[rarer] * counted.pooled[commoner])).astype(np.int64)
        if len(wholes):
            term -= (weights * counted.pooled[wholes]).astype(np.int64)
        return _Counted(counted.meetings + term, 0 * counted.pooled, 0 * counted.lines)

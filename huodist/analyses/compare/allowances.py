"""What the test of a change allows for: the mix of baskets, and that days and customers differ among themselves.

The *mix* of a segment is its number of baskets of each size, or with each value of --within. It gives the supports
that a pattern would have if only the mix changed, and a change has to stand out from those too.

Baskets of one day or of one customer are alike, so they are less evidence than as many unrelated ones. The *design
effect* says how many times less, and the logarithm of the p-value is divided by it.

Every pass gives whole numbers, so the result has the same bits however the transactions are laid out.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from huodist._kernels.measures import clusters
from huodist._kernels.measures.table import HeadWalker
from huodist.analyses.compare.changes import Evidence, Stretches
from huodist.database.holders import Holders
from huodist.database.partition import Partition
from huodist.database.strata import CUSTOMERS, StrataGroup, load, strata_groups, stratum_keys, summed_by_key
from huodist.database.transactions import Transactions
from huodist.measures.scanner import SIZES_APART, Scanner, Tree, size_classes
from huodist.model.arrays import Codes, Counts, Floats
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop, fold
from huodist.runtime.threads import Threads

_PHASE = "measure"

# ----------------------------------------------------------------------------------------------------------------------
# The transactions of each segment by some value of theirs, such as their size or their day.

Values = Callable[[Partition], Counts]  # gives each transaction a number below 2^31, or -1 if it is unknown


def _size_classes(partition: Partition) -> Counts:
    return size_classes(int((sizes := partition.sizes).max(initial=0)) + 1)[sizes].astype(np.int64)


class Mix(Frozen, eq=False):
    """A sparse table of transactions by segment and value.

    The cells of a segment start at its offset, and each has a value's code and a count of transactions.
    """

    of_transactions: Values
    values: Counts  # by code, ascending
    totals: Counts  # by code: the transactions in all segments
    offsets: Counts
    codes: Counts
    counts: Counts

    @staticmethod
    def of(values: Values, data: Transactions, runner: Runner) -> "Mix":
        cells, counts = data.total(_PHASE, partial(_cells, values), runner, summed_by_key)
        distinct, codes = np.unique((cells & 0xFFFFFFFF) - 1, return_inverse=True)
        offsets = (cells >> 32).searchsorted(np.arange(len(data.segment_ids or ()) + 1))
        return Mix(values, distinct, np.bincount(codes, counts).astype(np.int64), offsets, codes, counts)


def _cells(values: Values, partition: Partition) -> tuple[Counts, Counts]:
    return np.unique(partition.columns["per"].astype(np.int64) << 32 | values(partition) + 1, return_counts=True)


# ----------------------------------------------------------------------------------------------------------------------
# The passes. Each pattern has a stretch of segments, and its sides are 0 for outside and 1 for inside.


class _Pass(Frozen, eq=False):
    """Some patterns with their stretches, as a task needs them."""

    tree: Tree
    offsets: Counts
    labels: Codes
    items: Counts  # by label
    stretches: Stretches

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def holders(self, values: Values, known: Counts, partition: Partition, threads: Runner | None = None) -> np.ndarray:
        """Count the transactions that hold each pattern, by pattern, by side, and by value among the `known` ones."""
        found = np.zeros((len(self), 1 + self.stretches.ends.any(), len(known)), np.uint32)
        codes = known.searchsorted(values(partition)).astype(np.int32)
        self._walk(partial(clusters.CodeCounter, found), codes, partition, threads)
        return found

    def repeats(self, walk_ins: Counts, group: StrataGroup, threads: Runner | None = None) -> Counts:
        """Count the ordered pairs of different transactions of one customer.

        They are by pattern, by the side of the first and of the second, and by whether each holds the pattern.
        """
        if group.single:
            return self._repeats_of_one(walk_ins, group)
        [partition] = map(load, group.partitions())
        customers, segments = partition.columns["customer"], partition.columns["per"]
        known = np.flatnonzero((customers >= 0) & ~np.isin(customers, walk_ins))
        known = known[np.argsort(customers[known], kind="stable")]
        opens, codes = np.diff(customers[known], prepend=-1) > 0, np.full(len(partition), -1, np.int32)
        starts, codes[known] = np.append(np.flatnonzero(opens), len(known)), np.cumsum(opens) - 1

        of_holders = np.zeros((len(self), 2, 2, 2), np.int64)
        self._walk(partial(clusters.RepeatCounter, of_holders, starts, segments[known]), codes, partition, threads)
        runs, rows = np.unique(segments.searchsorted(np.column_stack(self.stretches)), axis=0, return_inverse=True)
        both, one = clusters.count_visit_pairs(codes, starts, np.ascontiguousarray(runs))[rows.ravel()].T
        visits = np.diff(starts)
        every = np.column_stack([visits @ (visits - 1) - 2 * one + both, one - both, one - both, both])

        found = np.empty((len(self), 2, 2, 2, 2), np.int64)
        found[:, :, :, 1], found[:, :, :, 0, 1] = of_holders, of_holders[..., 0].swapaxes(1, 2)
        found[:, :, :, 0, 0] = every.reshape(-1, 2, 2) - of_holders.sum(axis=3) - found[:, :, :, 0, 1]
        return found

    def _repeats_of_one(self, walk_ins: Counts, group: StrataGroup) -> Counts:
        """What `repeats` counts, for one customer whose transactions are loaded a piece at a time."""
        counts = np.zeros((len(self), 2, 2), np.int64)  # by side, and by whether they hold the pattern
        for piece in map(load, group.partitions()):
            if (customer := piece.columns["customer"][:1]) in walk_ins:
                break
            held = self.holders(partial(stratum_keys, CUSTOMERS), customer, piece)[:, :, 0]
            firsts, ends = map(piece.columns["per"].searchsorted, self.stretches)
            counts += np.stack([np.column_stack([len(piece) - ends + firsts, ends - firsts]) - held, held], axis=2)
        flat = counts.reshape(-1, 4)
        pairs = flat[:, :, None] * (flat[:, None, :] - np.eye(4, dtype=np.int64))
        return pairs.reshape(-1, 2, 2, 2, 2).swapaxes(2, 3)

    def _walk(
        self, kernel: Callable[..., HeadWalker], codes: Codes, partition: Partition, threads: Runner | None
    ) -> None:
        holders, arguments = Holders(partition, self.items), (self.offsets, self.labels, *self.stretches)

        def start(stop: Stop) -> HeadWalker:
            return kernel(holders.table(None, False), *arguments, partition.segments, codes, stop)

        with watching(Watcher()):
            self.tree.walk(start, holders, threads or Threads(1))


# ----------------------------------------------------------------------------------------------------------------------
# The supports that the mix would give, and the design effect.

_NEARLY_ALL = 0.9
_FEW_BASKETS = 5  # this few baskets of one size can all hold a pattern by luck
# A walk-in account has more than this part of all transactions, and this many times the median customer's.
_WALK_IN_PART, _WALK_IN_TIMES = 0.02, 50


class Allowances:
    """Computes what the mix of baskets explains, and the design effects.

    Its methods take patterns in the data's codes. They number only the segments that have transactions, whose places
    are `filled`.
    """

    def __init__(self, scanner: Scanner, filled: Counts, sizes: Counts, runner: Runner) -> None:
        self._scanner, self._filled, self._sizes, self._runner = scanner, filled, sizes, runner
        data, columns = scanner.scope.data, scanner.scope.data.origin.columns
        self._by_size = Mix.of(_size_classes, data, runner)
        self._within, self._days = (
            Mix.of(partial(stratum_keys, (role,)), data, runner) if known else None
            for role, known in (("within", "within" in data.column_ids), ("time", "time" in columns))
        )
        self._has_customers = bool(data.customer_ids) and columns.get("customer") != columns["per"]

    @property
    def bytes_each(self) -> int:
        """The bytes that the tables of one pattern take."""
        mixes = filter(None, (self._by_size, self._within, self._days))
        return 8 * (max(len(mix.values) for mix in mixes) + 4 * len(self._sizes) + 32)

    def expected(self, patterns: Patterns) -> Floats:
        """By pattern, way and segment: numbers that its supports are in proportion to, if only the mix changes.

        One way goes by the sizes of the baskets. With --within, one goes by that column and one by both.
        """
        nowhere = np.zeros(len(patterns), np.int64)
        task, mix = self._pass(patterns, Stretches(nowhere, nowhere)), self._by_size
        rates = _pooled(self._holders(task, mix)[:, 0], np.diff(patterns.offsets), mix)
        ways = [clusters.expected_supports(rates, mix)[:, self._filled]]
        if self._within:
            mix = self._within
            rates = self._holders(task, mix)[:, 0] / mix.totals
            ways.append(clusters.expected_supports(rates, mix)[:, self._filled])
            ways.append(ways[0] * ways[1] / self._sizes)
        return np.ascontiguousarray(np.stack(ways, axis=1))

    def design_effects(self, patterns: Patterns, found: Evidence) -> Floats:
        """Each pattern's design effect: 1, plus what the days add, plus what the customers add."""
        firsts, ends = found.stretches
        task = self._pass(patterns, Stretches(self._filled[firsts], self._filled[ends - 1] + 1))
        effects = np.ones(len(patterns))
        if self._days and len(patterns):
            scatter = clusters.day_scatter(self._holders(task, self._days), *task.stretches, self._days)
            effects += _added_by_days(scatter, found.log_p)
        if self._has_customers and len(patterns):
            effects += _added_by_customers(self._repeats(task), found)
        return effects

    def _pass(self, patterns: Patterns, stretches: Stretches) -> _Pass:
        labels = self._scanner.labels(patterns.offsets, patterns.items, self._runner)
        tree = Tree(patterns.offsets, labels, np.arange(len(patterns)), 0)
        return _Pass(tree, patterns.offsets, labels, self._scanner.items(self._runner), stretches)

    def _holders(self, task: _Pass, mix: Mix) -> np.ndarray:
        data, count = self._scanner.scope.data, partial(task.holders, mix.of_transactions, mix.values)
        if not len(task):
            return np.zeros((0, 1, len(mix.values)), np.uint32)
        whole = data.shared_partition
        return data.total(_PHASE, count, self._runner) if whole is None else count(whole, self._runner.local)

    @cached_property
    def _walk_ins(self) -> Counts:
        """The accounts that stand for many people. Their transactions count as those of unknown customers."""
        data = self._scanner.scope.data
        visits = data.total(_PHASE, partial(_visits, len(data.customer_ids or ())), self._runner)
        usual = np.median(visits[visits > 0]) if visits.any() else 0
        return np.flatnonzero(visits > max(_WALK_IN_PART * len(data), _WALK_IN_TIMES * usual))

    def _repeats(self, task: _Pass) -> Counts:
        data, runner, walk_ins = self._scanner.scope.database, self._runner, self._walk_ins
        groups = strata_groups(data, CUSTOMERS, runner)
        if data.shared_partition is not None:
            return task.repeats(walk_ins, groups[0], runner.local)
        return fold(data.runner_for(runner), _PHASE, partial(task.repeats, walk_ins), groups, np.add)


def _visits(count: int, partition: Partition) -> Counts:
    return np.bincount(partition.columns["customer"] + 1, minlength=count + 1)[1:]


def _pooled(holders: np.ndarray, lengths: Counts, mix: Mix) -> Floats:
    """Each pattern's rate by class of size, with one rate for the small classes if the pattern makes their sizes.

    Where baskets have one or two items, a new set of three is in all those of four. It is then the pattern that makes
    them large, and their size explains nothing. The sign is a rate that leaps to nearly 1 from one size to the next.
    """
    rates = holders / mix.totals
    small = mix.values <= SIZES_APART
    leaps = (rates[:, 1:] >= _NEARLY_ALL) & (rates[:, :-1] < np.ldexp(1.0, -lengths)[:, None])
    leaps &= small[1:] & (mix.totals[1:] > _FEW_BASKETS)
    pooled = (holders * small).sum(axis=1) / max(mix.totals[small].sum(), 1)
    return np.where(small & leaps.any(axis=1)[:, None], pooled[:, None], rates)


def _added_by_days(scatter: Floats, log_p: Floats) -> Floats:
    """How much more the days scatter than unrelated baskets would, from the sums of `clusters.day_scatter`.

    Each side scatters around its own rate, so a real change doesn't count as noise. The few days of a short side can
    agree by luck, so it is taken to scatter at least as the long one does. A day or two with a high rate show
    no scatter of their own, and high days scatter more, so for them that is scaled up by the root of the change.
    """
    holders, sizes, days, apart, squares, (products, _) = scatter
    rates, weights = holders / np.maximum(sizes, 1), sizes[::-1] / np.maximum(sizes.sum(axis=0), 1)
    plain = holders * (1 - rates)  # the variance of each side's support, if its baskets are unrelated
    freedom = np.maximum(days.sum(axis=0) - 2, 1)

    def excess(variance: Floats, unrelated: Floats) -> Floats:
        """How far the ratio of the variances exceeds 1, beyond its own standard error."""
        return np.maximum(variance / np.maximum(unrelated, 1e-9) - 1 - np.sqrt(2 / freedom), 0)

    # A day that lifts both sides alike, as in two stores, cancels out.
    both = (weights**2 * squares).sum(axis=0) - 2 * weights[0] * weights[1] * products
    columns, short = np.arange(len(log_p)), days.argmin(axis=0)
    own, other = (short, columns), (1 - short, columns)
    smoothed = (holders + 0.5) / (sizes + 1)
    borrowed = excess(squares[other], plain[other]) * apart[own] / np.maximum(sizes[own], 1)
    borrowed *= 1 + (np.sqrt(np.maximum(smoothed[own] / smoothed[other], 1)) - 1) / np.maximum(days[own], 1) ** 2
    added = np.maximum(excess(both, (weights**2 * plain).sum(axis=0)), borrowed)
    return added * np.sqrt(1 - 2 * log_p / (1 + added) / freedom)  # which gives about the tails of Student's t


def _added_by_customers(repeats: Counts, found: Evidence) -> Floats:
    """How alike the baskets of one customer are in what they add to the contrast.

    A basket adds u = (y - r)(z - p), where y says that it holds the pattern, z that it is inside, and r and p are
    their means. This is the sum of u times u over the pairs of one customer's baskets, over the sum of its squares.
    As for days, only what exceeds the standard error counts.
    """
    sides = found.outside, found.inside
    total = found.inside.sizes + found.outside.sizes
    rate, part = (found.inside.counts + found.outside.counts) / total, found.inside.sizes / total
    terms = {(z, y): (y - rate) * (z - part) for z in (0, 1) for y in (0, 1)}
    squares = sum(u * u * (sides[z].counts if y else sides[z].sizes - sides[z].counts) for (z, y), u in terms.items())
    pairs = [(u * v, repeats[:, z, w, y, x]) for (z, y), u in terms.items() for (w, x), v in terms.items()]
    alike = sum(product * count for product, count in pairs)
    error = np.sqrt(2 * sum(product * product * count for product, count in pairs))
    return np.maximum((alike - error) / np.maximum(squares, 1e-300), 0)

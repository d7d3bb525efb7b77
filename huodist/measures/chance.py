"""The support that chance would give, and how surprising a higher one is.

A pattern is split into two sides in every way, and must beat the split that explains it best. For one split:

1. Large baskets hold everything, so the sides are compared within each class of sizes.
2. Where the sides sell on the same days, or in the same stores, that expectation rises by as much.
3. Under a hierarchy, it rises to what the pattern's other levels account for. `measures/levels.py` says how.
4. The p-value also asks whether the sides only share their customers.

`docs/reference/bundles.md` has an example. The scope can be a group of small segments. Each pattern then belongs to
one member, and only its baskets count.
"""

from collections.abc import Callable, Mapping
from decimal import Context
from functools import lru_cache, partial
from itertools import pairwise
from math import comb

import numpy as np

from huodist._kernels.common import ragged
from huodist._kernels.measures import poisson
from huodist._kernels.measures.splits import BySize, Sides, branches
from huodist.database.strata import CUSTOMERS, Strata
from huodist.database.transactions import Transactions
from huodist.measures.levels import LevelTests
from huodist.measures.meetings import Splits, meetings, meetings_in_all
from huodist.measures.scanner import Scanner
from huodist.model.arrays import Codes, Counts, Flags, Floats, Runs, occurring, offsets_of
from huodist.model.frozen import Frozen
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads

Pick = tuple[Counts, Codes, np.ndarray]  # where each pattern starts, the labels, and masks that pick from each pattern
Columns = dict[str, Floats]

SHORT = 6  # in a pattern of up to this many items, every split is tried
LONGEST = 64  # a pattern with more items than this is not measured against chance

# The tail against customers' tastes is multiplied by this, so a significance of 0.05 asks for a tail of 1e-4. The
# figure comes from experiments: the correction for all patterns would lose half of the real bundles here.
_TASTE_TESTS = 500

# The steps that compare a pattern with its other levels. They come before those of the strata.
_BROADER, _NARROWER = ("broader",), ("narrower",)

_MOST_BYTES = 1 << 28  # for the sides of one pass
_PART_OF_MEMORY = 12  # a few passes' counts exist at once, while those of the partitions are added up
_ALL = np.uint64(2**64 - 1)
_ROUNDED_DOWN, _NEXT_TO_NOTHING = 1 - 1e-9, 1e-200  # so that a lower bound stays one, and can be divided by


class Wanted(Frozen):
    """What a caller needs of the model. Each step only weakens a row, so a row that fails can skip the later steps."""

    p_value: bool = True
    # Flags the rows that pass. The measures of the other rows are only upper bounds, or NaN.
    keeps: Callable[[Mapping[str, Floats]], Flags] | None = None


def strata_of(data: Transactions) -> list[Strata]:
    """The ways to divide the baskets into strata that the expectation allows for. The highest expectation counts.

    Days and stores count apart as well as together, since a store may have too few baskets a day to tell anything.
    """
    known = tuple(name for name in ("time", "within") if name in data.origin.columns)
    return [(name,) for name in known] + [known] * (len(known) > 1)


def prepare_strata(scanner: Scanner, runner: Runner) -> None:
    """Bring stored strata together now, before copies of the scanner go to workers that would each do it again."""
    data = scanner.scope.data
    for strata in strata_of(data) + [CUSTOMERS] * (data.customer_ids is not None):
        scanner.groups(strata, runner)


def of_patterns(
    scanner: Scanner, offsets: Counts, labels: Codes, support: Counts, wanted: Wanted, runner: Runner
) -> Columns:
    """The columns `adjusted_lift` and `p_value` of the patterns.

    They are NaN for a single item, for more than `LONGEST` items, and where chance expects nothing.
    """
    lengths = np.diff(offsets)

    def split(rows: Counts, runner: Runner) -> list[_Alike]:
        groups = {length: rows[lengths[rows] == length] for length in occurring(lengths[rows])}
        starts, alike = {length: offsets[group] for length, group in groups.items()}, []
        for length, masks in _splits(scanner, starts, labels, runner).items():
            whole, own = _ALL >> np.uint64(64 - length), starts[length]
            sets = [masks, masks ^ whole, *[_for_each(own, np.array([whole]))] * bool(strata_of(scanner.scope.data))]
            alike.append(_Alike(groups[length], *((own, labels, each) for each in sets)))
        return alike

    members = scanner.scope.members.of_items(scanner.items(runner)[labels[offsets[:-1]]])
    sides = np.where(lengths <= SHORT, 2 ** np.minimum(lengths, SHORT), lengths * np.maximum(4, lengths // 2))
    return _Model(scanner, split, support, lengths, members, False, wanted, (offsets, labels)).columns(sides, runner)


def of_rules(
    scanner: Scanner, antecedents: Runs, consequents: Runs, support: Counts, wanted: Wanted, runner: Runner
) -> Columns:
    """The columns `adjusted_lift` and `p_value` of rules, whose sides are runs of item codes.

    A rule has only one split, into its own two sides.
    """
    runs, data = [antecedents, consequents], scanner.scope.data
    if data.items.depth > 1 or strata_of(data):  # these need the two sides as one set
        ends = np.repeat(antecedents[0][1:], np.diff(consequents[0]))
        runs.append((antecedents[0] + consequents[0], np.insert(antecedents[1], ends, consequents[1])))
    runs = [(offsets, scanner.labels(offsets, codes, runner)) for offsets, codes in runs]

    def split(rows: Counts, _: Runner) -> list[_Alike]:
        masks = (_ALL >> (64 - offsets[rows + 1] + offsets[rows]).astype(np.uint64)[:, None] for offsets, _ in runs)
        return [
            _Alike(rows, *((offsets[rows], labels, own) for (offsets, labels), own in zip(runs, masks, strict=True)))
        ]

    lengths, members = np.diff(antecedents[0]) + np.diff(consequents[0]), scanner.scope.members.of_runs(*antecedents)
    model = _Model(scanner, split, support, lengths, members, True, wanted, runs[2] if runs[2:] else None)
    return model.columns(np.full(len(lengths), 3), runner)


class _Alike(Frozen, eq=False):
    """Some rows that have equally many splits, and the sets of labels that those pick."""

    rows: Counts
    lefts: Pick
    rights: Pick
    wholes: Pick | None = None  # only if there are days or columns of --within


class _Model(Frozen, eq=False):
    """The model of chance for some patterns or rules. Each array has a value for each row."""

    scanner: Scanner
    split: Callable[[Counts, Runner], list[_Alike]]
    support: Counts
    lengths: Counts
    members: Counts
    of_rules: bool
    wanted: Wanted
    patterns: Runs | None  # the items of each row, as labels. Rules need them only to be compared with other levels.

    def columns(self, sides: Counts, runner: Runner) -> Columns:
        """Measure the rows, in batches that fit in memory even if no two rows share a side. `sides` counts a row's.

        The threads share one batch's passes, unless there are enough batches for each to take its own.
        """
        names = ["adjusted_lift", *["p_value"] * self.wanted.p_value]
        columns = {name: np.full(len(sides), np.nan) for name in names}
        if not len(rows := np.flatnonzero((self.lengths > 1) & (self.lengths <= LONGEST))):
            return columns
        needs = np.cumsum(sides[rows] * (12 * self.scanner.classes(runner).count + 4 * self.lengths[rows] + 96))
        room = min(_MOST_BYTES, *(each.memory // each.threads // _PART_OF_MEMORY for each in (runner, runner.local)))
        cuts = np.flatnonzero(np.diff(needs // room, prepend=-1)).tolist()
        batches = [rows[start:end] for start, end in pairwise([*cuts, len(rows)])]

        def alone(batch: Counts) -> None:
            with watching(Watcher()):
                self._fill(columns, batch, room, Threads(1))

        if len(batches) > 2 * runner.local.cores and not self.scanner.scope.data.entries_to_load:
            runner.local.map("measure", alone, batches)
        else:
            for batch in batches:
                self._fill(columns, batch, room, runner)
        return columns

    def _fill(self, columns: Columns, batch: Counts, room: int, runner: Runner) -> None:
        """Take the rows through the steps of the model. After each, only those that can still be wanted go on."""
        if not len(batch := self._screened(batch, runner)):
            return
        scanner, data, alike = self.scanner, self.scanner.scope.data, self.split(batch, runner)
        has_levels = data.items.depth > 1
        steps = [_BROADER, _NARROWER, *strata_of(data)] if has_levels else strata_of(data)
        tastes = self.wanted.p_value and data.customer_ids is not None
        rows = np.concatenate([each.rows for each in alike])
        splits, by_size = self._counted(alike, rows, runner)
        factors, expected = np.ones(len(splits.lefts)), np.empty(0)
        plain, predicted, owned = np.zeros((3, len(rows)))  # `plain` has the expectation without the levels

        def highest(addends: Floats) -> Floats:
            return by_size.highest(splits.starts, splits.lefts, splits.rights, splits.members, factors, addends)

        def met(strata: Strata) -> tuple[Floats, Floats]:
            return meetings(scanner, splits, strata, room, runner), meetings_in_all(scanner, splits, strata, runner)

        for done, step in enumerate([None, *steps]):
            if step == _BROADER:
                predicted = self._level_tests(rows, plain, runner).predicted()
            elif step == _NARROWER:
                owned = self._level_tests(rows, plain, runner).owned(partial(self._p_values, rows, runner))
            elif step:
                within, overall = met(step)
                factors = np.maximum(factors, np.divide(within, overall, out=factors.copy(), where=overall > 0))
            last = done == len(steps)
            if not (last or self.wanted.keeps or has_levels):
                continue
            plain = highest(np.zeros(len(factors)))
            expected = np.maximum(plain + owned, predicted)
            found = self._measures(rows, expected, runner)
            for name, values in found.items():
                columns[name][rows] = values
            if last and not tastes:
                return
            going = self.wanted.keeps(found) if self.wanted.keeps else np.ones(len(rows), np.bool_)
            if last:
                going &= found["p_value"] < 1
            if not going.any():
                return
            rows, expected, factors = rows[going], expected[going], factors[splits.of_rows(going)]
            splits, plain, predicted, owned = splits.only(going), plain[going], predicted[going], owned[going]

        # Meetings allow for the sizes of baskets less well than the expectation does. So the meetings that customers'
        # tastes add are also added to the expectation.
        within, overall = met(CUSTOMERS)
        by_taste = np.fmax(np.maximum.reduceat(within, splits.starts[:-1]), highest(within - overall))
        tails = poisson.exp(poisson.log_upper_tail(self.support[rows], np.maximum(expected, by_taste)))
        columns["p_value"][rows] = np.clip(_TASTE_TESTS * tails, columns["p_value"][rows], 1)

    def _screened(self, batch: Counts, runner: Runner) -> Counts:
        """The batch without the patterns that fail already when their commonest item is set against the rest.

        Most frequent patterns are a shorter one with a bestseller added, so this spares most of the other splits.
        It takes one more pass, which pays only in memory.
        """
        long, keeps = self.lengths[batch] > 2, self.wanted.keeps
        if self.of_rules or not (self.patterns and keeps and long.any()) or self.scanner.scope.data.entries_to_load:
            return batch
        (offsets, labels), rows = self.patterns, batch[long]
        last = _bits(self.lengths[rows] - 1)[:, None]  # labels ascend by support
        alike = _Alike(rows, (offsets[rows], labels, last - np.uint64(1)), (offsets[rows], labels, last))
        splits, by_size = self._counted([alike], rows, runner)
        least = by_size.at_least(splits.lefts, splits.rights, splits.members)
        going = ~long
        going[long] = keeps(self._measures(rows, np.maximum(least * _ROUNDED_DOWN, _NEXT_TO_NOTHING), runner))
        return batch[going]

    def _level_tests(self, rows: Counts, expected: Floats, runner: Runner) -> LevelTests:
        assert self.patterns is not None
        offsets, labels = ragged.take(*self.patterns, rows)
        codes = self.scanner.items(runner)[labels].astype(np.int32)
        return LevelTests(self.scanner, offsets, codes, self.support[rows], expected, runner)

    def _counted(self, alike: list[_Alike], rows: Counts, runner: Runner) -> tuple[Splits, BySize]:
        """The splits of the rows, and their sides counted by size. A set is counted once."""
        picks = [[each.lefts for each in alike], [each.rights for each in alike]]
        whole_picks = [each.wholes for each in alike if each.wholes]
        sets = _room_for([*picks[0], *picks[1], *whole_picks])
        lefts, rights = (np.concatenate([sets.add(*pick).ravel() for pick in side]) for side in picks)
        offsets, labels = sets.sets()
        histograms, classes = self.scanner.histograms(offsets, labels, runner), self.scanner.classes(runner)
        by_size = BySize(histograms, np.diff(offsets), classes.baskets, classes.sizes, classes.variety)

        counts = np.concatenate([np.full(len(each.rows), each.lefts[2].shape[1]) for each in alike])
        supports, wholes = histograms.sum(axis=1, dtype=np.int64), None
        if whole_picks:  # their supports are known, so they are added only now
            numbers = np.concatenate([sets.add(*pick).ravel() for pick in whole_picks])
            offsets, labels = sets.sets()
            supports, wholes = np.pad(supports, (0, len(offsets) - 1 - len(supports))), numbers.repeat(counts)
            supports[numbers] = self.support[rows]
        members = np.repeat(self.members[rows], counts)
        return Splits(offsets, labels, offsets_of(counts), lefts, rights, members, wholes, supports), by_size

    def _measures(self, rows: Counts, expected: Floats, runner: Runner) -> Columns:
        support = self.support[rows]
        p_value = (
            {"p_value": self._p_values(rows, runner, slice(None), support, expected)} if self.wanted.p_value else {}
        )
        return {"adjusted_lift": support / expected, **p_value}

    def _p_values(
        self, rows: Counts, runner: Runner, chosen: Counts | slice, support: Counts, expected: Floats
    ) -> Floats:
        """Poisson's upper tail, corrected for all that could have been tried in the row's member.

        The supports and their expectations are in step with the `chosen` ones of the rows.
        """
        lengths, members = self.lengths[rows[chosen]], self.members[rows[chosen]]
        counts, kinds = np.unique(self.scanner.item_counts(runner), return_inverse=True)
        sizes = range(int(lengths.max(initial=0)) + 1)
        tests = np.array([[log_tests(count, size, self.of_rules) for size in sizes] for count in counts.tolist()])
        tails = poisson.log_upper_tail(support, expected) + tests[kinds[members], lengths]
        return poisson.exp(np.minimum(tails, 0))


@lru_cache(4096)
def log_tests(items: int, length: int, of_rules: bool = False) -> float:
    """The logarithm of Webb's layered correction, which gives each length half as much as the one before.

    A length shares its part among all its patterns, or among all their splits if those are rules.
    """
    layer = 2 ** max(length - 1, 0)
    return log_of(max(layer * comb(items, length) * (layer - 1 if of_rules else 1), 1))


def log_of(number: int) -> float:
    """The natural logarithm, with the same bits on every machine."""
    return float(Context(30).ln(number))


def _splits(scanner: Scanner, starts: dict[int, Counts], labels: Codes, runner: Runner) -> dict[int, np.ndarray]:
    """By length: for each pattern, a mask of one side of each split.

    A long pattern has too many splits. It is split at each item, and at each link of the tree that joins its
    items by the pairs of highest lift. Two unrelated bundles hang together by one link of that tree.
    """
    pairs = {length: np.tril_indices(length, -1) for length in starts if length > SHORT}
    picks = [(starts[n], labels, _for_each(starts[n], _bits(high) | _bits(low))) for n, (high, low) in pairs.items()]
    masks = {n: _for_each(starts[n], np.arange(1, 2 ** min(n - 1, SHORT), dtype=np.uint64)) for n in starts}
    if picks:
        sets = _room_for(picks)
        numbers = [sets.add(*pick) for pick in picks]
        together = scanner.histograms(*sets.sets(), runner).sum(axis=1, dtype=np.float64)
        alone = np.maximum(scanner.supports(runner)[scanner.items(runner)], 1.0)
        for (length, (high, low)), own in zip(pairs.items(), numbers, strict=True):
            supports = alone[labels[starts[length][:, None] + np.arange(length)]]
            tree = branches(np.ascontiguousarray(together[own] / (supports[:, high] * supports[:, low])), length)
            masks[length] = np.hstack([_for_each(starts[length], _bits(np.arange(length))), tree])
    return masks


def _room_for(picks: list[Pick]) -> Sides:
    count = sum(masks.size for *_, masks in picks)
    return Sides(count, sum(masks.size * int(masks.max()).bit_length() for *_, masks in picks))


def _bits(positions: np.ndarray) -> np.ndarray:
    return np.uint64(1) << positions.astype(np.uint64)


def _for_each(starts: Counts, masks: np.ndarray) -> np.ndarray:
    return np.broadcast_to(masks, (len(starts), len(masks)))

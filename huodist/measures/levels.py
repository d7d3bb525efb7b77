"""What the levels above and below a pattern account for, so that a finding counts once, where it is true.

Two patterns are *linked* if the narrow one has a child in the place of one item of the broad one: penne with pesto,
and any pasta with pesto. The broad one predicts the narrow one's support (Srikant and Agrawal, 1995).

- A narrow pattern has to beat that prediction, as it has to beat chance.
- A broad pattern has to hold without the children that beat it. If it doesn't, their baskets count as expected.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from huodist._kernels.common import ragged
from huodist.database.items import conflict
from huodist.measures.scanner import Scanner
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.measures import LEAST_LIFT, SIGNIFICANCE
from huodist.runtime.runner import Runner

_LEAST_PART = 1 / 8  # of a pattern's support. A child that is in fewer baskets can't account for much of it.
_MARGIN = 2  # on the square root of a count, which is four standard deviations
_MOST_LINKS = 200_000  # in one pass

PValues = Callable[[Counts, Counts, Floats], Floats]  # takes rows, supports and expected supports, and gives p-values


class _Counted(NamedTuple):
    """The counts of some links. Each array has a value for each link."""

    possible: Flags  # false if the linked set has two items that conflict, so that it is no pattern
    narrow: Counts  # the support of the narrow pattern
    share: Floats  # the share of the parent's baskets that hold the child, among baskets of the broad pattern's sizes
    prediction: Floats  # the narrow pattern's support, as the broad one predicts it


class LevelTests(Frozen, eq=False):
    """Compares patterns with their other levels.

    The patterns are runs of item codes. `expected` has the supports that the sizes of the baskets would give.
    """

    scanner: Scanner
    offsets: Counts
    codes: Codes
    support: Counts
    expected: Floats
    runner: Runner

    def predicted(self) -> Floats:
        """By row: the highest support that a broader pattern predicts, or 0."""
        parents, highest = self.scanner.scope.data.items.parents[self.codes], np.zeros(len(self.support))
        for entries in np.array_split(np.flatnonzero(parents >= 0), 1 + len(parents) // _MOST_LINKS):
            links = self._count(entries, parents[entries], upwards=True)
            np.maximum.at(highest, self._rows_of(entries), links.prediction * links.possible)
        return highest

    def owned(self, p_values: PValues) -> Floats:
        """By row: the baskets above chance that belong to narrower patterns. It is 0 if the row holds without them.

        Each generation below an item is tried, since a type that fills its category would hide its products.
        """
        lineage = self.scanner.scope.data.items.lineage
        return np.max([self._owned(ancestors, p_values) for ancestors in lineage.T[1:]], axis=0, initial=0)

    def _owned(self, parents: Codes, p_values: PValues) -> Floats:
        """What `owned` gives for one generation, in which the items count as the children of these `parents`."""
        supports, rows = self.scanner.supports(self.runner), self._rows_of(np.arange(len(self.codes)))
        # Sorted by parent and then by falling support, the children that matter to an entry are a range.
        keys = (parents.astype(np.int64) << 32) - supports
        children, own_keys = np.argsort(keys, kind="stable").astype(np.int32), self.codes.astype(np.int64) << 32
        firsts = keys[children].searchsorted(own_keys - supports[self.codes])
        ends = keys[children].searchsorted(own_keys - (self.support[rows] * _LEAST_PART).astype(np.int64))
        before = offsets_of(ends - firsts)

        taken, shares = np.zeros((2, len(rows)))  # by entry: the baskets and the shares of its children that stand out
        for start, end in pairwise([*range(0, before[-1], _MOST_LINKS), before[-1]]):
            entries = before.searchsorted(numbers := np.arange(start, end), "right") - 1
            links = self._count(entries, children[firsts[entries] + numbers - before[entries]], upwards=False)
            high = np.flatnonzero(links.possible & (links.narrow >= LEAST_LIFT * links.prediction))
            high = high[p_values(rows[entries[high]], links.narrow[high], links.prediction[high]) <= SIGNIFICANCE]
            np.add.at(taken, entries[high], links.narrow[high])
            np.add.at(shares, entries[high], links.share[high])

        support, by_chance = self.support[rows], self.expected[rows] * np.minimum(shares, 1)
        holds = _at_least(support - taken) > LEAST_LIFT * (self.expected[rows] - by_chance)
        owned = np.zeros(len(self.support))
        np.fmax.at(owned, rows, ~holds * (np.minimum(taken, support) - by_chance))
        return owned

    def _rows_of(self, entries: Counts) -> Counts:
        return self.offsets.searchsorted(entries, "right") - 1

    def _count(self, entries: Counts, others: Codes, upwards: bool) -> _Counted:
        """Count the links that put `others` in the place of these entries.

        `others` are parents if `upwards`, else children.
        """
        scanner, rows, extents = self.scanner, self._rows_of(entries), self.scanner.scope.data.items.extents
        assert extents is not None
        starts, linked = ragged.take(self.offsets, self.codes, rows)
        linked[starts[:-1] + entries - self.offsets[rows]] = others
        conflicts = np.diff(offsets_of(conflict(extents, np.repeat(others, np.diff(starts)), linked))[starts])

        # One pass counts the linked sets, the rows themselves, and the single items, by class of sizes.
        kept, own = np.unique(rows, return_inverse=True)
        singles, alone = np.unique(np.append(self.codes[entries], others), return_inverse=True)
        own_starts, own_codes = ragged.take(self.offsets, self.codes, kept)
        sets = offsets_of(np.concatenate([np.diff(starts), np.diff(own_starts), np.ones(len(singles), np.int64)]))
        labels = scanner.labels(sets, np.concatenate([linked, own_codes, singles]), self.runner)
        histograms = scanner.histograms(sets, labels, self.runner, scattered=True)
        order = 1 if upwards else -1
        narrow, broad = (len(rows) + own, np.arange(len(rows)))[::order]
        child, parent = (len(rows) + len(kept) + alone.reshape(2, -1))[::order]

        by_share, supports = np.zeros(len(rows)), histograms.sum(axis=1, dtype=np.int64)
        for baskets in histograms.T.astype(np.float64):
            by_share += baskets[broad] * baskets[child] / np.maximum(baskets[parent], 1)
        share = by_share / np.maximum(supports[broad], 1)
        expected = self.expected[rows] * (1 if upwards else share)
        prediction = _prediction(supports[narrow], supports[broad], share, expected)
        return _Counted(conflicts == 1, supports[narrow], share, prediction)  # an item conflicts with itself


def _prediction(narrow: Counts, broad: Counts, share: Floats, expected: Floats) -> Floats:
    """The narrow support that a link predicts, which is the child's share of the broad one.

    But a child that makes up most of its parent can hardly beat its share. So unless the other children beat chance
    too, the prediction goes by their baskets alone. `expected` is the narrow support by chance.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        odds, others = share / np.maximum(1 - share, 0), broad - narrow
        general = _at_least(others) * odds >= LEAST_LIFT * expected
    return np.minimum(share * broad, np.where(general, np.inf, (np.sqrt(others) + _MARGIN) ** 2 * odds))


def _at_least(counts: np.ndarray) -> Floats:
    """The lowest expectation that could give these counts."""
    return np.maximum(np.sqrt(np.maximum(counts, 0)) - _MARGIN, 0) ** 2

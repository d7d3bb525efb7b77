"""The support that chance would give, and how surprising a higher one is.

Large baskets hold everything, so a basket is compared with those of its size. For a split into the sides A
and B, each basket that holds A adds the rate of B among the baskets that are as large as the rest of it.
The expectation is the highest that any split gives, either way round. `docs/bundles.md` has an example.

The scope can be a group of small segments. Each pattern then belongs to one member, and only its baskets count.
"""

from collections.abc import Callable
from decimal import Context
from functools import lru_cache
from itertools import pairwise
from math import comb

import numpy as np

from huodist._kernels.measures import poisson
from huodist._kernels.measures.splits import Sides, branches, highest_expectations
from huodist.measures.scanner import Scanner
from huodist.model.arrays import Codes, Counts, Floats
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads

Runs = tuple[Counts, Codes]  # offsets, and the runs that lie end to end between them
Picks = tuple[Counts, Codes, np.ndarray]  # where some patterns start, the labels, and masks for each pattern

SHORT = 6  # items, up to which every split is tried
LONGEST = 64  # items in a pattern that is split at all

_MOST_BYTES = 1 << 28  # for the sides of one pass
_PART_OF_MEMORY = 12  # a few passes' counts exist at once, while those of the partitions are added up
_ALL = np.uint64(2**64 - 1)


def expected_of_patterns(scanner: Scanner, offsets: Counts, labels: Codes, runner: Runner) -> Floats:
    """NaN for a single item, for a pattern past `LONGEST`, and where chance gives nothing."""
    lengths, expected = np.diff(offsets), np.full(len(offsets) - 1, np.nan)
    rows = np.flatnonzero((lengths > 1) & (lengths <= LONGEST))
    lengths = lengths[rows]

    def fill(batch: slice, runner: Runner) -> None:
        present = np.flatnonzero(np.bincount(lengths[batch])).tolist()
        groups = {length: rows[batch][lengths[batch] == length] for length in present}
        starts = {length: offsets[group] for length, group in groups.items()}
        picks: list[Picks] = []
        for length, masks in _splits(scanner, starts, labels, runner).items():
            picks += [(starts[length], labels, side) for side in (masks, masks ^ _ALL >> np.uint64(64 - length))]
        numbers, histograms = _counted(scanner, picks, runner)
        for group, lefts, rights in zip(groups.values(), numbers[::2], numbers[1::2], strict=True):
            members = scanner.scope.members.of_items(scanner.items(runner)[labels[offsets[group]]])
            expected[group] = highest_expectations(lefts, rights, histograms, scanner.classes(runner).baskets, members)

    sides = np.where(lengths <= SHORT, 2 ** np.minimum(lengths, SHORT), lengths * np.maximum(4, lengths // 2))
    _in_batches(fill, sides, lengths, scanner, runner)
    return expected


def expected_of_rules(scanner: Scanner, antecedents: Runs, consequents: Runs, runner: Runner) -> Floats:
    """A rule has one split, into its own two sides. They are runs of item codes."""
    sides = [(offsets, scanner.labels(offsets, codes, runner)) for offsets, codes in (antecedents, consequents)]
    lengths = np.diff(antecedents[0]) + np.diff(consequents[0])
    rows, expected = np.flatnonzero(lengths <= LONGEST), np.full(len(lengths), np.nan)

    def fill(batch: slice, runner: Runner) -> None:
        own = rows[batch]
        picks = [
            (offsets[own], labels, _ALL >> (64 - offsets[own + 1] + offsets[own]).astype(np.uint64)[:, None])
            for offsets, labels in sides
        ]
        (lefts, rights), histograms = _counted(scanner, picks, runner)
        members = scanner.scope.members.of_items(antecedents[1][antecedents[0][own]])
        expected[own] = highest_expectations(lefts, rights, histograms, scanner.classes(runner).baskets, members)

    _in_batches(fill, np.full(len(rows), 2), lengths[rows], scanner, runner)
    return expected


def p_values(
    support: Counts, expected: Floats, lengths: Counts, items: Counts, members: Counts, of_rules: bool = False
) -> Floats:
    """Poisson's upper tail, corrected for all that could have been tried among the `items` of each row's member."""
    longest, (counts, kinds) = min(int(lengths.max(initial=0)), LONGEST), np.unique(items, return_inverse=True)
    tests = np.array([[log_tests(count, size, of_rules) for size in range(longest + 1)] for count in counts.tolist()])
    tails = poisson.log_upper_tail(np.ascontiguousarray(support), expected)
    return poisson.exp(np.minimum(tails + tests[kinds[members], np.minimum(lengths, longest)], 0))


@lru_cache(4096)
def log_tests(items: int, length: int, of_rules: bool = False) -> float:
    """The logarithm of Webb's layered correction, which gives each length half as much as the one before.

    A length shares its part among all its patterns, or among all their splits if those are rules.
    """
    layer = 2 ** max(length - 1, 0)
    return float(Context(30).ln(max(layer * comb(items, length) * (layer - 1 if of_rules else 1), 1)))


def _splits(scanner: Scanner, starts: dict[int, Counts], labels: Codes, runner: Runner) -> dict[int, np.ndarray]:
    """By length: for each pattern, a mask of one side of each split.

    A long pattern has too many splits. It is split at each item, and at each link of the tree that joins its
    items by the pairs of highest lift. Two unrelated bundles hang together by one link of that tree.
    """
    pairs = {length: np.tril_indices(length, -1) for length in starts if length > SHORT}
    picks = [(starts[n], labels, _for_each(starts[n], _bits(high) | _bits(low))) for n, (high, low) in pairs.items()]
    masks = {n: _for_each(starts[n], np.arange(1, 2 ** min(n - 1, SHORT), dtype=np.uint64)) for n in starts}
    if picks:
        numbers, histograms = _counted(scanner, picks, runner)
        together = histograms[:, 0].sum(axis=1, dtype=np.float64)
        alone = np.maximum(scanner.supports(runner)[scanner.items(runner)], 1.0)
        for (length, (high, low)), own in zip(pairs.items(), numbers, strict=True):
            supports = alone[labels[starts[length][:, None] + np.arange(length)]]
            tree = branches(np.ascontiguousarray(together[own] / (supports[:, high] * supports[:, low])), length)
            masks[length] = np.hstack([_for_each(starts[length], _bits(np.arange(length))), tree])
    return masks


def _counted(scanner: Scanner, picks: list[Picks], runner: Runner) -> tuple[list[np.ndarray], np.ndarray]:
    """In the place of each mask, the row of its set in the histograms. A set is counted once."""
    count = sum(masks.size for *_, masks in picks)
    sides = Sides(count, sum(masks.size * int(masks.max()).bit_length() for *_, masks in picks))
    numbers = [sides.add(*pick) for pick in picks]
    return numbers, scanner.histograms(*sides.sets(), runner)


def _in_batches(
    fill: Callable[[slice, Runner], None], sides: Counts, lengths: Counts, scanner: Scanner, runner: Runner
) -> None:
    """Fill stretches of the patterns whose sides fit in memory even if all of them differ.

    The threads share one batch's pass, unless there are enough batches for each to take its own.
    """

    def alone(batch: slice) -> None:
        with watching(Watcher()):
            fill(batch, Threads(1))

    if not len(sides):
        return
    needs = np.cumsum(sides * (8 * scanner.classes(runner).count + 4 * lengths + 64))
    room = min(_MOST_BYTES, *(each.memory // each.threads // _PART_OF_MEMORY for each in (runner, runner.local)))
    cuts = np.flatnonzero(np.diff(needs // room, prepend=-1)).tolist()
    batches = [slice(*ends) for ends in pairwise([*cuts, len(sides)])]
    if len(batches) > 2 * runner.local.cores and not scanner.scope.data.entries_to_load:
        runner.local.map("measure", alone, batches)
    else:
        for batch in batches:
            fill(batch, runner)


def _bits(positions: np.ndarray) -> np.ndarray:
    return np.uint64(1) << positions.astype(np.uint64)


def _for_each(starts: Counts, masks: np.ndarray) -> np.ndarray:
    return np.broadcast_to(masks, (len(starts), len(masks)))

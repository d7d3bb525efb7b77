"""The test of a pattern's supports in all segments: how surprising they are, the shape of the change, and its cause."""

from functools import cached_property
from math import ceil, log
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.measures import contrasts
from huodist.measures.chance import log_of
from huodist.measures.given import Matched
from huodist.model.arrays import Counts, Flags, Floats, offsets_of, owners_of, strings, to_arrow
from huodist.model.measures import CLOSER, FOLLOWS, FOLLOWS_ALL, LOOSER, VERDICTS

# ----------------------------------------------------------------------------------------------------------------------
# How surprising a pattern's supports are, if its rate is the same in all segments.
#
# A stretch of segments is set against all the others by Fisher's exact test, which holds for any count. Only the most
# promising stretch is tested, and its p-value is multiplied by the number that there were, in both directions.

_GROWTH = 1.5  # from one width of stretch to the next
_FEW = 60  # with up to this many periods, every stretch is tried
_SCRAP = 10  # a scrap of a period is this many times smaller than the average period


class Stretches(NamedTuple):
    """Runs of neighbouring segments."""

    firsts: Counts
    ends: Counts


class Rates(NamedTuple):
    """For each pattern, its support in some transactions, and their number."""

    counts: Counts
    sizes: Counts

    @property
    def values(self) -> Floats:
        return self.counts / np.maximum(self.sizes, 1)

    def without(self, part: "Rates") -> "Rates":
        return Rates(self.counts - part.counts, self.sizes - part.sizes)

    def where(self, chosen: Flags, other: "Rates") -> "Rates":
        return Rates(np.where(chosen, self.counts, other.counts), np.where(chosen, self.sizes, other.sizes))

    def over(self, other: "Rates") -> Floats:
        """The ratio of the rates. It is infinite if only the other is 0, and NaN if both are or a size is 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.counts / self.sizes / (other.counts / other.sizes)

    def log_p_above(self, other: "Rates") -> Floats:
        """The logarithm of the probability that chance puts these rates this far above the others."""
        return contrasts.log_tail(*map(np.ascontiguousarray, (*self, *other)))


class Evidence(NamedTuple):
    """A stretch for each pattern, the rates inside and outside it, and how unlikely they are for unrelated baskets."""

    stretches: Stretches
    inside: Rates
    outside: Rates
    log_p: Floats  # the log p-value of that stretch and direction alone, for what the mix of baskets leaves unexplained

    def take(self, rows: Counts) -> "Evidence":
        inside, outside = (Rates(side.counts[rows], side.sizes[rows]) for side in (self.inside, self.outside))
        return Evidence(Stretches(*(ends[rows] for ends in self.stretches)), inside, outside, self.log_p[rows])


class Series:
    """The segments that have transactions, of which there are at least two. A table has a column for each.

    With `recent`, only the stretch of that many last periods is set against the others.
    """

    def __init__(self, sizes: Counts, in_time: bool, recent: int | None = None) -> None:
        self.sizes, self.in_time, self._recent, self._before = sizes, in_time, recent, offsets_of(sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def singles(self) -> Stretches:
        return Stretches(np.arange(len(self)), np.arange(len(self)) + 1)

    @cached_property
    def tails(self) -> Stretches:
        """The stretches that run to the last period, from each period but the first."""
        firsts = np.array([len(self) - self._recent]) if self._recent else np.arange(1, len(self))
        return Stretches(firsts, np.full(len(firsts), len(self)))

    @cached_property
    def inner(self) -> Stretches:
        """The stretches with a period before and after them. Among many periods, only some widths are tried."""
        firsts, ends, width, few = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 1, len(self) <= _FEW
        while width <= len(self) - 2 and not self._recent:
            firsts.append(np.arange(1, len(self) - width, 1 if few else ceil(width / 4)))
            ends.append(firsts[-1] + width)
            width = width + 1 if few else max(width + 1, int(width * _GROWTH))
        return Stretches(np.concatenate(firsts), np.concatenate(ends))

    @cached_property
    def flanked(self) -> Stretches:
        """Where a peak can lie: with more on each side than a scrap of a period, which could not show a fall."""
        firsts, ends = self.inner
        flanked = _SCRAP * np.minimum(self._before[firsts], self._before[-1] - self._before[ends]) >= self.sizes.mean()
        return Stretches(firsts[flanked], ends[flanked])

    @cached_property
    def tried(self) -> Stretches:
        if self.in_time:
            return Stretches(*map(np.concatenate, zip(self.tails, self.inner, strict=True)))
        return self.singles if len(self) > 2 else self.tails

    @property
    def log_tests(self) -> float:
        """The logarithm of the number of contrasts, each of which has two directions."""
        return log_of(2 * len(self.tried.ends))

    def strongest(
        self, supports: np.ndarray, among: Stretches, expected: Floats | None = None, high: bool = False
    ) -> Evidence:
        """The stretch of each row that differs most, or with `high` that is highest.

        `expected` is from `Allowances`.
        """
        expected = np.empty((len(supports), 0, len(self))) if expected is None else expected
        table, everything = np.ascontiguousarray(supports, np.uint32), self._before[-1]
        chosen, counts, total, worth = contrasts.strongest(table, self.sizes, *among, high, expected)
        found = Stretches(among.firsts[chosen], among.ends[chosen])
        sizes = self._before[found.ends] - self._before[found.firsts]
        inside, outside = Rates(counts, sizes), Rates(total - counts, everything - sizes)
        own, others, up = (
            Rates(counts, worth),
            Rates(total - counts, everything - worth),
            inside.values > outside.values,
        )
        return Evidence(found, inside, outside, own.where(up, others).log_p_above(others.where(up, own)))

    def is_old_news(self, supports: np.ndarray) -> Flags:
        """By row, with `recent`: whether as many periods just before had already made over half of the change."""
        if not self._recent:
            return np.zeros(len(supports), np.bool_)
        first = len(self) - self._recent
        earlier, just_before, now = (
            supports[:, own].sum(axis=1) / self.sizes[own].sum()
            for own in (slice(first), slice(max(first - self._recent, 0), first), slice(first, None))
        )
        return abs(now - earlier) > 2 * (now - just_before) * np.sign(now - earlier)

    def rates(self, table: np.ndarray, stretches: Stretches, rows: Counts | None = None) -> Rates:
        """The rate of each row of the table, or of each of these `rows`, in its own stretch."""
        before = np.zeros((len(table), len(self) + 1), np.int64)
        np.cumsum(table, axis=1, out=before[:, 1:])
        rows, (firsts, ends) = np.arange(len(table)) if rows is None else rows, stretches
        return Rates(before[rows, ends] - before[rows, firsts], self._before[ends] - self._before[firsts])


# ----------------------------------------------------------------------------------------------------------------------
# The shape of a pattern's change: its verdict, and the segments in which it stands out.

NEW, RISING, FADING, GONE, PEAK, DIFFERS, STEADY = map(
    VERDICTS.index, ("new", "rising", "fading", "gone", "peak", "differs", "steady")
)

_CLEARLY = log(0.001)  # the p-value of a difference that is relied on, once the pattern is known to change
_HARDLY = 20  # a rate so many times lower than another is as good as none


class Shapes(NamedTuple):
    verdicts: Counts  # places in `VERDICTS`
    standouts: Stretches
    inside: Rates
    outside: Rates
    log_p: Floats


def shapes_of(supports: np.ndarray, expected: Floats, series: Series) -> Shapes:
    """The shape of each row's change, assuming that the change is real."""
    if not series.in_time:  # of two segments, the higher one is named
        found = series.strongest(supports, series.singles, expected, high=len(series) == 2)
        return Shapes(np.full(len(supports), DIFFERS), *found)
    trend = _trend(supports, expected, series)
    if not len(series.flanked.ends):
        return trend
    peak = Shapes(np.full(len(supports), PEAK), *series.strongest(supports, series.flanked, expected, high=True))
    peaks = _peaks(peak, trend, supports, series)
    return Shapes(
        np.where(peaks, PEAK, trend.verdicts),
        Stretches(*np.where(peaks, peak.standouts, trend.standouts)),
        peak.inside.where(peaks, trend.inside),
        peak.outside.where(peaks, trend.outside),
        np.where(peaks, peak.log_p, trend.log_p),
    )


def clearly_above(high: Rates, low: Rates) -> Flags:
    return high.log_p_above(low) < _CLEARLY


def _trend(supports: np.ndarray, expected: Floats, series: Series) -> Shapes:
    """The shapes as trends, judged by the split into earlier and later periods that differs most."""
    found = series.strongest(supports, series.tails, expected)
    up = found.inside.values > found.outside.values
    high, low = found.inside.where(up, found.outside), found.outside.where(up, found.inside)
    # A slow start or end is split half way up, so the transactions before its first sale or after its last count too.
    sold = np.where(up[:, None], supports, supports[:, ::-1]).cumsum(axis=1) > 0
    unsold = (np.where(up[:, None], series.sizes, series.sizes[::-1]) * ~sold).sum(axis=1)
    absent = (_HARDLY * low.values <= high.values) | ((2 * unsold >= low.sizes) & (unsold * high.values >= _HARDLY))
    return Shapes(np.where(up, np.where(absent, NEW, RISING), np.where(absent, GONE, FADING)), *found)


def _peaks(peak: Shapes, trend: Shapes, supports: np.ndarray, series: Series) -> Flags:
    """A peak stands above both its sides. It tells more than the trend, or nearly as much and is twice as high."""
    firsts = peak.standouts.firsts
    before = series.rates(supports, Stretches(np.zeros_like(firsts), firsts))
    after = peak.outside.without(before)
    own, rival = peak.log_p, trend.log_p
    steep = peak.inside.values >= 2 * np.maximum(before.values, after.values)
    both = clearly_above(peak.inside, before) & clearly_above(peak.inside, after)
    return (both & ((own <= rival) | (steep & (own <= rival / 2)))) | (steep & (own <= 1.5 * rival))


# ----------------------------------------------------------------------------------------------------------------------
# Why a bundle has changed: it follows one of its items or several, or they have drawn together.

_MINOR = 1 / 3  # of the leading item's change, in logarithms
_NOTABLE = 1.2  # times
_DEVIATIONS = 3
_LIKELY = log(0.05)


def reasons_for(patterns: Matched, shapes: Shapes, items: Counts, rows: Counts, series: Series) -> pa.Array:
    """The reason for each pattern's change, or null for a single item.

    `items` is a table of the items' supports, and `rows` has its row for each entry of the patterns.
    """
    starts, lengths, owners = patterns.offsets[:-1], np.diff(patterns.offsets), owners_of(patterns.offsets)
    inside = series.rates(items, Stretches(*(ends[owners] for ends in shapes.standouts)), rows)
    outside = Rates(items.sum(axis=1)[rows], np.full(len(rows), series.sizes.sum())).without(inside)

    # From here on, "high" is the side on which the bundle is the more common.
    up = shapes.inside.values > shapes.outside.values
    bundle = shapes.inside.where(up, shapes.outside), shapes.outside.where(up, shapes.inside)
    each = inside.where(up[owners], outside), outside.where(up[owners], inside)
    changes = _log_change(*each)
    ranked = np.lexsort((-changes, owners))
    leader, second = ranked[starts], ranked[starts + (lengths > 1)]

    names = (patterns.catalog.item_ids if patterns.catalog.names is None else patterns.catalog.names).cast(pa.string())
    prefix, nothing = strings([FOLLOWS, ""])
    follows = pc.binary_join_element_wise(prefix, names.take(to_arrow(patterns.entries[leader])), nothing)
    texts = pa.concat_arrays([strings([CLOSER[series.in_time], LOOSER[series.in_time], FOLLOWS_ALL]), follows])
    alone = np.where(changes[second] <= _MINOR * changes[leader], 3 + np.arange(len(lengths)), 2)
    return texts.take(to_arrow(np.where(_closer(bundle, each, starts, leader), np.where(up, 0, 1), alone), lengths > 1))


def _closer(bundle: tuple[Rates, Rates], each: tuple[Rates, Rates], starts: Counts, leader: Counts) -> Flags:
    """Whether the bundle has changed by more than its items account for.

    More of the leading item's baskets must hold it. That alone also happens when unrelated items rise at once,
    so it must outgrow the product of their changes too, or else make up most of what each of them has gained.
    """
    (high, low), changes = bundle, _log_change(*each)
    among = [Rates(own.counts, item.counts[leader]) for own, item in zip(bundle, each, strict=True)]
    tighter = (among[0].log_p_above(among[1]) < _LIKELY) & (among[0].values >= _NOTABLE * among[1].values)

    product = np.add.reduceat(changes, starts)
    part_low = 1 / (1 + np.exp(np.clip(product, -50, 50)) * high.sizes / low.sizes)
    expected = (high.counts + low.counts) * part_low
    outgrows = expected - _NOTABLE * low.counts > _DEVIATIONS * np.sqrt(expected * (1 - part_low))

    excess = [own.values - np.multiply.reduceat(item.values, starts) for own, item in zip(bundle, each, strict=True)]
    carries = 2 * (excess[0] - excess[1]) >= np.maximum.reduceat(each[0].values - each[1].values, starts)
    unexplained = 2 * np.maximum(product, changes[leader]) < _log_change(high, low)
    return (tighter & (carries | (outgrows & clearly_above(*among)))) | unexplained


def _log_change(high: Rates, low: Rates) -> Floats:
    """The logarithm of the ratio of the rates. Half a transaction is added on each side, to keep it finite."""
    return np.log((high.counts + 0.5) / high.sizes) - np.log((low.counts + 0.5) / low.sizes)

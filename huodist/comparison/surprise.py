"""How surprising a pattern's supports are, if its rate is the same in all segments.

A stretch of segments is set against all the others by Fisher's exact test, which holds for any count. Only the most
promising stretch is tested, and its p-value is multiplied by the number that there were, in both directions.
"""

from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from huodist._kernels.measure import contrasts
from huodist.comparison.candidates import log_of
from huodist.model.arrays import Counts, Flags, Floats, offsets_of

_GROWTH = 1.5  # from one width of stretch to the next
_FEW = 60  # periods, among which a peak's ends are found exactly
_SCRAP = 10  # times smaller than the average period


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
        """Infinite if only the other's rate is 0, and NaN if both are or if it has no transaction."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.counts / self.sizes / (other.counts / other.sizes)

    def log_p_above(self, other: "Rates") -> Floats:
        """How likely chance is to put these so far above the others."""
        return contrasts.log_tail(*map(np.ascontiguousarray, (*self, *other)))


class Series:
    """The segments that have transactions, of which there are at least two. A table has a column for each."""

    def __init__(self, sizes: Counts, in_time: bool) -> None:
        self.sizes, self.in_time, self._before = sizes, in_time, offsets_of(sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def singles(self) -> Stretches:
        return Stretches(np.arange(len(self)), np.arange(len(self)) + 1)

    @cached_property
    def tails(self) -> Stretches:
        """From each period but the first to the last."""
        return Stretches(np.arange(1, len(self)), np.full(len(self) - 1, len(self)))

    @cached_property
    def inner(self) -> Stretches:
        """Those with a period before and after them. Wide ones come in steps, so they are about 4 to a period."""
        firsts, ends, width = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 1
        while width <= len(self) - 2:
            firsts.append(np.arange(1, len(self) - width, ceil(width / 4)))
            ends.append(firsts[-1] + width)
            width = max(width + 1, int(width * _GROWTH))
        return Stretches(np.concatenate(firsts), np.concatenate(ends))

    @cached_property
    def flanked(self) -> Stretches:
        """Where a peak can lie: with more on each side than a scrap of a period, which could not show a fall."""
        firsts, ends = np.triu_indices(len(self), 1) if len(self) <= _FEW else self.inner
        flanked = _SCRAP * np.minimum(self._before[firsts], self._before[-1] - self._before[ends]) >= self.sizes.mean()
        return Stretches(firsts[flanked], ends[flanked])

    @cached_property
    def tried(self) -> Stretches:
        if self.in_time:
            return Stretches(*map(np.concatenate, zip(self.tails, self.inner, strict=True)))
        return self.singles if len(self) > 2 else self.tails

    def log_p_values(self, supports: np.ndarray) -> Floats:
        """For each row of the table, as if it were the only pattern. It can be above 0."""
        _, inside, outside = self.strongest(supports, self.tried)
        high = inside.values > outside.values
        return inside.where(high, outside).log_p_above(outside.where(high, inside)) + log_of(2 * len(self.tried.ends))

    def strongest(self, supports: np.ndarray, among: Stretches, high: bool = False) -> tuple[Stretches, Rates, Rates]:
        """Each row's most telling stretch, or that of the `high` ones, with the rates inside and outside it."""
        chosen, inside, total = contrasts.strongest(np.ascontiguousarray(supports, np.uint32), self.sizes, *among, high)
        found = Stretches(among.firsts[chosen], among.ends[chosen])
        sizes = self._before[found.ends] - self._before[found.firsts]
        return found, Rates(inside, sizes), Rates(total - inside, self._before[-1] - sizes)

    def rates(self, table: np.ndarray, stretches: Stretches, rows: Counts | None = None) -> Rates:
        """Of each row of the table, or of these, in a stretch of its own."""
        before = np.zeros((len(table), len(self) + 1), np.int64)
        np.cumsum(table, axis=1, out=before[:, 1:])
        rows, (firsts, ends) = np.arange(len(table)) if rows is None else rows, stretches
        return Rates(before[rows, ends] - before[rows, firsts], self._before[ends] - self._before[firsts])

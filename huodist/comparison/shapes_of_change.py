"""The shape of a pattern's change: its verdict, and the segments in which it stands out."""

from math import log
from typing import NamedTuple

import numpy as np

from huodist.comparison.surprise import Rates, Series, Stretches
from huodist.model.arrays import Counts, Flags
from huodist.model.verdicts import VERDICTS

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


def shapes_of(supports: np.ndarray, series: Series) -> Shapes:
    """Of each row of the table, if its change is real."""
    if not series.in_time:  # of two segments, the higher one is named
        return Shapes(np.full(len(supports), DIFFERS), *series.strongest(supports, series.singles, len(series) == 2))
    trend = _trend(supports, series)
    if not len(series.flanked.ends):
        return trend
    peak = Shapes(np.full(len(supports), PEAK), *series.strongest(supports, series.flanked, high=True))
    peaks = _peaks(peak, trend, supports, series)
    return Shapes(
        np.where(peaks, PEAK, trend.verdicts),
        Stretches(*np.where(peaks, peak.standouts, trend.standouts)),
        peak.inside.where(peaks, trend.inside),
        peak.outside.where(peaks, trend.outside),
    )


def clearly_above(high: Rates, low: Rates) -> Flags:
    return high.log_p_above(low) < _CLEARLY


def _trend(supports: np.ndarray, series: Series) -> Shapes:
    """By the split into earlier and later periods that tells most."""
    tails, later, earlier = series.strongest(supports, series.tails)
    up = later.values > earlier.values
    high, low = later.where(up, earlier), earlier.where(up, later)
    # A slow start or end is split half way up, so the transactions before its first sale or after its last count too.
    sold = np.where(up[:, None], supports, supports[:, ::-1]).cumsum(axis=1) > 0
    unsold = (np.where(up[:, None], series.sizes, series.sizes[::-1]) * ~sold).sum(axis=1)
    absent = (_HARDLY * low.values <= high.values) | ((2 * unsold >= low.sizes) & (unsold * high.values >= _HARDLY))
    return Shapes(np.where(up, np.where(absent, NEW, RISING), np.where(absent, GONE, FADING)), tails, later, earlier)


def _peaks(peak: Shapes, trend: Shapes, supports: np.ndarray, series: Series) -> Flags:
    """A peak stands above both its sides. It tells more than the trend, or nearly as much and is twice as high."""
    firsts = peak.standouts.firsts
    before = series.rates(supports, Stretches(np.zeros_like(firsts), firsts))
    after = peak.outside.without(before)
    own = peak.inside.log_p_above(peak.outside)
    rival = np.minimum(trend.inside.log_p_above(trend.outside), trend.outside.log_p_above(trend.inside))
    steep = peak.inside.values >= 2 * np.maximum(before.values, after.values)
    both = clearly_above(peak.inside, before) & clearly_above(peak.inside, after)
    return (both & ((own <= rival) | (steep & (own <= rival / 2)))) | (steep & (own <= 1.5 * rival))

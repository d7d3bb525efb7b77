"""The rows of a comparison, gathered by pattern: what the terminal and the report choose from."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.arrays import Counts, Flags, Floats, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.measures import FOLLOWS, THROUGH
from huodist.model.rows import list_codes
from huodist.model.text import counted, shortened
from huodist.results.display.wording import ResultLike, Row, first_rows, rows_of, segment_label

_PATTERNS = 5000  # the most valuable, among which distinct ones are sought
_MOST_OF_IT = 0.5  # a larger bundle is shown for one within it, if it has this part of its support
_SMALL = 10  # a segment that is so many times smaller than the average doesn't set a chart's scale


class Trend(Frozen):
    """How one pattern differs between the segments, in words."""

    row: Row  # the first of its rows, which has the verdict
    place: int
    value: float | None = None  # that has moved, as `Trends.moved` says. None if it can't be told.
    recent: bool = False  # whether --recent fixed the standout, so that the change may have begun before it

    @property
    def verdict(self) -> str:
        return shortened(str(self.row.values["verdict"]), 20)

    @property
    def change(self) -> str:
        factor = self.row.values.get("standout_change")
        if factor is None and not self.standout:
            return ""
        if factor is None or factor == math.inf:  # JSON has no infinity
            return "from 0" if self.verdict == "new" else "only"
        if not factor:
            return "to 0" if self.verdict == "gone" else "none"
        if factor < 1.5:
            return f"{max(factor - 1, -0.99):+.0%}".replace("-", "−")
        return f"×{factor:,.{0 if factor >= 10 else 1}f}"

    @property
    def amount(self) -> str:
        return f"{self.value:+,.{0 if abs(self.value) >= 10 else 2}f}".replace("-", "−") if self.value else ""

    @property
    def standout(self) -> str:
        return self.row.values.get("standout") or ""

    @property
    def when(self) -> str:
        span = self.recent or self.verdict == "peak"
        if span and THROUGH in self.standout:
            return f"from {shortened(self.standout, 60)}"
        if span or not self.standout or self.verdict == "differs":
            return self.standout and f"in {shortened(self.standout, 60)}"
        return f"since {shortened(self.standout.partition(THROUGH)[0], 60)}"

    @property
    def why(self) -> str:
        return shortened(self.row.values.get("why") or "", 100)


class ChartColumns(NamedTuple):
    """The supports of some patterns, in as many segments as a chart has room for."""

    labels: list[str]
    sizes: Counts
    supports: Floats  # by pattern and column, NaN where the row is missing
    marked: Flags  # by pattern and column: whether the column is part of the standout

    @property
    def rates(self) -> Floats:
        return self.supports / np.maximum(self.sizes, 1)

    @property
    def tops(self) -> Floats:
        """The rate that fills each pattern's chart."""
        rates = np.nan_to_num(self.rates)
        counting = (_SMALL * self.sizes >= self.sizes.mean()) | (self.marked & (self.marked.sum(axis=1) == 1)[:, None])
        tops = (rates * counting).max(axis=1, initial=0)
        return np.where(tops > 0, tops, np.maximum(rates.max(axis=1, initial=0), 1e-300))


class Trends:
    """The patterns in the first `most` rows, which can be in any order. A place is a position among them."""

    def __init__(self, result: ResultLike, most: int) -> None:
        self._per = result.about.origin.columns.get("per", "")
        self._recent = bool(result.about.given("recent"))
        self._table = first_rows(result, most, whole_batches=True)  # no batch splits a pattern
        self.whole, self.windowed = len(self._table) == len(result), result.about.origin.chosen.get("window", 1) > 1
        self._owners = list_codes(self._table["items"])
        self._firsts = np.unique(self._owners, return_index=True)[1]
        self.segments = pc.unique(self._table["segment"]).sort()
        self._columns = to_numpy(pc.index_in(self._table["segment"], self.segments))
        self.verdicts = np.array(self._table["verdict"].take(to_arrow(self._firsts)).to_pylist(), object)
        valued = result.about.origin.has_values and "utility" in self._table.column_names
        self._totals = np.bincount(self._owners, to_numpy(self._table["support"]))
        self.has_amounts = valued and not self.windowed  # windows count a basket several times

    def __len__(self) -> int:
        return len(self._firsts)

    @cached_property
    def in_time(self) -> bool:
        first = str(self.segments[0]) if len(self.segments) else ""
        dated = self._per.lower().endswith(":year") or bool(re.fullmatch(r"\d{4}-(W\d\d|Q\d|\d\d(-\d\d)?)", first))
        return dated and "differs" not in self.verdicts

    @cached_property
    def moved(self) -> Floats:
        """By pattern: the baskets that its standout has above or below an even spread, times its mean value in one.

        Without values, each of its items counts as 1. It is 0 for a steady pattern.
        """
        table, owners = self._table, self._owners
        firsts, ends = self._standouts
        inside = (firsts[owners] <= self._columns) & (self._columns < ends[owners])
        supports, sizes = to_numpy(table["support"]), to_numpy(table["transactions"])
        held, every = np.maximum(self._totals, 1), np.maximum(np.bincount(owners, sizes), 1)
        baskets = np.bincount(owners, supports * inside) - held * np.bincount(owners, sizes * inside) / every
        if "utility" not in table.column_names:
            return baskets * to_numpy(pc.list_value_length(table["items"]))[self._firsts]
        values = np.where(supports > 0, to_numpy(table["utility"].cast(pa.float64())), 0)
        return baskets * np.nan_to_num(np.bincount(owners, values)) / held

    @cached_property
    def by_value(self) -> Counts:
        """All the places, with the most value moved first."""
        return np.argsort(-abs(self.moved), kind="stable")

    @cached_property
    def _standouts(self) -> np.ndarray:
        """By pattern: the first segment of its standout, and the end. Both are 0 if it has none."""
        if "standout" not in self._table.column_names:
            return np.zeros((2, len(self)), np.int64)
        places = {text: at for at, text in enumerate(self.segments.cast(pa.string()).to_pylist())}
        texts = self._table["standout"].take(to_arrow(self._firsts)).cast(pa.string())
        distinct, spans = pc.unique(texts), []
        for text in distinct.to_pylist():
            ends = (text or "").split(THROUGH) if self.in_time else [text]
            spans.append((places[ends[0]], places[ends[-1]] + 1) if {ends[0], ends[-1]} <= places.keys() else (0, 0))
        return np.array(spans, np.int64).reshape(-1, 2)[to_numpy(pc.index_in(texts, distinct))].T

    @cached_property
    def _alone(self) -> dict[object, float]:
        """The supports of the single items that have changed."""
        items = self._table["items"].take(to_arrow(self._firsts))
        places = np.flatnonzero((to_numpy(pc.list_value_length(items)) == 1) & (self.verdicts != "steady"))
        return dict(zip(pc.list_flatten(items.take(to_arrow(places))).to_pylist(), self._totals[places], strict=True))

    def trends(self, places: Counts) -> list[Trend]:
        rows = rows_of(self._table.take(to_arrow(self._firsts[places])))
        values = self.moved[places].tolist() if self.has_amounts else [None] * len(places)
        return [Trend(*each, self._recent) for each in zip(rows, places.tolist(), values, strict=True)]

    def distinct(self, places: Counts, limit: int) -> Counts:
        """The first `limit` of these patterns that each show another change, with the most value moved first."""
        places = places[:_PATTERNS]
        firsts = self._table.take(to_arrow(self._firsts[places]))
        whys = firsts["why"].to_pylist() if "why" in firsts.column_names else [None] * len(places)
        totals = self._totals[places]
        changes = map(_Change, map(frozenset, firsts["items"].to_pylist()), self.verdicts[places], whys, totals)
        return places[sorted(islice(_distinct_changes(list(changes), self._alone), limit))]

    def columns(self, trends: list[Trend], most: int) -> ChartColumns:
        """The patterns' supports in at most `most` columns.

        If the segments are more, neighbouring periods are pooled, and of moving windows only some are kept.
        Of other segments, those that stand out are kept first, and then the largest.
        """
        lines = np.full(len(self), -1)
        lines[[trend.place for trend in trends]] = np.arange(len(trends))
        rows, count = np.flatnonzero(lines[self._owners] >= 0), len(self.segments)
        sizes, supports = np.zeros(count, np.int64), np.full((len(trends), count), np.nan)
        sizes[self._columns] = to_numpy(self._table["transactions"])
        supports[lines[self._owners[rows]], self._columns[rows]] = to_numpy(self._table["support"])[rows]
        labels = list(map(segment_label, self.segments.to_pylist()))
        firsts, ends = self._standouts[:, [trend.place for trend in trends], None]
        marked = (firsts <= np.arange(count)) & (np.arange(count) < ends)
        if count <= most:
            return ChartColumns(labels, sizes, supports, marked)
        starts = np.arange(0, count, step := math.ceil(count / most))
        if self.windowed or not self.in_time:
            ranked = np.lexsort((-sizes, ~marked.any(axis=0)))
            kept = np.minimum(starts + step, count) - 1 if self.in_time else np.sort(ranked[:most])
            return ChartColumns([labels[at] for at in kept], sizes[kept], supports[:, kept], marked[:, kept])
        labels = [
            THROUGH.join(dict.fromkeys((labels[at], labels[min(at + step, count) - 1]))) for at in starts.tolist()
        ]
        pooled = np.add.reduceat(sizes, starts), np.add.reduceat(supports, starts, axis=1)
        return ChartColumns(labels, *pooled, np.logical_or.reduceat(marked, starts, axis=1))


class _Change(NamedTuple):
    items: frozenset
    verdict: str
    why: str | None
    support: float  # in all segments


def _distinct_changes(changes: Sequence[_Change], alone: dict[object, float]) -> Iterator[int]:
    """One change moves many patterns. Going down them, give the places of those that add something new.

    In the place of such a pattern stands its largest superset with the same verdict and most of its support.
    """
    telling = [(place, change) for place, change in enumerate(changes) if not _is_echo(change, alone)]
    holders: dict[object, set[int]] = {}
    for place, change in telling:
        for item in change.items:
            holders.setdefault(item, set()).add(place)
    kept: list[_Change] = []
    for _, change in telling:
        if not _is_new(change, kept):
            continue
        supersets = [
            place
            for place in set.intersection(*(holders[item] for item in change.items))
            if changes[place].verdict == change.verdict and changes[place].support >= _MOST_OF_IT * change.support
        ]
        largest = max(supersets, key=lambda place: (len(changes[place].items), -place))
        if _is_new(changes[largest], kept):
            kept.append(changes[largest])
            yield largest


def _is_echo(change: _Change, alone: dict[object, float]) -> bool:
    """Whether a bundle only follows items that show the change themselves. `alone` has the supports of those.

    It is no echo if it has most of the support of each of its items, as a new set has whose items sell only together.
    """
    if not (change.why or "").startswith(FOLLOWS) or alone.keys().isdisjoint(change.items):
        return False
    return any(change.support < _MOST_OF_IT * alone.get(item, math.inf) for item in change.items)


def _is_new(change: _Change, kept: list[_Change]) -> bool:
    return not any(_is_near_copy(change, other) for other in kept if change.items & other.items)


def _is_near_copy(change: _Change, other: _Change) -> bool:
    """Whether two patterns that share an item tell the same story. One that has drawn together or apart may not."""
    if not change.why or change.why.startswith(FOLLOWS) or change.verdict == other.verdict:
        return True
    return 2 * len(change.items & other.items) > max(min(len(change.items), len(other.items)), 2)


def rows_per_pattern(result: ResultLike) -> int:
    """The number of segments of a whole comparison that has rows. The first batch tells, as none splits a pattern."""
    return len(pc.unique(next(iter(result.encoded_batches()))["segment"]))


def extent(result: ResultLike) -> str:
    """How many patterns and segments a whole comparison has, in words."""
    if not len(result):
        return "0 patterns"
    width = rows_per_pattern(result)
    return f"{counted(len(result) // width, 'patterns')}, each measured in {counted(width, 'segments')}"

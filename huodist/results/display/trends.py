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
from huodist.model.measures import FOLLOWS, FOLLOWS_ALL, THROUGH
from huodist.model.rows import list_codes
from huodist.model.text import counted, shortened
from huodist.results.display.wording import ResultLike, Row, first_rows, rows_of, segment_label

_PATTERNS = 5000  # the strongest, among which distinct ones are sought
_MOST_OF_IT = 0.5  # a larger bundle is shown for one within it, if it has this part of its support
_REPEATS = 2  # the most bundles that show one item
_SMALL = 10  # a segment that is so many times smaller than the average doesn't set a chart's scale


class Trend(Frozen):
    """How one pattern differs between the segments, in words."""

    row: Row  # the first of its rows, which has the verdict
    place: int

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
    def standout(self) -> str:
        return self.row.values.get("standout") or ""

    @property
    def when(self) -> str:
        if self.verdict == "peak" and THROUGH in self.standout:
            return f"from {shortened(self.standout, 60)}"
        if not self.standout or self.verdict in ("peak", "differs"):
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
        self._table = first_rows(result, most, whole_batches=True)  # no batch splits a pattern
        self.whole, self.windowed = len(self._table) == len(result), result.about.origin.chosen.get("window", 1) > 1
        self._owners = list_codes(self._table["items"])
        self._firsts = np.unique(self._owners, return_index=True)[1]
        self.segments = pc.unique(self._table["segment"]).sort()
        self._columns = to_numpy(pc.index_in(self._table["segment"], self.segments))
        self.verdicts = np.array(self._table["verdict"].take(to_arrow(self._firsts)).to_pylist(), object)
        lengths = to_numpy(pc.list_value_length(self._table["items"]))[self._firsts]
        self.bundles, self.singles = np.flatnonzero(lengths > 1), np.flatnonzero(lengths == 1)

    def __len__(self) -> int:
        return len(self._firsts)

    @cached_property
    def in_time(self) -> bool:
        first = str(self.segments[0]) if len(self.segments) else ""
        dated = self._per.lower().endswith(":year") or bool(re.fullmatch(r"\d{4}-(W\d\d|Q\d|\d\d(-\d\d)?)", first))
        return dated and "differs" not in self.verdicts

    def trends(self, places: Counts) -> list[Trend]:
        rows = rows_of(self._table.take(to_arrow(self._firsts[places])))
        return list(map(Trend, rows, places.tolist()))

    def distinct(self, places: Counts, limit: int) -> Counts:
        """The first `limit` of these bundles that each show another change."""
        places = places[:_PATTERNS]
        firsts = self._table.take(to_arrow(self._firsts[places]))
        whys = firsts["why"].to_pylist() if "why" in firsts.column_names else [None] * len(places)
        totals = np.bincount(self._owners, to_numpy(self._table["support"]))[places]
        changes = map(_Change, map(frozenset, firsts["items"].to_pylist()), self.verdicts[places], whys, totals)
        return places[list(islice(_distinct_changes(list(changes)), limit))]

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
        texts, labels = self.segments.cast(pa.string()).to_pylist(), list(map(segment_label, self.segments.to_pylist()))
        places, marked = {text: at for at, text in enumerate(texts)}, np.zeros(supports.shape, np.bool_)
        for line, trend in enumerate(trends):
            ends = trend.standout.split(THROUGH) if self.in_time else [trend.standout]
            if ends[0] in places and ends[-1] in places:
                marked[line, places[ends[0]] : places[ends[-1]] + 1] = True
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


def _distinct_changes(changes: Sequence[_Change]) -> Iterator[int]:
    """One change moves many bundles. Going down them, give the places of those that add something new.

    In the place of such a bundle stands its largest superset with the same verdict and most of its support.
    """
    holders: dict[object, set[int]] = {}
    for place, change in enumerate(changes):
        for item in change.items:
            holders.setdefault(item, set()).add(place)
    kept: list[_Change] = []
    for change in changes:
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


def _is_new(change: _Change, kept: list[_Change]) -> bool:
    """False for a near-copy, for an item that was shown often enough, and for a second follower of one item."""
    items, why = change.items, change.why or ""
    return not (
        any(2 * len(items & other.items) > min(len(items), len(other.items)) for other in kept)
        or any(sum(item in other.items for other in kept) >= _REPEATS for item in items)
        or (why.startswith(FOLLOWS) and why != FOLLOWS_ALL and any(other.why == why for other in kept))
    )


def rows_per_pattern(result: ResultLike) -> int:
    """The number of segments of a whole comparison that has rows. The first batch tells, as none splits a pattern."""
    return len(pc.unique(next(iter(result.encoded_batches()))["segment"]))


def extent(result: ResultLike) -> str:
    """How many patterns and segments a whole comparison has, in words."""
    if not len(result):
        return "0 patterns"
    width = rows_per_pattern(result)
    return f"{counted(len(result) // width, 'patterns')}, each measured in {counted(width, 'segments')}"

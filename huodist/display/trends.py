"""The rows of a comparison, gathered by pattern: what the terminal and the report choose from."""

import math
import re
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.display.showable import Showable
from huodist.display.telling import Bundle, telling
from huodist.display.wording import Row, rows_of, segment_label
from huodist.model.arrays import Counts, Flags, Floats, strings, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.text import counted, shortened
from huodist.model.verdicts import THROUGH

_PATTERNS = 5000  # the strongest, among which distinct ones are sought
_SMALL = 10  # a segment that is so many times smaller than the average doesn't set a chart's scale


class Trend(Frozen):
    """One pattern."""

    row: Row  # its first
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


class Columns(NamedTuple):
    """Some patterns in as many segments as there is room for."""

    labels: list[str]
    sizes: Counts
    supports: Floats  # by pattern and column, NaN where the row is missing
    marked: Flags  # the same, for the standout

    @property
    def rates(self) -> Floats:
        return self.supports / np.maximum(self.sizes, 1)

    @property
    def tops(self) -> Floats:
        """The rate that fills each pattern's chart."""
        rates = np.nan_to_num(self.rates)
        telling = (_SMALL * self.sizes >= self.sizes.mean()) | (self.marked & (self.marked.sum(axis=1) == 1)[:, None])
        tops = (rates * telling).max(axis=1, initial=0)
        return np.where(tops > 0, tops, np.maximum(rates.max(axis=1, initial=0), 1e-300))


class Trends:
    """The patterns in the first `most` rows, which can be in any order. A place is a position among them."""

    def __init__(self, result: Showable, most: int) -> None:
        self._per, self._table = result.about.origin.columns.get("per", ""), _head(result, most)
        self.whole, self.windowed = len(self._table) == len(result), result.about.origin.chosen.get("window", 1) > 1
        keys = pc.binary_join(self._table["items"].cast(pa.list_(pa.string())), strings(["\0"])[0])
        self._owners = to_numpy(pc.index_in(keys, pc.unique(keys)))
        self._firsts = np.unique(self._owners, return_index=True)[1]
        self.segments = pc.unique(self._table["segment"]).sort()
        self._columns = to_numpy(pc.index_in(self._table["segment"], self.segments))
        self.verdicts = np.array(self._table["verdict"].take(to_arrow(self._firsts)).to_pylist(), object)
        self.lengths = to_numpy(pc.list_value_length(self._table["items"]))[self._firsts]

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

    def distinct(self, among: Flags, limit: int) -> Counts:
        """The first of these that tell something new."""
        places = np.flatnonzero(among)[:_PATTERNS]
        firsts = self._table.take(to_arrow(self._firsts[places]))
        whys = firsts["why"].to_pylist() if "why" in firsts.column_names else [None] * len(places)
        totals = np.bincount(self._owners, to_numpy(self._table["support"]))[places]
        bundles = map(Bundle, map(frozenset, firsts["items"].to_pylist()), self.verdicts[places], whys, totals)
        return places[list(islice(telling(list(bundles)), limit))]

    def columns(self, trends: list[Trend], most: int) -> Columns:
        """Too many periods are pooled, and windows thinned. Of other segments, standouts and large ones stay."""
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
            return Columns(labels, sizes, supports, marked)
        starts = np.arange(0, count, step := math.ceil(count / most))
        if self.windowed or not self.in_time:
            ranked = np.lexsort((-sizes, ~marked.any(axis=0)))
            kept = np.minimum(starts + step, count) - 1 if self.in_time else np.sort(ranked[:most])
            return Columns([labels[at] for at in kept], sizes[kept], supports[:, kept], marked[:, kept])
        labels = [
            THROUGH.join(dict.fromkeys((labels[at], labels[min(at + step, count) - 1]))) for at in starts.tolist()
        ]
        pooled = np.add.reduceat(sizes, starts), np.add.reduceat(supports, starts, axis=1)
        return Columns(labels, *pooled, np.logical_or.reduceat(marked, starts, axis=1))


def rows_per_pattern(result: Showable) -> int:
    """Of a whole comparison with any row. No batch splits a pattern."""
    return len(pc.unique(next(iter(result.encoded_batches()))["segment"]))


def extent(result: Showable) -> str:
    """Of a whole comparison."""
    if not len(result):
        return "0 patterns"
    width = rows_per_pattern(result)
    return f"{counted(len(result) // width, 'patterns')}, each measured in {counted(width, 'segments')}"


def _head(result: Showable, most: int) -> pa.Table:
    """Whole batches, until they have so many rows."""
    batches: list[pa.RecordBatch] = []
    for batch in result.encoded_batches():
        batches.append(batch.cast(result.schema))
        if sum(map(len, batches)) >= most:
            break
    return pa.Table.from_batches(batches, result.schema)

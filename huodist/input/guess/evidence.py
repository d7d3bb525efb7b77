"""What the cells of a sample show about each column, and about two columns together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.guess.vocabulary import says
from huodist.input.parse.amounts import read_text
from huodist.input.parse.cells import TEXT, decoded, flags, present, strings, trimmed, without_nulls
from huodist.model.arrays import Counts, Flags, Floats, to_arrow, to_numpy
from huodist.model.frozen import Frozen

_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|[A-Z]{3,4}|[-+][\d:]+)?"
_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d|\d{4})|[A-Za-z]{3,9} \d\d?, \d{4})"
_YES_OR_NO = r"(?i)^([01](\.0+)?|true|false|t|f|yes|no|y|n|x|\?|nan)$"
_UNKNOWN = r"^\?$"
_HUGE = 1e100  # below it, nothing that is worked out here overflows
_FEW = 6  # distinct cells
_MOST = 0.9  # of a column's cells, which decide its kind


class Field(Frozen, eq=False):
    """A column of the sample, or several that make one id."""

    names: tuple[str, ...]
    codes: Counts  # each cell's position in `texts`, or -1 if it is blank
    texts: pa.Array  # the distinct cells
    mark: str = "."  # the decimal one

    @classmethod
    def of(cls, name: str, cells: pa.Array, mark: str = ".") -> "Field":
        try:
            coded = without_nulls(trimmed(decoded(cells).cast(TEXT))).dictionary_encode()
        except pa.ArrowException:  # bytes, or a type that has no text
            return cls.blank(name, len(cells))
        codes = np.where(present(coded), to_numpy(coded.indices), -1).astype(np.int64)
        return cls((name,), codes, coded.dictionary, mark)

    @classmethod
    def blank(cls, name: str, size: int) -> "Field":
        return cls((name,), np.full(size, -1), strings([]))

    @property
    def name(self) -> str:
        return self.names[0]

    def says(self, role: str) -> float:
        return says(self.name, role)

    @cached_property
    def there(self) -> Flags:
        return self.codes >= 0

    @cached_property
    def filled(self) -> float:
        return float(self.there.mean()) if len(self.codes) else 0

    @cached_property
    def counts(self) -> Counts:
        return np.bincount(self.codes[self.there], minlength=len(self.texts))

    @property
    def distinct(self) -> int:
        return len(self.texts)

    @property
    def repeats(self) -> bool:
        return bool(self.counts.max(initial=0) > 1)

    def share(self, pattern: str) -> float:
        """The part of the filled cells that match."""
        return self._share(_of_few(_matches, self._few, pattern) if self._few else _matches(self.texts, pattern))

    @cached_property
    def _few(self) -> tuple[str, ...]:
        return tuple(self.texts.to_pylist()) if self.distinct <= _FEW else ()

    def _share(self, texts: Flags) -> float:
        return float(self.counts[texts].sum() / max(self.counts.sum(), 1))

    @cached_property
    def _numbers(self) -> Floats:
        return _of_few(_as_numbers, self._few, self.mark) if self._few else _as_numbers(self.texts, self.mark)

    @cached_property
    def numbers(self) -> Floats:
        """Each cell's number, or NaN."""
        return np.append(self._numbers, np.nan)[self.codes]

    @cached_property
    def kind(self) -> str:
        """One of empty, day, moment, clock, whole, amount and text."""
        if not (known := 1 - self.share(_UNKNOWN)) or not self.distinct:
            return "empty"
        for kind, pattern in (("day", _DAY), ("moment", f"{_DAY}[ T,]+{_CLOCK}"), ("clock", _CLOCK)):
            if self.share(f"^{pattern}$") >= _MOST * known:
                return kind
        if self._share(finite := np.isfinite(self._numbers)) < _MOST * known:
            return "text"
        return "amount" if (self._numbers[finite] % 1).any() or self.share(r"[.,]\d\d$|\p{Sc}") > 0.5 else "whole"

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "amount")

    @property
    def is_time(self) -> bool:
        return self.kind in ("day", "moment", "clock")

    @cached_property
    def is_flag(self) -> bool:
        return self.distinct <= 4 and (not self.distinct or self.share(_YES_OR_NO) == 1)

    @cached_property
    def is_code(self) -> bool:
        """Whether its cells look like ids, and not like words."""
        return self.share(r"^\S*\d\S*$") >= 0.8

    @cached_property
    def is_count(self) -> bool:
        """Whether it holds small whole numbers, the lowest of which are the most common, as quantities are."""
        numbers = self.numbers[self.numbers > 0]
        return self.kind == "whole" and bool(len(numbers) and (numbers <= 6).mean() >= 0.5 and numbers.min() == 1)

    @cached_property
    def is_row_number(self) -> bool:
        return self.kind == "whole" and len(self.codes) > 2 and bool((np.diff(self.numbers) == 1).all())

    @property
    def in_order(self) -> bool:
        """Whether it mostly counts upwards."""
        return self.kind == "whole" and len(self.codes) > 1 and bool((np.diff(self.numbers) > 0).mean() >= _MOST)

    @cached_property
    def runs(self) -> int:
        return int(np.count_nonzero(np.diff(self.codes[self.there], prepend=-1)))

    @property
    def in_runs(self) -> bool:
        """Whether equal cells stand together, as the lines of a transaction mostly do."""
        cells = int(self.counts.sum())
        return cells - self.runs >= 0.8 * (cells - self.distinct) > 0

    @cached_property
    def _followers(self) -> tuple[Counts, Counts]:
        """The rows whose cell an earlier row has too, and the last such row for each."""
        order = np.argsort(self.codes, kind="stable")
        same = (np.diff(self.codes[order]) == 0) & self.there[order[1:]]
        return order[1:][same], order[:-1][same]

    def fixes(self, other: "Field") -> float:
        """How often two rows that agree here agree there too, or NaN if no two agree here. A blank agrees."""
        later, earlier = (other.codes[rows] for rows in self._followers)
        return float(((later == earlier) | (later < 0) | (earlier < 0)).mean()) if len(later) else np.nan

    def steadies(self, numbers: Floats, despite: np.ndarray) -> float:
        """How often two rows that agree here have the same number, though they differ in `despite`; or NaN."""
        later, earlier = self._followers
        differ = despite[later] != despite[earlier]
        same = np.isclose(numbers[later[differ]], numbers[earlier[differ]], rtol=0.005)
        return float(same.mean()) if len(same) else np.nan

    def is_numbered_by(self, other: "Field") -> bool:
        """Whether the other column counts the rows of each id here: 1, 2, 3, or 10, 20, 30."""
        if other.kind != "whole" or not self.repeats or not other.filled:
            return False
        later, earlier = (other.numbers[rows] for rows in self._followers)
        lowest = np.full(self.distinct + 1, np.inf)
        np.fmin.at(lowest, self.codes, other.numbers)
        start = np.nanmin(other.numbers)
        if (
            start not in (0, 1, 10, 100, 1000, 10000)
            or (lowest[:-1] == start).mean() < _MOST
            or (later == earlier).mean() > 0.1
        ):
            return False
        highest = np.zeros(self.distinct + 1)
        np.fmax.at(highest, self.codes, other.numbers)
        return bool((highest[:-1] == start + max(start, 1) * (self.counts - 1)).mean() >= _MOST)

    def paired(self, other: "Field") -> "Field":
        """The id that the two columns make together."""
        there = self.there & other.there
        pairs = Field.of("", to_arrow(self.codes * (other.distinct + 1) + other.codes, there))
        return replace(pairs, names=(*self.names, *other.names))

    def within(self, other: "Field") -> bool:
        """Whether nearly every id here has one value there, as a transaction has one day."""
        return self.paired(other).distinct <= 1.05 * self.distinct

    def by_day(self) -> "Field":
        """As `COLUMN:date` names it. Other forms than 2024-12-31 would need a flag, and stay as they are."""
        if self.kind != "moment" or self.share(r"^\d{4}-\d\d-\d\d") < 1:
            return self
        days = pc.utf8_slice_codeunits(self.texts, 0, 10).take(to_arrow(self.codes, self.there))
        return Field.of(f"{self.name}:date", days)


def _matches(texts: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, pattern))


def _as_numbers(texts: pa.Array, mark: str) -> Floats:
    numbers = read_text(texts, mark, strict=False)[0]
    return np.where(np.abs(numbers) < _HUGE, numbers, np.nan)


@lru_cache(maxsize=1024)
def _of_few(function: Callable[[pa.Array, str], np.ndarray], texts: tuple[str, ...], how: str) -> np.ndarray:
    """The thousands of columns of a one-hot table have the same few cells."""
    return function(strings(texts), how)


def best(fields: Sequence[Field], role: str, least: float = 0.1) -> Field | None:
    """The first of the columns whose names speak most surely for the role."""
    return max(
        (field for field in fields if field.says(role) >= least), key=lambda field: field.says(role), default=None
    )

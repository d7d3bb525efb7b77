"""A block of encoded lines, in few bytes each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.parse import decimals
from huodist.model.arrays import Codes, Counts, Floats, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen

NO_TIME = np.iinfo(np.int64).min

_SAMPLE = 1024


class Precision(Frozen):
    """The decimal places and the size of some amounts, which decide whether floats can sum them exactly."""

    places: int = 0  # after the decimal mark, or -1 if one of them is no decimal
    largest: float = 0.0

    def __add__(self, other: "Precision") -> "Precision":
        places = -1 if min(self.places, other.places) < 0 else max(self.places, other.places)
        return Precision(places, max(self.largest, other.largest))

    @property
    def units(self) -> float:
        """The largest amount, in units of the last decimal place."""
        return self.largest * 10.0**self.places

    def exact_places(self, terms: int) -> int | None:
        """The decimal places, if a sum of `terms` amounts is exact in units of the last place. Otherwise None."""
        decimal = self.places == 0 or (self.places > 0 and self.units < decimals.MOST_UNITS)
        return self.places if decimal and self.units * terms < 2**53 else None


class Packed(Frozen):
    """Amounts as the narrowest integers that count their last decimal place, or else as floats."""

    cells: np.ndarray
    digits: Precision

    @classmethod
    def of(cls, amounts: np.ndarray) -> "Packed":
        units, places = _small_units(amounts) if amounts.dtype.kind == "f" else (amounts, 0)
        if units is not None:
            largest = max(int(units.max(initial=0)), -int(units.min(initial=0)))
            for kind in (np.int8, np.int16, np.int32):
                if largest <= np.iinfo(kind).max:
                    return cls(units.astype(kind, copy=False), Precision(places, largest / 10**places))
        return cls(floats := amounts.astype(np.float64, copy=False), Precision(*decimals.survey(floats)))

    @classmethod
    def join(cls, parts: Sequence["Packed"]) -> "Packed":
        if len({(part.digits.places, part.is_whole) for part in parts}) == 1:
            return cls(
                np.concatenate([part.cells for part in parts]), sum((part.digits for part in parts), Precision())
            )
        return cls.of(np.concatenate([part.floats() for part in parts]))

    @property
    def is_whole(self) -> bool:
        return self.cells.dtype.kind != "f"

    def floats(self) -> Floats:
        return self.cells / 10.0**self.digits.places if self.is_whole else self.cells


class Lines(Frozen):
    """Lines in runs: neighbours that share their transaction and its tags. A run of none is an empty basket.

    The tags are "per", "customer", "file", "time" and "aside". Items and the first three tags are positions
    in the block's own `ids`, until the codebook has made them codes of the whole input. Under --focus, an
    item is twice its position, plus 1 if the line fails.

    A run is set aside if --where rules it out or it has no segment. It is kept only to match returns and to
    count the baskets that are cut, so it has no lines unless the input has returns.
    """

    starts: Codes  # of the runs, and the end of the last
    keys: tuple[pa.Array, ...]  # per run, by column. Where rows are transactions, their numbers.
    tags: dict[str, np.ndarray]  # per run
    items: np.ndarray
    values: Packed
    quantities: Packed | None
    ids: dict[str, pa.Array]  # by tag, and of "item". Under --level, those of "product" are in step with these.
    rows: int = 0  # that were read to make it
    item_codes: Codes | None = None  # by position, from the codebook

    def __len__(self) -> int:
        return len(self.items)

    @property
    def runs(self) -> int:
        return len(self.starts) - 1

    def after(self, rows: int) -> "Lines":
        """Where each row is a transaction, number them through the whole input, given the `rows` before this block."""
        return replace(self, keys=(to_arrow(to_numpy(self.keys[0]) + np.int64(rows + 1)),))

    def between(self, first: int, end: int) -> "Lines":
        """The runs from `first` up to `end`, with no copy."""
        starts = self.starts[first : end + 1]
        keys = tuple(column[first:end] for column in self.keys)
        return self._only(starts - starts[0], keys, slice(first, end), slice(starts[0], starts[-1]))

    def take(self, runs: Counts) -> "Lines":
        """A copy of these runs, in this order."""
        lengths, keys = np.diff(self.starts), tuple(column.take(to_arrow(runs)) for column in self.keys)
        if lengths.min(initial=1) == lengths.max(initial=1) == 1:
            return self._only(self.starts[: len(runs) + 1], keys, runs, runs)
        starts = short_offsets(offsets_of(lengths := lengths[runs]))
        lines = np.repeat(self.starts[runs] - starts[:-1], lengths)
        lines += np.arange(len(lines), dtype=np.int32)
        return self._only(starts, keys, runs, lines)

    def _only(
        self, starts: Codes, keys: tuple[pa.Array, ...], runs: Counts | slice, lines: np.ndarray | slice
    ) -> "Lines":
        return replace(
            self,
            starts=starts,
            keys=keys,
            tags={tag: cells[runs] for tag, cells in self.tags.items()},
            items=self.items[lines],
            values=replace(self.values, cells=self.values.cells[lines]),
            quantities=self.quantities and replace(self.quantities, cells=self.quantities.cells[lines]),
        )


def positions_in(count: int, positions: np.ndarray) -> np.ndarray:
    """Positions below `count`, in the narrower of the two types that the kernels take, if they fit it."""
    return positions.astype(np.uint16 if count <= 2**16 else np.int32, copy=False)


def _small_units(amounts: Floats) -> tuple[np.ndarray | None, int]:
    """The amounts in units of their last decimal place, if those fit in 32 bits. A sample is tried first."""
    for sample in (amounts[:_SAMPLE], amounts):
        if (places := decimals.survey(sample)[0]) >= 0 and (units := decimals.small_units(amounts, places)) is not None:
            return units, places
    return None, places

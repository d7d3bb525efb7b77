"""The transactions that one search looks at: all of them, or those of one segment or window."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import methodcaller

import pyarrow as pa

from huodist.database.partition import Partition
from huodist.database.transactions import Part, Transactions
from huodist.errors import InputError
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

_MOST_WEIGHT = 2**62
_PRECISE = 2.0**24  # a weight of this size is right to 7 digits


class Scope(Frozen, eq=False):
    data: Transactions
    database: Transactions  # of which `data` is a part. It sets the scale, so that segments round alike.
    segment: pa.Scalar | None = None  # with --per

    @staticmethod
    def of(data: Transactions) -> "Scope":
        """All the transactions, whatever their segments."""
        return Scope(data, data)

    @property
    def scale(self) -> float:
        """Values times this, rounded, are whole utilities whose sum fits in 64 bits. It is 1 if they are so."""
        total = self.database.amounts.positive - self.database.amounts.negative
        if self.database.decimals is not None and total < _MOST_WEIGHT:
            return 1.0
        return 2.0 ** min(61 - math.frexp(total)[1], 1000)

    @property
    def unit(self) -> float:
        """The whole utility of an amount of 1."""
        return self.scale * self.data.unit

    def require_exact_sums(self) -> None:
        """A search by utility must not round decimal values."""
        if self.database.decimals is not None and self.scale != 1:
            amounts, unit = self.database.amounts, self.data.unit
            raise InputError(
                f"The utilities add up to {(amounts.positive - amounts.negative) / unit:.3g}, which exact sums "
                f"can't hold: with their decimals, the limit is {_MOST_WEIGHT / unit:.3g}. "
                "Round the values, or give them in a larger unit."
            )

    def require_precision(self, lowest: float) -> None:
        """Refuse a result with utilities this low if rounding the values could have changed it."""
        amounts = self.database.amounts
        if self.database.decimals is None and max(lowest, amounts.smallest) * self.unit < _PRECISE:
            raise InputError(
                f"The utilities run from {amounts.smallest:.3g} to {amounts.largest:.3g}, too wide "
                "for their sums to be right at the low end. "
                f"Give --min-utility {2 * _PRECISE / self.unit:.1g} or more."
            )


def scopes(data: Transactions, runner: Runner) -> Iterator[Scope]:
    """One scope for each segment, or a single one with all the transactions."""
    if (ids := data.segment_ids) is None:
        yield Scope.of(data)
    elif not len(ids):  # an empty result has the column too
        yield Scope(data, data, pa.nulls(1, ids.type)[0])
    else:
        for segment, parts in zip(ids, _segment_parts(data, len(ids), runner), strict=True):
            yield Scope(replace(data, partitions=tuple(parts)), data, segment)


def _segment_parts(data: Transactions, count: int, runner: Runner) -> Iterator[list[Part]]:
    """Each segment's parts. One that has lost all its transactions has an empty one."""
    owners: list[list[Part]] = [[] for _ in range(count)]
    mixed = []
    for part in data.partitions:
        if isinstance(part, Partition):
            for segment in part.segment_range:
                owners[segment].append(part)
        elif len(part.segment_range) > 1:
            mixed.append(part)
    split = iter(data.runner_for(runner).map("segments", methodcaller("by_segment"), mixed) if mixed else ())
    for part in data.partitions if data.is_stored else ():
        pieces = next(split) if len(part.segment_range) > 1 else dict.fromkeys(part.segment_range, part)
        for segment, piece in pieces.items():
            owners[segment].append(piece)
    for span in segment_spans(data):
        held = {id(part): part for segment in span for part in owners[segment]}  # one in memory can serve several
        parts = list(held.values()) or [data.partitions[0].load()]
        yield [part.in_segments(span) if isinstance(part, Partition) else part for part in parts]


def segment_spans(data: Transactions) -> list[range]:
    """For each segment, those whose transactions its scope has: itself, or its window."""
    firsts = range(len(data.segment_ids or ())) if data.windows is None else data.windows.tolist()
    return [range(first, last + 1) for last, first in enumerate(firsts)]

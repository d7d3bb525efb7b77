"""Subtracting the returns from the sales of all the drafts.

A return can only cancel a sale of its own product. So if the returns, or the sales that they could cancel,
are too many for the driver's memory, it matches them in waves, each with some of the products.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from huodist.input.group.finishing import Cancelled, Finishing
from huodist.input.group.grouping import Draft
from huodist.input.group.ranges import HeldDraft, Ranges
from huodist.input.group.returns import Trades, Wanted, match, match_parts, returns_in
from huodist.input.lines.block import Precision
from huodist.input.lines.reasons import CANCELLED, MATCHED, UNMATCHED
from huodist.model.arrays import Codes, Floats, offsets_of
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut

_CENTS = 2  # the decimal places that a part of a sale is given at least


class _Wave(Frozen):
    """The products that are matched together: those whose code leaves this remainder when divided by the modulus."""

    remainder: int = 0
    modulus: int = 1

    def split(self, count: int) -> list["_Wave"]:
        return [_Wave(self.remainder + at * self.modulus, self.modulus * count) for at in range(count)]

    def returns_in(self, products: Codes | None, with_ids: bool, draft: Draft) -> Trades:
        return self.of(returns_in(draft, products, with_ids))

    def of(self, trades: Trades) -> Trades:
        return trades if self.modulus == 1 else trades[np.flatnonzero(trades.products % self.modulus == self.remainder)]


def cancel(
    ranges: Ranges, drafts: Sequence[HeldDraft], count: int, unit: float, valued: bool, split: bool, across: bool
) -> tuple[list[Cancelled], list[LeftOut]]:
    """What is left of each draft's sales after so many returns, not yet rounded, and the summary of the returns.

    `split` says that a basket's lines of one product can be in several entries. Those are always summed, and
    `across` says whether a return can cancel a sale in another basket too.
    """
    in_parts = split or "per" in ranges.codebook.tags
    found: list[list[Cancelled]] = [[] for _ in drafts]
    counted = []
    for returns, parts in _waves(ranges, drafts, count, in_parts, split):
        ends, sales = offsets_of(np.array([len(part) for part in parts])), Trades.join(parts)
        parts.clear()
        if in_parts:
            left, values, matched = match_parts(sales, returns, valued, across)
        else:
            left, matched = match(sales, returns)
            values = sales.values * left / sales.quantities if valued else sales.values
        touched = np.flatnonzero(left != sales.quantities)
        sales, left, values = sales[touched], left[touched], values[touched]
        columns = (np.split(column, np.searchsorted(touched, ends[1:-1])) for column in (sales.entries, left, values))
        for own, cancelled in zip(found, map(Cancelled, *columns), strict=True):
            own.append(cancelled)
        worths = {
            MATCHED: returns.values[matched & returns.chosen],
            CANCELLED: (sales.values - values)[sales.chosen],
            UNMATCHED: returns.values[~matched & returns.chosen],
        }
        counted += [LeftOut(reason, len(amounts), float(amounts.sum()) / unit) for reason, amounts in worths.items()]
    return [Cancelled.join(own) for own in found], counted


def with_cents(finishing: Finishing, cancelled: Sequence[Cancelled], digits: Precision, longest: int) -> Finishing:
    """Give whole amounts two decimal places, if a partial return leaves a fraction of one."""
    places, finer = finishing.places.values, replace(digits, places=_CENTS).exact_places(longest)
    if places is None or places >= _CENTS or not finer or all(_are_whole(part.values) for part in cancelled):
        return finishing
    return replace(finishing, places=replace(finishing.places, values=finer), scale=10.0 ** (finer - places))


def _are_whole(values: Floats) -> bool:
    return bool((values == values.round()).all())


def _waves(
    ranges: Ranges, drafts: Sequence[HeldDraft], count: int, with_ids: bool, split: bool
) -> Iterator[tuple[Trades, list[Trades]]]:
    """For each wave: its returns, and the sales of each draft that could match them."""
    products, most = ranges.codebook.products, ranges.most_trades
    codes = ranges.codebook.entry_codes
    for wave in _Wave().split(min(-(-2 * count // most), codes)):
        returns = Trades.join(ranges.of_drafts(partial(wave.returns_in, products, with_ids), drafts))
        smaller = [wave]
        if ranges.lines > most:
            sales = sum(ranges.of_drafts(partial(_count, Wanted.of(returns, products, False, split)), drafts))
            smaller = wave.split(min(sales // most + 1, codes))
        for part in smaller:
            own = part.of(returns)
            yield own, ranges.of_drafts(Wanted.of(own, products, with_ids, split).sales_in, drafts)


def _count(wanted: Wanted, draft: Draft) -> int:
    return len(wanted.sales_in(draft))

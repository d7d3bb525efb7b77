"""Returns: matching each with the sale that it cancels, and taking it off that sale."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from huodist._kernels.input import returns as kernel
from huodist._kernels.input.repeats import mix_in
from huodist.input.cells.arrow import distinct, rank
from huodist.input.grouping.codes import ArrayTable, id_hashes
from huodist.input.grouping.drafts import Cancelled, Draft, Finishing, HeldDraft, Ranges
from huodist.input.lines.block import CANCELLED, MATCHED, NO_TIME, Precision
from huodist.model.about import UNMATCHED, LeftOut
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, to_arrow
from huodist.model.frozen import Frozen

# ----------------------------------------------------------------------------------------------------------------------
# Matching returns with the sales that they cancel, in other transactions.
#
# Each draft gives its returns, and then the sales that could match any. Only these two tables are matched. Their rows
# are in the order of the transactions, which doesn't depend on that of the input.
#
# Segments change that order, and `--per`, `--where` and `--focus` can split a basket's lines of one product into
# several entries. `match_parts` undoes both, so that choosing lines doesn't change what is cancelled. But where stores
# reuse each other's ids, the parts of an id are different baskets, and stay apart.

_LAST_TIME = np.iinfo(np.int64).max


def reusing_ids(ranges: Ranges, drafts: Sequence[HeldDraft], step: int) -> list[int]:
    """Which of the drafts' `branches` reuse each other's ids, judged by one id in every `step`.

    If an id has sales in two stores, those are two baskets. If it has only returns in its other part, such as a
    later month, those belong to its sale. The more common of the two cases decides for the whole column. A column
    that keeps most returns in branches with no sale at all, such as `VOID`, is a type of line and not a store.
    """
    samples = ranges.of_drafts(partial(_sample, step), drafts)
    ids, sells, returns, *columns = map(np.concatenate, zip(*samples, strict=True))

    def further_parts(hashes: np.ndarray, branches: Codes) -> int:
        mix_in(parts := hashes.copy(), branches)
        return int(_numbered(parts).max(initial=0) - _numbered(hashes).max(initial=0))

    def reuses(column: Codes) -> bool:
        branches = _numbered(column.astype(np.int64))
        beside_sales = (np.bincount(branches, sells) > 0)[branches[returns]]
        selling = further_parts(ids[sells], column[sells])
        return 2 * selling >= max(further_parts(ids, column), 1) and bool(2 * beside_sales.sum() >= returns.sum())

    return [at for at, column in enumerate(columns) if reuses(column)]


def _sample(step: int, draft: Draft) -> list[np.ndarray]:
    """For a sample of transactions: their ids' hashes, whether they have sales and returns, and their branches."""
    ids, offsets = id_hashes(draft.partition.ids), draft.partition.offsets
    signs = (np.diff(offsets_of(entries)[offsets]) > 0 for entries in (draft.quantities > 0, draft.quantities < 0))
    rows = np.flatnonzero(ids % step == 0)
    return [column[rows] for column in (ids, *signs, *draft.branches)]


class ReturnMatching(Frozen):
    """How the entries of the drafts become sales and returns."""

    products: Codes | None  # the product of each code of an entry. None if the codes are products.
    split: bool  # whether a basket's lines of one product can be in several entries
    in_parts: bool  # whether they are split, or segments change their order, so that `match_parts` is needed
    apart: list[int]  # see `reusing_ids`


class Trades(ArrayTable, Frozen):
    """A table of sales, or one of returns. Each row is an entry of a draft, with its transaction's columns."""

    entries: Counts  # positions in their draft
    products: Codes
    customers: Codes
    times: Counts
    quantities: Floats  # above 0 for returns too
    values: Floats
    chosen: Flags  # false for those that are set aside
    ids: pa.Array  # of the transactions. They are null unless `match_parts` needs them.
    branches: np.ndarray  # a hash that tells apart the baskets which share an id

    @classmethod
    def of(cls, draft: Draft, entries: Counts, matching: ReturnMatching) -> "Trades":
        partition, products = draft.partition, matching.products
        owners = partition.offsets.searchsorted(entries, "right") - 1
        branches = np.zeros(len(owners), np.uint64)
        for at in matching.apart:
            mix_in(branches, draft.branches[at][owners])
        return cls(
            entries,
            partition.items[entries] if products is None else products[partition.items[entries]],
            np.full(len(owners), -1, np.int32) if partition.customers is None else partition.customers[owners],
            np.full(len(owners), NO_TIME) if partition.times is None else partition.times[owners],
            np.abs(draft.quantities[entries]),
            partition.values[entries],
            np.ones(len(owners), np.bool_) if draft.aside is None else ~draft.aside[owners],
            partition.ids.take(to_arrow(owners)) if matching.in_parts else pa.nulls(len(owners)),
            branches,
        )

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def customer_keys(self) -> np.ndarray:
        return kernel.customer_keys(self.products, self.customers)

    @property
    def amount_keys(self) -> np.ndarray:
        return kernel.amount_keys(self.products, self.quantities, self.values)

    @property
    def latest_times(self) -> Counts:
        """The times, with an unknown one as the latest possible, so that such a return can follow any sale."""
        return np.where(self.times == NO_TIME, _LAST_TIME, self.times)


class WantedSales(Frozen):
    """The keys of the sales that some return could cancel."""

    by_customer: tuple[np.ndarray, np.ndarray]
    by_amount: tuple[np.ndarray, np.ndarray]
    matching: ReturnMatching
    in_full: Counts  # the products of which every sale is wanted

    @classmethod
    def of(cls, returns: Trades, matching: ReturnMatching) -> "WantedSales":
        """The sales that these returns could cancel.

        If entries can be split, their amounts are not the ones that will be matched, and can't serve as a key.
        """
        by_customer, by_amount = returns.customer_keys[returns.customers >= 0], returns.amount_keys[_lone(returns)]
        in_full = np.flatnonzero(np.bincount(returns.products[(returns.customers < 0) & matching.split]))
        return cls(kernel.key_table(by_customer), kernel.key_table(by_amount), matching, in_full)

    def sales_in(self, draft: Draft) -> Trades:
        partition, products = draft.partition, self.matching.products
        products = partition.items if products is None else products[partition.items]
        entries = kernel.find_sales(
            partition.offsets,
            products,
            partition.values,
            draft.quantities,
            np.empty(0, np.int32) if partition.customers is None else partition.customers,
            self.by_customer,
            self.by_amount,
        )
        if len(self.in_full):
            wanted = np.isin(products, self.in_full, kind="table") & (draft.quantities > 0)
            wanted[entries] = True
            entries = np.flatnonzero(wanted)
        return Trades.of(draft, entries, self.matching)


def match_parts(sales: Trades, returns: Trades, valued: bool, across: bool) -> tuple[Floats, Floats, Flags]:
    """The quantity and the value that are left of each sale, and whether each return found a sale.

    The entries of one basket, customer and product are summed first, and the sums are matched, unless returns
    are not to be matched `across` baskets. The sales in a sum share what is left of it in proportion.
    """
    both, count = Trades.join([sales, returns]), len(sales)
    owners = np.zeros(len(both), np.int32)
    ids = both.ids.flatten() if pa.types.is_struct(both.ids.type) else [both.ids]
    for column in (
        *(rank(column)[1] for column in (*ids, to_arrow(both.branches.view(np.int64)))),
        both.customers + 1,
        both.products,
    ):
        owners = rank(to_arrow(owners * np.int64(column.max(initial=0) + 1) + column))[1]
    members = np.empty(owners.max(initial=-1) + 1, np.int64)
    members[owners] = np.arange(len(both))

    def summed(amounts: np.ndarray) -> Floats:
        return np.bincount(owners[: len(amounts)], amounts, len(members)).astype(np.float64, copy=False)

    quantities = summed(np.append(sales.quantities, -returns.quantities))
    times = np.full(len(members), _LAST_TIME)
    np.minimum.at(times, owners, both.latest_times)
    times[times == _LAST_TIME] = NO_TIME
    sums = replace(both[members], times=times, quantities=np.abs(quantities), values=summed(both.values))
    sold, returned = np.flatnonzero(quantities > 0), np.flatnonzero(quantities < 0)
    left, worth, matched = np.maximum(quantities, 0), np.zeros(len(members)), np.zeros(len(members), np.bool_)
    if across:
        left[sold], matched[returned] = match(sums[sold], sums[returned])
    worth[sold] = sums.values[sold] * left[sold] / quantities[sold]

    own, whole_quantities, whole_values = owners[:count], summed(sales.quantities), summed(sales.values)
    shares = sales.quantities / whole_quantities[own]
    value_shares = np.divide(sales.values, whole_values[own], out=shares.copy(), where=whole_values[own] != 0)
    untouched = (left == whole_quantities)[own]
    return (
        np.where(untouched, sales.quantities, left[own] * shares),
        np.where(untouched | (not valued), sales.values, worth[own] * value_shares),
        (matched | (whole_quantities > 0))[owners[count:]],
    )


def match(sales: Trades, returns: Trades) -> tuple[Floats, Flags]:
    """The quantity that is left of each sale, and whether each return found a sale."""
    left, matched = sales.quantities.copy(), np.zeros(len(returns), np.bool_)
    sold, returned = _by_time(sales, sales.times), _by_time(returns, returns.latest_times)
    if len(sold) and len(returned):
        left[sold], matched[returned] = _match_by_customer(sales[sold], returns[returned])
    if len(lone := _lone(returns)) and len(sales):
        groups = _numbered(np.concatenate([returns.amount_keys[lone], sales.amount_keys]))
        own, others = groups[: len(lone)], groups[len(lone) :]
        sale_of = np.zeros(len(groups), np.int64)
        sale_of[others] = np.arange(len(sales))
        found = sale_of[own]
        fits = (np.bincount(others, minlength=len(groups))[own] == 1) & (left[found] == sales.quantities[found])
        fits &= sales.times[found] <= returns.latest_times[lone]
        left[found[fits]], matched[lone[fits]] = 0, True
    return left, matched


def _by_time(trades: Trades, times: Counts) -> Counts:
    """The rows that have a known customer, from the earliest to the latest."""
    rows = np.flatnonzero(trades.customers >= 0)
    return rows[np.argsort(times[rows], kind="stable")]


def _match_by_customer(sales: Trades, returns: Trades) -> tuple[Floats, Flags]:
    both = Trades.join([sales, returns])
    buyers = _numbered(both.customer_keys)
    tiers = [kernel.amount_keys(buyers, both.quantities, values) for values in (both.values, np.zeros(len(both)))]
    groups = np.stack([*map(_numbered, tiers), buyers])
    of_sales, of_returns = (np.ascontiguousarray(part) for part in np.split(groups, [len(sales)], axis=1))
    return kernel.cancel(
        of_sales, sales.times, sales.quantities, of_returns, returns.latest_times, returns.quantities, len(both)
    )


def _lone(returns: Trades) -> Counts:
    """The returns of no known customer that no other return equals in product, quantity and value."""
    if not len(unknown := np.flatnonzero(returns.customers < 0)):
        return unknown
    groups = _numbered(returns.amount_keys)
    return unknown[np.bincount(groups)[groups[unknown]] == 1]


def _numbered(keys: np.ndarray) -> Codes:
    """A small number for each key, which is the same for equal keys."""
    return distinct(to_arrow(keys.view(np.int64))).positions


# ----------------------------------------------------------------------------------------------------------------------
# Subtracting the returns from the sales of all the drafts.
#
# A return can only cancel a sale of its own product. So if the returns, or the sales that they could cancel, are too
# many for the driver's memory, it matches them in waves, each with some of the products.

_CENTS = 2  # the decimal places that a part of a sale is given at least


class _Wave(Frozen):
    """The products that are matched together: those whose code leaves this remainder when divided by the modulus."""

    remainder: int = 0
    modulus: int = 1

    def split(self, count: int) -> list["_Wave"]:
        return [_Wave(self.remainder + at * self.modulus, self.modulus * count) for at in range(count)]

    def returns_in(self, matching: ReturnMatching, draft: Draft) -> Trades:
        return self.of(Trades.of(draft, np.flatnonzero(draft.quantities < 0), matching))

    def of(self, trades: Trades) -> Trades:
        return trades if self.modulus == 1 else trades[np.flatnonzero(trades.products % self.modulus == self.remainder)]


def cancel(
    ranges: Ranges,
    drafts: Sequence[HeldDraft],
    count: int,
    unit: float,
    valued: bool,
    matching: ReturnMatching,
    across: bool,
) -> tuple[list[Cancelled], list[LeftOut]]:
    """What is left of each draft's sales after the `count` returns, not yet rounded, and the returns' summary.

    A basket's entries of one product are always summed. `across` says whether a return can cancel a sale in
    another basket too.
    """
    found: list[list[Cancelled]] = [[] for _ in drafts]
    counted = []
    for returns, parts in _waves(ranges, drafts, count, matching):
        ends, sales = offsets_of(np.array([len(part) for part in parts])), Trades.join(parts)
        parts.clear()
        if matching.in_parts:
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
    ranges: Ranges, drafts: Sequence[HeldDraft], count: int, matching: ReturnMatching
) -> Iterator[tuple[Trades, list[Trades]]]:
    """For each wave: its returns, and the sales of each draft that could match them."""
    codes, most = ranges.codebook.entry_codes, ranges.most_trades
    for wave in _Wave().split(min(-(-2 * count // most), codes)):
        returns = Trades.join(ranges.of_drafts(partial(wave.returns_in, matching), drafts))
        share = 2 * most // len(drafts)
        found = ranges.of_drafts(partial(_sales, WantedSales.of(returns, matching), share), drafts)
        sizes, parts = [size for size, _ in found], [sales for _, sales in found if sales is not None]
        del found
        if sum(sizes) <= most and max(sizes) <= share:
            yield returns, parts
            continue
        parts.clear()
        for smaller in wave.split(min(sum(sizes) // most + 1, codes)):
            own = smaller.of(returns)
            yield own, ranges.of_drafts(WantedSales.of(own, matching).sales_in, drafts)


def _sales(wanted: WantedSales, most: int, draft: Draft) -> tuple[int, Trades | None]:
    """How many of the draft's sales are wanted, and those sales unless they are too many to send to the driver."""
    sales = wanted.sales_in(draft)
    return len(sales), sales if len(sales) <= most else None

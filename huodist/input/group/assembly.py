"""From all the blocks of lines to `Transactions`, with their names and their summary."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from huodist.database.transactions import Transactions
from huodist.input.group.grouping import group
from huodist.input.lines.encoding import REASONS, Lines
from huodist.input.lines.names import choose_names, label
from huodist.input.parse.ids import unify
from huodist.input.parse.ranking import split
from huodist.input.plan.layout import Layout
from huodist.input.plan.options import Options
from huodist.model.arrays import Codes, Counts, to_arrow
from huodist.model.origin import LeftOut, Origin
from huodist.runtime.runner import Runner


def assemble(blocks: list[Lines], layout: Layout, options: Options, origin: Origin, threads: Runner) -> Transactions:
    """`blocks` is emptied, to free them early."""
    item_ids, codes = unify([block.items.values for block in blocks], layout.mined)
    sizes = [len(block.items.values) for block in blocks]
    mentions = [block.mentions for block in blocks if block.mentions]
    labels = {item: name for block in blocks for item, name in block.labels.items()}
    lines = sum(block.lines_read for block in blocks)
    left_out = _totals(part for block in blocks for part in block.left_out)
    complete = not any(block.has_returns for block in blocks) and not options.min_basket_items

    transactions = group(blocks, item_ids, split(codes, sizes), layout, threads)
    if options.min_basket_items:
        transactions = _without_small(transactions, options.min_basket_items, bool(layout.factors))
    if not complete:
        transactions, new_codes = _without_unused_items(transactions)
        codes = np.append(new_codes, np.int32(-1))[codes]
    transactions = _without_unused_segments(transactions)

    names = None
    renamed: dict[int, tuple[str, ...]] = {}
    if mentions:
        names, renamed = choose_names(transactions.item_ids, mentions, split(codes, sizes))
    elif labels and "level" not in layout.columns:
        names = label(transactions.item_ids, labels)
    roles = layout.roles
    if renamed and "level" in layout.columns:  # they name the products, and not the level
        names, renamed = None, {}
        del roles["name"]
    origin = replace(
        origin,
        lines=lines,
        columns=roles,
        left_out=(*origin.left_out, *left_out, *transactions.origin.left_out),
        has_values=bool(layout.factors),
        unnamed_values=layout.doubt,
        renamed=renamed,
    )
    return replace(transactions, names=names, origin=origin)


def _totals(parts: Iterable[LeftOut]) -> list[LeftOut]:
    by_reason: dict[str, list[LeftOut]] = {reason: [] for reason in REASONS}
    for part in parts:
        by_reason[part.reason].append(part)
    return [_total(alike) for alike in by_reason.values() if alike]


def _total(parts: list[LeftOut]) -> LeftOut:
    values = [part.value for part in parts if part.value is not None]
    value = float(f"{math.fsum(values):.13g}") if len(values) == len(parts) else None
    return LeftOut(parts[0].reason, sum(part.count for part in parts), value)


def _without_small(transactions: Transactions, least: int, valued: bool) -> Transactions:
    small = (rows := transactions.whole()).lengths < least
    if not small.any():
        return transactions
    entries = rows.per_entry(small)
    value = float(rows.values[entries].sum()) / transactions.unit if valued else None
    left_out = LeftOut(f"transactions with fewer than {least} items", int(small.sum()), value)
    return replace(transactions, partitions=(rows.keep(~entries),)).noting(left_out)


def _without_unused_items(transactions: Transactions) -> tuple[Transactions, Codes]:
    used, new_codes = _renumbered((rows := transactions.whole()).items, len(transactions.item_ids))
    if len(used) < len(new_codes):
        item_ids = transactions.item_ids.take(to_arrow(used))
        transactions = replace(
            transactions, partitions=(replace(rows, items=new_codes[rows.items]),), item_ids=item_ids
        )
    return transactions, new_codes


def _without_unused_segments(transactions: Transactions) -> Transactions:
    if (rows := transactions.whole()).segments is None or transactions.segment_ids is None:
        return transactions
    used, new_codes = _renumbered(rows.segments, len(transactions.segment_ids))
    segment_ids = transactions.segment_ids.take(to_arrow(used))
    return replace(
        transactions, partitions=(replace(rows, segments=new_codes[rows.segments]),), segment_ids=segment_ids
    )


def _renumbered(codes: Codes, count: int) -> tuple[Counts, Codes]:
    """The codes that occur, and each code's position among them, or -1."""
    occurs = np.zeros(count, np.bool_)
    occurs[codes] = True
    return np.flatnonzero(occurs), np.where(occurs, np.cumsum(occurs) - 1, -1).astype(np.int32)

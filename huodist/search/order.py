"""The first step to the lists: the paper's first scan, and its total order of the items."""

from typing import NamedTuple

import numpy as np

from huodist.database.partition import AnyPartition
from huodist.errors import RunError
from huodist.model.arrays import Codes, Counts
from huodist.model.frozen import Frozen
from huodist.model.question import By, Question
from huodist.search.projected import ProjectedDatabase, StoredTails, scan_of

MOST_TRANSACTIONS = 2**31 - 1  # the kernels count supports in 32 bits
BASE, _LEFT_OUT = 0, -1


class ItemCounts(NamedTuple):
    """What the first scan finds in some rows. The counts of several parts can be added field by field."""

    transactions: int
    supports: Counts  # by code
    rank: Counts  # by code, the key that orders the items: the TWU in a search by utility, and else the support


class ItemOrder(Frozen, eq=False):
    """The items that can be in a pattern. An item's position here is its label.

    From the label `first` up, the items are in the reverse of the paper's total order, so the most frequent is first.
    """

    by: By
    items: Codes
    first: int  # the labels from 1 up to this are perfect: they are in every transaction
    supports: Counts
    codes: Codes  # what each label is in the rows
    labels: Codes  # by code: its label, BASE if it belongs to the prefix, or -1
    prefix: Codes  # the items that are the base of every row
    transactions: int
    scale: float

    @property
    def cells(self) -> int:
        """The number of cells in the revised transactions: one for each item, and one for each base."""
        return int(self.supports[1:].sum()) + self.transactions


def count_items(by: By, code_count: int, scale: float, part: AnyPartition | StoredTails) -> ItemCounts:
    scan = scan_of(part, scale)
    supports = scan.supports(code_count)
    return ItemCounts(len(scan), supports, scan.weighted_utilities(code_count) if by == "utility" else supports)


def order_of(
    rows: ProjectedDatabase, counts: ItemCounts, question: Question, unit: float, top: int | None
) -> ItemOrder:
    """Choose and label the items. With `top`, those that can't be in the best `top` patterns are left out."""
    transactions, supports, rank = counts
    if transactions > MOST_TRANSACTIONS:
        raise RunError(
            f"A search takes at most {MOST_TRANSACTIONS:,} transactions, and this one has {transactions:,}. "
            "Mine a part of the data with --where, or each part with --per."
        )
    keep = (supports >= question.min_support) & (len(rows.prefix) < question.max_length)
    if question.by == "utility":
        keep &= rank / unit >= question.min_score
    keep[[*rows.base, *rows.excluded]] = False
    if question.by == "support" and top and top < keep.sum() and question.min_length <= len(rows.prefix) + 1:
        keep &= supports >= np.partition(supports[keep], -top)[-top]
    codes = np.flatnonzero(keep)[::-1]
    perfect = supports[codes] == transactions
    codes = codes[np.argsort(np.where(perfect, np.iinfo(np.int64).min, -rank[codes]), kind="stable")]
    labels = np.full(len(supports), _LEFT_OUT, np.int32)
    labels[codes], labels[list(rows.base)] = np.arange(1, len(codes) + 1), BASE
    return ItemOrder(
        by=question.by,
        items=np.concatenate([[0], rows.items[codes]], dtype=np.int32),
        first=1 + int(perfect.sum()),
        supports=np.concatenate([[0], supports[codes]]),
        codes=codes.astype(np.int32),
        labels=labels,
        prefix=np.array(rows.prefix, np.int32),
        transactions=transactions,
        scale=rows.scale,
    )

"""What `hide` returns: the transactions to share, and the report to keep."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.editing import with_numbered_customers, without_traces
from huodist.database.transactions import Transactions
from huodist.hiding.audit import MOST_COUNTED, Effects
from huodist.hiding.turns import Edits
from huodist.model.arrays import to_arrow
from huodist.model.frozen import Frozen
from huodist.model.origin import Origin
from huodist.model.text import abridged, counted, shortened

_MOST_SHOWN = 20  # items


class HiddenItem(Frozen):
    """What became of one sensitive item."""

    item: Any
    name: str | None
    support_before: int
    support_after: int
    moved: int
    deleted: int
    deleted_value: float | None  # None if the data has no values


class Hidden(Frozen, eq=False):
    """The edited transactions, and what was done to them. Only `transactions` is safe to share.

    Attributes
    ----------
    transactions : Transactions
        They can be mined, and `convert` writes them.
    items : list of HiddenItem
        Each sensitive item's support before and after, and how often it was moved and deleted.
    edits : pyarrow.Table
        A row for each `transaction` that lost or gained an `item`, with a `change` of -1 or 1.
    hidden_rules : int or None
        The input's rules with a sensitive item. None if they are over 100 million.
    itemsets, lost_itemsets, new_itemsets : int
        Of frequent itemsets with a sensitive item: how many the input has, how many of those are
        frequent no longer, and how many the moves have made frequent.
    """

    transactions: Transactions
    items: list[HiddenItem]
    edits: pa.Table
    changed_transactions: int
    method: str
    min_support: int
    origin: Origin  # of the input
    input_items: int
    hidden_rules: int | None
    itemsets: int
    lost_itemsets: int
    new_itemsets: int

    @staticmethod
    def of(data: Transactions, edits: Sequence[Edits], effects: Effects, method: str, min_support: int) -> "Hidden":
        baskets = np.concatenate([part for done in edits for part in (done.removed, done.added)])
        sizes = [len(part) for done in edits for part in (done.removed, done.added)]
        codes = np.repeat([done.item for done in edits for _ in range(2)], sizes)
        order = np.lexsort((codes, baskets))
        log = {
            "transaction": data.whole().ids.take(to_arrow(baskets[order])),
            "item": data.item_ids.take(to_arrow(codes[order])),
            "change": to_arrow(np.repeat([-1, 1] * len(edits), sizes)[order]),
        }
        items = [_item(data, done) for done in edits]
        changed = int(np.count_nonzero(np.bincount(baskets)))
        shared = with_numbered_customers(without_traces(data))
        return Hidden(
            shared,
            items,
            pa.table(log),
            changed,
            method,
            min_support,
            data.origin,
            len(data.item_ids),
            **asdict(effects),
        )

    def __repr__(self) -> str:
        return "\n".join(f"{label:9} {text}" for label, text in self.facts())

    def facts(self) -> list[tuple[str, str]]:
        """The report, as lines with a label each."""
        if self.hidden_rules == 0:
            return [("Hid", "nothing, as no rule with a sensitive item reaches both thresholds")]
        rules = counted(self.hidden_rules, "rules") if self.hidden_rules else f"over {MOST_COUNTED:,} rules"
        edits = counted(sum(item.moved + item.deleted for item in self.items), "edits")
        changed = counted(self.changed_transactions, "transactions")
        items = sorted(self.items, key=lambda item: -item.moved - item.deleted)
        itemsets = f"{self.lost_itemsets:,} lost and {self.new_itemsets:,} new"
        return [
            ("Hid", f"{rules}, with {edits} in {changed} of {len(self.transactions):,}"),
            *(("Item", line) for line in abridged(list(map(self._describe, items)), _MOST_SHOWN)),
            ("Itemsets", f"{self.itemsets:,} with a sensitive item were frequent; {itemsets}"),
            ("Checked", f"at a support of {self.min_support:,}: no sensitive rule, and the others as before"),
        ]

    def _describe(self, item: HiddenItem) -> str:
        label = shortened(str(item.item), 40)
        if item.name is not None and item.name != str(item.item):
            label = f"{shortened(item.name, 60)} ({label})"
        edits = [f"{item.moved:,} moved"] if item.moved else []
        if item.deleted:
            worth = "" if item.deleted_value is None else f" (worth {item.deleted_value:,.2f})"
            reason = ", as no safe move was left" if self.method == "move" else ""
            edits.append(f"{item.deleted:,} deleted{worth}{reason}")
        support = f"support {item.support_before:,} → {item.support_after:,}"
        return f"{label}: {support}; {', '.join(edits) or 'no edits'}"


def _item(data: Transactions, done: Edits) -> HiddenItem:
    deleted = len(done.removed) - len(done.added)
    return HiddenItem(
        item=data.item_ids[done.item].as_py(),
        name=None if data.names is None else data.names[done.item].as_py(),
        support_before=done.support,
        support_after=done.support - deleted,
        moved=len(done.added),
        deleted=deleted,
        deleted_value=done.lost_value if data.origin.has_values and not data.origin.unnamed_values else None,
    )

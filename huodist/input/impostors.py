"""Cells that were read as an item, and that the first baskets show to be none."""

import numpy as np

from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.lines.strays import TOTAL
from huodist.input.parse.cells import known, strings
from huodist.input.plan.options import Options
from huodist.model.arrays import to_arrow
from huodist.model.text import shell_word

_LOOKED_AT = 200  # transactions
_LEAST = 3  # baskets that show it


class Impostor(InputError):
    """The condition leaves it out."""

    def __init__(self, message: str, condition: str = "") -> None:
        super().__init__(message)
        self.condition = condition


def first_of(data: Transactions) -> Partition:
    part = data.partitions[0].load()
    return part.between(0, min(len(part), _LOOKED_AT))


def refuse_impostors(data: Transactions, first: Partition, options: Options) -> None:
    """`Total` as the item of each order's last line, and `NA` or `nan` where rows of items end early."""
    owners = np.repeat(np.arange(len(first)), first.lengths)
    totals = np.bincount(owners, first.values, len(first))[owners]
    word = _mostly(data, first, np.isclose(2 * first.values, totals) & (first.values != data.unit))
    if word and TOTAL.fullmatch(word) and "level" not in options.columns:
        raise _impostor(word, "is worth as much as the rest of its basket, so it is a subtotal", data)
    if options.format in ("wide", "baskets") and not {"price", "utility"} & data.origin.columns.keys():
        word = _mostly(data, first, first.values > 1, share=0.5)
        if word and not known(strings([word]))[0]:
            raise _impostor(word, "fills the empty cells of its rows", data)


def _mostly(data: Transactions, first: Partition, entries: np.ndarray, share: float = 0.9) -> str | None:
    """The item that most of these entries have, if they are this share of its own."""
    items, counts = np.unique(first.items[entries], return_counts=True)
    if counts.max(initial=0) < _LEAST:
        return None
    item = items[[counts.argmax()]]
    mostly = counts.max() >= share * np.count_nonzero(first.items == item)
    return str(data.item_ids.take(to_arrow(item))[0].as_py()) if mostly else None


def _impostor(word: str, evidence: str, data: Transactions) -> Impostor:
    condition = f"{data.origin.columns['item']} != {word}"
    advice = f"Leave it out with --where {shell_word(condition)}."
    return Impostor(f"{word!r} {evidence}, and would be mined as an item. {advice}", condition)

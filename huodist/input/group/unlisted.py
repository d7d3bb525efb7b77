"""Lines with no item: parts of a transaction's total that no item has, or else subtotals."""

import numpy as np

from huodist.input.group.entries import Entries
from huodist.input.group.tables import ArrayTable
from huodist.model.arrays import Codes, Counts, Flags, Floats
from huodist.model.frozen import Frozen

_HALF_A_CENT = 0.00501


class Unlisted(ArrayTable, Frozen):
    """A row for each transaction that has lines with no item."""

    rows: Counts  # the transaction's position in its draft
    lines: Counts  # how many of its lines have no item
    values: Floats  # the sum of those lines
    repeats: Counts  # how many of them repeat the sum of its other lines
    repeated: Floats  # the sum of those that do
    telling: Flags  # whether it has both items and a line with a value and no item, and so says what such lines are
    above: Flags  # whether its lines with no item are worth more than the items

    @classmethod
    def of(cls, entries: Entries, first: int, levels: Codes | None, unit: float) -> "Unlisted":
        """The table for entries that are not summed yet, whose first transaction is row `first` of the draft.

        Under `levels`, a line whose product has no level has no item either, but it is never a subtotal.
        """
        lines = np.flatnonzero(entries.items < 0 if levels is None else np.append(levels, -1)[entries.items] < 0)
        rows, owners = np.unique(entries.owners(lines), return_inverse=True)

        def total(amounts: np.ndarray) -> np.ndarray:
            return np.bincount(owners, amounts, len(rows))

        def repeat(sums: Floats) -> Flags:
            slack = np.maximum(np.minimum(_HALF_A_CENT * unit, 1e-3 * abs(bare)), 1e-9 * abs(bare))
            return (bare != 0) & (abs(bare - sums) <= slack)

        values = entries.values[lines]
        bare = values * (entries.items[lines] < 0)
        ends = np.column_stack([entries.offsets[rows], entries.offsets[rows + 1]]).ravel()
        whole = np.add.reduceat(np.append(entries.values, 0), ends)[::2]
        listed = whole - total(bare)
        subtotals = repeat(listed[owners])
        subtotals |= repeat((whole - total(bare * subtotals))[owners] - bare)  # a total, with the tax or the postage
        counts = np.bincount(owners, minlength=len(rows))
        telling = (np.diff(ends)[::2] > counts) & (total(bare != 0) > 0)
        repeats = total(subtotals).astype(np.int64)
        above = abs(total(bare)) > abs(listed)
        return cls(rows + first, counts, total(values), repeats, total(bare * subtotals), telling, above)

    def evidence(self) -> Counts:
        """How many transactions have a line that repeats their sum, how many one above it, and how many neither."""
        kinds = np.where(self.repeats > 0, 0, 2 - self.above)
        return np.bincount(kinds[self.telling], minlength=3)

    def subtotals(self) -> tuple[Counts, Floats]:
        """By transaction: how many of its lines are subtotals and their sum, given that the input has subtotals."""
        cut = self.above & (self.repeats == 0)
        return np.where(cut, self.lines, self.repeats), np.where(cut, self.values, self.repeated)


def are_subtotals(evidence: Counts, cut: bool) -> bool:
    """Whether the lines with no item are subtotals. Where lines were `cut` from baskets, one can exceed the rest."""
    repeating, above, neither = evidence.tolist()
    return bool(repeating and not neither and (cut or not above))

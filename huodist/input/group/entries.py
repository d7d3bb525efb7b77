"""Lines that are laid out by transaction, and then summed in place."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from huodist._kernels.group import grouping
from huodist._kernels.parse import decimals
from huodist.input.lines.block import Lines, Packed
from huodist.input.parse.rows import BLOCK_ROWS
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, short_offsets
from huodist.model.frozen import Frozen

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]  # on the driver's threads, or within a task
_ARRAYS = ("items", "values", "quantities", "files")


class DecimalPlaces(Frozen):
    """The decimal places whose units the amounts are counted in, or None if they stay floats."""

    values: int | None
    quantities: int | None

    @property
    def exact(self) -> bool:
        return self.values is not None and self.quantities is not None

    @property
    def unit(self) -> float:
        return 10.0 ** (self.values or 0)


class Entries(Frozen):
    """Transaction `t` has those from `offsets[t]` to `offsets[t + 1]`. An array that isn't needed is empty."""

    offsets: Counts
    items: Codes  # -1 for a line with no item
    values: Floats
    quantities: Floats
    files: Codes

    @classmethod
    def of(
        cls,
        blocks: list[Lines],
        runs: list[Codes],
        lengths: Codes,
        places: DecimalPlaces,
        wanted: Sequence[str],
        each: Mapper,
    ) -> "Entries":
        """Lay the lines out by transaction, in their order. `blocks` and `runs` are emptied, to free them early."""
        offsets = offsets_of(lengths)
        items, values, quantities, files = (int(offsets[-1]) * (name in wanted) for name in _ARRAYS)
        entries = cls(
            offsets, np.empty(items, np.int32), np.empty(values), np.empty(quantities), np.empty(files, np.int32)
        )
        cursors = short_offsets(offsets)[:-1]
        for at in range(len(blocks)):
            grouping.place_runs(blocks[at].starts, runs[at], cursors)
        waiting = dict(enumerate(zip(blocks, runs, strict=True)))
        del blocks[:], runs[:], cursors
        each(lambda number: entries._spread(*waiting.pop(number), places), list(waiting))
        return entries

    def _spread(self, block: Lines, destinations: Codes, places: DecimalPlaces) -> None:
        assert block.item_codes is not None
        grouping.spread_items(block.starts, destinations, block.items, block.item_codes, self.items)
        _spread(block.starts, destinations, block.values, places.values, self.values)
        if len(self.quantities) and block.quantities:
            _spread(block.starts, destinations, block.quantities, places.quantities, self.quantities)
        if len(self.files):
            runs = np.repeat(np.arange(block.runs, dtype=np.int32), np.diff(block.starts))
            grouping.spread_items(block.starts, destinations, runs, block.tags["file"], self.files)

    def stretches(self) -> Iterator[slice]:
        """Cut the transactions into slices with about a block of entries each, for the threads to share."""
        cuts = np.searchsorted(self.offsets, np.arange(BLOCK_ROWS, len(self.items), BLOCK_ROWS)).tolist()
        return (slice(*ends) for ends in pairwise(sorted({0, *cuts, len(self.offsets) - 1})))

    def of_transactions(self, rows: slice) -> "Entries":
        """The entries of these neighbouring transactions, with no copy."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return self._only(slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def without(self, unwanted: Flags) -> "Entries":
        return self._only(~unwanted, self.offsets - offsets_of(unwanted)[self.offsets])

    def owners(self, positions: Counts) -> Counts:
        return np.searchsorted(self.offsets, positions, "right") - 1

    def summed(self, lengths: Codes, unlisted: Floats, exact: bool) -> "Entries":
        """Sum the lines of each item in each transaction, by ascending item. `lengths` gets the new lengths."""
        longest = int(np.diff(self.offsets).max(initial=0))
        summer = grouping.Summer(self.items, self.values, self.quantities, unlisted, exact, longest)
        summer.run(self.offsets, lengths)
        return self._only(slice(summer.end), self.offsets[:0])

    def gathered(self, parts: Iterable["Entries"], lengths: Codes) -> "Entries":
        """Move the summed stretches together, so that they lie end to end in the arrays that held the lines."""
        end = 0
        for part in parts:
            for name in ("items", "values", "quantities"):
                getattr(self, name)[end : end + len(part.items)] = getattr(part, name)  # free if it is in place
            end += len(part.items)
        offsets = self.offsets if end == len(self.items) else offsets_of(lengths)
        return replace(self._only(slice(end), offsets), files=np.empty(0, np.int32))

    def _only(self, chosen: slice | Flags, offsets: Counts) -> "Entries":
        arrays = (getattr(self, name) for name in _ARRAYS)
        return Entries(offsets, *(array[chosen] if len(array) else array for array in arrays))


def _spread(starts: Codes, destinations: Codes, amounts: Packed, places: int | None, out: Floats) -> None:
    if places is None:
        grouping.spread_amounts(starts, destinations, decimals.tidied(amounts.floats()), 0, out)
    else:
        unit = 10.0 ** (places - amounts.digits.places * amounts.is_whole)
        grouping.spread_amounts(starts, destinations, amounts.cells, unit, out)

"""The GUO-ILs: the one structure that all the tasks of a search share."""

from dataclasses import dataclass

import numpy as np

from huodist._kernels.search import lists as kernel
from huodist.database.scope import Scope
from huodist.errors import RunError
from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.question import Question
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner

MOST_CELLS = 2**32 - 2**20  # an entry holds its cell's position in 32 bits
_ENTRIES_PER_TASK = 100_000
_SPACING = 16  # entries between the tasks' spare ones, so that no two share a cache line
_BASE, _LEFT_OUT = 0, -1


@dataclass(frozen=True, eq=False)
class Lists:
    """The revised transactions and each item's list of entries, laid out as `kernels/search/layout.pxd` says."""

    items: Codes  # by label. From `first` up they are the paper's order, backwards.
    first: int  # the labels from 1 up to this are perfect: they are in every transaction
    cells: np.ndarray
    entries: np.ndarray
    starts: np.ndarray  # by label: where its entries start
    reach: Counts  # by label: sumUO + sumRUO
    prefix: Codes  # the included items, which are the base of every row
    prefix_weight: int
    transactions: int
    unit: float  # the weight of a utility of 1
    signed: bool  # whether a weight can be negative

    def weights(self, label: int) -> Counts:
        """The item's weight in each transaction that holds it."""
        positions = self.entries["position"][self.starts[label] : self.starts[label + 1]]
        if "weight" not in (self.cells.dtype.names or ()):
            return np.zeros(len(positions), np.int64)
        return self.cells["weight"][positions].astype(np.int64)


def build_lists(scope: Scope, question: Question, threads: Runner, top: int | None = None) -> Lists:
    """The paper's two scans, each split over the driver's threads.

    With `top`, the lists need to hold only so many of the best patterns.
    """
    data = scope.transactions
    tasks = min(threads.cores, 1 + scope.entries // _ENTRIES_PER_TASK, len(scope.chosen))
    parts = np.array_split(scope.chosen, tasks)
    scans = [kernel.Scan(data, part, scope.scale) for part in parts]
    supports = np.array(threads.map("support", lambda scan: scan.supports(len(data.item_ids)), scans))
    items, first = _order(scope, question, scans, supports.sum(axis=0), top, threads)

    labels = np.full(len(data.item_ids), _LEFT_OUT, np.int32)
    labels[items[1:]] = np.arange(1, len(items))
    labels[list(question.include)] = _BASE

    # Each scan writes its own stretch of the cells, and its own stretch of each list.
    sizes = supports[:, items]
    sizes[:, _BASE] = _SPACING
    starts = offsets_of(sizes.sum(axis=0))
    ends = starts[:-1] + np.cumsum(sizes, axis=0)
    ends[:, _BASE] -= 1
    cell_starts = offsets_of(sizes[:, 1:].sum(axis=1) + [len(part) for part in parts])
    cells, entries = _allocate(question, int(cell_starts[-1]), int(starts[-1]))

    def build(task: int) -> tuple[int, Counts]:
        own_ends = ends[task].astype(np.uint32)
        return scans[task].build(question.by, labels, cells, cell_starts[task], entries, own_ends)

    prefix_weights, reaches = zip(*threads.map("build", build, range(tasks)), strict=True)
    return Lists(
        items=items,
        first=first,
        cells=cells,
        entries=entries,
        starts=starts.astype(np.uint32),
        reach=np.sum(reaches, axis=0),
        prefix=np.array(question.include, np.int32),
        prefix_weight=sum(prefix_weights),
        transactions=len(scope.chosen),
        unit=scope.unit,
        signed=question.by == "utility" and data.signed,
    )


def _order(
    scope: Scope, question: Question, scans: list[kernel.Scan], supports: Counts, top: int | None, threads: Runner
) -> tuple[Codes, int]:
    """The items that can be in a pattern, by label, and the first label that is not perfect."""
    keep, rank = supports >= question.min_support, supports
    if question.by == "utility":
        rank = np.sum(threads.map("support", lambda scan: scan.weighted_utilities(len(supports)), scans), axis=0)
        keep &= rank / scope.unit >= question.min_score
    keep[[*question.include, *question.exclude]] = False
    one_more_fits = question.min_length <= len(question.include) + 1 <= question.max_length
    if question.by == "support" and top and top < keep.sum() and one_more_fits:
        keep &= supports >= np.partition(supports[keep], -top)[-top]
    items = np.flatnonzero(keep)[::-1]
    perfect = supports[items] == len(scope.chosen)
    items = items[np.argsort(np.where(perfect, np.iinfo(np.int64).min, -rank[items]), kind="stable")]
    return np.concatenate([[0], items]).astype(np.int32), 1 + int(perfect.sum())


def _allocate(question: Question, cells: int, entries: int) -> tuple[np.ndarray, np.ndarray]:
    fix = "Raise --min-support, or mine a part of the data with --where."
    if cells > MOST_CELLS:
        raise RunError(f"The lists would have {cells:,} cells, and can have at most {MOST_CELLS:,}. {fix}")
    cell = kernel.CELLS[question.by]
    require_memory(cells * cell.itemsize + entries * kernel.ENTRY.itemsize, f"The {entries:,} list entries", fix)
    arrays = np.empty(cells + kernel.SPARE_CELLS, cell), np.empty(entries + kernel.SPARE_CELLS, kernel.ENTRY)
    for array in arrays:
        array[-kernel.SPARE_CELLS :] = 0
    return arrays

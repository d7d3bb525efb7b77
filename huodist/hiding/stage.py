"""Hiding one sensitive item: which transactions have it afterwards."""

from typing import NamedTuple

import numpy as np

from huodist._kernels.rules import lattice as kernel
from huodist._kernels.rules.hiding import Editor, least_supports
from huodist.association.lattice import Lattice
from huodist.association.request import Ratio
from huodist.database.partition import Partition
from huodist.model.arrays import Codes, Counts, Flags
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner, Stop

_WORK = 4_000_000  # that the attempts share, in itemsets that are found in transactions
_FEWEST_ATTEMPTS, _MOST_ATTEMPTS = 2, 16


class ItemsetTree(NamedTuple):
    """The itemsets as a tree, to list those in a transaction."""

    singles: Codes  # by item: its row, or -1
    offsets: Counts  # by row: where its children are
    children: Codes
    items: Codes  # what each child adds


class Turn(Frozen, eq=False):
    """What the attempts share. The lattice has the frequent itemsets of the items that stay as they are."""

    data: Partition
    held: Flags  # by transaction: whether it has the item to begin with
    lattice: Lattice
    rows: Counts  # all but the empty itemset, in an order that doesn't depend on the search's tasks
    subsets: Codes  # in step with the itemsets' items: the row without that item
    tree: ItemsetTree
    needed: Counts  # by an antecedent's support: the least support of a rule that reaches both thresholds
    moves: bool

    @staticmethod
    def of(
        data: Partition, held: Flags, lattice: Lattice, min_support: int, min_confidence: Ratio, moves: bool
    ) -> "Turn":
        subsets = kernel.subsets(lattice.arrays)
        needed = least_supports(len(data), min_support, min_confidence._asdict())
        rows = 1 + np.argsort(lattice.keys[1:])
        return Turn(data, held, lattice, rows, subsets, _tree(lattice, subsets), needed, moves)


def best_holders(stage: Turn, random: np.random.Generator, threads: Runner) -> Flags:
    """The best of a few attempts, which are more where they are cheap. The threads don't change it."""
    work = int(stage.lattice.itemsets.support.sum()) + stage.data.entries
    count = min(max(_WORK // work, _FEWEST_ATTEMPTS), _MOST_ATTEMPTS)
    found: dict[int, Flags] = {}
    attempts = list(enumerate(random.spawn(count)))
    threads.unfold("hide", _attempt, stage, attempts, lambda task, holds: found.update({task[0]: holds}) or ())
    return min((found[number] for number in range(count)), key=lambda holds: _cost(stage.held, holds))


def _attempt(stage: Turn, task: tuple[int, np.random.Generator], stop: Stop) -> Flags:
    number, random = task
    data, itemsets = stage.data, stage.lattice.itemsets
    baskets = random.permutation(len(data))
    holders = kernel.invert(data.offsets, data.items, baskets, len(stage.lattice.item_keys) - 1)
    given = (*stage.tree,), (data.offsets, data.items), holders, stage.held.view(np.uint8), stage.needed
    editor = Editor(stage.lattice.arrays, stage.subsets, *given, stage.moves, stop)
    # The longest itemsets are those of the representative rules, and their edits count for all the rules
    # that they cover. But mending the shortest first clears the way for additions. Either can be better.
    rows = random.permutation(stage.rows)
    rows = rows[np.argsort(itemsets.lengths[rows].astype(np.int8) * (1 if number % 2 else -1), kind="stable")]
    while editor.hide(rows, baskets):  # a removal can raise the confidence of a rule that was mended
        pass
    former, others = baskets[stage.held[baskets]], baskets[~stage.held[baskets]]
    while editor.place(former) or (stage.moves and editor.place(others)):
        pass
    return editor.holds


def _cost(before: Flags, after: Flags) -> tuple[int, int]:
    """The edits, with a deletion counting twice since it also costs support, and then the deletions."""
    edits, deletions = np.count_nonzero(before & ~after), np.count_nonzero(before) - np.count_nonzero(after)
    return int(edits + deletions), int(deletions)


def _tree(lattice: Lattice, subsets: Codes) -> ItemsetTree:
    """A child adds its most frequent item, so that only the rare items' few itemsets have many children."""
    itemsets, lengths = lattice.itemsets, lattice.itemsets.lengths
    singles = np.full(len(lattice.item_keys), -1, np.int32)
    singles[itemsets.items[itemsets.offsets[:-1][lengths == 1]]] = np.flatnonzero(lengths == 1)
    ranks = np.argsort(np.argsort(itemsets.support[singles], kind="stable")).astype(np.int32)[itemsets.items]
    highest = np.maximum.reduceat(ranks, itemsets.offsets[1:-1])
    added = np.flatnonzero(ranks == np.repeat(highest, lengths[1:]))  # an entry of each row but the first
    rows = np.arange(len(added))
    offsets, children = kernel.invert(np.arange(len(added) + 1), subsets[added], rows, len(itemsets))
    return ItemsetTree(singles, offsets, children + 1, itemsets.items[added[children]])

"""An index of sets of items, which finds those that a basket holds without looking at the others."""

import numpy as np

from huodist.model.arrays import Codes, Counts, offsets_of
from huodist.model.frozen import Frozen


class Trie(Frozen, eq=False):
    """Each set is a path from a root, and has its values at the path's end. Node `i` is the root for item `i`.

    A node's children are neighbours. `kernels/apply/trie.pxd` walks it.
    """

    roots: int
    items: Codes  # by node
    nodes: Codes  # by node, and one more: its first child, and the place of its first value
    values: Codes  # ascending in each node
    lowest: Codes  # by node: the lowest value that it or a node below it has

    @staticmethod
    def of(offsets: Counts, items: Codes, roots: int, owners: Counts, values: np.ndarray) -> "Trie":
        """The sets are runs of `items`, none of them empty. `owners` has the set of each of the ascending `values`."""
        ends, lengths = items[offsets[:-1]].astype(np.int64), np.diff(offsets)
        levels, count = [np.empty(0, np.int64)], roots
        longer = np.flatnonzero(lengths > 1)
        while len(longer):
            steps = ends[longer] << 32 | items[offsets[longer] + len(levels)]
            level, places = np.unique(steps, return_inverse=True)
            ends[longer], count = count + places, count + len(level)
            levels.append(level)
            longer = longer[lengths[longer] > len(levels)]
        steps, homes = np.concatenate(levels), ends[owners]
        first_children = roots + offsets_of(np.bincount(steps >> 32, minlength=count))
        nodes = np.column_stack([first_children, offsets_of(np.bincount(homes, minlength=count))])
        lowest = np.full(count, np.iinfo(np.int32).max, np.int32)
        np.minimum.at(lowest, homes, values.astype(np.int32))
        for level in reversed(levels):
            np.minimum.at(lowest, level >> 32, lowest[count - len(level) : count].copy())
            count -= len(level)
        return Trie(
            roots,
            np.concatenate([np.arange(roots), steps]).astype(np.int32),
            nodes.astype(np.int32),
            values[np.argsort(homes, kind="stable")].astype(np.int32),
            lowest,
        )


def rarest_first(offsets: Counts, items: Codes) -> Codes:
    """Each run with the items that few runs have in front, so that a path leaves most baskets early."""
    by_rank = np.argsort(np.bincount(items), kind="stable").astype(np.int32)
    keys = owners_of(offsets) << 32 | np.argsort(by_rank)[items]
    return by_rank[np.sort(keys).astype(np.int32)]


def owners_of(offsets: Counts) -> Counts:
    """For each member of some runs, its run."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))

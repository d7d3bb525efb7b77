"""Frequent items and pairs, counted in a table with a slot for each pair, as Apriori's second pass does.

A search by support that stops at two items needs no lists: they serve to go deeper, and to add up weights. The table
is several times as fast, as long as it is small beside the data.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from huodist._kernels.search.tails import add_to_table
from huodist.database.partition import AnyPartition
from huodist.database.segments import Scope
from huodist.model.arrays import Codes, offsets_of
from huodist.model.patterns import Patterns, Question
from huodist.runtime.runner import Runner, Stop
from huodist.search.lists import MOST_TRANSACTIONS
from huodist.search.waves import MOST_CANDIDATES

# The fewest entries for each slot of each thread's table. Clearing and reading more slots would take as long as lists.
ENTRIES_A_SLOT = 4
_PIECE = 2**18  # entries


def frequent_pairs(scope: Scope, question: Question, runner: Runner) -> Patterns | None:
    """The question's patterns before any are condensed, in no order, or None if a table doesn't suit the question."""
    data, threads = scope.data, runner.local
    plain = question.by == "support" and question.max_length == 2 and not question.include and question.extents is None
    if not plain or data.entries_to_load or len(data) > MOST_TRANSACTIONS:
        return None
    data = data.in_pieces(_PIECE)
    supports = data.supports(threads)
    supports[list(question.exclude)] = 0
    codes = np.flatnonzero(supports >= question.min_support).astype(np.int32)
    slots = len(codes) * (len(codes) - 1) // 2
    tables = min(threads.cores, len(data.partitions), data.entries // max(ENTRIES_A_SLOT * slots, 1))
    if len(codes) <= MOST_CANDIDATES or tables < min(threads.cores, len(data.partitions), 4):
        return None  # with so few items, the lists can merge the rows that repeat
    labels = np.full(len(supports), -1, np.int32)
    labels[codes] = np.arange(len(codes))
    shares = [data.partitions[at::tables] for at in range(tables)]
    counts = np.zeros(slots, np.uint32)
    threads.run("search", partial(_count, slots), labels, shares, lambda _, own: np.add(counts, own, out=counts))

    found, starts = np.flatnonzero(counts >= question.min_support), offsets_of(np.arange(len(codes)))
    higher = starts.searchsorted(found, "right") - 1
    pairs, alone = (
        codes[np.column_stack([found - starts[higher], higher])],
        codes[: len(codes) * (question.min_length < 2)],
    )
    support = np.concatenate([supports[alone], counts[found]])
    offsets = offsets_of(np.repeat([1, 2], [len(alone), len(pairs)]))
    return Patterns(offsets, np.append(alone, pairs), support, support.astype(np.float64))


def _count(slots: int, labels: Codes, partitions: Sequence[AnyPartition], stop: Stop) -> np.ndarray:
    counts = np.zeros(slots, np.uint32)
    for rows in (part.load() for part in partitions if not stop[0]):
        add_to_table(rows.offsets, rows.items, labels, counts)
    return counts

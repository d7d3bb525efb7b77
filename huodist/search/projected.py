"""The rows that a search starts from: the transactions that hold its prefix."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from huodist._kernels.search.lists import Scan
from huodist.database.partition import AnyPartition
from huodist.database.scope import Scope
from huodist.model.arrays import Codes
from huodist.model.frozen import Frozen
from huodist.model.question import Question

if TYPE_CHECKING:
    from huodist.storage.scratch import Stored

_ENTRIES_PER_TASK = 100_000


class Tails(NamedTuple):
    """Some items' projected rows from one part, as `kernels/search/tails.pyx` says."""

    labels: np.ndarray
    weights: np.ndarray  # empty in a search by support


class StoredTails(Frozen):
    """The projected rows of a single item, which is the highest label of each."""

    pieces: Sequence["Stored"]

    def scan(self) -> Scan:
        pieces: list[Tails] = [piece.load() for piece in self.pieces]
        labels = np.concatenate([piece.labels for piece in pieces], dtype=np.int32)
        weights = np.concatenate([piece.weights for piece in pieces], dtype=np.int64)
        offsets = np.append(np.flatnonzero(labels == labels.max(initial=0)), len(labels))
        return Scan(offsets, labels, weights, np.empty(0), 1.0)


class ProjectedDatabase(Frozen, eq=False):
    """The rows that hold a prefix. Their codes are item codes, or in an item's tails the labels of the level above."""

    parts: Callable[[], Sequence[AnyPartition | StoredTails]]  # a call can take a pass, which a resumed job may skip
    entries: int  # at most
    items: Codes  # by code: the item
    base: tuple[int, ...]  # the codes that are in every row, as they belong to the prefix
    excluded: tuple[int, ...]
    prefix: tuple[int, ...]  # as items
    scale: float  # turns a value into a whole utility

    @staticmethod
    def of(scope: Scope, question: Question, entries_per_part: int) -> "ProjectedDatabase":
        """Partitions in memory are cut to about this size, so that several threads can work on one."""
        data, include = scope.data, question.include
        parts = [part.through(methodcaller("holding", include)) if include else part for part in data.partitions]
        size = max(entries_per_part, _ENTRIES_PER_TASK)
        parts = [piece for part in parts for piece in part.cut(-(-part.entries // size))]
        items = np.arange(len(data.item_ids), dtype=np.int32)
        scale = scope.scale if question.by == "utility" else 1.0
        entries = sum(part.entries for part in parts)
        return ProjectedDatabase(lambda: parts, entries, items, include, question.exclude, include, scale)


def scan_of(part: AnyPartition | StoredTails, scale: float) -> Scan:
    if isinstance(part, StoredTails):
        return part.scan()
    rows = part.load()
    return Scan(rows.offsets, rows.items, rows.values, np.empty(0) if rows.unlisted is None else rows.unlisted, scale)

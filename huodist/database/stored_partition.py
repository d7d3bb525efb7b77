"""A partition that is not in memory, and that any thread or worker loads when it needs it."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from huodist.database.partition import Partition, Step
from huodist.database.summary import Summary
from huodist.model.arrays import narrowed, to_arrow

if TYPE_CHECKING:
    from huodist.storage.scratch import Scratch


class Loadable(Protocol):
    """Something small enough to send to a worker, which gives the same transactions each time it is loaded."""

    def load(self) -> Partition: ...


class StoredPartition(Summary):
    """A partition's summary, its source, and the steps that are applied to it each time it is loaded."""

    source: Loadable  # such as a file in scratch space. Its arrays can be `packed`.
    steps: tuple[Step, ...] = ()
    rows: tuple[int, int] | None = None  # of the source, before the steps; None is all

    @staticmethod
    def of(partition: Partition, scratch: "Scratch", name: str) -> "StoredPartition":
        return StoredPartition(**_summary(partition), source=scratch.put(name, packed(partition)))

    def __len__(self) -> int:
        return self.transactions

    @property
    def entries_to_load(self) -> int:
        return self.entries

    def load(self) -> Partition:
        return self._after_steps(unpacked(self.source.load(), self.rows))

    def through(self, step: Step) -> "StoredPartition":
        return replace(self, steps=(*self.steps, step))

    def summarized(self) -> "StoredPartition":
        return replace(self, **_summary(self.load()))

    def cut(self, count: int) -> list["StoredPartition"]:
        """It stays whole, since it was made to be the work of one task."""
        return [self]

    def split(self, spans: Sequence[range]) -> list["StoredPartition"]:
        """Loading one of the pieces unpacks only its own transactions."""
        # Steps can drop transactions and renumber segments. So the segments are looked for after the steps,
        # and the ids are replaced by row numbers, which say where each transaction is in the source.
        stored = unpacked(self.source.load(), self.rows)
        numbers = np.arange(len(stored)) + (self.rows[0] if self.rows else 0)
        pieces = []
        for piece in self._after_steps(replace(stored, ids=to_arrow(numbers))).split(spans):
            rows = (piece.ids[0].as_py(), piece.ids[-1].as_py() + 1) if len(piece) else (0, 0)
            pieces.append(replace(self, **_summary(piece), rows=rows))
        return pieces

    def _after_steps(self, partition: Partition) -> Partition:
        for step in self.steps:
            partition = step(partition)
        return partition


def packed(partition: Partition) -> Partition:
    """The partition with its arrays in the narrowest types that hold them, which most often takes 5 bytes a line."""
    return replace(
        partition,
        offsets=narrowed(partition.offsets),
        items=narrowed(partition.items),
        values=narrowed(partition.values),
    )


def unpacked(partition: Partition, rows: tuple[int, int] | None = None) -> Partition:
    partition = partition.between(*rows) if rows else partition
    return replace(
        partition,
        offsets=partition.offsets.astype(np.int64, copy=False),
        items=partition.items.astype(np.int32, copy=False),
        values=partition.values.astype(np.float64, copy=False),
    )


def _summary(partition: Partition) -> dict:
    facts = (field.name for field in fields(Summary) if field.name != "transactions")
    return {"transactions": len(partition), **{name: getattr(partition, name) for name in facts}}

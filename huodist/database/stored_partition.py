"""A partition in scratch space, which any thread or worker can load."""

from collections.abc import Callable, Container
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from huodist.database.partition import Partition
from huodist.database.summary import Summary
from huodist.model.arrays import narrowed, to_arrow

if TYPE_CHECKING:
    from huodist.storage.scratch import Scratch, Stored

Step = Callable[[Partition], Partition]


class StoredPartition(Summary):
    """Its summary, where it is, and the steps that are applied to it each time it is loaded."""

    stored: "Stored"
    steps: tuple[Step, ...] = ()
    rows: tuple[int, int] | None = None  # of what is stored, before the steps; None is all

    @staticmethod
    def of(partition: Partition, scratch: "Scratch", name: str) -> "StoredPartition":
        return StoredPartition(**_summary(partition), stored=scratch.put(name, packed(partition)))

    def __len__(self) -> int:
        return self.transactions

    def load(self) -> Partition:
        return self._after_steps(unpacked(self.stored.load(), self.rows))

    def through(self, step: Step) -> "StoredPartition":
        """With one more step. Its summary is that of the partition before it, until it is `summarized`."""
        return replace(self, steps=(*self.steps, step))

    def summarized(self) -> "StoredPartition":
        return replace(self, **_summary(self.load()))

    def by_segment(self, wanted: Container[int]) -> dict[int, "StoredPartition"]:
        """Each wanted segment's part of it. Loading one unpacks only its own transactions."""
        # Steps can drop transactions and renumber segments. So the segments are looked for after the steps,
        # and the ids are replaced by row numbers, which say where each transaction is stored.
        stored = unpacked(self.stored.load(), self.rows)
        numbers = np.arange(len(stored)) + (self.rows[0] if self.rows else 0)
        whole, parts = self._after_steps(replace(stored, ids=to_arrow(numbers))), {}
        for segment in filter(wanted.__contains__, whole.segment_range):
            if len(part := whole.in_segments(range(segment, segment + 1))):
                parts[segment] = replace(self, **_summary(part), rows=(part.ids[0].as_py(), part.ids[-1].as_py() + 1))
        return parts

    def _after_steps(self, partition: Partition) -> Partition:
        for step in self.steps:
            partition = step(partition)
        return partition


def packed(partition: Partition) -> Partition:
    """With its arrays in the narrowest types that hold them, which most often takes 5 bytes a line."""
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

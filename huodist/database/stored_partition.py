"""A partition in scratch space, which any thread or worker can load."""

from collections.abc import Callable, Container
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from huodist.database.partition import Partition
from huodist.database.summary import Summary
from huodist.model.arrays import narrowed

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
        partition = unpacked(self.stored.load(), self.rows)
        for step in self.steps:
            partition = step(partition)
        return partition

    def through(self, step: Step) -> "StoredPartition":
        """With one more step. Its summary is that of the partition before it, until it is `summarized`."""
        return replace(self, steps=(*self.steps, step))

    def summarized(self) -> "StoredPartition":
        return replace(self, **_summary(self.load()))

    def by_segment(self, wanted: Container[int]) -> dict[int, "StoredPartition"]:
        """Each wanted segment's part of it. Loading one unpacks only its own transactions."""
        whole = unpacked(self.stored.load(), self.rows)
        assert whole.segments is not None
        segments, starts = np.unique(whole.segments, return_index=True)
        first = self.rows[0] if self.rows else 0
        parts = {}
        for segment, start, end in zip(segments.tolist(), starts, [*starts[1:], len(whole)], strict=True):
            if segment not in wanted:
                continue
            part = whole.between(start, end)
            for step in self.steps:
                part = step(part)
            parts[segment] = replace(self, **_summary(part), rows=(int(first + start), int(first + end)))
        return parts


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

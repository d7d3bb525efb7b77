"""The lines of the input in ranges of whole transactions. In memory there is one range."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa

from huodist.database.partition import AnyPartition, Partition
from huodist.input.group.catalogue import Codebook
from huodist.input.group.entries import Mapper
from huodist.input.group.grouping import Draft
from huodist.input.lines.block import Lines, Packed
from huodist.input.plan.layout import Layout
from huodist.runtime.runner import Runner, Value

if TYPE_CHECKING:
    from huodist.storage.scratch import Scratch


class HeldDraft(Protocol):
    """A draft in memory, or in scratch space."""

    def load(self) -> Draft: ...


class Ranges(ABC):
    """Runs a function for each range, and gives the values in the order of the transactions.

    Drafts and partitions stay where the lines were, and only small values reach the driver.
    """

    codebook: Codebook
    lines: int
    most_lines: int  # an upper bound for the lines of one transaction
    most_trades: int = 2**62  # returns or sales that the driver can match at once
    id_examples: tuple[list[pa.Array], ...] = ()  # see `TransactionIndex.of`
    scratch: "Scratch | None" = None

    def once(self, name: str, function: Callable[[], Value]) -> Value:
        """The function's value. A resumed job finds the one that was stored, and doesn't call it again."""
        return function()

    @abstractmethod
    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        """The function's value for the lines of each range. The lines stay."""

    @abstractmethod
    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        """Make a draft or a partition of each range, and free the lines. Gives it with the function's other value."""

    @abstractmethod
    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        """The function's value for each draft. The drafts stay."""

    @abstractmethod
    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        """Make a partition of each draft and its member of `extras`, and free the drafts."""


class OneRange(Ranges):
    """All the lines in the driver's memory, where its threads share the work on them."""

    def __init__(self, blocks: Iterable[Lines], layout: Layout, codebook: Codebook, threads: Runner) -> None:
        numbered, rows = [], 0
        for block in blocks:
            numbered.append(block if layout.keys else block.after(rows))
            rows += block.rows
        self.codebook = codebook
        self.lines = self.most_lines = sum(map(len, numbered))
        self._blocks, self._each = codebook.coded(numbered or [_no_lines(layout)]), partial(threads.map, "group")

    def of_lines(self, name: str, function: Callable[[list[Lines], Mapper], Value]) -> list[Value]:
        return [function(list(self._blocks), self._each)]

    def group(
        self, function: Callable[[list[Lines], Mapper], tuple[Draft | Partition, Value]]
    ) -> list[tuple[Any, Value]]:
        return [function(self._blocks, self._each)]

    def of_drafts(self, function: Callable[[Draft], Value], drafts: Sequence[HeldDraft]) -> list[Value]:
        return [function(draft.load()) for draft in drafts]

    def finish(
        self, function: Callable[[Draft, Any], tuple[Partition, Value]], drafts: Sequence[HeldDraft], extras: Sequence
    ) -> list[tuple[AnyPartition, Value]]:
        return [function(draft.load(), extra) for draft, extra in zip(drafts, extras, strict=True)]


def _no_lines(layout: Layout) -> Lines:
    """An empty block, which stands in for an input that has no lines."""
    none, ids = np.empty(0, np.int32), pa.nulls(0, pa.int64())
    tags = dict.fromkeys(["per", "customer", "file"], none) | dict.fromkeys(
        {"time"} & set(layout.columns), none.astype(np.int64)
    )
    keys = (ids,) * max(len(layout.keys), 1)
    return Lines(np.zeros(1, np.int32), keys, tags, none, Packed.of(none), None, dict.fromkeys(["item", *tags], ids))

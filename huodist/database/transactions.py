"""A database of transactions, of any size."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

from huodist._kernels.database.summing import count_items
from huodist.database.partition import Partition
from huodist.database.stored_partition import Step, StoredPartition
from huodist.database.summary import Amounts
from huodist.model.arrays import Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut, Origin
from huodist.runtime.folding import fold, in_turn
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner, Value
from huodist.storage.sharing import worker_without

if TYPE_CHECKING:
    import pyarrow as pa

    from huodist.storage.scratch import Scratch

Part = Partition | StoredPartition

_BYTES_AN_ENTRY = 30  # of the partitions and of their copy, while they are joined

_shared: dict[tuple[object, str], bool] = {}  # by scratch folder and client: whether its workers see the folder


class Transactions(Frozen, eq=False):
    """Transactions as `huodist.read` returns them. They can be mined any number of times.

    They are one or more partitions, in memory or in scratch space, and a summary: the fields and
    properties here, none of which loads a partition. Work on the transactions themselves is a function
    of one partition, given to `total` or `each`.

    An item's code is its position in `item_ids`, which ascend. Transactions ascend by segment and id,
    so the partitions, laid end to end, don't depend on the order of the input or on its size.
    """

    partitions: tuple[Part, ...]
    decimals: int | None  # values count units of 10^-decimals. If None, they are floats as they were read.
    item_ids: "pa.Array"
    names: "pa.Array | None" = None  # in step with `item_ids`, without nulls
    customer_ids: "pa.Array | None" = None  # None if there are no customers
    segment_ids: "pa.Array | None" = None  # None if there are no segments
    origin: Origin = field(default_factory=Origin)
    scratch: "Scratch | None" = None  # of stored partitions. It lasts as long as something refers to it.
    meeting: dict[str, Flags] = field(default_factory=dict)  # by a flag such as --focus: the items that meet it
    small_segments: Flags | None = None  # with --min-segment, by segment: whether it is left out
    windows: Counts | None = None  # with --window, by segment: the first of the segments up to it that it stands for

    def __len__(self) -> int:
        return sum(map(len, self.partitions))

    def __repr__(self) -> str:
        return f"<{len(self):,} transactions of {len(self.item_ids):,} items, with {self.entries:,} entries>"

    @property
    def entries(self) -> int:
        return sum(part.entries for part in self.partitions)

    @property
    def unit(self) -> float:
        """What values are divided by to give the input's amounts."""
        return 10.0 ** (self.decimals or 0)

    @property
    def signed(self) -> bool:
        """Whether any value is negative."""
        return any(part.signed for part in self.partitions)

    @cached_property
    def amounts(self) -> Amounts:
        """Of the items' values."""
        return reduce(operator.add, (part.amounts for part in self.partitions))

    @property
    def digest(self) -> str:
        """The same for the same transactions, wherever their files are and however they are split."""
        import hashlib

        digest = hashlib.sha256(f"{self.decimals} {sum(part.digest for part in self.partitions) % 2**64}".encode())
        for labels in (self.item_ids, self.names, self.segment_ids):
            digest.update(b"-" if labels is None else f"{labels.type} {labels.to_pylist()}".encode())
        for flag, meets in self.meeting.items():
            digest.update(flag.encode() + meets.tobytes())
        digest.update(b"" if self.windows is None else self.windows.tobytes())
        digest.update(b"no values" if self.origin.unnamed_values else b"")
        return digest.hexdigest()

    def digest_with_ids(self, runner: Runner) -> str:
        """For rows that show transactions or customers: a hash of each transaction with its ids. It takes a pass."""
        import hashlib

        total = self.total("resume", Partition.digest_with_ids, runner) % 2**64
        kind, customers = self.partitions[0].load().ids.type, self.customer_ids and self.customer_ids.to_pylist()
        return hashlib.sha256(f"{total} {kind} {customers}".encode()).hexdigest()

    @property
    def out_of_focus(self) -> list[int]:
        """The codes of the items that count in their transactions, and can't be in a pattern."""
        return (~self.meeting["--focus"]).nonzero()[0].tolist() if "--focus" in self.meeting else []

    @property
    def is_stored(self) -> bool:
        return isinstance(self.partitions[0], StoredPartition)

    def runner_for(self, runner: Runner) -> Runner:
        """Where work on the partitions runs: on the workers if they can load them, and else on the driver."""
        if not (self.scratch and self.is_stored and runner.client and runner.client.status == "running"):
            return runner.local
        if (key := (self.scratch.folder, runner.client.id)) not in _shared:
            _shared[key] = worker_without(runner, self.scratch.folder) is None
        return runner if _shared[key] else runner.local

    def total(
        self,
        name: str,
        function: Callable[[Partition], Value],
        runner: Runner,
        combine: Callable[[Value, Value], Value] = operator.add,
    ) -> Value:
        """The function's values for all the partitions, combined in any order, as the phase `name`."""
        return fold(self.runner_for(runner), name, partial(_of_loaded, function), self.partitions, combine)

    def each(self, name: str, function: Callable[[Partition], Value], runner: Runner) -> Iterator[Value]:
        """The function's value for each partition, in order, and a few at a time."""
        return in_turn(self.runner_for(runner), name, partial(_of_loaded, function), self.partitions)

    def through(self, name: str, step: Step, runner: Runner) -> "Transactions":
        """With the step applied to each partition.

        A step treats each transaction on its own. It can change or drop one, but keeps its id and their order.
        """
        parts: Iterable[Part] = (part.through(step) for part in self.partitions)
        if self.is_stored:
            parts = self.runner_for(runner).map(name, operator.methodcaller("summarized"), parts)
        return replace(self, partitions=tuple(parts))

    def supports(self, runner: Runner) -> Counts:
        """By item code: how many transactions hold it."""
        return self.total("support", partial(_supports, len(self.item_ids)), runner)

    def whole(self, purpose: str = "The transactions") -> Partition:
        """All the transactions in memory, if they fit."""
        if len(self.partitions) > 1 or self.is_stored:
            fix = "Choose a part of the data with --where, or use a machine with more memory."
            require_memory(self.entries * _BYTES_AN_ENTRY, purpose, fix)
        return Partition.join([part.load() for part in self.partitions])

    def noting(self, left_out: LeftOut) -> "Transactions":
        """The same transactions, with one more line in their summary."""
        return replace(self, origin=replace(self.origin, left_out=(*self.origin.left_out, left_out)))


def _of_loaded(function: Callable[[Partition], Value], part: Part) -> Value:
    return function(part.load())


def _supports(item_count: int, partition: Partition) -> Counts:
    return count_items(partition.items, item_count)

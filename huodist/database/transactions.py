"""A database of transactions, of any size."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from huodist._kernels.database.summing import count_items
from huodist.database.items import ItemTable
from huodist.database.partition import (
    Amounts,
    AnyPartition,
    PackedPartition,
    Partition,
    Step,
    StoredPartition,
    unpacked,
)
from huodist.errors import InputError
from huodist.model.about import LeftOut, Origin
from huodist.model.arrays import Counts, Flags, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.spelling import flat_ids
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner, Stop, Value, fold, in_turn
from huodist.runtime.storage.writing import worker_without

if TYPE_CHECKING:
    from huodist.runtime.storage.scratch import Scratch


_BYTES_AN_ENTRY = 30  # of the partitions and of their copy, while they are joined
_SMALL_SEGMENT = 250_000  # entries. A pass over so few takes less time than a round trip to a cluster.

_shared: dict[tuple[object, str], bool] = {}  # by scratch folder and client: whether its workers see the folder


class PartWork(Protocol):
    """Work on the parts of the data that can be done while they are read, before anything is known of the whole."""

    @property
    def name(self) -> str:
        """A name for the work. Two kinds of work whose values can differ must have different names."""

    def __call__(self, data: "Transactions", number: int, count: int, share: float, stop: Stop) -> Any:
        """The value for one of `count` parts, which is about `share` of the data. None abandons the pass."""

    def join(self, values: Sequence[Any]) -> Any:
        """Combine the values of some parts. None abandons the pass."""


class UnevenParts(Exception):
    """Raised by `PartWork.join` when the parts are so unlike that the work is better done on the whole."""


class FirstPass(Frozen, eq=False):
    """The outcome of a `PartWork` that was done on every part of the data."""

    work: Any  # a `PartWork`
    value: Any
    parts: Sequence[Sequence[AnyPartition]]  # by number
    partitions: tuple[AnyPartition, ...]  # the partitions that `value` is valid for, compared by identity


class Transactions(Frozen, eq=False):
    """Transactions as `huodist.read` returns them. They can be mined any number of times.

    They are one or more partitions, a table of their items, and a summary: the fields and properties here,
    none of which loads a partition. Work on the transactions themselves is a function of one partition,
    given to `total` or `each`.

    Transactions ascend by segment and id, so the partitions, laid end to end, don't depend on the order of
    the input or on its size.
    """

    partitions: tuple[AnyPartition, ...]
    decimals: int | None  # values count units of 10^-decimals. If None, they are floats as they were read.
    items: ItemTable
    # For each of the partitions' columns that holds codes, such as "customer": the ids that the codes stand for.
    column_ids: "dict[str, pa.Array]" = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    scratch: "Scratch | None" = None  # where stored partitions are. It lasts as long as something refers to it.
    small_segments: Flags | None = None  # with --min-segment, by segment: whether it is left out
    windows: Counts | None = None  # with --window, by segment: the first segment of the window that ends with it
    done: FirstPass | None = None  # see `first_pass`
    uneven: bool = False  # whether the reading has met `UnevenParts`, so that they need not be tried again

    def __len__(self) -> int:
        return sum(map(len, self.partitions))

    def __repr__(self) -> str:
        return f"<{len(self):,} transactions of {len(self.item_ids):,} items, with {self.entries:,} entries>"

    @property
    def item_ids(self) -> "pa.Array":
        return self.items.ids

    @property
    def names(self) -> "pa.Array | None":
        return self.items.names

    @property
    def customer_ids(self) -> "pa.Array | None":
        return self.column_ids.get("customer")

    @property
    def segment_ids(self) -> "pa.Array | None":
        return self.column_ids.get("per")

    @property
    def entries(self) -> int:
        return sum(part.entries for part in self.partitions)

    @property
    def entries_to_load(self) -> int:
        """How many entries each pass has to fetch. It is 0 if a pass costs only its own work."""
        return sum(part.entries_to_load for part in self.partitions)

    @property
    def first_pass(self) -> FirstPass | None:
        """The work that is done already, unless the transactions have been changed since."""
        return self.done if self.done and self.done.partitions is self.partitions else None

    @property
    def shared_partition(self) -> Partition | None:
        """The only partition, if it is in memory. Threads can then share it, and any index of it."""
        return self.partitions[0].load() if len(self.partitions) == 1 and not self.entries_to_load else None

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
        """The sums and the extremes of the items' values."""
        return reduce(operator.add, (part.amounts for part in self.partitions))

    @property
    def value(self) -> float | None:
        """The value of all the items, or None if the input has no values. In memory, it takes a pass."""
        return float(self.amounts.total) / self.unit if self.origin.has_values else None

    @property
    def digest(self) -> str:
        """A hash of all that decides the patterns. It doesn't depend on the input's files or on the partitions."""
        import hashlib

        digests = (part.load().digest if part.digest is None else part.digest for part in self.partitions)
        digest = hashlib.sha256(f"{self.decimals} {sum(digests) % 2**64}".encode())
        digest.update(self.items.digest.encode())
        digest.update(b"-" if (ids := self.segment_ids) is None else f"{ids.type} {ids.to_pylist()}".encode())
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
        return self.items.failing("--focus")

    def require_all_lines(self, command: str) -> None:
        """Raise an error if --focus took lines from their items, since the command would write them with no item."""
        if self.origin.focus_by_line:
            raise InputError(
                f"{command} writes every line with its item, and --focus chooses only some lines of an item. "
                "Leave --focus out, or drop the other lines with --where."
            )

    def with_ids(self, column: str, ids: "pa.Array | None") -> "Transactions":
        """The transactions with other ids for the codes of one column. With None, a run ignores that column."""
        others = {name: own for name, own in self.column_ids.items() if name != column}
        return replace(self, column_ids=others if ids is None else others | {column: ids})

    def in_pieces(self, entries: int) -> "Transactions":
        """The transactions with partitions cut to about this many entries where possible, so each thread gets some."""
        pieces = (piece for part in self.partitions for piece in part.cut(1 + part.entries // entries))
        return replace(self, partitions=tuple(pieces))

    @property
    def is_small_segment(self) -> bool:
        """Whether its passes should stay on the driver. There can be thousands of such segments."""
        return self.segment_ids is not None and self.entries < _SMALL_SEGMENT

    def runner_for(self, runner: Runner) -> Runner:
        """Where a pass runs: on the driver if it has the entries, and else wherever they can be loaded."""
        return self.runner_with_access(runner) if self.entries_to_load and not self.is_small_segment else runner.local

    def runner_with_access(self, runner: Runner) -> Runner:
        """Where tasks that are sent these transactions can run: on the workers, unless they can't load them."""
        if not (runner.client and runner.client.status == "running"):
            return runner.local
        if not self.scratch:
            return runner
        if (key := (self.scratch.folder, runner.client.id)) not in _shared:
            _shared[key] = worker_without(runner, self.scratch.folder) is None
        return runner if _shared[key] else runner.local

    def for_many_passes(self, runner: Runner) -> "Transactions":
        """The transactions with the partitions that are in the input's files copied to scratch, which loads faster.

        They stay where they are if the workers share no scratch folder. Packed partitions in memory become one.
        """
        if packed := [part.source.load() for part in self.partitions if isinstance(part, PackedPartition)]:
            return replace(self, partitions=(unpacked(Partition.join(packed)),))
        if self.scratch or not self.entries_to_load:
            return self
        from huodist.runtime.storage.scratch import Scratch

        runner = self.runner_for(runner)
        if (scratch := Scratch.open_if_shared(runner)) is None:
            return self
        partitions = tuple(runner.map("store", partial(_stored, scratch), self.partitions))
        done = self.first_pass and replace(self.first_pass, partitions=partitions)
        return replace(self, partitions=partitions, scratch=scratch, done=done)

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

    def map(self, name: str, function: Callable[[Any], Value], tasks: Iterable[Any], runner: Runner) -> list[Value]:
        """The function's value for each task. It becomes the phase `name` only if partitions have to be loaded."""
        if self.entries_to_load and (tasks := list(tasks)):
            return self.runner_for(runner).map(name, function, tasks)
        return list(map(function, tasks))

    def through(self, name: str, step: Step, runner: Runner) -> "Transactions":
        """The transactions with the step applied to each partition."""
        parts = (part.through(step) for part in self.partitions)
        return replace(self, partitions=tuple(self.map(name, operator.methodcaller("summarized"), parts, runner)))

    def supports(self, runner: Runner) -> Counts:
        """The support of each item, by code."""
        return self.total("support", partial(_supports, len(self.item_ids)), runner)

    def whole(self, purpose: str = "The transactions") -> Partition:
        """All the transactions in memory, if they fit."""
        if len(self.partitions) > 1 or self.entries_to_load:
            fix = "Choose a part of the data with --where, or use a machine with more memory."
            require_memory(self.entries * _BYTES_AN_ENTRY, purpose, fix)
        return Partition.join([part.load() for part in self.partitions])

    def noting(self, left_out: LeftOut) -> "Transactions":
        """The same transactions, with one more line in their summary."""
        return replace(self, origin=replace(self.origin, left_out=(*self.origin.left_out, left_out)))


def _of_loaded(function: Callable[[Partition], Value], part: AnyPartition) -> Value:
    return function(part.load())


def _stored(scratch: "Scratch", part: AnyPartition) -> StoredPartition:
    return StoredPartition.of(part.load(), scratch, "partitions")


def _supports(item_count: int, partition: Partition) -> Counts:
    return count_items(partition.items, item_count)


# ----------------------------------------------------------------------------------------------------------------------
# A few transactions in words, by which a person can tell whether the input was read as meant.


class Basket(NamedTuple):
    """A transaction's id, and the names of its items."""

    id: str
    items: tuple[str, ...]


def first_baskets(data: Transactions, count: int) -> list[Basket]:
    """The first `count` baskets that have an item, in the order of their ids."""
    part = data.partitions[0].load()
    rows = np.flatnonzero(np.diff(part.offsets))[:count]
    items = (data.items.labels.take(to_arrow(part.items[part.offsets[row] : part.offsets[row + 1]])) for row in rows)
    return list(map(Basket, _as_text(part.ids.take(to_arrow(rows))), (tuple(_as_text(each)) for each in items)))


def _as_text(ids: pa.Array) -> list[str]:
    ids = flat_ids(ids)
    return list(map(str, (ids.cast(pa.string()) if pa.types.is_temporal(ids.type) else ids).to_pylist()))

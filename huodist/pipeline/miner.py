"""What the run needs from an algorithm. There is one each for patterns, rules, offers and matches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from huodist.database.groups import SegmentGroup
from huodist.database.scope import Scope
from huodist.database.segments import without_small_segments
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.model.about import Kind
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner, Stop
from huodist.search.request import Request
from huodist.search.sizes import Sizes

BATCH_ROWS = 1 << 17

Emit = Callable[[pa.RecordBatch], None]
# Runs a task, and gives its rows to `emit`. It returns how many it has found before any filter, and its followers.
Work = Callable[[str, Emit, Stop], tuple[int, list[str]]]


class Findings(Frozen):
    """The rows of one scope, best first. They are built a batch at a time, which saves a copy of them all."""

    count: int
    batches: Callable[[], Iterator[pa.RecordBatch]]
    explain: Callable[[Counts], pa.Table] | None  # further measures of the rows at some places


class GroupRows(NamedTuple):
    """The rows of a group of small segments."""

    counts: Counts  # by member, or `LEFT` for one that must be mined on its own
    batch: pa.RecordBatch = None  # by member, and best first. A count has none.


class Stage(Frozen):
    """Tasks that give rows in no order. A task is text, and has the same rows and followers wherever it runs."""

    name: str
    plan: Callable[[int], list[str]]  # the first tasks, for so many cores
    work: Callable[[], Work]  # it travels to the workers, and is not asked for if no task is left
    part: Callable[[str], float]  # about the fraction of the stage that a task and its followers are
    runner: Runner | None = None  # where its tasks must run, if that is not for the run to choose


class Miner(ABC):
    """Finds the rows of one scope at a time. `limit` is the most that there may be."""

    kind: Kind
    by: str  # the column that sorts the rows
    request: Request  # the options that all miners have
    given: dict[str, Any]  # all the options that shape the result, as the user gave them
    identity: dict[str, str]  # the same by flag and by value, so that 30% is 0.3
    takes_groups = False  # whether it has `find_in_group`

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        """All that decides a job's rows."""
        return {"the input": data.digest, **self.identity}

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        """The transactions as this miner counts them."""
        self.request.filters.check(data)
        return without_small_segments(data, self.request.min_segment, runner) if self.request.min_segment else data

    @abstractmethod
    def schema(self, scope: Scope) -> pa.Schema: ...

    @abstractmethod
    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        """The number of rows that `find` gives, without listing them where no option needs that."""

    @abstractmethod
    def find(self, scope: Scope, limit: int, runner: Runner) -> Findings: ...

    def find_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        """The rows that `find` gives for each member. It leaves the same members wherever it runs."""
        raise NotImplementedError

    def count_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        return self.find_in_group(group, thread)

    @abstractmethod
    def streams(self, data: Transactions) -> bool:
        """Whether a task can tell that a row is in the result, without the driver."""

    @abstractmethod
    def stages(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[Stage]:
        """The rows as tasks, if it `streams`."""

    @abstractmethod
    def hint(self, scope: Scope, runner: Runner) -> str:
        """What to try if there are no rows."""

    @abstractmethod
    def too_many(self, limit: int) -> TooManyPatterns: ...

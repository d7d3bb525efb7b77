"""What the rest of the package needs from the place where tasks run, whether that is threads or a cluster."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from huodist.runtime.progress import current_watcher

# ----------------------------------------------------------------------------------------------------------------------
# What the rest of the package needs from the place where tasks run.

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Value = TypeVar("Value")

# One byte that kernels poll. It turns 1 when the run ends early, and then their results are ignored.
Stop = bytearray


class Runner(ABC):
    """Runs tasks through Dask. The functions and the tasks are the same on threads and on a cluster."""

    client: Any = None  # the `distributed.Client`, on a cluster
    local: "Runner"  # the driver's own threads, for tasks that work in its memory
    scratch: Any = None  # the path or URL of --scratch, if it was given
    job: Any = None  # the `Location` of the job folder that the run writes, if it writes one

    @property
    @abstractmethod
    def cores(self) -> int:
        """How many tasks can run at once."""

    @property
    def memory(self) -> int:
        """The bytes that a process which runs tasks may use, for all of them together."""
        return self.local.memory

    @property
    def threads(self) -> int:
        """How many tasks can run at once in one such process."""
        return self.cores

    def on_each_worker(self, function: Callable[[], Value]) -> dict[str, Value]:
        """What the function gives in each worker process that there is now, by address."""
        return {}

    @abstractmethod
    def unfold(
        self,
        name: str,
        function: Callable[[Shared, Task, Stop], Value],
        shared: Shared,
        tasks: Sequence[Task],
        collect: Callable[[Task, Value], Iterable[Task]],
    ) -> None:
        """Run `function(shared, task, stop)` for each task, starting them in order, as the phase `name`.

        `shared` travels once to each worker. `collect` gets each task with its value, on the driver
        and one at a time, and returns further tasks to run. An exception in either function stops
        the other tasks, and is raised here. A task can run twice if its worker is lost.
        """

    def map(self, name: str, function: Callable[[Task], Value], tasks: Iterable[Task]) -> list[Value]:
        """`function(task)` for each task, in the tasks' order. The function travels once to each worker."""
        numbered = list(enumerate(tasks))
        values: dict[int, Value] = {}
        watcher = current_watcher()

        def collect(task: tuple[int, Task], value: Value) -> list[tuple[int, Task]]:
            values[task[0]] = value
            watcher.advance(name, len(values) / len(numbered))
            return []

        self.unfold(name, _apply, function, numbered, collect)
        return [values.pop(number) for number, _ in numbered]


def _apply(function: Callable[[Task], Value], task: tuple[int, Task], stop: Stop) -> Value:
    return function(task[1])


# ----------------------------------------------------------------------------------------------------------------------
# Running a function over many parts without holding all their values: combined, or a few at a time.

_TASKS_PER_CORE = 4
_MOST_PARTS = 8  # in a task of `add_up`
_MOST_WAITING = 4  # values that wait to be joined to the total, which costs more than each of them


def fold(
    runner: Runner,
    name: str,
    function: Callable[[Task], Value],
    parts: Sequence[Task],
    combine: Callable[[Value, Value], Value] = operator.add,
) -> Value:
    """The values of all the parts, combined in any order. There must be at least one part.

    A task combines the values of a group of parts, so the driver gets a few values however many parts there are.
    """
    if len(parts) == 1 and not runner.client:
        return runner.map(name, function, parts)[0]
    count = min(len(parts), _TASKS_PER_CORE * runner.cores)
    total: list[Value] = []
    watcher, done = current_watcher(), 0

    def collect(group: Sequence[Task], value: Value) -> list[Sequence[Task]]:
        nonlocal done
        total.append(combine(total.pop(), value) if total else value)
        watcher.advance(name, (done := done + len(group)) / len(parts))
        return []

    runner.unfold(name, _fold_group, (function, combine), [parts[at::count] for at in range(count)], collect)
    return total[0]


def add_up(
    runner: Runner,
    name: str,
    function: Callable[[Task, Stop], Value | None],
    parts: Sequence[Task],
    join: Callable[[list[Value]], Value | None],
    key: str | None,
) -> Value | None:
    """Like `fold`, for a pass that can turn out to be in vain. It ends as soon as `function` or `join` gives None.

    Parts are taken from all over the list, so that one which stands out in a trend comes early. A job records each
    task's value under the `key`, which must tell apart all that the values depend on, and a resumed job runs only the
    other tasks.
    """
    import hashlib

    from huodist.runtime.storage.scratch import Scratch

    scratch = Scratch.open(runner.local) if runner.job and key else None  # only the driver needs to see it
    folder = f"{name} {hashlib.sha256(str(key).encode()).hexdigest()}"
    # Sending a task costs the driver about as much as joining its value, so a task on a cluster takes several parts.
    size = min(-(-len(parts) // (2 * runner.cores)), _MOST_PARTS) if runner.client else 1
    size = scratch.once(folder, lambda: size) if scratch else size
    order = sorted(range(len(parts)), key=lambda at: f"{at:032b}"[::-1])  # 0, then the middle, the quarters...
    tasks = [(start, [parts[at] for at in order[start : start + size]]) for start in range(0, len(parts), size)]
    values: list[Value] = []
    watcher, done = current_watcher(), 0

    def collect(task: tuple[int, list[Task]], value: Value | None) -> list[Any]:
        nonlocal done
        if scratch:
            scratch.once(f"{folder} {task[0]}", lambda: [value])
        if value is None:
            raise _InVain
        values.append(value)
        if (done := done + len(task[1])) == len(parts) or len(values) > min(done // size // 2, _MOST_WAITING):
            if (total := join(values)) is None:
                raise _InVain
            values[:] = [total]
        watcher.advance(name, done / len(parts))
        return []

    try:
        left = []
        for task in tasks:
            if earlier := scratch and scratch.recall(f"{folder} {task[0]}"):
                collect(task, earlier[0])
            else:
                left.append(task)
        runner.unfold(name, _add_group, (function, join), left, collect)
    except _InVain:
        return None
    return values[0]


class _InVain(Exception):
    pass


def _add_group(shared: tuple[Callable, Callable], task: tuple[int, list[Any]], stop: Stop) -> Any:
    (function, join), values = shared, []
    for part in task[1]:
        if stop[0] or (value := function(part, stop)) is None:
            return None
        values.append(value)
    return join(values) if len(values) > 1 else values[0]


def in_turn(runner: Runner, name: str, function: Callable[[Task], Value], parts: Sequence[Task]) -> Iterator[Value]:
    """The value of each part, in order. Only one value for each core is in memory at a time."""
    for start in range(0, len(parts), cores := runner.cores):
        yield from runner.map(name, function, parts[start : start + cores])


def add_each(first: Any, second: Any) -> Any:
    """Add two tuples member by member, as a `combine` for `fold`."""
    return tuple(map(operator.add, first, second))


def _fold_group(shared: tuple[Callable, Callable], group: Sequence[Any], stop: Stop) -> Any:
    function, combine = shared
    total = function(group[0])
    for part in group[1:]:
        total = total if stop[0] else combine(total, function(part))
    return total

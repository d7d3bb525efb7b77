"""What the rest of the package needs from the place where tasks run, whether that is threads or a cluster."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

from huodist.runtime.progress import current_watcher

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

    def run(
        self,
        name: str,
        function: Callable[[Shared, Task, Stop], Value],
        shared: Shared,
        tasks: Sequence[Task],
        keep: Callable[[Task, Value], object],
    ) -> None:
        """`unfold` for tasks that lead to no others, so that their number gives the progress."""
        watcher, done = current_watcher(), count(1)

        def collect(task: Task, value: Value) -> list[Task]:
            keep(task, value)
            watcher.advance(name, next(done) / len(tasks))
            return []

        self.unfold(name, function, shared, tasks, collect)

    def map(self, name: str, function: Callable[[Task], Value], tasks: Iterable[Task]) -> list[Value]:
        """`function(task)` for each task, in the tasks' order. The function travels once to each worker."""
        numbered, values = list(enumerate(tasks)), dict[int, Value]()
        self.run(name, _apply, function, numbered, lambda task, value: values.update({task[0]: value}))
        return [values.pop(number) for number, _ in numbered]


def _apply(function: Callable[[Task], Value], task: tuple[int, Task], stop: Stop) -> Value:
    return function(task[1])


_TASKS_PER_CORE = 4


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
    step, total = min(len(parts), _TASKS_PER_CORE * runner.cores), list[Value]()

    def add(_: Sequence[Task], value: Value) -> None:
        total.append(combine(total.pop(), value) if total else value)

    runner.run(name, _fold_group, (function, combine), [parts[at::step] for at in range(step)], add)
    return total[0]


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

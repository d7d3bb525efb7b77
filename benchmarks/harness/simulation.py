"""More cores than the machine has, by a virtual clock."""

import heapq
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.harness.timing import best_of
from huodist.runtime.runner import Runner, Shared, Stop, Task, Value
from huodist.runtime.threads import Threads
from huodist.search import tasks as driver
from huodist.search import tasks as plan
from huodist.search.tasks import Search, walk

_SAMPLE = 500  # tasks


class Overhead(NamedTuple):
    """The seconds of the driver that a task takes, apart from collecting it."""

    planned: float  # a node of Dask's graph
    handed_back: float  # which a running node takes on


class VirtualCores(Runner):
    """Really runs each task, one at a time, and places it on the first of the cores to come free.

    Tasks start in the order that they do on threads. The driver is one more clock: it does one
    thing at a time, and pays `overhead` to start a task and the measured time to collect it. The
    cores never compete for memory or caches, which real ones do.
    """

    def __init__(self, cores: int, overhead: Overhead, clock: Callable[[], float] = time.perf_counter) -> None:
        self.local = Threads(1)
        self.seconds = 0.0  # on the virtual clock
        self.real_seconds = 0.0
        self.tasks = 0
        self._cores, self._overhead, self._clock = cores, overhead, clock

    @property
    def cores(self) -> int:
        return self._cores

    def pacing_reports(self) -> AbstractContextManager:
        """The driver guesses its progress a few times a second. Here those are the virtual clock's seconds."""
        return mock.patch.object(driver, "monotonic", lambda: self.seconds)

    def unfold(
        self,
        name: str,
        function: Callable[[Shared, Task, Stop], Value],
        shared: Shared,
        tasks: Sequence[Task],
        collect: Callable[[Task, Value], Iterable[Task]],
    ) -> None:
        began, waiting, stop = self._clock(), deque(tasks), Stop(1)
        costs = iter([self._overhead.planned] * len(tasks))
        running: list[tuple[float, int, Any, Any]] = []  # a heap, by the time at which a task ends
        while waiting or running:
            if waiting and len(running) < self._cores:
                task, started = waiting.popleft(), self._clock()
                value = function(shared, task, stop)
                self.seconds += next(costs, self._overhead.handed_back)
                self.tasks += 1
                heapq.heappush(running, (self.seconds + self._clock() - started, self.tasks, task, value))
            else:
                end, _, task, value = heapq.heappop(running)
                started = self._clock()
                waiting.extend(collect(task, value))
                self.seconds = max(self.seconds, end) + self._clock() - started
        self.real_seconds += self._clock() - began


def task_overhead(search: Search) -> Overhead:
    """What tasks of this search take on the threaded scheduler if they have no prefix to walk."""
    (root,) = plan.plan(search.shards, 1, 0)[0].frames
    idle = plan.SearchTask((root.only(root.low, root.low),), 0)

    def seconds(planned: int) -> float:
        further = repeat([idle], _SAMPLE - planned)
        run = partial(Threads(1).unfold, "idle", partial(walk, sink=None), search, [idle] * planned)
        return best_of(1, partial(run, lambda task, value: next(further, [])))[0] / _SAMPLE

    return Overhead(*(min(seconds(planned) for _ in range(3)) for planned in (_SAMPLE, 1)))

"""The scheduler's side of a run: it keeps the shared value for as long as the driver wants it.

Data that is scattered to the workers dies with them, and a worker plugin outlives a killed driver.
So workers fetch the value from here, whenever they join, and wait here to hear that the run is over.
"""

import asyncio
import math
from dataclasses import dataclass, field
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Scheduler, SchedulerPlugin
from distributed.core import Status

from huodist.runtime.memory import memory_limit
from huodist.version import __version__

CHUNK = 2**25  # bytes in a message, which is all that a transfer holds twice


def chunks(sizes: list[int]) -> list[tuple[int, slice]]:
    """The frame and the range within it of each message."""
    return [(frame, slice(at, at + CHUNK)) for frame, size in enumerate(sizes) for at in range(0, size, CHUNK)]


@dataclass
class _Run:
    client: str
    sizes: list[int]
    chunks: list[Any] = field(default_factory=list)  # still serialized, as the scheduler got them
    over: asyncio.Event = field(default_factory=asyncio.Event)
    backlog: tuple[int, float] = (0, 0.0)  # the threads that it could use, and the seconds of work that it has


class RunsPlugin(SchedulerPlugin):
    """Adds each public method below to the scheduler's remote calls, as `huodist_METHOD`."""

    name = f"huodist-{__version__}"
    idempotent = True

    def start(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.runs: dict[str, _Run] = {}
        for method in (self.begin, self.put, self.sizes, self.get, self.wait, self.end, self.threads):
            scheduler.handlers[f"huodist_{method.__name__}"] = method
        # Adaptive clusters ask through a remote call, or through the web API, which calls the method.
        self._own_target = scheduler.adaptive_target
        scheduler.adaptive_target = scheduler.handlers["adaptive_target"] = self._adaptive_target

    def _adaptive_target(self, target_duration: float | str | None = None) -> int:
        """The workers that an adaptive cluster should have, counting the work that drivers still hold."""
        duration = parse_timedelta(target_duration or dask.config.get("distributed.adaptive.target-duration"))
        wanted = sum(min(most, seconds / duration) for most, seconds in (run.backlog for run in self.runs.values()))
        threads = [worker.nthreads for worker in self.scheduler.workers.values()] or [math.inf]
        return max(self._own_target(target_duration), math.ceil(wanted * len(threads) / sum(threads)))

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for run in [run for run, kept in self.runs.items() if kept.client == client]:
            self.end(run)

    def begin(self, run: str, client: str, sizes: list[int]) -> int:
        """Start a run if its value fits, and give the bytes that were free."""
        free = memory_limit() - self.scheduler.proc.memory_info().rss
        if sum(sizes) <= free and client in self.scheduler.clients:
            self.runs[run] = _Run(client, sizes)
        return free

    def put(self, run: str, chunk: Any) -> None:
        if run in self.runs:
            self.runs[run].chunks.append(chunk)

    def sizes(self, run: str) -> list[int] | None:
        return self.runs[run].sizes if run in self.runs else None

    def get(self, run: str, number: int) -> dict[str, Any]:
        return {"chunk": self.runs[run].chunks[number] if run in self.runs else None}

    async def wait(self, run: str) -> None:
        if run in self.runs:
            await self.runs[run].over.wait()

    def end(self, run: str) -> None:
        if run in self.runs:
            self.runs.pop(run).over.set()

    def threads(self, run: str, backlog: tuple[int, float]) -> tuple[int, int] | None:
        """The threads that can take the run's tasks, and those that have paused for lack of memory."""
        if run not in self.runs:
            return None
        self.runs[run].backlog = backlog
        workers = self.scheduler.workers.values()
        return (
            sum(worker.nthreads for worker in workers if worker.status == Status.running),
            sum(worker.nthreads for worker in workers if worker.status == Status.paused),
        )

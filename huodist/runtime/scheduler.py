"""The scheduler's side of a run: it keeps the shared value for as long as the driver wants it.

Data that is scattered to the workers dies with them, and a worker plugin outlives a killed driver.
So workers fetch the value from here, whenever they join, and wait here to hear that the run is over.
"""

import asyncio
from dataclasses import dataclass, field
from typing import Any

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


class RunsPlugin(SchedulerPlugin):
    """Adds each method below to the scheduler's remote calls, as `huodist_METHOD`."""

    name = f"huodist-{__version__}"
    idempotent = True

    def start(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.runs: dict[str, _Run] = {}
        for method in (self.begin, self.put, self.sizes, self.get, self.wait, self.end, self.threads):
            scheduler.handlers[f"huodist_{method.__name__}"] = method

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

    def threads(self, run: str) -> tuple[int, int] | None:
        """The threads that can take the run's tasks, and those that have paused for lack of memory."""
        if run not in self.runs:
            return None
        workers = self.scheduler.workers.values()
        return (
            sum(worker.nthreads for worker in workers if worker.status == Status.running),
            sum(worker.nthreads for worker in workers if worker.status == Status.paused),
        )

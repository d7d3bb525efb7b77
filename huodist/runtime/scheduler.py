"""The scheduler's side of a phase: it keeps the value that the phase's tasks share, until the driver is done.

Scattered data would die with its workers, and a worker plugin would outlive a killed driver. So a scheduler plugin
keeps the value. Workers fetch it whenever they join, and then wait here to hear that the phase is over.
"""

import asyncio
import logging
import math
from dataclasses import dataclass, field
from typing import Any

import dask.config
import numpy as np
import psutil
from dask.utils import parse_timedelta
from distributed import Client, Scheduler, SchedulerPlugin, Status

from huodist.runtime.memory import memory_limit
from huodist.version import __version__

CHUNK = 2**25  # bytes in one message. A transfer holds only this much of the value twice.


def chunks(sizes: list[int]) -> list[tuple[int, slice]]:
    """For frames of these sizes, the frame and the range of bytes that each message carries."""
    return [(frame, slice(at, at + CHUNK)) for frame, size in enumerate(sizes) for at in range(0, size, CHUNK)]


def ask_scheduler(client: Client, method: str, *arguments: Any, timeout: float | None = None) -> Any:
    """Call a method of the scheduler's `PhasesPlugin`. It raises an `OSError` if the scheduler is out of reach."""
    if client.status != "running":
        raise ConnectionError("The client has lost its scheduler.")
    return client.run_on_scheduler(_call_huodist_plugin, method, *arguments, callback_timeout=timeout)


async def _call_huodist_plugin(method: str, *arguments: Any, dask_scheduler: Scheduler) -> Any:
    answer = getattr(dask_scheduler.plugins[PhasesPlugin.name], method)(*arguments)
    return await answer if asyncio.iscoroutine(answer) else answer


def _is_about_other_calls(record: logging.LogRecord) -> bool:
    return record.args != (_call_huodist_plugin.__name__,)


@dataclass
class _Phase:
    client: str  # the id of its driver's client
    chunks: list[np.ndarray] = field(default_factory=list)
    over: asyncio.Event = field(default_factory=asyncio.Event)
    demand: tuple[int, float] = (0, 0.0)  # the threads that it could use, and the seconds of work that it has left


class PhasesPlugin(SchedulerPlugin):
    """Keeps the phases that are running, by their ids. Drivers and workers reach it through `ask_scheduler`."""

    name = f"huodist-{__version__}"
    idempotent = True

    def start(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.phases: dict[str, _Phase] = {}
        # Dask logs each `run_on_scheduler`, and a driver calls twice a second.
        logging.getLogger("distributed.worker").addFilter(_is_about_other_calls)
        # Dask sizes an adaptive cluster by the tasks that it holds, and has no hook for those that a driver holds back.
        # So we wrap its public method, which clusters call remotely and the web API calls directly.
        self._dask_target = scheduler.adaptive_target
        scheduler.adaptive_target = scheduler.handlers["adaptive_target"] = self._adaptive_target

    def _adaptive_target(self, target_duration: float | str | None = None) -> int:
        """The workers that an adaptive cluster should have, counting the work that drivers still hold."""
        duration = parse_timedelta(target_duration or dask.config.get("distributed.adaptive.target-duration"))
        demands = [phase.demand for phase in self.phases.values()]
        wanted = sum(min(most, seconds / duration) for most, seconds in demands)
        threads = [worker.nthreads for worker in self.scheduler.workers.values()] or [math.inf]
        return max(self._dask_target(target_duration), math.ceil(wanted * len(threads) / sum(threads)))

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """End the phases of a driver that has gone."""
        for phase_id in [phase_id for phase_id, phase in self.phases.items() if phase.client == client]:
            self.end(phase_id)

    def begin(self, phase_id: str, client: str, size: int) -> int:
        """Start a phase if its shared value fits, and give the bytes that were free."""
        free = memory_limit() - psutil.Process().memory_info().rss
        if size <= free and client in self.scheduler.clients:
            self.phases[phase_id] = _Phase(client)
        return free

    def put_chunk(self, phase_id: str, chunk: np.ndarray) -> None:
        if phase := self.phases.get(phase_id):
            phase.chunks.append(chunk)

    def get_chunk(self, phase_id: str, number: int) -> np.ndarray | None:
        return phase.chunks[number] if (phase := self.phases.get(phase_id)) else None

    async def wait_for_end(self, phase_id: str) -> None:
        if phase := self.phases.get(phase_id):
            await phase.over.wait()

    def end(self, phase_id: str) -> None:
        if phase := self.phases.pop(phase_id, None):
            phase.over.set()

    def threads(self, phase_id: str, demand: tuple[int, float]) -> tuple[int, int] | None:
        """Note the phase's demand. Give the threads that take tasks, and those that have paused for lack of memory."""
        if not (phase := self.phases.get(phase_id)):
            return None
        phase.demand = demand
        workers = self.scheduler.workers.values()
        return (
            sum(worker.nthreads for worker in workers if worker.status == Status.running),
            sum(worker.nthreads for worker in workers if worker.status == Status.paused),
        )

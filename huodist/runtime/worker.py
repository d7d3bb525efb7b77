"""A worker's side of a run: one copy of the shared value for all its threads, and the stop byte."""

import asyncio
import pickle
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from distributed import Worker, get_worker
from distributed.utils import offload

from huodist.errors import RunError
from huodist.runtime.memory import SAFE_PART, format_bytes, memory_budget, memory_limit
from huodist.runtime.packing import Frames, pack, unpack
from huodist.runtime.runner import Stop
from huodist.runtime.scheduler import chunks


class Outcome(NamedTuple):
    """Of a batch of tasks, which Dask runs as one."""

    values: Sequence[tuple[Any, float]] = ()  # each with the seconds that it took
    error: BaseException | None = None
    stopped: bool = False  # it was cut short, and must run again


@dataclass
class _JoinedRun:
    fetched: asyncio.Task[Any]
    stop: Stop = field(default_factory=lambda: Stop(1))
    leaving: asyncio.Task[None] | None = None  # held, because the event loop's own reference is weak


_runs: dict[tuple[str, str], _JoinedRun] = {}  # by worker and run, since workers can share a process


def size_of_worker(dask_worker: Worker) -> tuple[int, int]:
    """The bytes that its process may use, and its threads. Dask passes the argument by this name."""
    manager = dask_worker.memory_manager
    if not manager.memory_limit:
        return memory_budget(None), dask_worker.state.nthreads
    part = SAFE_PART / 0.8 * manager.memory_pause_fraction if manager.memory_pause_fraction else 1
    return int(part * min(manager.memory_limit, memory_limit())), dask_worker.state.nthreads


async def call_in_thread(function: bytes) -> Any:
    """Dask calls this on the worker's event loop, which must not wait for slow storage."""
    return await asyncio.to_thread(lambda: pickle.loads(function)())


def run_batch(run: str, batch: bytes) -> Frames:
    """The packed outcome. An error is a value too, or Dask would log it with the task's arguments."""
    try:
        return pack(_attempt(run, batch))
    except Exception as error:
        error.add_note(f"On a worker:\n{traceback.format_exc()}")
        return pack(Outcome(error=error))


def _attempt(run: str, batch: bytes) -> Outcome:
    worker = get_worker()
    job, stop = asyncio.run_coroutine_threadsafe(_join(worker, run), worker.loop.asyncio_loop).result()
    if job is None:
        return Outcome(stopped=True)
    function, shared = job
    values = []
    try:
        for task in takewhile(lambda task: not stop[0], pickle.loads(batch)):
            started = time.perf_counter()
            values.append((function(shared, task, stop), time.perf_counter() - started))
    except Exception:
        if not stop[0]:
            raise
    return Outcome(stopped=True) if stop[0] else Outcome(values)


async def _join(worker: Worker, run: str) -> tuple[Any, Stop]:
    if (joined := _runs.get((worker.id, run))) is None:
        joined = _runs[worker.id, run] = _JoinedRun(asyncio.create_task(_fetch(worker, run)))
        joined.leaving = asyncio.create_task(_leave_when_over(worker, run))
    return await joined.fetched, joined.stop


async def _leave_when_over(worker: Worker, run: str) -> None:
    # A broken connection has the worker leave too. If the run goes on, its next task joins it again.
    try:
        with suppress(Exception):  # the tasks report a failed fetch
            if await _runs[worker.id, run].fetched is not None:
                await worker.scheduler.huodist_wait(run=run)
    finally:
        _runs.pop((worker.id, run)).stop[0] = 1


async def _fetch(worker: Worker, run: str) -> Any:
    """The run's function and shared value, or None if the run is over or out of reach."""
    with suppress(OSError):
        if (sizes := await worker.scheduler.huodist_sizes(run=run)) is None:
            return None
        _require_room(worker, sum(sizes))
        frames = [np.empty(size, np.uint8) for size in sizes]  # aligned, which a message's buffers aren't
        for number, (frame, part) in enumerate(chunks(sizes)):
            if (chunk := (await worker.scheduler.huodist_get(run=run, number=number))["chunk"]) is None:
                return None
            frames[frame][part] = chunk
        return await offload(unpack, frames)  # it can import modules, which would stall the heartbeat
    return None


def _require_room(worker: Worker, size: int) -> None:
    # Past this fraction of its limit Dask pauses a worker until it frees memory, which it never could.
    manager = worker.memory_manager
    limit = manager.memory_limit * (manager.memory_pause_fraction or 1) if manager.memory_limit else memory_limit()
    free = max(int(limit) - worker.monitor.get_process_memory(), 0)
    if size > free:
        raise too_large(size, free, f"the worker at {worker.address}")


def too_large(size: int, free: int, holder: str) -> RunError:
    return RunError(
        f"The lists take {format_bytes(size)}, and {holder} has room for {format_bytes(max(free, 0))}. "
        "Give it more memory (fewer workers with more threads each share one copy), or raise --min-support."
    )

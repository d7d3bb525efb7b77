"""A worker's side of a phase: one copy of the shared value for all its threads, and the byte that stops them."""

import asyncio
import pickle
import threading
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import psutil
from distributed import Client, Worker, get_client, get_worker

from huodist.errors import RunError
from huodist.runtime.memory import SAFE_PART, format_bytes, memory_budget, memory_limit
from huodist.runtime.packing import Frames, pack, unpack
from huodist.runtime.runner import Stop
from huodist.runtime.scheduler import ask_scheduler, chunks


class Outcome(NamedTuple):
    """What became of a batch, which is several of our tasks that Dask runs as one of its own."""

    values: Sequence[tuple[Any, float]] = ()  # each task's value, with the seconds that it took
    error: BaseException | None = None
    stopped: bool = False  # whether the batch was cut short, and must run again


# For each worker and phase, the shared value and the stop byte. Several workers can live in one process.
_phases: dict[tuple[str, str], tuple[Future[Any], Stop]] = {}
_joining = threading.Lock()


def size_of_worker(dask_worker: Worker) -> tuple[int, int]:
    """The bytes that the worker's process may use, and its threads. Dask passes the argument by this name."""
    manager = dask_worker.memory_manager
    if not manager.memory_limit:
        return memory_budget(None), dask_worker.state.nthreads
    part = SAFE_PART / 0.8 * manager.memory_pause_fraction if manager.memory_pause_fraction else 1
    return int(part * min(manager.memory_limit, memory_limit())), dask_worker.state.nthreads


async def call_in_thread(function: bytes) -> Any:
    """Call a pickled function in a thread, since the worker's event loop must not wait for slow storage."""
    return await asyncio.to_thread(lambda: pickle.loads(function)())


def run_batch(phase_id: str, sizes: list[int], batch: bytes) -> Frames:
    """The packed outcome. An error is returned within it, because Dask would log a raised one with the arguments."""
    try:
        return pack(_run_tasks(phase_id, sizes, batch))
    except Exception as error:
        error.add_note(f"On a worker:\n{traceback.format_exc()}")
        return pack(Outcome(error=error))


def _run_tasks(phase_id: str, sizes: list[int], batch: bytes) -> Outcome:
    fetched, stop = _join(phase_id, sizes)
    if fetched.result() is None:
        return Outcome(stopped=True)
    function, shared = fetched.result()
    values = []
    try:
        for task in takewhile(lambda task: not stop[0], pickle.loads(batch)):
            started = time.perf_counter()
            values.append((function(shared, task, stop), time.perf_counter() - started))
    except Exception:
        if not stop[0]:
            raise
    return Outcome(stopped=True) if stop[0] else Outcome(values)


def _join(phase_id: str, sizes: list[int]) -> tuple[Future[Any], Stop]:
    """The phase's shared value and stop byte. The worker's first batch of a phase starts the thread that tends them."""
    worker = get_worker()
    with _joining:
        if (joined := _phases.get((worker.id, phase_id))) is None:
            if (client := get_client()).status == "closed":  # Dask keeps giving a client that its user has closed
                client = Client(worker.scheduler.address, security=worker.security)
            arguments = worker, client, phase_id, sizes
            joined = _phases[worker.id, phase_id] = Future(), Stop(1)
            threading.Thread(target=_follow, args=arguments, name="huodist-phase", daemon=True).start()
    return joined


def _follow(worker: Worker, client: Client, phase_id: str, sizes: list[int]) -> None:
    """Fetch the shared value and keep it until the phase ends. Then drop it, and stop the kernels.

    A broken connection has the same effect. If the phase goes on, its next batch here joins it again.
    """
    fetched, stop = _phases[worker.id, phase_id]
    try:
        fetched.set_result(_fetch(worker, client, phase_id, sizes))
    except BaseException as error:  # the batches report it
        fetched.set_exception(error)
    else:
        with suppress(Exception, asyncio.CancelledError):
            if fetched.result() is not None:
                ask_scheduler(client, "wait_for_end", phase_id)
    del _phases[worker.id, phase_id]
    stop[0] = 1


def _fetch(worker: Worker, client: Client, phase_id: str, sizes: list[int]) -> Any:
    """The phase's function and shared value, or None if the phase is over or the scheduler is out of reach."""
    with suppress(OSError, asyncio.CancelledError):
        _require_room(worker, sum(sizes))
        frames = [np.empty(size, np.uint8) for size in sizes]  # these are aligned, which a message's buffers aren't
        for number, (frame, part) in enumerate(chunks(sizes)):
            if (chunk := ask_scheduler(client, "get_chunk", phase_id, number)) is None:
                return None
            frames[frame][part] = chunk
        return unpack(frames)
    return None


def _require_room(worker: Worker, size: int) -> None:
    # Past this fraction of its limit, Dask pauses a worker until it frees memory. It could never free the shared value.
    manager = worker.memory_manager
    limit = manager.memory_limit * (manager.memory_pause_fraction or 1) if manager.memory_limit else memory_limit()
    free = max(int(limit) - psutil.Process().memory_info().rss, 0)
    if size > free:
        raise too_large(size, free, f"the worker at {worker.address}")


def too_large(size: int, free: int, holder: str) -> RunError:
    return RunError(
        f"The lists take {format_bytes(size)}, and {holder} has room for {format_bytes(max(free, 0))}. "
        "Give it more memory (fewer workers with more threads each share one copy), or raise --min-support."
    )

"""What runs inside a Dask cluster: the scheduler keeps a run's shared value, and the workers run its tasks."""

import asyncio
import concurrent.futures
import logging
import math
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import cloudpickle
import dask.config
import numpy as np
import psutil
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, Scheduler, SchedulerPlugin, Status, Worker, get_client, get_worker

from huodist.errors import RunError
from huodist.runtime.memory import (
    FIXED_MEMORY,
    SAFE_PART,
    format_bytes,
    memory_budget,
    memory_limit,
    release_memory_above,
)
from huodist.runtime.runner import Stop
from huodist.version import __version__

# ----------------------------------------------------------------------------------------------------------------------
# Values as flat frames of bytes, so that Dask moves their arrays without looking inside.

Frames = list[np.ndarray]

_SMALL = 2**20  # a smaller buffer isn't worth a frame of its own


def pack(value: object) -> Frames:
    """A pickle of the value, and then views of its large buffers."""
    large: list[memoryview] = []

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALL:
            return True
        large.append(buffer.raw())
        return False

    head = cloudpickle.dumps(value, protocol=5, buffer_callback=keep_inside)
    return [np.frombuffer(head, np.uint8), *(np.frombuffer(view, np.uint8) for view in large)]


def unpack(frames: Sequence[np.ndarray]) -> Any:
    """The value, whose arrays are views of the frames. Frames come from this run, never from a file."""
    return pickle.loads(frames[0].data, buffers=frames[1:])


# ----------------------------------------------------------------------------------------------------------------------
# The scheduler's side of a phase: it keeps the value that the phase's tasks share, until the driver is done.
#
# Scattered data would die with its workers, and a worker plugin would outlive a killed driver. So a scheduler plugin
# keeps the value. Workers fetch it whenever they join, and then wait here to hear that the phase is over.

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

    async def close(self) -> None:
        logging.getLogger("distributed.worker").removeFilter(_is_about_other_calls)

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
        release_memory_above(memory_limit() - size)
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


# ----------------------------------------------------------------------------------------------------------------------
# A worker's side of a phase: one copy of the shared value for all its threads, and the byte that stops them.


class BatchOutcome(NamedTuple):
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
        return pack(BatchOutcome(error=error))


def _run_tasks(phase_id: str, sizes: list[int], batch: bytes) -> BatchOutcome:
    fetched, stop = _join(phase_id, sizes)
    if fetched.result() is None:
        return BatchOutcome(stopped=True)
    function, shared = fetched.result()
    values = []
    try:
        for task in takewhile(lambda task: not stop[0], pickle.loads(batch)):
            started = time.perf_counter()
            values.append((function(shared, task, stop), time.perf_counter() - started))
    except Exception:
        if not stop[0]:
            raise
    return BatchOutcome(stopped=True) if stop[0] else BatchOutcome(values)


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
    """Refuse a shared value that the worker could not hold even if it were idle.

    What it holds at this moment is no guide: that includes freed memory, and what tasks that are ending will free.
    """
    # Past this fraction of its limit, Dask pauses a worker until it frees memory. It could never free the shared value.
    manager = worker.memory_manager
    limit = manager.memory_limit * (manager.memory_pause_fraction or 1) if manager.memory_limit else memory_limit()
    release_memory_above(int(limit) - size)
    if size > (free := int(limit) - min(psutil.Process().memory_info().rss, FIXED_MEMORY)):
        raise too_large(size, free, f"the worker at {worker.address}")


def too_large(size: int, free: int, holder: str) -> RunError:
    return RunError(
        f"The lists take {format_bytes(size)}, and {holder} has room for {format_bytes(max(free, 0))}. "
        "Give it more memory (fewer workers with more threads each share one copy), or raise --min-support."
    )


# ----------------------------------------------------------------------------------------------------------------------
# What a worker can answer to a batch of tasks, and the errors that tell of a cluster's faults.

VERSION_NAME = "huodist.version:__version__"
PYTHON = "{}.{}".format(*sys.version_info)


def other_version(who: str, has: str) -> RunError:
    return RunError(
        f"{who} has {has}, and the driver has huodist {__version__} on Python {PYTHON}. "
        "Use the same versions of both for the driver, the scheduler and every worker."
    )


def lost_scheduler() -> RunError:
    return RunError(
        "The scheduler went away or cancelled the tasks. Check its log, and run again. "
        "A job that writes a folder continues with --resume."
    )


# A worker can join at any time, with any Python and with no huodist. So the code that checks it travels as text.
_CHECK_AND_RUN = f"""
import pkgutil, sys

def call(*arguments):
    if (python := "%d.%d" % sys.version_info[:2]) != {PYTHON!r}:
        return "Python " + python
    try:
        if (version := pkgutil.resolve_name({VERSION_NAME!r})) != {__version__!r}:
            return "huodist " + version
    except ImportError:
        return "no huodist"
    return pkgutil.resolve_name("huodist.runtime.worker:run_batch")(*arguments)
"""


def batch_call(*arguments: Any) -> Callable[[], Frames | str]:
    """The call of `run_batch` that Dask makes. A worker with other versions than the driver's says what it has."""
    return partial(eval, "exec(code) or call(*arguments)", {"code": _CHECK_AND_RUN, "arguments": arguments})


def outcome_of(answer: Any) -> BatchOutcome:
    """The outcome within what gathering a batch gave. Any failure that the answer tells of is raised."""
    if isinstance(answer, KilledWorker):
        raise RunError(
            f"{answer.allowed_failures + 1} workers died while they ran one task. If they ran out of memory, "
            "give them more. If machines are often taken away, raise the scheduler's "
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES."
        )
    if isinstance(answer, OSError | concurrent.futures.CancelledError | asyncio.CancelledError):
        raise lost_scheduler()
    if isinstance(answer, BaseException):
        raise answer
    if isinstance(answer, str):
        raise other_version("A worker that joined the cluster", answer)
    outcome = unpack([np.array(frame) for frame in answer])  # copies, which are aligned and writable
    if outcome.error is not None:
        raise outcome.error
    return outcome

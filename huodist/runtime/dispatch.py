"""The driver's side of a phase on a cluster: tasks go out a few at a time, and outcomes come back."""

import asyncio
import concurrent.futures
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future

from huodist.errors import RunError
from huodist.runtime.answers import batch_function, lost_scheduler, outcome_of
from huodist.runtime.packing import pack
from huodist.runtime.scheduler import PhasesPlugin, ask_scheduler, chunks
from huodist.runtime.worker import too_large

_BATCHES_PER_THREAD = 4  # enough to hide the round trips, and it bounds the outcomes that wait in memory
_BATCH_SECONDS, _BATCH_BYTES, _BATCH_TASKS = 0.5, 2**22, 32  # a batch's limits, which one task can exceed
_CHECK_EVERY = 0.5  # seconds between checks of the cluster's health
_WIND_DOWN = 0.7  # seconds that a phase's end waits for the scheduler, and again for its tasks


def timeout(name: str, default: str) -> float:
    """The seconds of Dask's setting `huodist.NAME-timeout`."""
    return parse_timedelta(dask.config.get(f"huodist.{name}-timeout", default))


class Dispatch:
    """The tasks of one phase. `close` must be called however the phase ends."""

    def __init__(self, client: Client, name: str, tasks: Sequence[Any]) -> None:
        self.waiting = deque(tasks)
        self._client = client
        self._phase_id = f"huodist-{name}-{uuid.uuid4().hex}"  # the dashboard shows it without the last part
        self._sent: dict[int, tuple[list[Any], Future]] = {}
        self._sizes: list[int] = []  # of the shared value's frames
        self._submitted = 0
        self._arrived: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._done, self._seconds, self._bytes = 0, 0.0, 0  # totals over the finished tasks
        self._threads = 0
        self._had_threads = False
        self._checked_at = 0.0
        self._had_threads_at = time.monotonic()  # when the cluster last had a thread for the tasks
        self._function = batch_function()

    def share(self, value: object) -> None:
        """Hand the scheduler what every task needs."""
        frames = pack(value)
        self._sizes = sizes = [len(frame) for frame in frames]
        self._client.register_plugin(PhasesPlugin())
        if sum(sizes) > (free := self._ask("begin", self._client.id, sum(sizes))):
            raise too_large(sum(sizes), free, "the scheduler")
        for frame, part in chunks(sizes):
            self._ask("put_chunk", frames[frame][part])

    def outcomes(self) -> Iterator[tuple[Any, Any, float]]:
        """Each task with its value and its seconds, until none is left. More can join `waiting` on the way."""
        while self.waiting or self._sent:
            self._check_cluster()
            window = _BATCHES_PER_THREAD * max(self._threads, 2)
            while self.waiting and len(self._sent) < window:
                self._submit([self.waiting.popleft() for _ in range(self._batch_size(window))])
            try:
                number, answer = self._arrived.get(timeout=_CHECK_EVERY)
            except Empty:
                continue
            batch, future = self._sent.pop(number)
            future.release()
            if (outcome := outcome_of(answer)).stopped:
                self.waiting.extendleft(reversed(batch))
                continue
            self._bytes += sum(map(len, answer))
            for task, (value, seconds) in zip(batch, outcome.values, strict=True):
                self._done, self._seconds = self._done + 1, self._seconds + seconds
                yield task, value, seconds

    def close(self) -> None:
        """Free the shared value and stop the kernels. Wait a moment, so that none writes afterwards."""
        with suppress(RunError, Empty):
            self._ask("end", seconds=_WIND_DOWN)
            deadline = time.monotonic() + _WIND_DOWN
            while self._sent:
                number, _ = self._arrived.get(timeout=max(deadline - time.monotonic(), 0))
                self._sent.pop(number)[1].release()
        if self._sent and self._client.status == "running":
            self._spawn(self._cancel([future for _, future in self._sent.values()]))
        self._sent.clear()

    def _batch_size(self, window: int) -> int:
        """How many tasks to send as one batch. Dask spends milliseconds on each batch, so short tasks go together.

        Batches shrink as fewer tasks wait, so that no thread is left with a long one at the end.
        """
        by_time = self._done * _BATCH_SECONDS / max(self._seconds, 1e-9)
        by_size = self._done * _BATCH_BYTES / max(self._bytes, 1)
        return max(int(min(by_time, by_size, _BATCH_TASKS, len(self.waiting) / window)), 1)

    def _demand(self) -> tuple[int, float]:
        """The threads that the phase could keep busy, and the seconds of work that it expects to have left.

        A search splits its tasks only for the threads that there are, so a few tasks can hide much work. We assume
        that at least as much work is left as is done, and that each task could be split in two.
        """
        tasks = len(self.waiting) + sum(len(batch) for batch, _ in self._sent.values())
        return 2 * tasks, max(tasks * self._seconds / max(self._done, 1), self._seconds)

    def _submit(self, batch: list[Any]) -> None:
        number = self._submitted = self._submitted + 1
        if self._client.status != "running":
            raise lost_scheduler()
        key, pickled = (self._phase_id, number), cloudpickle.dumps(batch)
        future = self._client.submit(self._function, self._phase_id, self._sizes, pickled, key=key, fifo_timeout=0)
        self._sent[number] = batch, future
        self._spawn(self._receive(number, future))

    async def _receive(self, number: int, future: Future) -> None:
        # This runs on the client's event loop, because gathering a lost outcome blocks until it is computed again.
        try:
            self._arrived.put((number, await self._client.gather(future, asynchronous=True)))
        except (Exception, asyncio.CancelledError) as error:
            self._arrived.put((number, error))

    async def _cancel(self, futures: list[Future]) -> None:
        with suppress(OSError):
            await self._client.cancel(futures, asynchronous=True)

    def _check_cluster(self) -> None:
        if (now := time.monotonic()) - self._checked_at < _CHECK_EVERY:
            return
        if (threads := self._ask("threads", self._demand())) is None:
            raise lost_scheduler()
        self._checked_at = now
        self._threads, paused = threads
        if self._threads:
            self._had_threads, self._had_threads_at = True, now
        elif now - self._had_threads_at > (patience := timeout("worker", "2m" if self._had_threads else "30s")):
            raise RunError(
                "Every worker has paused for lack of memory. Give them more, or raise --min-support."
                if paused
                else f"The cluster has had no workers for {patience:g} s. Start some with `dask worker`, "
                "or set DASK_HUODIST__WORKER_TIMEOUT=15m to wait longer."
            )

    def _ask(self, method: str, *arguments: Any, seconds: float = 120) -> Any:
        try:
            return ask_scheduler(self._client, method, self._phase_id, *arguments, timeout=seconds)
        except (OSError, concurrent.futures.CancelledError, asyncio.CancelledError):  # a timeout is an OSError too
            raise lost_scheduler() from None

    def _spawn(self, coroutine: Any) -> concurrent.futures.Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

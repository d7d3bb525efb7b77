"""The driver's side of a run on a cluster: tasks go out a few at a time, and outcomes come back."""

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
from distributed.protocol import to_serialize

from huodist.errors import RunError
from huodist.runtime.answers import entry, lost_scheduler, outcome_of
from huodist.runtime.packing import pack
from huodist.runtime.scheduler import RunsPlugin, chunks
from huodist.runtime.worker import too_large

_BATCHES_PER_THREAD = 4  # enough to hide the round trips, and it bounds the outcomes that wait in memory
_BATCH_SECONDS, _BATCH_BYTES, _BATCH_TASKS = 0.5, 2**22, 32  # the most, unless one task takes more
_LOOK_EVERY = 0.5  # seconds between looks at the cluster's health
_WIND_DOWN = 0.7  # seconds that a run's end waits for the scheduler, and again for its tasks


def timeout(name: str, default: str) -> float:
    """The seconds of Dask's setting `huodist.NAME-timeout`."""
    return parse_timedelta(dask.config.get(f"huodist.{name}-timeout", default))


class Dispatch:
    """One run's tasks. `close` must follow, however it ends."""

    def __init__(self, client: Client, name: str, tasks: Sequence[Any]) -> None:
        self.waiting = deque(tasks)
        self._client = client
        self._run = f"huodist-{name}-{uuid.uuid4().hex}"  # the dashboard shows it without the last part
        self._sent: dict[int, tuple[list[Any], Future]] = {}
        self._submitted = 0
        self._arrived: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._done, self._seconds, self._bytes = 0, 0.0, 0  # of the finished tasks
        self._threads = 0
        self._had_threads = False
        self._looked = 0.0
        self._staffed = time.monotonic()  # when the cluster last had a thread for the tasks
        self._entry = entry()

    def share(self, value: object) -> None:
        """Hand the scheduler what every task needs."""
        frames = pack(value)
        sizes = [len(frame) for frame in frames]
        self._client.register_plugin(RunsPlugin())
        if sum(sizes) > (free := self._call("begin", client=self._client.id, sizes=sizes)):
            raise too_large(sum(sizes), free, "the scheduler")
        for frame, part in chunks(sizes):
            self._call("put", chunk=to_serialize(frames[frame][part]))

    def outcomes(self) -> Iterator[tuple[Any, Any, float]]:
        """Each task with its value and its seconds, until none is left. More can join `waiting` on the way."""
        while self.waiting or self._sent:
            self._look()
            window = _BATCHES_PER_THREAD * max(self._threads, 2)
            while self.waiting and len(self._sent) < window:
                self._submit([self.waiting.popleft() for _ in range(self._batch_size(window))])
            try:
                number, answer = self._arrived.get(timeout=_LOOK_EVERY)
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
        """Free the shared value and stop the kernels. Wait a moment, so that none writes after the run."""
        with suppress(RunError, Empty):
            self._call("end", patience=_WIND_DOWN)
            deadline = time.monotonic() + _WIND_DOWN
            while self._sent:
                number, _ = self._arrived.get(timeout=max(deadline - time.monotonic(), 0))
                self._sent.pop(number)[1].release()
        if self._sent and self._client.status == "running":
            self._spawn(self._cancel([future for _, future in self._sent.values()]))
        self._sent.clear()

    def _batch_size(self, window: int) -> int:
        """Dask takes a few milliseconds of the driver and the scheduler for each, so short tasks go together.

        Batches shrink with the backlog, so that no thread is left with a long one at the end.
        """
        by_time = self._done * _BATCH_SECONDS / max(self._seconds, 1e-9)
        by_size = self._done * _BATCH_BYTES / max(self._bytes, 1)
        return max(int(min(by_time, by_size, _BATCH_TASKS, len(self.waiting) / window)), 1)

    def _backlog(self) -> tuple[int, float]:
        """The threads that the run could keep busy, and the seconds of work that it expects to have left.

        A search splits its tasks only for the threads that there are, so few of them can hide much
        work. It is taken to have as much ahead as behind it, and to be able to use twice the threads.
        """
        tasks = len(self.waiting) + sum(len(batch) for batch, _ in self._sent.values())
        return 2 * tasks, max(tasks * self._seconds / max(self._done, 1), self._seconds)

    def _submit(self, batch: list[Any]) -> None:
        number = self._submitted = self._submitted + 1
        if self._client.status != "running":
            raise lost_scheduler()
        key = (self._run, number)
        future = self._client.submit(self._entry, self._run, cloudpickle.dumps(batch), key=key, fifo_timeout=0)
        self._sent[number] = batch, future
        self._spawn(self._receive(number, future))

    async def _receive(self, number: int, future: Future) -> None:
        # On the client's event loop, because this blocks for as long as a lost outcome is computed again.
        try:
            self._arrived.put((number, await self._client.gather(future, asynchronous=True)))
        except (Exception, asyncio.CancelledError) as error:
            self._arrived.put((number, error))

    async def _cancel(self, futures: list[Future]) -> None:
        with suppress(OSError):
            await self._client.cancel(futures, asynchronous=True)

    def _look(self) -> None:
        if (now := time.monotonic()) - self._looked < _LOOK_EVERY:
            return
        if (threads := self._call("threads", backlog=self._backlog())) is None:
            raise lost_scheduler()
        self._looked = now
        self._threads, paused = threads
        if self._threads:
            self._had_threads, self._staffed = True, now
        elif now - self._staffed > (patience := timeout("worker", "2m" if self._had_threads else "30s")):
            raise RunError(
                "Every worker has paused for lack of memory. Give them more, or raise --min-support."
                if paused
                else f"The cluster has had no workers for {patience:g} s. Start some with `dask worker`, "
                "or set DASK_HUODIST__WORKER_TIMEOUT=15m to wait longer."
            )

    def _call(self, method: str, patience: float = 120, **arguments: Any) -> Any:
        if self._client.status != "running":
            raise lost_scheduler()
        call = getattr(self._client.scheduler, f"huodist_{method}")
        try:
            return self._spawn(call(run=self._run, **arguments)).result(patience)
        except (OSError, concurrent.futures.CancelledError):  # a timeout is an OSError too
            raise lost_scheduler() from None

    def _spawn(self, coroutine: Any) -> concurrent.futures.Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

"""Starting a local cluster, and connecting to a running one."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from distributed import Client, LocalCluster, Security

from huodist.errors import InputError, RunError
from huodist.runtime.allocator import reuse_freed_memory
from huodist.runtime.dispatch import timeout
from huodist.runtime.memory import memory_budget

_LOOPBACK = "127.0.0.1"
# Dask watches itself a hundred times a second, on the cores that the kernels need.
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "3s",
}
# Our tasks are sized to keep within a worker's limit. Dask would pause or kill the worker well below that limit.
_UNMANAGED: dict[str, Any] = {
    f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause", "terminate")
}
# Dask has the allocator return freed memory at once, so that each large array would fault in all its pages anew.
_UNMANAGED["distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"] = None
# Dask opens an HTTP port in each process even with no dashboard. These settings leave it no pages, until we close it.
_NO_PAGES: dict[str, Any] = {f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")}


class _Client(Client):
    """A client that only its `with` block closes. Dask's own closes again at exit, and can stall with a traceback."""

    def start(self, **options: Any) -> None:
        # Dask's timeout covers only connecting, so it would wait forever if another kind of server had the port.
        patience = options.get("timeout")
        super().start(**options, callback_timeout=2 * patience + 1 if isinstance(patience, int | float) else None)

    def __exit__(self, *error: object) -> None:
        with suppress(OSError):  # a scheduler that is gone has been reported already
            self.close(timeout=2)

    def __del__(self) -> None:
        pass


@contextmanager
def start_local(workers: int, threads: int, memory: int | None = None) -> Iterator[Client]:
    """A client of new worker processes. Whoever reaches a cluster can run code on it, so this one
    listens on loopback, admits only holders of a key that is made for it, and serves no web page."""
    memory = memory or memory_budget(None, workers)
    with _main_script_hidden(), ExitStack() as stack:
        # Dask imports from its working folder, which by default is one that any user can have made.
        private = stack.enter_context(TemporaryDirectory(prefix="huodist-workers-", ignore_cleanup_errors=True))
        start = partial(_local_cluster, workers, threads, memory, private)
        with ThreadPoolExecutor(1) as starter:  # Ctrl-C waits for it, since half a cluster can't be closed
            cluster = starter.submit(lambda: stack.enter_context(start())).result()
        client = stack.enter_context(_Client(cluster, set_as_default=False))
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.stop())
        client.run(lambda dask_worker: dask_worker.http_server.stop())
        client.run(reuse_freed_memory)
        yield client


def _local_cluster(workers: int, threads: int, memory: int, folder: str) -> LocalCluster:
    # A terminal sends Ctrl-C to the workers too, but it is the driver that ends the run. So this thread blocks
    # the signal, and the workers inherit that. The resource tracker starts first, because its start unblocks it.
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    with dask.config.set(_QUIET | _UNMANAGED | _NO_PAGES | {"temporary-directory": folder}):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory,
            host=_LOOPBACK,
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )


def connect(address: str) -> Client:
    """A client of the scheduler at this address, with Dask's own TLS settings."""
    patience, started = timeout("scheduler", "10s"), time.monotonic()
    try:
        return _Client(address, timeout=patience, set_as_default=False)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Can't use --scheduler {address}: {str(error).rstrip('.')}. Give an address such as "
            "tcp://host:8786, or tls://host:8786 with Dask's TLS settings."
        ) from None
    except OSError as error:
        cause = str(error.__cause__ or "").rpartition(": ")[2] or "no answer"
        raise RunError(
            f"Can't reach a scheduler at {address} in {time.monotonic() - started:.0f} s ({cause}). Check "
            "the address (not the dashboard's), that `dask scheduler` runs there, "
            "and that both sides have the same TLS settings."
        ) from None


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new processes from running the user's script again, which `multiprocessing` does to find its
    functions. Workers need none of them, so a script needs no `if __name__ == "__main__"`."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec

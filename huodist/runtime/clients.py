"""Starting a local cluster, and connecting to a running one."""

import logging
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask.config
from distributed import Client, LocalCluster, Security

from huodist.errors import InputError, RunError
from huodist.runtime.dispatch import timeout
from huodist.runtime.memory import memory_budget

_LOOPBACK = "127.0.0.1"
# Dask watches itself a hundred times a second, on the cores that the kernels need.
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "3s",
}
# Tasks are sized to keep within a worker's limit. Dask would step in well below it.
_UNMANAGED = {f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause", "terminate")}


class _Client(Client):
    """A client that its block closes. Dask's tries again at exit, where it stalls and prints a traceback."""

    def start(self, **options: Any) -> None:
        # Dask's timeout ends once the port answers. It would wait forever for another server there.
        patience = options.get("timeout")
        super().start(**options, callback_timeout=2 * patience + 1 if isinstance(patience, int | float) else None)

    def __exit__(self, *error: object) -> None:
        with suppress(OSError):  # a scheduler that is gone has been reported already
            self.close(timeout=2)

    def __del__(self) -> None:
        pass


@contextmanager
def start_local(workers: int, threads: int, memory: int | None = None) -> Iterator[Client]:
    """A client of new worker processes, on loopback: whoever reaches a cluster can run code on it."""
    memory = memory or memory_budget(None, workers)
    with _main_script_hidden(), ExitStack() as stack:
        with ThreadPoolExecutor(1) as starter:  # Ctrl-C waits for it, since half a cluster can't be closed
            cluster = starter.submit(lambda: stack.enter_context(_local_cluster(workers, threads, memory))).result()
        yield stack.enter_context(_Client(cluster, set_as_default=False))


def _local_cluster(workers: int, threads: int, memory: int) -> LocalCluster:
    # A terminal sends Ctrl-C to the workers too, but it is the driver that ends the run. They inherit
    # this thread's mask, which starting the tracker would undo.
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    security = Security()
    with warnings.catch_warnings(), dask.config.set(_QUIET | _UNMANAGED):
        warnings.filterwarnings("ignore", "Port 8787 is already in use")  # then it takes a free one
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory,
            host=_LOOPBACK,
            protocol="tls://" if security.require_encryption else "tcp://",
            security=security,
            dashboard_address=f"{_LOOPBACK}:8787",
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

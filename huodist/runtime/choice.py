"""Which runner a call gets."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from huodist.errors import InputError
from huodist.model.options import check
from huodist.runtime.machine import usable_cores
from huodist.runtime.memory import memory_budget
from huodist.runtime.runner import Runner
from huodist.runtime.threads import Threads


@contextmanager
def open_runner(
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: Any = None,
    job: Any = None,
) -> Iterator[Runner]:
    """The runner that these options ask for. What it starts or connects to ends with the block."""
    clusters = sum(option is not None for option in (workers, scheduler, client))
    if clusters > 1:
        raise InputError("--workers starts a cluster, and --scheduler or client= uses one. Give only one.")
    budget = None if memory is None else memory_budget(memory)
    local = Threads(check("threads", threads) or usable_cores(), budget, scratch, job)
    if not clusters and threads is None:
        client = _active_client()
    if not clusters and client is None:
        yield local
        return

    from huodist.runtime.cluster import open_cluster

    with open_cluster(local, check("workers", workers), scheduler, client, budget) as cluster:
        yield cluster


def _active_client() -> Any:
    """The default client, unless waiting for its tasks could block the very thread that they need."""
    if "distributed" not in sys.modules:  # then there is no client, and its slow import is saved
        return None
    from distributed import default_client, get_worker

    with suppress(ValueError):  # which says that this is no task's thread
        get_worker()
        return None
    try:
        client = default_client()
    except ValueError:
        return None
    return None if client.asynchronous or client.status != "running" else client

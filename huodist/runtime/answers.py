"""What a worker can answer to a batch of tasks, and the errors that tell of a cluster's faults."""

import asyncio
import concurrent.futures
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import KilledWorker

from huodist.errors import RunError
from huodist.runtime.packing import Frames, unpack
from huodist.runtime.worker import Outcome
from huodist.version import __version__

VERSION_NAME = "huodist.version:__version__"


def other_version(who: str, found: object) -> RunError:
    has = f"huodist {found}" if isinstance(found, str) else "no huodist"
    return RunError(
        f"{who} has {has}, and the driver has huodist {__version__}. "
        "Install the same version on the scheduler and on every worker."
    )


def lost_scheduler() -> RunError:
    return RunError(
        "The scheduler went away or cancelled the tasks. Check its log, and run again. "
        "A job that writes a folder continues with --resume."
    )


def batch_function() -> Callable[[str, list[int], bytes], Frames | str | None]:
    """The function that Dask calls for each batch. On a worker with another huodist it gives that version, or None.

    It is nested, so it is pickled by value and runs even where huodist is missing.
    """
    version, version_name = __version__, VERSION_NAME

    def run_batch(*arguments):  # type: ignore[no-untyped-def]  # annotations would travel with it
        try:
            found = pkgutil.resolve_name(version_name)
        except ImportError:
            return None
        return pkgutil.resolve_name("huodist.runtime.worker:run_batch")(*arguments) if found == version else found

    return run_batch


def outcome_of(answer: Any) -> Outcome:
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
    if answer is None or isinstance(answer, str):
        raise other_version("A worker that joined the cluster", answer)
    outcome = unpack([np.array(frame) for frame in answer])  # copies, which are aligned and writable
    if outcome.error is not None:
        raise outcome.error
    return outcome

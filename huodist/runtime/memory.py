"""How much memory a process may use, and refusing work that can't fit before the system kills it."""

import ctypes
import resource

import pyarrow as pa

from huodist.errors import InputError, RunError
from huodist.runtime.machine import usable_memory

FIXED_MEMORY = 200 * 10**6  # bytes for the interpreter, its libraries and their buffers, whatever the data
LEAST_MEMORY = FIXED_MEMORY + 100 * 10**6  # with room for the smallest partitions
SAFE_PART = 0.7  # of a memory limit is planned for. Dask pauses a worker at 0.8, and a machine has other work too.


def memory_budget(given: int | str | None, processes: int = 1) -> int:
    """The bytes that --memory gives a process, or else its share of a safe part of the limit."""
    if given is None:
        return max(int(SAFE_PART * memory_limit() / processes), min(LEAST_MEMORY, memory_limit()))

    from dask.utils import parse_bytes

    try:
        size = parse_bytes(given)
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise InputError(f"--memory can't read {given!r} as a size. Give one such as 500MB or 4GB.") from None
    if size < LEAST_MEMORY:
        raise InputError(f"--memory {given} is too little. The least that works is {LEAST_MEMORY // 10**6}MB.")
    return min(size, memory_limit())


def memory_limit() -> int:
    """The bytes that this process may use, by the machine's size, its control groups and its own limits."""
    own = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_RSS))
    return min(limit for limit in (usable_memory(), *own) if limit > 0)


def format_bytes(size: int) -> str:
    import dask

    return dask.utils.format_bytes(size)


def require_memory(size: int, what: str, fix: str) -> None:
    """Refuse to go on if `what` needs more bytes than there are."""
    if size > (limit := memory_limit()):
        raise RunError(
            f"{what} would take about {format_bytes(size)} of memory, "
            f"and this process can use {format_bytes(limit)}. {fix}"
        )


def release_memory() -> None:
    """Return the freed memory that Arrow's pool and glibc's malloc keep, since neither can use the other's."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def release_memory_above(size: int) -> None:
    """Release freed memory only if the process holds more bytes than this, since getting pages back costs time."""
    import psutil

    if psutil.Process().memory_info().rss > size:
        release_memory()

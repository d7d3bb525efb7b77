"""The cores and the memory that a process may use, and refusing work that can't fit before the system kills it."""

import ctypes
import math
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath

import pyarrow as pa

from huodist.errors import InputError, RunError

# ----------------------------------------------------------------------------------------------------------------------
# The cores and the memory that this process may use.
#
# Dask and psutil can tell too, but they miss the limits of a job's own control group or of those above it, and
# importing them takes longer than a small run.


@cache
def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *core_quotas(Path("/"))])


@cache
def usable_memory() -> int:
    """The bytes that this process may use. It is cached, since every search asks, and --per can make thousands."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *memory_quotas(Path("/"))])


def core_quotas(root: Path) -> Iterator[int]:
    for controller, files in (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])):
        yield from (math.ceil(quota / period) for quota, period in _settings(root, controller, *files) if quota > 0)


def memory_quotas(root: Path) -> Iterator[int]:
    for controller, file in (("", "memory.max"), ("", "memory.high"), ("memory", "memory.limit_in_bytes")):
        yield from (limit for (limit,) in _settings(root, controller, file))


def _settings(root: Path, controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each group above it.

    Version 1 of control groups has a tree for each controller. Version 2 has one, whose controller is "".
    """
    own = PurePosixPath(_groups(root).get(controller, "").lstrip("/"))
    # A container sees its own group as the top one, and the folders on the way there don't exist.
    for group in (own, *own.parents):
        folder = root / "sys/fs/cgroup" / controller / group
        with suppress(OSError, ValueError):  # "max" stands for no limit
            yield [int(word) for file in files for word in (folder / file).read_text().split()]


@cache
def _groups(root: Path) -> dict[str, str]:
    groups: dict[str, str] = {}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups.update(dict.fromkeys(controllers.split(","), group))
    return groups


# ----------------------------------------------------------------------------------------------------------------------
# How much memory a process may use, and refusing work that can't fit before the system kills it.

FIXED_MEMORY = 200 * 10**6  # bytes for the interpreter, its libraries and their buffers, whatever the data
LEAST_MEMORY = FIXED_MEMORY + 100 * 10**6  # with room for the smallest partitions
SAFE_PART = 0.7  # of a memory limit is planned for. Dask pauses a worker at 0.8, and a machine has other work too.

_given: ContextVar[int | None] = ContextVar("memory", default=None)  # the bytes of the current run's --memory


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


@contextmanager
def keeping_within(memory: int | str | None) -> Iterator[None]:
    """Make `require_memory` go by this --memory in the block, and on the threads that run its tasks."""
    token = _given.set(_given.get() if memory is None else memory_budget(memory))
    try:
        yield
    finally:
        _given.reset(token)


def memory_room() -> int:
    """The bytes that one thing may take: what the run's --memory leaves, or else all that the process can have."""
    given, limit = _given.get(), memory_limit()
    return given - FIXED_MEMORY if given and given < limit else limit


def require_memory(size: int, what: str, fix: str, growth: float = 1) -> None:
    """Refuse to go on if `what` needs more bytes than there is room for.

    The --memory that the message names has as much room again for the lines, which take their share of any budget.
    It also allows for the size to become `growth` times as large, where only a part of the input has been read.
    """
    if size <= (room := memory_room()):
        return
    needs = f"{what} would take about {math.ceil(size / 10**6):,} MB of memory"
    if size > (limit := memory_limit()):
        raise RunError(f"{needs}, and this process can use {limit // 10**6:,} MB. {fix}")
    enough = 100 * math.ceil(min(FIXED_MEMORY + 2 * size * max(growth, 1), limit) / 10**8)
    raise RunError(
        f"{needs}, and --memory {(FIXED_MEMORY + room) // 10**6}MB leaves {room // 10**6:,} MB for that. "
        f"{fix} Or give --memory {enough}MB."
    )


def release_memory() -> None:
    """Return the freed memory that Arrow's pool and glibc's malloc keep, since neither can use the other's."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def release_memory_above(size: int) -> None:
    """Release freed memory only if the process holds more bytes than this, since getting pages back costs time."""
    if 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss <= size:
        return  # it has never held that much, so a small run saves the import

    import psutil

    if psutil.Process().memory_info().rss > size:
        release_memory()

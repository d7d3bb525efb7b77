"""How much memory a process may use, and refusing work that can't fit before the system kills it."""

import ctypes
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil
import pyarrow as pa
from dask.utils import format_bytes, parse_bytes

from huodist.errors import InputError, RunError

LEAST_MEMORY = 300 * 10**6  # bytes: the interpreter, its libraries, and room for the smallest partitions
SAFE_PART = 0.7  # of a limit. Dask pauses a worker at 0.8, and a machine has other work too.

_CGROUP_FILES = {"": ("memory.max", "memory.high"), "memory": ("memory.limit_in_bytes",)}  # version 2, and 1


def memory_budget(given: int | str | None, processes: int = 1) -> int:
    """The bytes that --memory gives a process, or else its share of a safe part of the limit."""
    if given is None:
        return max(int(SAFE_PART * memory_limit() / processes), min(LEAST_MEMORY, memory_limit()))
    try:
        size = parse_bytes(given)
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise InputError(f"--memory can't read {given!r} as a size. Give one such as 500MB or 4GB.") from None
    if size < LEAST_MEMORY:
        raise InputError(f"--memory {given} is too little. The least that works is {LEAST_MEMORY // 10**6}MB.")
    return min(size, memory_limit())


def memory_limit() -> int:
    """The bytes that this process may use, by the machine's size, its control groups and its own limits.

    `distributed.system.memory_limit` misses a job's own group, and importing it takes longer than most runs.
    """
    own = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_RSS))
    return min(limit for limit in (_fixed_limit(), *own) if limit > 0)


@cache
def _fixed_limit() -> int:
    """It is read once, since every search asks, and --per can make thousands."""
    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> Iterator[int]:
    """The limits of this process's control group, and of each group above it."""
    groups = {"": "/", "memory": "/"}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups.update(dict.fromkeys(controllers.split(","), group))
    for controller, files in _CGROUP_FILES.items():
        # A container sees its own group as the top one, and the folders on the way there don't exist.
        path = PurePosixPath(groups[controller].lstrip("/"))
        for file in (folder / name for folder in (path, *path.parents) for name in files):
            with suppress(OSError, ValueError):  # "max" stands for no limit
                yield int((root / "sys/fs/cgroup" / controller / file).read_text())


def require_memory(size: int, what: str, fix: str) -> None:
    """Refuse to go on if `what` needs more bytes than there are."""
    if size > (limit := memory_limit()):
        raise RunError(
            f"{what} would take about {format_bytes(size)} of memory, "
            f"and this process can use {format_bytes(limit)}. {fix}"
        )


def release_memory() -> None:
    """Give the system what Arrow's pool and glibc's malloc keep of freed memory, since neither can use the other's."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)

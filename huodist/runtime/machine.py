"""The cores and the memory that this process may use.

Dask and psutil can tell too, but they miss the limits of a job's own control group or of those above it,
and importing them takes longer than a small run.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *core_quotas(Path("/"))])


@cache
def usable_memory() -> int:
    """In bytes. It is read once, since every search asks, and --per can make thousands."""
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

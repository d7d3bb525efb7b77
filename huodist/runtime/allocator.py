"""Settings of malloc for the processes that huodist starts. As a library, it leaves the program's settings alone."""

import ctypes
import os
import platform

_MMAP_THRESHOLD, _TRIM_THRESHOLD, _ARENA_MAX = -3, -1, -8  # as glibc's `malloc.h` numbers them
_LARGEST_KEPT = 32 << 20  # bytes of one array; glibc allows no more
_CORES_AN_ARENA = 4  # threads allocate rarely, and those that share an arena can reuse what the others free


def reuse_freed_memory() -> None:
    """Have malloc keep freed pages for the next array, because getting fresh ones costs more than the work on them.

    Arrow is told to use malloc too, so that NumPy can reuse what it frees. That works only before Arrow is imported.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)
        mallopt(_ARENA_MAX, max((os.cpu_count() or 1) // _CORES_AN_ARENA, 1))

"""How a process of our own takes memory. A library call leaves that to the program that makes it."""

import ctypes
import os
import platform

_MMAP_THRESHOLD, _TRIM_THRESHOLD = -3, -1  # as glibc's `malloc.h` numbers them
_LARGEST_KEPT = 32 << 20  # bytes of one array; glibc allows no more


def reuse_freed_memory() -> None:
    """Have each block of lines or partition take the pages of the last, since fresh ones cost more than its work.

    Arrow chooses its pool when it is imported. With malloc for that, what it frees can serve NumPy too.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)

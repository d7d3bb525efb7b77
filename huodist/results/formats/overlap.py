"""Encode some batches while the next one is built."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def overlapped(function: Callable[[Item], Value], items: Iterable[Item], threads: int) -> Generator[Value]:
    """`function(item)` for each item, in order, run on other threads while this one draws the items.

    Unlike `Executor.map`, it draws only a few items ahead, so memory stays bounded.
    """
    pending: deque[Future[Value]] = deque()
    pool = ThreadPoolExecutor(threads, "huodist-write")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

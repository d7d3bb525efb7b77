"""The walkers of this process, which share one budget of memory and are used for one task after another."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from huodist._kernels.common.budget import Budget
from huodist._kernels.search.lists import HAS_AVX2
from huodist.search.lists import IndexedLists

_WALK = "huodist._kernels.search.walk"

# Fresh memory costs more than a short task, so a walker's is used again for as long as the lists live.
_idle: WeakKeyDictionary[IndexedLists, dict[bool, list[Any]]] = WeakKeyDictionary()
_budgets: dict[int, Budget] = {}  # by the memory of the process


@contextmanager
def walker_of(lists: IndexedLists, memory: int, avx2: bool) -> Iterator[Any]:
    """Lend an idle walker of these lists, or a new one. `memory` is the bytes that the whole process may use."""
    idle = _idle.setdefault(lists, {}).setdefault(avx2, [])
    try:
        walker = idle.pop()
    except IndexError:
        arrays = lists.cells.view(np.uint8), lists.entries, lists.starts, lists.reach, lists.items
        walker = _walker_type(avx2 and HAS_AVX2)(*arrays, lists.first, lists.prefix, _budget(memory))
        if lists.merged:
            walker.start_from(*lists.merged)
    yield walker
    idle.append(walker)


@cache
def _walker_type(avx2: bool) -> Any:
    """The walk is compiled twice from one source, and the processor that runs the task picks."""
    if not avx2:
        return import_module(_WALK).Walker
    module = import_module(f"{_WALK}_avx2")
    if sys.modules.get(_WALK) is module:  # Cython also registers the AVX2 module under the name of its source
        sys.modules.pop(_WALK, None)
    return module.Walker


def _budget(memory: int) -> Budget:
    """The budget that all walkers of the process share. `setdefault` is atomic, so no two threads make their own."""
    return _budgets.setdefault(memory, Budget(memory * 3 // 4))

"""Running a function over many parts without holding all their values: combined, or a few at a time."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop, Task, Value

_TASKS_PER_CORE = 4


def fold(
    runner: Runner,
    name: str,
    function: Callable[[Task], Value],
    parts: Sequence[Task],
    combine: Callable[[Value, Value], Value] = operator.add,
) -> Value:
    """The values of all the parts, combined in any order. There must be at least one part.

    A task combines the values of a group of parts, so the driver gets a few values however many parts there are.
    """
    if len(parts) == 1 and not runner.client:
        return runner.map(name, function, parts)[0]
    count = min(len(parts), _TASKS_PER_CORE * runner.cores)
    total: list[Value] = []
    watcher, done = current_watcher(), 0

    def collect(group: Sequence[Task], value: Value) -> list[Sequence[Task]]:
        nonlocal done
        total.append(combine(total.pop(), value) if total else value)
        watcher.advance(name, (done := done + len(group)) / len(parts))
        return []

    runner.unfold(name, _fold_group, (function, combine), [parts[at::count] for at in range(count)], collect)
    return total[0]


def in_turn(runner: Runner, name: str, function: Callable[[Task], Value], parts: Sequence[Task]) -> Iterator[Value]:
    """The value of each part, in order. Only one value for each core is in memory at a time."""
    for start in range(0, len(parts), cores := runner.cores):
        yield from runner.map(name, function, parts[start : start + cores])


def add_each(first: Any, second: Any) -> Any:
    """Add two tuples member by member, as a `combine` for `fold`."""
    return tuple(map(operator.add, first, second))


def _fold_group(shared: tuple[Callable, Callable], group: Sequence[Any], stop: Stop) -> Any:
    function, combine = shared
    total = function(group[0])
    for part in group[1:]:
        total = total if stop[0] else combine(total, function(part))
    return total

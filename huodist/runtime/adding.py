"""Adding up the large values of many parts, in a pass that a job can resume and that can turn out to be in vain."""

from collections.abc import Callable, Sequence
from typing import Any

from huodist.runtime.progress import current_watcher, phase
from huodist.runtime.runner import Runner, Stop, Task, Value

_MOST_PARTS = 8  # in a task on a cluster, where receiving its value costs the driver a tenth of the work on a part
FAN_IN = 8  # the most values that are joined at once
_MANY_TASKS = 32  # with more, the workers join the values, if they share a scratch folder to hand them over in

_JOIN = -1  # stands for the number of a task that has values to join, in place of the positions of parts


class _InVain(Exception):
    pass


def add_up(
    runner: Runner,
    name: str,
    function: Callable[[Task, Stop], Value | None],
    parts: Sequence[Task],
    join: Callable[[list[Value]], Value | None],
    key: str | None,
) -> Value | None:
    """The values of all the parts, joined in any order, or None as soon as `function` or `join` gives None.

    Parts are taken from all over the list, so that those which differ meet early. A job records each task's value
    under the `key`, which must tell apart all that the values depend on, and a resumed job runs only the other tasks.
    """
    import hashlib

    from huodist.runtime.storage.scratch import Scratch

    records = Scratch.open(runner.local) if runner.job and key else None  # only the driver needs to see them
    record = f"{name} {hashlib.sha256(str(key).encode()).hexdigest()}"
    size = min(-(-len(parts) // (2 * runner.cores)), _MOST_PARTS) if runner.client else 1
    size = records.once(record, lambda: size) if records else size
    order = sorted(range(len(parts)), key=lambda at: f"{at:032b}"[::-1])  # the first, the middle, the quarters...
    tasks = [(start, order[start : start + size]) for start in range(0, len(parts), size)]
    shared = Scratch.open_if_shared(runner) if runner.client and len(tasks) > _MANY_TASKS else None
    values: list[Any] = []
    watcher, done = current_watcher(), 0

    def collect(task: tuple[int, list[Any]], value: Any) -> list[tuple[int, list[Any]]]:
        nonlocal done, values
        if task[0] != _JOIN:
            if records:
                records.once(f"{record} {task[0]}", lambda: [value])
            watcher.advance(name, (done := done + len(task[1])) / len(parts))
        if value is None:
            raise _InVain
        values.append(value)
        if shared and len(values) == FAN_IN:
            waiting, values = values, []
            return [(_JOIN, waiting)]
        # The driver joins the first values at once, to learn early of a failure, and later ones a few at a time.
        if not shared and len(values) > min(done // size // 2, FAN_IN // 2):
            values = [_joined(join, values)]
        return []

    try:
        left: list[tuple[int, list[Any]]] = []
        for task in tasks:
            earlier = records.recall(f"{record} {task[0]}") if records else None
            left += collect(task, earlier[0]) if earlier else [task]
        runner.unfold(name, _run, (function, join, shared, parts), left, collect)  # a worker gets the parts once
        with phase("sum"):
            return _joined(join, values)
    except _InVain:
        return None
    finally:
        if shared:
            shared.close()


def _joined(join: Callable[[list[Any]], Any], values: list[Any]) -> Any:
    from huodist.runtime.storage.stored import Stored

    if (total := join([value.load() if isinstance(value, Stored) else value for value in values])) is None:
        raise _InVain
    return total


def _run(shared: tuple[Callable, Callable, Any, Sequence[Any]], task: tuple[int, list[Any]], stop: Stop) -> Any:
    (function, join, scratch, parts), (number, own) = shared, task
    values = own if number == _JOIN else []
    for at in () if number == _JOIN else own:
        if stop[0] or (value := function(parts[at], stop)) is None:
            return None
        values.append(value)
    try:
        total = _joined(join, values)
    except _InVain:
        return None
    return scratch.put("sums", total) if scratch else total

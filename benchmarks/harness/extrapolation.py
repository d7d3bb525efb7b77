"""A run beyond memory on many workers, simulated from the phases of a real one on a few."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from huodist.runtime.adding import FAN_IN
from huodist.runtime.progress import Watcher
from huodist.runtime.storage.scratch import Scratch
from huodist.runtime.storage.stored import Stored

_IDLE = 3  # seconds
_BETWEEN = "between phases"


@dataclass
class Phase:
    """What a phase took in the real run."""

    rounds: int = 0  # each ends with a wait for its last task
    count: int = 0  # of its tasks
    tasks: float = 0.0  # the seconds of them all
    longest: float = 0.0
    driver: float = 0.0  # its processor seconds, with the scheduler's
    moved: int = 0  # bytes to and from the scratch


@dataclass(frozen=True)
class Machines:
    workers: int
    cores: int = 4  # of each
    disk: float = 500e6  # bytes a second that the scratch takes or gives, for each worker
    network: float = 1.25e9  # bytes a second of each worker's link: 10 Gbit


class Ledger(Watcher):
    """Measures each phase of a run whose driver and scheduler are this process.

    What they use while idle grows with the time and not with the data, so it is measured first and left out.
    """

    def __init__(self, client: Any) -> None:
        self.phases: dict[str, Phase] = defaultdict(Phase)
        self._client, self._open = client, []
        client.run(_count_bytes)
        before = time.process_time()
        time.sleep(_IDLE)
        self._idle = (time.process_time() - before) / _IDLE
        self._since = self._clock()

    def _clock(self) -> float:
        return time.process_time() - self._idle * time.perf_counter()

    def start(self, phase: str) -> None:
        self._charge()
        self._open.append(phase)
        self.phases[phase].rounds += 1

    def task_done(self, phase: str, task: object, seconds: float, followers: list) -> None:
        measured = self.phases[phase]
        measured.count += 1
        measured.tasks, measured.longest = measured.tasks + seconds, max(measured.longest, seconds)

    def end(self, phase: str) -> None:
        self._charge()
        self._open.pop()

    def _charge(self) -> None:
        measured = self.phases[self._open[-1] if self._open else _BETWEEN]
        measured.driver += max(self._clock() - self._since, 0)
        measured.moved += sum(self._client.run(_take_bytes).values())
        self._since = self._clock()


def simulated(
    small: dict[str, Phase], phases: dict[str, Phase], growth: float, machines: Machines
) -> Iterator[tuple[str, float, str]]:
    """Each phase's seconds on data that is `growth` times as large, and what limits it.

    Tasks keep their size and grow in number, as do the bytes and the driver's work. These overlap, so the slowest sets
    the pace. Each round then waits for its longest task. A run on `small` data shows what a phase costs the driver
    whatever the size. The last joins of a sum become a tree.
    """
    for name, phase in phases.items():
        if name in (_BETWEEN, "sum"):
            yield name, phase.driver * (1 + math.log(max(growth, 1), FAN_IN) * (name == "sum")), "driver"
            continue
        growing, more = max(phase.driver - small[name].driver, 0), phase.count - small[name].count
        growing = min(growing * phase.count / more if more > 0 else growing, phase.driver)
        paces = {
            "cores": growth * phase.tasks / (machines.workers * machines.cores),
            "driver": growth * growing,
            "scratch": growth * phase.moved / (machines.workers * min(machines.disk, machines.network)),
        }
        limit = max(paces, key=paces.__getitem__)
        yield name, phase.driver - growing + paces[limit] + phase.rounds * phase.longest, limit


_moved = [0]  # in a worker


def _count_bytes() -> None:
    load, put_each = Stored.load, Scratch.put_each

    def counted_load(stored: Stored) -> Any:
        _moved[0] += stored.nbytes
        return load(stored)

    def counted_put(scratch: Scratch, *arguments: Any) -> Any:
        sections = put_each(scratch, *arguments)
        _moved[0] += int(sections.offsets[-1])
        return sections

    Stored.load, Scratch.put_each = counted_load, counted_put


def _take_bytes() -> int:
    moved, _moved[0] = _moved[0], 0
    return moved

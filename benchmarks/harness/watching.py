"""A whole command that may spill: its time, and the peaks of its processes and of its scratch space."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import pyarrow.parquet as pq

from benchmarks.harness.data import scratch
from huodist import RunError

_LOOK_EVERY = 0.2  # seconds


@dataclass(frozen=True)
class Watched:
    seconds: float
    driver_mb: float  # the peak of the command's own process, which also has the scheduler of --workers
    worker_mb: float  # that of its largest other process
    driver_part: float  # of all the processor time
    scratch_bytes: int
    result: Path

    def same_rows(self, other: "Watched") -> bool:
        return pq.read_table(self.result).equals(pq.read_table(other.result))


def watch_mine(*arguments: object, python: str = sys.executable) -> Watched:
    """Run `huodist mine` into a Parquet file, with a scratch folder of its own."""
    space, result = scratch("scratch"), scratch(f"{time.monotonic_ns()}.parquet")
    space.mkdir(exist_ok=True)
    command = [python, "-P", "-m", "huodist", "mine", *map(str, (*arguments, "--scratch", space, "-o", result))]
    peaks: dict[int, int] = {}
    seconds: dict[int, float] = {}
    stored, started = 0, time.perf_counter()
    with TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log) as running:
        driver = psutil.Process(running.pid)
        while running.returncode is None:
            with suppress(psutil.Error, OSError, StopIteration):
                for process in (driver, *driver.children(recursive=True)):
                    peaks[process.pid], seconds[process.pid] = _peak(process), sum(process.cpu_times()[:2])
                stored = max(stored, _size(space))
            with suppress(subprocess.TimeoutExpired):
                running.wait(_LOOK_EVERY)
        elapsed = time.perf_counter() - started
        if running.returncode:
            log.seek(0)
            raise RunError(f"{' '.join(command)} failed:\n{log.read()}")
    own, part = peaks.pop(driver.pid), seconds[driver.pid] / (sum(seconds.values()) or 1)
    return Watched(elapsed, own / 1e6, max(peaks.values(), default=0) / 1e6, part, stored, result)


def _peak(process: psutil.Process) -> int:
    """Linux keeps the highest resident size, so no peak falls between two looks."""
    status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return 1024 * int(next(line for line in status if line.startswith("VmHWM")).split()[1])


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total

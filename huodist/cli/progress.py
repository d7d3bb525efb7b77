"""Progress on standard error: a bar on a terminal, and a log line now and then elsewhere."""

import sys
import threading
import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from huodist.cli.messages import note as say
from huodist.model.text import printable
from huodist.runtime.progress import Watcher

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_FRAME = 0.1  # seconds


@dataclass
class _Phase:
    name: str
    started: float = field(default_factory=time.monotonic)
    done: float | None = None
    note: str = ""

    def status(self) -> str:
        percent = "" if self.done is None else f"{int(min(self.done, 1) * 100)}%"
        elapsed = timedelta(seconds=int(time.monotonic() - self.started))
        return printable(", ".join(filter(None, [percent, self.note, f"{elapsed} so far"])))


class Progress(Watcher):
    """Silent for the first `patience` seconds, and between phases, when the command may print."""

    def __init__(self, patience: float = 1.0, log_interval: float = 15.0) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._waits = (patience, _FRAME) if self._on_terminal else (log_interval, log_interval)
        self._phases: list[_Phase] = []  # the open ones, from the outermost
        self._bar: Live | None = None
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._ticker = threading.Thread(target=self._tick, name="huodist-progress", daemon=True)

    def __enter__(self) -> Self:
        self._ticker.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()
        self._ticker.join()
        self._erase()

    def start(self, phase: str) -> None:
        with self._lock:
            self._phases.append(_Phase(phase))

    def advance(self, phase: str, done: float, note: str = "") -> None:
        with self._lock:
            if state := self._innermost(phase):
                state.done, state.note = done, note

    def remark(self, text: str) -> None:
        with self._lock:
            self._erase()
            say(text)

    def end(self, phase: str) -> None:
        with self._lock:
            ended = self._innermost(phase)
            self._phases = [state for state in self._phases if state is not ended]
            if not self._phases:
                self._erase()

    def _innermost(self, phase: str) -> _Phase | None:
        return next((state for state in reversed(self._phases) if state.name == phase), None)

    def _tick(self) -> None:
        wait, later_waits = self._waits
        while not self._over.wait(wait):
            wait = later_waits
            with self._lock:
                if self._phases and self._on_terminal:
                    self._draw(self._phases[-1])
                elif self._phases:
                    say(f"{self._phases[-1].name}: {self._phases[-1].status()}")

    def _draw(self, state: _Phase) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.live import Live

            self._bar = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
            self._bar.start()
        self._bar.update(_bar_of(state), refresh=True)

    def _erase(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def _bar_of(state: _Phase) -> "RenderableType":
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    bar = ProgressBar(total=1, completed=state.done or 0, width=24, pulse=state.done is None)
    line = Table.grid(padding=(0, 1))
    line.add_row(Text(state.name.ljust(9), "dim"), bar, Text(state.status(), no_wrap=True))
    return line

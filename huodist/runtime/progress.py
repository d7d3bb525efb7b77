"""How a run tells whoever is watching where it stands. Nothing here prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Watcher:
    """Hears of a run's phases, and ignores them. Progress bars and benchmarks subclass it.

    `advance` and `task_done` can be called from any thread.
    """

    def start(self, phase: str) -> None:
        """A phase begins, such as "read", "build" or "search"."""

    def advance(self, phase: str, done: float, note: str = "") -> None:
        """About this fraction of the phase is done."""

    def task_done(self, phase: str, task: object, seconds: float, followers: list) -> None:
        """A task took this long, and handed back these further tasks."""

    def remark(self, text: str) -> None:
        """The user should know this at once, such as why the run will be slower than it could be."""

    def end(self, phase: str) -> None:
        """The phase is over, whether or not it succeeded."""


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Have the runs that this thread starts in the block report to the watcher."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def current_watcher() -> Watcher:
    return _watcher.get() or Watcher()


@contextmanager
def phase(name: str) -> Iterator[Watcher]:
    """Report the block as a phase of the run. Phases can nest, and a name can come again."""
    watcher = current_watcher()
    watcher.start(name)
    try:
        yield watcher
    finally:
        watcher.end(name)

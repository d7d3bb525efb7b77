"""The scratch space of one read."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from huodist.input.plan.options import Options
from huodist.input.readers.source import Source
from huodist.input.spill.capacity import range_lines
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner, Value
from huodist.storage import expand, locate
from huodist.storage.scratch import Scratch
from huodist.version import __version__

_FEWEST_LINES = 2**19  # ranges are not cut smaller than this just to keep every core busy


class ReadSpace(Frozen):
    """One read's subfolder of the scratch space. A resumed job finds the same one if its input is unchanged."""

    scratch: Scratch
    folder: str
    range_lines: int  # the most lines that one task can hold

    @classmethod
    def of(cls, scratch: Scratch, sources: Sequence[Source], options: Options, runner: Runner) -> "ReadSpace":
        identity = _identity(sources, options) if scratch.kept else None
        return cls(scratch, f"read-{identity or os.urandom(8).hex()}", range_lines(runner))

    def name(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def remove(self, name: str) -> None:
        self.scratch.remove(self.name(name))

    def once(self, name: str, function: Callable[[], Value]) -> Value:
        return self.scratch.once(self.name(name), function)

    def recall(self, name: str) -> Any:
        return self.scratch.recall(self.name(name))

    def range_lines_of(self, total: int, cores: int) -> int:
        return min(self.range_lines, max(total // (2 * cores), _FEWEST_LINES))


def _identity(sources: Sequence[Source], options: Options) -> str | None:
    """A hash that is the same for unchanged files that are read in the same way. Data in memory has none."""
    tables = [join.table for join in options.joins]
    if not all(source.location for source in sources) or not all(isinstance(it, str | os.PathLike) for it in tables):
        return None
    files = [*(source.location for source in sources), *(file for table in tables for file in expand(locate(table)))]
    states = [
        (str(file), sorted(file.secrets), file.stored.info.size, file.stored.info.mtime_ns) for file in files if file
    ]
    if not all(state[-1] for state in states):
        return None
    return hashlib.sha256(ascii((__version__, states, replace(options, command=()))).encode()).hexdigest()[:32]

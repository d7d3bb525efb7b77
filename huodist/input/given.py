"""What the public functions take as their transactions."""

from typing import Any

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.advised import read_advised
from huodist.input.calendar import in_windows
from huodist.input.plan.headings import folded
from huodist.input.plan.options import Options
from huodist.model.frozen import Frozen
from huodist.model.options import check
from huodist.runtime.runner import Runner


class CommandLine(Frozen):
    """What a command passes as its transactions, so that advice on reading them comes as a command too."""

    paths: tuple[str, ...]
    words: tuple[str, ...]  # the command as it was typed, without the flags that name columns


class Input(Frozen):
    """What a run is to read, and the options to read it with."""

    inputs: Any  # anything that `huodist.read` takes, or transactions that are read already
    options: Options

    @staticmethod
    def of(given: Any, **reading: Any) -> "Input":
        """From the first argument of a public function, and the keywords of `huodist.read`."""
        if isinstance(given, CommandLine):
            return Input(given.paths, Options.of(given.words, **reading))
        if not isinstance(given, Transactions):
            return Input(given, Options.of(**reading))
        per, window = reading.pop("per", None), reading.pop("window", None)
        options = Options.of(**reading)
        if late := [*options.columns, *options.chosen]:
            raise InputError(f"These transactions are read already. Give {min(late)}= to `read`.")
        if per is not None and folded(str(per)) != folded(given.origin.columns.get("per", "")):
            raise InputError(f"These transactions were read without the segments of {per}. Give per={per!r} to `read`.")
        return Input(given, Options(window=check("window", window)))

    @property
    def is_read(self) -> bool:
        return isinstance(self.inputs, Transactions)

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that are known to be read before the reading starts: those on a command line."""
        return (*self.inputs, *(join.table for join in self.options.joins)) if self.options.command else ()

    def read(self, runner: Runner) -> Transactions:
        data = self.inputs if self.is_read else read_advised(self.inputs, self.options, runner)
        return in_windows(data, self.options.window, runner) if self.options.window else data

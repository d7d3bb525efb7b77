"""What the public functions take as their transactions."""

from typing import Any

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.advised import read_advised
from huodist.input.calendar import in_windows
from huodist.input.plan.headings import folded
from huodist.input.plan.options import LONGEST_WINDOW, Options
from huodist.model.frozen import Frozen
from huodist.model.numbers import whole
from huodist.runtime.runner import Runner


class Input(Frozen):
    """What to read, and the options to read it with. The command line gives this, so that a run reads for itself."""

    inputs: Any
    options: Options


def paths_of(given: Any) -> tuple[str, ...]:
    """The files that are known to be read before the reading starts: those on a command line."""
    typed = isinstance(given, Input) and given.options.command
    return (*given.inputs, *(join.table for join in given.options.joins)) if typed else ()


def as_transactions(given: Any, runner: Runner, per: str | int | None = None, window: Any = None) -> Transactions:
    """Transactions as they are, and anything else but an `Input` as `read` reads it with no other option."""
    length = given.options.window if isinstance(given, Input) else whole("--window", window, most=LONGEST_WINDOW)
    data = _read(given, runner, per)
    return in_windows(data, length, runner) if length else data


def _read(given: Any, runner: Runner, per: str | int | None) -> Transactions:
    if isinstance(given, Input):
        return read_advised(given.inputs, given.options, runner)
    if not isinstance(given, Transactions):
        return read_advised(given, Options.of(per=per), runner)
    if per is not None and folded(str(per)) != folded(given.origin.columns.get("per", "")):
        raise InputError(f"These transactions were read without the segments of {per}. Give per={per!r} to `read`.")
    return given

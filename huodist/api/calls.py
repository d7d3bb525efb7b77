"""What all public functions do with their keywords: fill them from `config=`, and sort them by who uses them."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import huodist
from huodist.api import COMMANDS
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.given import Input
from huodist.model.frozen import Frozen
from huodist.model.options import EXECUTION, OPTIONS, READING, SIDES
from huodist.pipeline.miner import Analysis, Miner
from huodist.pipeline.run import DESTINATION, Count, Counted, Destination, Store, run
from huodist.results.result import Result
from huodist.runtime.memory import keeping_within
from huodist.runtime.storage.location import locate

if TYPE_CHECKING:
    from huodist.input.guess.readings import Reading

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_COUNTING = {"count": "mine", "count_rules": "rules"}  # the functions behind `--count`, and their commands


class Call(Frozen):
    """The keywords of one call, sorted by the part of the run that uses them."""

    source: Input
    destination: Destination
    execution: dict[str, Any]
    options: dict[str, Any]  # all the others, which say what to find

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "Call":
        """Sort the `locals()` of a public function, in which `reading` has the keywords of `read`."""
        rest = {**arguments, **arguments.get("reading", {})}
        _taken(rest, ("reading", "config"))
        execution, destination = _taken(rest, EXECUTION), Destination(**_taken(rest, DESTINATION))
        source = Input.of(
            rest.pop("transactions"), **_taken(rest, (*READING, *SIDES)), scratch=execution.get("scratch")
        )
        return Call(source, destination, execution, rest)

    def with_columns(self, within: bool = False) -> tuple["Call", "Reading"]:
        """The call with the columns that the first rows make clear, and that reading. The user's own options are kept.

        With `within`, a column that is plainly the shop serves `--within`.
        """
        from huodist.input.guess.readings import Reading, complete

        given = self.source
        if given.is_read:
            return self, Reading(given.inputs, given.options, {})
        reading = complete(given.inputs, given.options, within)
        return replace(self, source=Input(reading.source, reading.options)), reading

    def store(self, analysis: Analysis, other_inputs: tuple[str, ...] = ()) -> Result:
        """Run the analysis and deliver its rows. No output may replace one of the other input files."""
        return run(analysis, Store(self.destination, other_inputs), self.source, **self.execution)

    def count(self, miner: Miner) -> Counted:
        if self.destination != Destination():
            raise InputError("--count prints a number, and writes no file. Leave out -o and --report, or --count.")
        return run(miner, Count(), self.source, **self.execution)


def _taken(keywords: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: keywords.pop(name) for name in names if name in keywords}


@cache
def options_of(name: str) -> tuple[str, ...]:
    """The options of a command or a public function, in the order of the table. They come from its signature."""
    if name in _COUNTING:
        return tuple(each for each in options_of(_COUNTING[name]) if each not in DESTINATION)
    if name == "demo":  # it has no function
        return ("output", "config")
    first, *taken = inspect.signature(getattr(huodist, "mine" if name == "bundles" else name)).parameters
    taken += ["config", *(READING if first == "transactions" else ())]
    taken += ["count"] if name in ("bundles", "mine", "rules") else []
    return tuple(each for each in OPTIONS if each in taken)


def public(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Refuse keywords that the function doesn't take, and fill those that a call leaves out from its `config=`.

    The whole call is held to its `memory=`, including what it reads before its run starts.
    """
    name, signature = function.__name__, inspect.signature(function)
    first = next(iter(signature.parameters))

    @cache
    def known() -> set[str]:
        reading = (*SIDES, "client") if first == "transactions" else ()
        return {*signature.parameters, *options_of(name), *reading} - {"count", "reading", "options"}

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Value:
        if unknown := keywords.keys() - known():
            raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
        if (path := keywords.pop("config", None)) is not None:
            keywords = configured(path, arguments, keywords)
        with keeping_within(keywords.get("memory")):
            return function(*arguments, **keywords)

    def configured(path: Any, arguments: tuple, keywords: dict[str, Any]) -> dict[str, Any]:
        found = settings(path, _COUNTING.get(name, name))
        if "input" in found and first in ("transactions", "source"):
            found[first] = found["input"]
        positional = dict(zip(signature.parameters, arguments, strict=False))
        usable = known() - positional.keys()
        if isinstance((positional | keywords).get(first), Transactions):  # they are read already
            usable -= set(READING) - {"per", "window"}
        return {key: value for key, value in found.items() if key in usable} | keywords

    return call


def settings(path: Any, command: str) -> dict[str, Any]:
    """What a config file says for a command, by keyword, and under `input` what it is to read.

    A key at the top serves each command that takes it. A table such as `[mine]` serves that command, and wins.
    """
    import tomllib

    location = locate(path)
    try:
        content = tomllib.loads(location.read().decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(
            f'--config {location} is not TOML in UTF-8: {error}. Write lines such as min-support = "0.5%".'
        ) from None

    def by_keyword(table: dict[str, Any], options: Collection[str], otherwise: str) -> dict[str, Any]:
        keywords = {key.removeprefix("--").replace("-", "_"): value for key, value in table.items()}
        if len(keywords) < len(table):
            raise InputError(f"--config {location} has a key twice, with - and with _. Keep one.")
        keys = {"input", *options} - {"config"}
        for key, keyword in zip(table, keywords, strict=True):
            if keyword not in keys:
                raise InputError(f"--config {location} has the key {key}, which {otherwise}. {_nearest(keyword, keys)}")
        return keywords

    tables = {
        name: by_keyword(content.pop(name), options_of(name), f"{name} doesn't take")
        for name in (*COMMANDS, "read")
        if isinstance(content.get(name), dict)
    }
    found = by_keyword(content, OPTIONS, "no command takes") | tables.get(command, {})
    return {keyword: value for keyword, value in found.items() if keyword in ("input", *options_of(command))}


def _nearest(keyword: str, keys: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(keyword, sorted(keys), 1)
    return f"Did you mean {close[0].replace('_', '-')}?" if close else "Its keys are flags, without the dashes."

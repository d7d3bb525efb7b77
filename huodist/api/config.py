"""A TOML file of options, for `--config` and `config=`."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from huodist.errors import InputError
from huodist.storage import locate

Given = ParamSpec("Given")
Value = TypeVar("Value")

_DESTINATION = ("output", "report", "resume", "long", "details")  # what counting has no use for


def settings(path: Any, command: str, keys_of: Callable[[str], Collection[str]], commands: Collection[str]) -> dict:
    """What the file says for a command, by keyword.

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
    sections = {name: content.pop(name) for name in commands if isinstance(content.get(name), dict)}

    def checked(table: dict, takers: Collection[str], whose: str) -> dict:
        keywords = {key.removeprefix("--").replace("-", "_"): value for key, value in table.items()}
        if len(keywords) < len(table):
            raise InputError(f"--config {location} has a key twice, with - and with _. Keep one.")
        for key, keyword in zip(table, keywords, strict=True):
            if not any(keyword in keys_of(taker) for taker in takers):
                advice = _nearest(keyword, takers, keys_of)
                raise InputError(f"--config {location} has the key {key}, which {whose}.{advice}")
        return keywords

    found = checked(content, [command, *commands], "no command takes")
    found |= {name: checked(table, [name], f"{name} doesn't take") for name, table in sections.items()}.get(command, {})
    return {keyword: value for keyword, value in found.items() if keyword in keys_of(command)}


def _nearest(keyword: str, commands: Collection[str], keys_of: Callable[[str], Collection[str]]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(keyword, sorted({key for command in commands for key in keys_of(command)}), 1)
    return f" Did you mean {close[0].replace('_', '-')}?" if close else " Its keys are flags, without the dashes."


def configurable(function: Callable[Given, Value]) -> Callable[Given, Value]:
    """Fill the keywords that a call leaves out from its `config=`. Data that isn't read yet is read with it too."""
    command = function.__module__.rpartition(".")[2]  # `count` is a way to call `mine`

    @wraps(function)
    def call(*given: Any, **keywords: Any) -> Value:
        if (path := keywords.pop("config", None)) is None:
            return function(*given, **keywords)
        package = import_module("huodist")
        found = settings(
            path, command, _keys_of, [name for name in package.__all__ if name.isalpha() and name.islower()]
        )
        first, *others = _parameters(command)
        data = given[0] if given else keywords.pop(first, found.get("input"))
        if command == "bundles" and not isinstance(data, package.Transactions):  # it finds its columns as it reads
            others += _parameters("read")[1:]
        elif command != "read" and not isinstance(data, package.Transactions):
            reading = {key: value for key, value in (found | keywords).items() if key in _parameters("read")}
            data = package.read(data, **reading)
        free = set(others) - (set() if function.__name__ == command else set(_DESTINATION))
        return function(data, *given[1:], **{key: found[key] for key in free & set(found)} | keywords)

    return call


def _parameters(command: str) -> list[str]:
    command = "mine" if command == "bundles" else command  # whose keywords it takes
    return list(inspect.signature(getattr(import_module("huodist"), command)).parameters)


def _keys_of(command: str) -> set[str]:
    """A command's flags are the keywords of its function and of `read`, and those that Python does in other ways."""
    return {"input", "count", *_parameters(command), *_parameters("read")} - {"config"}

"""What holds for the arguments of every command: an option of one value is given once, and `--config` adds more."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import click

from huodist.errors import InputError

CONFIG = click.Option(
    ["--config"], metavar="FILE.toml", expose_value=False, help="Take flags from this file. The command line wins."
)


def completed(context: click.Context, arguments: list[str], commands: Mapping[str, Callable[[], Any]]) -> list[str]:
    """The arguments, with those of `--config` as if they were typed. `commands` loads each command."""
    given, _, order = context.command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(order).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise InputError(f"{max(option.opts, key=len)} takes one value, and is given {count} times. Keep one.")
    if not isinstance(path := given.get("config"), str):
        return arguments

    from huodist.api.config import settings

    parameters = _by_key(context.command)
    found = settings(path, str(context.command.name), lambda name: _by_key(commands[name]()), commands)
    flags: list[str] = []
    inputs: list[str] = []
    for key, value in found.items():
        parameter = parameters[key]
        if isinstance(parameter, click.Option):
            flags += [] if parameter in order else _words(parameter, value)
        elif not isinstance(typed := given.get(parameter.name), str | tuple) or not typed:
            inputs += map(str, value if isinstance(value, list) else [value])
    return [*flags, *arguments, *inputs]


def _by_key(command: click.Command) -> dict[str, click.Parameter]:
    """The keys are the flags, and `input` for INPUT."""
    return {
        "input" if each.name == "inputs" else max(each.opts, key=len)[2:].replace("-", "_"): each
        for each in command.params
        if each.name == "inputs" or (isinstance(each, click.Option) and each is not CONFIG)
    }


def _words(option: click.Option, value: Any) -> list[str]:
    flag = max(option.opts, key=len)
    if isinstance(value, dict) and option.multiple:  # join = { order = "orders.csv" }
        value = [f"{key}={member}" for key, member in value.items()]
    values = value if isinstance(value, list) and option.multiple else [value]
    if any(isinstance(each, list | dict) or isinstance(each, bool) != option.is_flag for each in values):
        takes = "true or false" if option.is_flag else "a list of texts" if option.multiple else "one text or number"
        raise InputError(f"The key {flag[2:]} of --config takes {takes}.")
    return [flag] * value if option.is_flag else [word for each in values for word in (flag, str(each))]

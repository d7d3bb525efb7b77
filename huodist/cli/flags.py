"""A command's flags and help, which come from the table of options and the signature of its public function."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from huodist.api.calls import Call, options_of, settings
from huodist.cli.progress import Progress
from huodist.errors import InputError, MissingThreshold
from huodist.input.given import CommandLine, check_columns
from huodist.input.options import ROLES
from huodist.model.options import GROUPS, OPTIONS, Option, flag_of
from huodist.runtime.memory import keeping_within
from huodist.runtime.progress import watching
from huodist.runtime.storage.urls import argument_without_secrets

_FEW = 12  # A command with no more options than this lists them all, under one heading.


class Command(click.Command):
    """Calls `body` with its argument, and with the flags that were given as keywords. Its docstring is the help.

    `argument` is how the help spells the argument. With dots it is the files of the transactions.
    """

    def __init__(self, body: Callable[..., None], argument: str | None, required: str | None) -> None:
        name, text = body.__name__, inspect.getdoc(body) or ""
        parameters: list[click.Parameter] = [_flag(OPTIONS[each], name, each == required) for each in options_of(name)]
        self.reads = bool(argument and argument.endswith("..."))
        if argument:
            nargs, needed = -1 if self.reads else 1, not argument.startswith("[")
            parameters.insert(0, click.Argument(["input"], metavar=argument, nargs=nargs, required=needed))
        short_help = click.Option(
            ["-h"], is_flag=True, is_eager=True, expose_value=False, callback=_show_short_help, hidden=True
        )
        super().__init__(
            name,
            context_settings={"help_option_names": ["--help"]},
            callback=body,
            params=[*parameters, short_help],
            help=text,
            short_help=text.splitlines()[0],  # Click would cut it off
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = args if ctx.resilient_parsing else self._with_config(ctx, args)
        return super().parse_args(ctx, list(ctx.meta["arguments"]))

    def _with_config(self, context: click.Context, arguments: list[str]) -> list[str]:
        """The arguments, with those of `--config` as if they were typed. A flag of one value may be typed once."""
        given, _, order = self.make_parser(context).parse_args(list(arguments))
        typed = Counter(str(each.name) for each in order if each.name in OPTIONS)
        for name, count in typed.items():
            if count > 1 and OPTIONS[name].takes and not OPTIONS[name].repeats:
                raise InputError(f"{flag_of(name)} takes one value, and is given {count} times. Keep one.")
        if "config" not in typed:
            return arguments
        found = settings(given["config"], str(self.name))
        inputs = found.pop("input", [])
        if not self.reads or (isinstance(given.get("input"), tuple) and given["input"]):
            inputs = []
        flags = [word for name, value in found.items() if name not in typed for word in _words(OPTIONS[name], value)]
        return [*flags, *arguments, *map(str, inputs if isinstance(inputs, list) else [inputs])]

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback
        keywords = _typed(ctx)
        arguments = [keywords.pop("input", None)] if "input" in ctx.params else []
        with ctx.scope(), Progress() as progress, watching(progress):
            if self.reads and arguments[0]:
                shows_rows = "output" not in keywords and sys.stdout.isatty()
                arguments = [CommandLine(arguments[0], typed_command(), shows_rows)]
            try:
                with keeping_within(keywords.get("memory")):
                    self.callback(*arguments, **keywords)
            except MissingThreshold as missing:
                # If the columns need flags too, their error comes first, with a command that mends both faults.
                source = Call.of({"transactions": arguments[0], **keywords}).source
                command = (*source.options.command, *missing.flags)
                check_columns(source.inputs, replace(source.options, command=command))
                raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [each for each in self.params if each.name in OPTIONS]
        records = {str(each.name): record for each in flags if (record := each.get_help_record(ctx))}
        is_short = len(records) > _FEW and ctx.meta.get("short help", False)
        sections = {"Options": [row for name, row in records.items() if not is_short or self._is_common(name)]}
        if len(records) > _FEW and not is_short:
            sections = {
                title: [records[each.name] for each in group if each.name in records] for title, group in GROUPS.items()
            }
        last = [*sections.values()][-1]
        last += [("-h", "Show the options that most people need."), ("--help", "Show all the options.")]
        width = max(len(usage) for rows in sections.values() for usage, _ in rows)  # so that the sections line up
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl([(usage.ljust(width), text) for usage, text in rows])

    def _is_common(self, option: str) -> bool:
        common = OPTIONS[option].common
        return common if isinstance(common, bool) else self.name in common


def typed_command(without: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The running command without the flags that name columns and without these options, for advice to complete."""
    context = click.get_current_context()
    given = _typed(context)
    words = ["huodist", str(context.info_name)]
    words += [f"./{path}" if path.startswith("-") and path != "-" else path for path in given.pop("input", ())]
    for name, value in given.items():
        if name not in (*ROLES, *without):
            words += _words(OPTIONS[name], list(value) if isinstance(value, tuple) else value)
    return tuple(map(argument_without_secrets, words))


def _typed(context: click.Context) -> dict[str, Any]:
    """What was typed or came from `--config`, in the order of the table. The functions have the defaults."""
    names = [str(each.name) for each in context.command.params if each.name != "config"]
    return {
        name: context.params[name]
        for name in names
        if name in context.params and context.get_parameter_source(name) == ParameterSource.COMMANDLINE
    }


def _flag(option: Option, command: str, required: bool) -> click.Option:
    return click.Option(
        [*(["-o"] if option.name == "output" else []), flag_of(option.name)],
        metavar=option.takes,
        is_flag=option.takes is None or None,  # with False, Click takes a value such as -05:00 for another flag
        multiple=option.repeats,
        required=required,
        help=option.help_in.get(command, option.help) + (" Repeatable." if option.repeats else ""),
    )


def _words(option: Option, value: Any) -> list[str]:
    """The option as it would be typed. Only a value from a config file can be of the wrong kind."""
    flag, is_switch = flag_of(option.name), option.takes is None
    if isinstance(value, dict) and option.repeats:  # join = { order = "orders.csv" }
        value = [f"{key}={member}" for key, member in value.items()]
    values = value if isinstance(value, list) and option.repeats else [value]
    if any(isinstance(each, list | dict) or isinstance(each, bool) != is_switch for each in values):
        takes = "true or false" if is_switch else "a list of texts" if option.repeats else "one text or number"
        raise InputError(f"The key {flag[2:]} of --config takes {takes}.")
    return [flag] * value if is_switch else [word for each in values for word in (flag, str(each))]


def _show_short_help(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        context.meta["short help"] = True
        click.echo(context.get_help())
        context.exit()

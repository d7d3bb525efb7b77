import re

import click
import pytest
from click.testing import CliRunner

from huodist.cli import COMMANDS, huodist
from huodist.model.options import GROUPS


def _help(*command):
    return CliRunner().invoke(huodist, [*command, "--help"], catch_exceptions=False).output


def _flags(name):
    options = huodist.get_command(click.Context(huodist), name).params
    return [
        "help",
        *(max(each.opts, key=len)[2:] for each in options if isinstance(each, click.Option) and not each.hidden),
    ]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_listed_once(name):
    assert sorted(re.findall(r"^  (?:-\w, )?--([\w-]+)", _help(name), re.MULTILINE)) == sorted(_flags(name))


def test_the_common_options_come_first():
    text = _help("mine")
    places = [text.index(f"{word} ") for word in ("\n  --min-support", "\n  --top", "--output", "\n  --encoding")]
    assert places == sorted(places)
    assert re.findall(r"^(\S.*):$", text, re.MULTILINE) == list(GROUPS)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_short_help_has_about_a_dozen_options_and_all_that_are_required(name):
    text = CliRunner().invoke(huodist, [name, "-h"], catch_exceptions=False).output
    shown = set(re.findall(r"^  (?:-\w, )?--([\w-]+)", text, re.MULTILINE))
    assert "help" in shown
    assert 2 < len(shown) <= 14
    assert text.count("required]") == _help(name).count("required]")


def test_the_commands_open_with_bundles_and_are_not_cut_off():
    commands = _help().partition("Commands:")[2]
    assert commands.split()[0] == "bundles"
    assert "..." not in commands

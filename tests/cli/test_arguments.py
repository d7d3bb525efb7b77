import click
import pytest
from click.testing import CliRunner

import huodist
from huodist import InputError
from huodist.cli import COMMANDS
from huodist.cli import huodist as program

CONFIG = """
input = "lines.csv"
transaction = "order"
no_values = true
skip-invalid = false
join = { order = "orders.csv" }
where = ["town = Leeds", "item != jam"]
min-support = 1

[rules]
min-confidence = 0.9
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lines.csv").write_text("order,item\n1,tea\n1,mug\n1,jam\n2,tea\n")
    (tmp_path / "other.csv").write_text("order,item\n1,tea\n")
    (tmp_path / "orders.csv").write_text("order,town\n1,Leeds\n2,York\n")

    def run(*words, config=CONFIG):
        (tmp_path / "shop.toml").write_text(config, "utf-8-sig")
        return CliRunner().invoke(program, [*words, "--config", "shop.toml"], catch_exceptions=False).stdout.strip()

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_of_one_value_refuses_a_second(name):
    options = [each for each in program.get_command(None, name).params if isinstance(each, click.Option)]
    for option in (option for option in options if not (option.multiple or option.is_flag)):
        with pytest.raises(InputError, match=f"{max(option.opts, key=len)} takes one value"):
            CliRunner().invoke(program, [name, option.opts[0], "1", option.opts[-1], "2"], catch_exceptions=False)


def test_a_config_gives_flags_and_the_command_line_wins(run):
    assert run("mine", "--count") == "3"
    assert run("mine", "--count", "--where", "town = Leeds") == "7"
    assert run("mine", "--count", "--min-support", "2") == "0"
    assert run("mine", "other.csv", "--count") == "1"
    assert run("rules", "--count") == "2"


def test_searches_take_the_same_file(run):
    run("mine", "--count")
    assert len(huodist.mine("lines.csv", config="shop.toml")) == huodist.count("lines.csv", config="shop.toml") == 3
    assert huodist.count("lines.csv", config="shop.toml", min_support=2) == 0
    assert huodist.count(huodist.read([["a"]]), config="shop.toml") == 1
    assert huodist.count_rules("lines.csv", config="shop.toml") == 2


def test_read_takes_the_same_file(run):
    run("convert", "-o", "clean.csv")
    assert huodist.read("clean.csv").item_ids == huodist.read("lines.csv", config="shop.toml").item_ids
    assert len(huodist.read("lines.csv", config="shop.toml", where=None)) == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("min-suport = 1", "no command takes. Did you mean min-support"),
        ("[rules]\nmaximal = true", "rules doesn't take"),
        ("[mines]\ntop = 1", "the key mines"),
        ("min-support = 1%", "not TOML"),
        ("no-values = true\nno_values = false", "a key twice"),
    ],
)
def test_a_bad_config_is_refused_by_both(run, config, message):
    with pytest.raises(InputError, match=message):
        run("mine", "lines.csv", config=config)
    with pytest.raises(InputError, match=message):
        huodist.read("lines.csv", config="shop.toml")


@pytest.mark.parametrize("config", ["item = ['a', 'b']", "no-values = 'no'", "top = true"])
def test_a_value_of_the_wrong_kind_is_refused(run, config):
    with pytest.raises(InputError, match=f"The key {config.split()[0]} of --config takes"):
        run("mine", "lines.csv", config=config)

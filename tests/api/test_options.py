"""The table of options, the public signatures and the commands agree, and every function takes the same keywords."""

import inspect

import pytest

import huodist
from huodist import InputError
from huodist.api import COMMANDS
from huodist.api.calls import options_of
from huodist.model.options import OPTIONS, READING, SIDES

LINES = {
    "order": [1, 1, 2, 2, 3, 3, 4, 5],
    "sku": ["tea", "mug", "tea", "mug", "tea", "jam", "jam", "gin"],
    "town": ["Leeds", "Leeds", "York", "York", "York", "York", "Leeds", "Hull"],
}
READ = {"transaction": "order", "item": "sku", "where": "town != Hull"}
RULES = {"min_support": 2, "min_confidence": 0.5}


def keywords(name):
    parameters = list(inspect.signature(getattr(huodist, name)).parameters.values())[1:]
    return {each.name: each for each in parameters if each.kind != each.VAR_KEYWORD and each.name != "client"}


@pytest.mark.parametrize("name", sorted({*COMMANDS, "read"} - {"demo", "bundles"}))
def test_each_keyword_is_a_row_of_the_table_and_is_documented(name):
    for keyword, parameter in keywords(name).items():
        assert (OPTIONS[keyword].takes is None) == (parameter.default is False), keyword
        assert keyword in inspect.getdoc(getattr(huodist, name))


def test_each_row_of_the_table_is_a_flag_of_some_command():
    assert {option for name in COMMANDS for option in options_of(name)} == OPTIONS.keys()
    assert {name for option in OPTIONS.values() for name in option.help_in} <= set(COMMANDS)
    assert all(option.name in options_of(name) for option in OPTIONS.values() for name in option.help_in)


def test_read_takes_just_the_options_for_reading_and_for_the_run():
    assert keywords("read").keys() - keywords("generate").keys() == {*READING, *SIDES}


def _some_rules():
    return huodist.rules([["tea", "mug"]] * 2, **RULES)


CALLS = {
    "bundles": lambda data, **more: huodist.bundles(data, **more).about.transactions,
    "mine": lambda data, **more: list(huodist.mine(data, min_support=1, **more)),
    "count": lambda data, **more: huodist.count(data, min_support=1, **more),
    "rules": lambda data, **more: list(huodist.rules(data, **RULES, **more)),
    "count_rules": lambda data, **more: huodist.count_rules(data, **RULES, **more),
    "compare": lambda data, **more: list(huodist.compare(data, per="town", patterns=[["tea"]], **more)),
    "evaluate": lambda data, **more: list(huodist.evaluate(data, [["tea", "mug"], ["gin"]], **more)),
    "match": lambda data, **more: list(huodist.match(data, [["tea"], ["gin"]], **more)),
    "recommend": lambda data, **more: list(huodist.recommend(data, _some_rules(), **more)),
    "describe": lambda data, **more: huodist.describe(data, **more).transactions,
    "hide": lambda data, **more: str(huodist.hide(data, sensitive="mug", **RULES, **more)),
    "convert": lambda data, **more: len(huodist.convert(data, "clean.csv", **more)),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_function_takes_the_keywords_of_read_and_a_config(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.toml").write_text("".join(f"{key} = {value!r}\n" for key, value in READ.items()))
    call, data = CALLS[name], huodist.read(LINES, **READ, per="town" if name == "compare" else None)
    assert call(data)
    assert call(LINES, **READ) == call(LINES, config="shop.toml") == call(data, config="shop.toml") == call(data)
    with pytest.raises(InputError, match=r"read already\. Give item= to `read`"):
        call(data, item="sku")
    with pytest.raises(TypeError, match=rf"{name}\(\) got an unexpected keyword argument 'itme'"):
        call(LINES, itme="sku")


def test_a_config_is_read_inside_the_run_so_a_wrong_option_is_refused_first(tmp_path):
    (tmp_path / "shop.toml").write_text("item = 'sku'\nmin-support = 'many'")
    with pytest.raises(InputError, match="--min-support can't read 'many'"):
        huodist.mine(tmp_path / "absent.csv", config=tmp_path / "shop.toml")


def test_items_can_come_from_a_generator():
    found = huodist.rules(LINES, **READ, **RULES, include=iter(["tea"]), antecedent=iter(["mug"]))
    assert [row["antecedent"] for row in found] == [["mug"]]
    assert (found.about.options["include"], found.about.options["antecedent"]) == (["tea"], ["mug"])

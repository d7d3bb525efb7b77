import random
import shlex

import numpy as np
import oracle
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist.analyses import describe as grid
from huodist.cli import huodist as command

MESSY = pd.DataFrame(
    [
        *((f"f{bill}", "FUEL", "Diesel", 1, 30) for bill in range(5)),
        ("a", "TEA", "Tea", 2, 3),
        ("a", "tea", "Green \x1b[31mtea", 1, 4),
        ("b", "TEA", "Tea", 1, 3),
        ("b", "CUP", "Cup", 500, 2),
        ("free", "TEA", "Sample", 1, 0),
        ("back", "CUP", "Cup", -500, 2),
    ],
    columns=["transaction", "item", "name", "quantity", "price"],
)


@settings(max_examples=25)
@given(
    st.lists(st.dictionaries(st.integers(0, 5), st.integers(1, 9), min_size=1), min_size=1, max_size=25),
    st.sampled_from(["occupancy", "utility", "support"]),
)
def test_the_grid_equals_brute_force(baskets, by):
    found, total = huodist.describe(baskets, by=by, threads=1).grid, sum(sum(b.values()) for b in baskets)
    assert found.rows
    for row in found.rows:
        assert row.transactions == -(-float(row.min_support[:-1]) * len(baskets) // 100)
        for score, tally in zip(found.scores, row.counts, strict=True):
            least = score and (float(score[:-1]) * total / 100 if by == "utility" else float(score))
            options = {f"min_{by}": least} if score else {}
            expected = len(oracle.mine(baskets, by=by, min_support=row.transactions, **options))
            assert tally.found == expected if tally.whole else tally.found <= expected


def test_the_profile_has_the_sizes_and_the_values():
    profile = huodist.describe(huodist.read(MESSY, returns="ignore"))
    assert (profile.transactions, profile.items, profile.value) == (8, 4, 1163)
    assert profile.spreads["items in a transaction"] == (1, 1, 1.25, 2, 2)
    assert profile.spreads["value of a transaction"] == (0, 30, 1163 / 8, 1003, 1003)


def test_each_thing_to_check_is_found():
    checks = {check.topic: check for check in huodist.describe(huodist.read(MESSY, returns="ignore")).checks}
    assert checks["top items"].examples[:2] == (
        "Cup (CUP): 1,000, 86.0% (100% of it in one transaction)",
        "Diesel (FUEL): 150, 12.9%",
    )
    assert checks["bought alone"].examples == ("Diesel (FUEL): alone in 5 of 5 transactions",)
    assert checks["letter case"].examples == ('"TEA" and "tea"',)
    assert checks["several names"].examples == ('TEA: "Tea" and "Sample"',)
    assert checks["worth 0"].examples == ("free",)
    assert checks["returns"].finding == "Returns worth 1,000, or 86.0% of the value"
    assert "still counts" in checks["returns"].advice
    assert "and so are the sales" in huodist.describe(MESSY).checks[-1].advice


def test_ids_that_look_alike_are_pointed_out():
    checks = {check.topic: check for check in huodist.describe([["Crème", "tea"], ["cre\u0300me"]]).checks}
    assert checks["letter case"].examples == ('"Crème" and "crème"',)


def test_clean_data_has_only_its_top_items_to_check():
    assert [check.topic for check in huodist.describe(oracle.PAPER).checks] == ["top items"]


def test_a_name_cannot_steer_the_terminal():
    text = repr(huodist.describe(MESSY))
    assert "\x1b" not in text
    assert "Green \\x1b[31mtea" in text


def test_counts_past_the_limit_are_cut_off():
    assert "more than 10,000,000" in repr(huodist.describe([range(70)] * 3))


@pytest.mark.parametrize("limit", [3, 40, 300])
def test_only_the_counts_past_the_limit_are_cut_off(monkeypatch, limit):
    monkeypatch.setattr(grid, "_MOST_COUNTED", limit)
    monkeypatch.setattr(grid, "_LINES_A_PATTERN", 0)  # so that it goes on taking several supports at once
    draw = random.Random(1)
    baskets = [{item: draw.randint(1, 9) for item in draw.sample(range(10), draw.randint(3, 8))} for _ in range(40)]
    found = huodist.describe(baskets, threads=1).grid
    assert not found.rows[-1].counts[0].whole
    for row in found.rows:
        for score, tally in zip(found.scores, row.counts, strict=True):
            expected = len(oracle.mine(baskets, min_support=row.transactions, min_occupancy=float(score)))
            assert (tally.found, tally.whole) == (min(expected, limit + 1), expected <= limit)


def test_counts_past_the_deadline_are_cut_off(monkeypatch):
    monkeypatch.setattr(grid, "_MOST_COUNTED", 10**30)
    monkeypatch.setattr(grid, "_SECONDS", 0.1)
    draw = random.Random(0)
    found = huodist.describe([draw.sample(range(400), 380) for _ in range(300)], by="support", threads=1).grid
    assert not found.rows[-1].counts[0].whole


def test_the_measure_is_the_first_that_the_data_allows():
    mixed, unnamed = [{"a": 3, "b": -1}] * 2, {"transaction": [1], "item": ["a"], "cost": [1.5]}
    assert huodist.describe(mixed).grid.by == "utility"
    assert huodist.describe(mixed, negative="drop").grid.by == "occupancy"
    assert huodist.describe(huodist.read(unnamed)).grid.by == "support"
    with pytest.raises(huodist.InputError, match="both positive and negative"):
        huodist.describe(mixed, by="occupancy")


def test_data_with_nothing_left_says_what_was_left_out():
    assert "Left out  11" in repr(huodist.describe(huodist.read(MESSY, where="price > 99")))


@pytest.mark.parametrize("flags", ["", "--by utility", "--by support"])
def test_the_suggested_command_finds_the_patterns_that_it_promises(tmp_path, flags):
    MESSY.rename(columns={"item": "the sku"}).to_csv(tmp_path / "my sales.csv", index=False)
    words = ["describe", str(tmp_path / "my sales.csv"), "--item", "the sku", *flags.split()]
    *_, promise, suggested = CliRunner().invoke(command, words, catch_exceptions=False).stdout.splitlines()
    counted = CliRunner().invoke(command, [*shlex.split(suggested)[1:], "--count"], catch_exceptions=False)
    assert f"for {int(counted.stdout)} pattern" in promise


def test_items_that_are_all_rare_point_to_categories():
    baskets = [[number, number + 1] for number in range(300)]
    [rare] = [check for check in huodist.describe(baskets).checks if check.topic == "all rare"]
    assert (rare.finding, "--level" in rare.advice) == ("No item is in more than 2 transactions", True)
    assert "all rare" not in [check.topic for check in huodist.describe(baskets[:100]).checks]


def test_the_grid_goes_below_the_lowest_percentage_in_large_data(monkeypatch):
    for limit in ("_SECONDS", "_CELL_SECONDS"):
        monkeypatch.setattr(f"huodist.analyses.describe.{limit}", 60)
    lines = {"transaction": np.arange(400_000), "item": np.arange(400_000) // 2}
    assert huodist.describe(lines).grid.suggestion() == (["--min-support", "2", "--min-occupancy", "0.1"], 200_000)

import math
import random

import chance_oracle
import pytest
import rule_oracle as oracle
from layouts import in_partitions

import huodist

MEASURES = ("support", "confidence", "lift", "leverage", "conviction")


def baskets(seed, items):
    draw = random.Random(seed)
    return [sorted(draw.sample(range(items), draw.randint(1, 4))) for _ in range(60)]


@pytest.fixture(scope="module")
def rules():
    return huodist.rules(baskets(0, 7), min_support=3, min_confidence=0.1, details=True)


def test_rules_get_their_mined_figures_on_their_own_data(rules):
    evaluated = huodist.evaluate(baskets(0, 7), rules).to_arrow()
    assert evaluated.select(rules.schema.names) == rules.to_arrow()
    assert all(evaluated[f"earlier_{name}"] == evaluated[name] for name in MEASURES[:3])


@pytest.mark.parametrize("layout", [(1, False), (3, True)])
def test_rules_on_other_data_equal_brute_force(rules, layout):
    later = baskets(1, 6)  # item 6 is gone
    truth = {row[:2]: row for row in oracle.rules(later, 1, 0)}
    evaluated, gone = huodist.evaluate(in_partitions(huodist.read(later), *layout), rules), 0
    for before, now, row in zip(rules, evaluated, oracle.rows_of(evaluated), strict=True):
        assert [now[f"earlier_{name}"] for name in MEASURES[:3]] == [before[name] for name in MEASURES[:3]]
        if row[:2] in truth:
            assert row == truth[row[:2]]
            lift, p_value = chance_oracle.measures({*row[0], *row[1]}, list(map(set, later)), {*row[0]})
            assert (now["adjusted_lift"], now["p_value"]) == pytest.approx((lift, p_value))
        else:
            gone += 1
            held = any(set(row[0]) <= set(basket) for basket in later)
            assert (now["support"], now["confidence"]) == (0, 0 if held else None)
            assert not any(isinstance(value, float) and math.isnan(value) for value in now.values())
    assert 0 < gone < len(rules)


def test_rules_are_measured_in_each_segment_and_reported(tmp_path):
    lines = {"transaction": [1, 1, 2, 3, 3], "item": list("abacb"), "shop": list("xxxyy")}
    rules = [{"antecedent": ["a"], "consequent": ["b"], "confidence": 0.9}]
    evaluated = huodist.evaluate(lines, rules, per="shop", report=tmp_path / "rules.html")
    rows = [(row["segment"], row["confidence"], row["earlier_confidence"]) for row in evaluated]
    assert rows == [("x", 0.5, 0.9), ("y", None, 0.9)]
    assert "90.0%" in (tmp_path / "rules.html").read_text()


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_file_tells_an_endless_conviction_from_none(tmp_path, ending):
    rules = huodist.rules([["a", "b"]], min_support=1, min_confidence=1)
    huodist.evaluate([["a", "b"], ["c"]], rules, output=tmp_path / f"endless.{ending}")
    huodist.evaluate([["c"]], rules, output=tmp_path / f"none.{ending}")
    convictions = [huodist.load(tmp_path / f"{name}.{ending}")[0]["conviction"] for name in ("endless", "none")]
    assert convictions == [float("inf"), None]

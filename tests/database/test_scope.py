import oracle
import pyarrow as pa
import pytest

import huodist

MIXED = [{"a": 6, "b": -2}, {"a": 1, "b": 3}, {"c": -5}]


def left_out(result):
    return [(each.reason, each.count, each.value) for each in result.about.origin.left_out]


def test_a_credit_note_is_left_out_by_occupancy_alone():
    baskets = [{"a": 1}, {"a": -3, "b": 0}, {"b": 0}]
    found = huodist.mine(baskets, min_support=1)
    assert oracle.rows_of(found) == [(("a",), 1, 1.0), (("b",), 1, 0.0)]
    assert (found.about.transactions, left_out(found)) == (2, [("credit notes", 1, -3.0)])
    assert huodist.mine(baskets, by="support", min_support=1).about.transactions == 3


def test_mixed_signs_have_no_occupancy():
    with pytest.raises(huodist.InputError, match=r"has both.*--by utility.*--negative drop.*--negative zero"):
        huodist.mine(MIXED, min_support=1)


def test_negative_items_can_be_dropped_or_worth_nothing():
    dropped = huodist.mine(MIXED, min_support=2, negative="drop")
    assert oracle.rows_of(dropped) == [(("a",), 2, 0.625)]
    assert left_out(dropped) == [("credit notes", 1, -5.0), ("negative items", 1, -2.0)]
    zeroed = huodist.mine(MIXED, min_support=2, negative="zero")
    assert oracle.rows_of(zeroed) == [(("a", "b"), 2, 1.0), (("a",), 2, 0.625), (("b",), 2, 0.375)]


@pytest.mark.parametrize("options", [{"min_support": "40%", "top": 3}, {"min_utility": "15%", "details": True}])
def test_each_segment_is_a_search_of_its_own(options):
    lines = [
        {"transaction": number, "item": item, "utility": utility, "shop": "xy"[number % 3 == 0]}
        for number, basket in enumerate(oracle.PAPER)
        for item, utility in basket.items()
    ]
    table = pa.Table.from_pylist(lines)
    apart = [
        {**row, "segment": shop}
        for shop in "xy"
        for row in huodist.mine(huodist.read(table, where=[f"shop = {shop}"]), **options)
    ]
    assert list(huodist.mine(huodist.read(table, per="shop"), **options)) == apart
    assert {row["segment"] for row in apart} == {"x", "y"}


@pytest.mark.parametrize("function", [huodist.mine, huodist.count, huodist.rules, huodist.count_rules])
def test_per_is_a_keyword_of_each_search(function):
    table = pa.table({"transaction": [1, 1, 2, 2, 3], "item": [*"ababa"], "shop": [*"xxyyy"]})
    options = {"min_support": 1} | ({"min_confidence": 1} if "rules" in function.__name__ else {})
    for data in (table, huodist.read(table, per="shop")):
        found = function(data, per="Shop", **options)
        assert (found if isinstance(found, int) else len(found)) == (3 if "min_confidence" in options else 6)
    with pytest.raises(huodist.InputError, match="Give per='shop' to `read`"):
        function(huodist.read(table), per="shop", **options)

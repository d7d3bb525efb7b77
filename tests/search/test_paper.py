"""The worked example of the HUOMIL paper, and small cases with known answers."""

from fractions import Fraction

import oracle
import pytest

import huodist
from huodist.database.segments import Scope
from huodist.model.patterns import Question
from huodist.runtime.threads import Threads
from huodist.search.tasks import Search

FIGURE_6 = {
    "A": (1.4526, 1.3569),
    "G": (1.7785, 1.2214),
    "D": (2.0714, 1.7619),
    "F": (1.2404, 0.1904),
    "C": (0.8846, 1.3103),
    "B": (2.2151, 0),
}


def items(result):
    return ["".join(row["items"]) for row in result]


def test_the_example_has_its_eight_patterns():
    found = {"".join(row["items"]): row for row in huodist.mine(oracle.PAPER, min_support=3, min_occupancy=0.3)}
    assert list(found) == ["BD", "AC", "G", "D", "BC", "A", "B", "F"]
    assert found["AC"]["occupancy"] == pytest.approx(0.6775, abs=1e-4)
    exact = oracle.measures(oracle.PAPER)
    for name, row in found.items():
        assert (row["support"], row["occupancy"]) == pytest.approx(exact[tuple(name)][:2], abs=1e-9)


def test_the_lists_have_the_order_and_the_sums_of_figure_6():
    data = huodist.read(oracle.PAPER)
    [wave] = Search.of(Scope.of(data), Question(min_support=3), Threads(1)).waves
    [lists] = wave.shards()
    labels = range(len(lists.items) - 1, 0, -1)
    assert [data.item_ids[lists.items[label]].as_py() for label in labels] == list(FIGURE_6)
    for label, sums in zip(labels, FIGURE_6.values(), strict=True):
        sum_uo = lists.cells["weight"][lists.cells["label"] == label].sum() / 2**31
        assert (sum_uo, lists.reach[label] / 2**31 - sum_uo) == pytest.approx(sums, abs=3e-4)


def test_a_whole_basket_reaches_an_occupancy_of_one():
    found = huodist.mine(oracle.PAPER, min_support=1, min_occupancy=1.0)
    assert "BDE" in items(found)
    assert {row["occupancy"] for row in found} == {1.0}


def test_a_fraction_of_the_transactions_is_exact():
    assert sorted(items(huodist.mine([["A", "B"]] * 7 + [["C"]] * 18, min_support=0.28))) == ["A", "AB", "B", "C"]


@pytest.mark.parametrize("parts", [3, 7, 10, 49])
def test_a_pattern_exactly_on_both_thresholds_is_kept(parts):
    baskets = [{"a": 1, "b": parts - 1}] * 5 + [{"b": 1}] * 5
    assert "a" in items(huodist.mine(baskets, min_support="50%", min_occupancy=Fraction(1, parts)))


def test_negative_utilities_hide_no_pattern():
    assert items(huodist.mine([{"a": 10, "b": -8}], min_utility=5)) == ["a"]
    assert items(huodist.mine([{"a": -10}, {"a": 5, "b": 5}], min_utility=10)) == ["ab"]


def test_money_is_summed_exactly():
    found = huodist.mine([{"a": 0.1, "b": 0.2}] * 3, min_utility=0.9)
    assert oracle.rows_of(found) == [(("a", "b"), 3, 0.9)]


def test_a_percentage_of_utility_is_of_the_positive_values():
    assert items(huodist.mine([{"a": 30, "b": -50}, {"c": 70}], min_utility="30%")) == ["c", "a"]


def test_a_maximal_pattern_is_judged_at_the_users_thresholds():
    baskets = [{"a": 1}, {"a": 1}, {"a": 1, "b": 1, "x": 8}, {"a": 1, "b": 1, "y": 8}]
    assert items(huodist.mine(baskets, min_support=2, maximal=True, top=1)) == ["ab"]

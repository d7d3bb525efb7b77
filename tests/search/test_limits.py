"""Searches with far too many patterns, or very long ones."""

import math
import random
from dataclasses import replace

import oracle
import pytest

import huodist
from huodist.analyses import patterns
from huodist.database.segments import Scope
from huodist.model.patterns import Question
from huodist.runtime.threads import Threads
from huodist.search import gather, lists, tasks
from huodist.search.tasks import count_patterns


def test_a_basket_of_40_items_is_refused_at_once():
    with pytest.raises(huodist.TooManyPatterns, match=r"more than 20,000,000 patterns \(--max-patterns\)"):
        huodist.mine([range(40)], min_support=1)


@pytest.mark.parametrize("function", [huodist.mine, huodist.count])
def test_the_limit_counts_across_tasks_and_cuts_nothing_short(any_budget, function):
    total = len(oracle.measures(oracle.PAPER))
    function(oracle.PAPER, min_support=1, max_patterns=total, threads=2)
    with pytest.raises(huodist.TooManyPatterns):
        function(oracle.PAPER, min_support=1, max_patterns=total - 1, threads=2)


@pytest.mark.parametrize("others", [[], [[-1]]])
def test_a_basket_of_5000_items_is_its_one_pattern(others):
    found = huodist.mine([range(5000), *others], min_support=1, min_occupancy=1.0, min_length=2)
    assert oracle.rows_of(found) == [(tuple(range(5000)), 1, 1.0)]


def test_three_copies_of_a_long_basket_have_one_closed_pattern_and_a_top():
    baskets = [{item: item + 1 for item in range(60)}] * 3
    assert [len(row["items"]) for row in huodist.mine(baskets, min_support=3, closed=True)] == [60]
    missing = [set(range(60)) - set(row["items"]) for row in huodist.mine(baskets, min_support=3, top=5)]
    assert [sum(item + 1 for item in items) for items in missing] == [0, 1, 2, 3, 3]
    by_support = huodist.mine(baskets, by="support", top=62)
    assert [row["items"] for row in by_support][58:] == [[58], [59], [0, 1], [0, 2]]


@pytest.mark.parametrize("by", ["occupancy", "utility", "support"])
def test_the_top_of_a_large_family_is_the_head_of_all_its_patterns(monkeypatch, by):
    monkeypatch.setattr(gather, "_LARGEST_BAND", 700)
    data = huodist.read([{item: item % 5 - (by == "utility") for item in range(17)}] * 2)
    for options in ({}, {"min_length": 3, "max_length": 9}, {"max_length": 7, "closed": True}):
        everything = huodist.mine(data, by=by, min_support=2, **options).to_arrow()
        for top in (1, 40, 3000):
            assert huodist.mine(data, by=by, min_support=2, top=top, **options).to_arrow() == everything[:top]


def test_counts_past_64_bits_are_exact():
    assert huodist.count([range(200)], min_support=1) == 2**200 - 1
    assert huodist.count([range(200)], min_support=1, max_length=30) == sum(math.comb(200, k) for k in range(1, 31))
    assert huodist.count([range(64)], min_support=1, min_occupancy=0.5) == 2**63 + math.comb(64, 32) // 2


def test_a_walk_deeper_than_a_mask_is_wide_finds_its_patterns():
    baskets = [[item for item in range(80) if item != missing] for missing in range(80)]
    assert huodist.count(baskets, min_support=1, min_occupancy=1.0) == 80


def test_a_few_items_of_a_wide_family_are_listed_in_order():
    found = huodist.mine([range(99, -1, -1)], by="support", min_support=1, max_length=2)
    assert [row[0] for row in oracle.rows_of(found)][99:102] == [(99,), (0, 1), (0, 2)]
    assert len(found) == 100 + math.comb(100, 2)


def test_sums_that_would_overflow_are_refused():
    with pytest.raises(huodist.InputError, match="exact sums can't hold"):
        huodist.mine([{"a": 9 * 10**14}] * 6000, min_utility=1)


def test_tiny_and_huge_values_each_have_their_shares():
    baskets = [{"a": 1e-9, "b": 3e-9}, {"a": 1e15, "c": 1e15}]
    found = {row[0]: row[2] for row in oracle.rows_of(huodist.mine(baskets, min_support=1))}
    assert (found["a",], found["b",], found["c",]) == pytest.approx((0.375, 0.75, 0.5), abs=1e-9)
    assert oracle.rows_of(huodist.mine(baskets, min_utility=2e15)) == [(("a", "c"), 1, 2e15)]
    with pytest.raises(huodist.InputError, match="too wide"):
        huodist.mine(baskets, min_utility=2e-9)


def test_a_search_of_too_many_transactions_is_refused(monkeypatch):
    monkeypatch.setattr(lists, "MOST_TRANSACTIONS", 9)
    with pytest.raises(huodist.RunError, match="at most 9 transactions, and this one has 10"):
        huodist.count(oracle.PAPER, min_support=1, by="support")


def test_lists_with_more_cells_than_an_entry_can_point_to_are_cut_into_shards(monkeypatch):
    monkeypatch.setattr(lists, "MOST_CELLS", 30)
    assert oracle.rows_of(huodist.mine(oracle.PAPER, min_support=1)) == oracle.mine(oracle.PAPER, min_support=1)


def test_a_failed_allocation_in_the_walk_is_a_memory_error():
    search = tasks.Search.of(Scope.of(huodist.read(oracle.PAPER)), Question(), Threads(1))
    with pytest.raises(MemoryError):
        count_patterns(replace(search, memory=10), Threads(1))


def test_patterns_too_large_for_memory_are_refused(monkeypatch):
    monkeypatch.setattr(gather, "memory_room", lambda: 100_000)
    with pytest.raises(huodist.TooManyPatterns, match="too much for memory"):
        huodist.mine([range(14)], min_support=1)


def test_a_filter_that_turns_most_rows_down_goes_through_several_bands():
    chance = random.Random(1)
    baskets = [{item: chance.randint(1, 9) for item in range(12) if chance.random() < 0.9} for _ in range(12)]
    for options in ({"max_overlap": 0}, {"min_lift": 1.05}, {"closed": True, "max_overlap": 0.5}):
        everything = oracle.rows_of(huodist.mine(baskets, min_support=2, **options))
        assert oracle.rows_of(huodist.mine(baskets, min_support=2, top=4000, **options)) == everything
        assert oracle.rows_of(huodist.mine(baskets, min_support=2, top=3, **options)) == everything[:3]


@pytest.mark.parametrize("options", [{"min_utility": "1%"}, {"min_support": 1, "top": 5}, {"by": "support", "top": 9}])
def test_a_basket_of_100000_items_is_refused_until_the_support_passes_it(options):
    data = huodist.read([{item: item % 99 + 1 for item in range(100_000)}, {1: 1}])
    with pytest.raises(huodist.RunError, match=r"[\d,]{6,} items always occur together .* the limit is 10,000"):
        huodist.mine(data, **options, closed=True)
    assert oracle.rows_of(huodist.mine(data, by="support", min_support=2)) == [((1,), 2, 2)]


def test_the_subsets_of_a_wide_basket_among_others_are_counted():
    data = huodist.read([range(3000), [-1]])
    assert huodist.count(data, by="support", min_support=1) == 2**3000
    assert huodist.count(data, by="support", min_support=1, min_length=3) == 2**3000 - 3001 - math.comb(3000, 2)


def test_the_heavier_subsets_of_a_long_basket_are_counted_exactly():
    assert huodist.count([[*range(1500)]], min_utility=1497) == sum(math.comb(1500, k) for k in range(4))


def test_a_top_that_the_filters_never_fill_is_refused(monkeypatch):
    monkeypatch.setattr(patterns, "MOST_PATTERNS", 10_000)
    baskets = [{item: item + 1 for item in range(60)}] * 3
    with pytest.raises(huodist.TooManyPatterns, match="filters leave 1 of over 10,000") as refusal:
        huodist.mine(baskets, min_support=3, max_overlap=0.5, top=20, max_patterns=10_000)
    assert "--top 1 gives the rows so far." in str(refusal.value)
    assert len(huodist.mine(baskets, min_support=3, max_overlap=0.5, top=1, max_patterns=10_000)) == 1

"""The filters prune the search, and the rows stay those of brute force."""

import random
from unittest.mock import patch

import oracle
import pyarrow as pa
import pytest
from drawn import database, questions
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, laid_out

import huodist
from huodist.analyses import patterns
from huodist.search import pruning as whole_baskets


def with_customers(baskets, customers):
    lines = [
        {"transaction": number, "item": item, "utility": value, "who": who}
        for number, (basket, who) in enumerate(zip(baskets, customers, strict=True))
        for item, value in basket.items()
    ]
    schema = pa.schema(dict.fromkeys(lines[0], pa.int64()))
    return huodist.read(pa.Table.from_pylist(lines, schema), transaction="transaction", item="item", customer="who")


PRUNING = st.fixed_dictionaries(
    {},
    optional={
        "top": st.sampled_from([2, 4, 9, 40]),
        "max_overlap": st.sampled_from([0, 0.34, 0.5, 0.75]),
        "max_repeats": st.integers(1, 4),
        "min_customers": st.integers(1, 4),
    },
)


@settings(max_examples=100)
@given(questions(), PRUNING, st.randoms(use_true_random=True), st.sampled_from([1, 2]), LAYOUTS)
def test_pruned_bands_equal_brute_force(any_budget, question, pruning, chance, threads, layout):
    baskets, options = question[0], question[1] | pruning
    baskets = [{item: value or 1 for item, value in basket.items()} for basket in baskets]
    customers = [0, *(chance.choice([None, 0, 1, 2, 3, 4]) for _ in baskets[1:])]
    with laid_out(with_customers(baskets, customers), layout) as data, patch.object(patterns, "_FILTERED_BAND", 1):
        found = huodist.mine(data, **options, threads=threads)
    assert oracle.rows_of(found) == oracle.mine(baskets, customers, **options)


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 5, 8]), st.integers(1, 3), st.integers(3, 9), LAYOUTS)
def test_whole_baskets_never_raise_the_threshold_too_far(seed, top, shortest, longest, layout):
    baskets = database(seed, 0)[: 1 + seed % 3]
    items = sorted(baskets[0])
    options = {"by": "utility", "top": top, "min_length": shortest, "max_length": longest}
    options |= {"include": items[: seed % 2], "exclude": items[1 : seed % 4], "closed": seed % 5 == 0}
    with laid_out(huodist.read(baskets), layout) as data:
        assert oracle.rows_of(huodist.mine(data, **options)) == oracle.mine(baskets, **options)


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 4]), st.sampled_from([{}, {"max_length": 4}]), LAYOUTS)
def test_leaving_out_baskets_that_share_too_little_changes_no_row(seed, top, options, layout):
    chance = random.Random(seed)
    width, count = chance.choice([9, 14, 30]), chance.randint(2, 6)
    baskets = [{item: chance.randint(1, 9) for item in chance.sample(range(width), 7)} for _ in range(count)]
    baskets[seed % count][99] = chance.choice([1, 30, 60])
    with laid_out(huodist.read(baskets), layout) as data, patch.object(whole_baskets, "_LONG", 1):
        found = huodist.mine(data, by="utility", top=top, **options)
    assert oracle.rows_of(found) == oracle.mine(baskets, by="utility", top=top, **options)


def test_long_baskets_have_a_top_by_utility():
    chance = random.Random(0)
    baskets = [dict.fromkeys(chance.sample(range(10**5), 600), 5) | {-number: 1} for number in range(1, 40)]
    baskets.append(dict.fromkeys(range(700), 5) | {-50: 1})
    assert huodist.mine(baskets, by="utility", top=2).to_arrow()["utility"].to_pylist() == [3501, 3500]


@pytest.mark.parametrize(
    "options", [{"min_customers": 2}, {"min_customers": 2, "top": 3}, {"max_repeats": 1, "top": 2}]
)
def test_what_the_filters_rule_out_is_never_listed(monkeypatch, options):
    """One customer's habit has 2^60 patterns, and they come first."""
    monkeypatch.setattr(patterns, "MOST_PATTERNS", 10_000)
    baskets = [{item: item + 1 for item in range(60)}] * 2 + [{70: 1, 71: 50}, {70: 1, 72: 50}]
    found = huodist.mine(with_customers(baskets, [0, 0, 1, 2]), min_support=2, max_patterns=100, **options)
    assert found.to_arrow()["items"][-1].as_py() == [70]

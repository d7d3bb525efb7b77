import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, laid_out

import huodist
from huodist._kernels.measures.measures import LARGEST, SUMS, Measurer
from huodist.database.holders import Holders
from huodist.database.segments import Scope
from huodist.measures.evaluator import CHANCE, EXPLAINED, Evaluator, Filters
from huodist.model.arrays import offsets_of
from huodist.model.options import checked
from huodist.model.patterns import Patterns
from huodist.runtime.threads import Threads

COLUMNS = ("support", *(name for name in EXPLAINED if name not in (*CHANCE, "excess", "last_sold")))


def sales(lowest):
    """Baskets with their customers, some unknown."""
    basket = st.dictionaries(st.integers(0, 6), st.integers(lowest, 9), min_size=1)
    return st.lists(st.tuples(basket, st.sampled_from([None, "a", "b", "c"])), min_size=1, max_size=20)


def read(bought):
    lines = [(at, *line, who) for at, (basket, who) in enumerate(bought) for line in basket.items()]
    columns = zip(("transaction", "item", "utility", "who"), zip(*lines, strict=True), strict=True)
    return huodist.read({name: list(cells) for name, cells in columns}, customer="who")


def as_patterns(data, itemsets):
    codes = {item: code for code, item in enumerate(data.item_ids.to_pylist())}
    items = np.array([codes[item] for itemset in itemsets for item in itemset], np.int32)
    offsets = offsets_of(np.array([len(itemset) for itemset in itemsets], np.int64))
    return Patterns(offsets, items, np.zeros(len(itemsets), np.int64), np.zeros(len(itemsets)))


def as_found(data, itemsets):
    patterns = as_patterns(data, itemsets)
    support = Evaluator(Scope.of(data)).measure(patterns, ["support"], Threads(1))["support"]
    return replace(patterns, support=support.to_numpy())


def every_itemset(data):
    ids = data.item_ids.to_pylist()
    itemsets = [itemset for length in range(1, len(ids) + 1) for itemset in combinations(ids, length)]
    random.Random(0).shuffle(itemsets)
    return itemsets


def exact(itemset, bought):
    def holders(items):
        return [(basket, who) for basket, who in bought if basket.keys() >= set(items)]

    rows = [(basket, who, sum(basket[item] for item in itemset)) for basket, who in holders(itemset)]
    mixed = any(min(basket.values()) < 0 < max(basket.values()) for basket, _, _ in rows)
    shares = [Fraction(value, sum(basket.values()) or 1) for basket, _, value in rows if min(basket.values()) >= 0]
    expected = max(len(holders([item])) * len(holders(set(itemset) - {item})) for item in itemset)
    gains, spent = [max(value, 0) for _, _, value in rows], Counter()
    for _, who, value in rows:
        spent[who] += max(value, 0) * (who is not None)
    return {
        "support": len(rows),
        "occupancy": sum(shares) / len(shares) if shares and not mixed else None,
        "utility": sum(value for _, _, value in rows),
        "lift": Fraction(len(rows) * len(bought), expected) if expected and len(itemset) > 1 else None,
        "customers": len(spent.keys() - {None}),
        "largest_transaction": Fraction(max(gains), sum(gains)) if sum(gains) else None,
        "largest_customer": Fraction(max(spent.values()), sum(gains)) if sum(gains) else None,
    }


def assert_exact(measured, itemsets, bought):
    rows = [exact(itemset, bought) for itemset in itemsets]
    for name, column in measured.items():
        expected = [None if row[name] is None else float(row[name]) for row in rows]
        assert column.to_pylist() == (pytest.approx(expected, abs=1e-7) if name == "occupancy" else expected)


@settings(max_examples=150)
@given(
    st.sampled_from([0, -3]).flatmap(sales), st.sets(st.sampled_from(COLUMNS), min_size=1), st.integers(1, 3), LAYOUTS
)
def test_any_columns_of_any_itemsets_equal_brute_force(bought, columns, step, layout):
    data = read(bought)
    itemsets = every_itemset(data)[::step] * 2
    with laid_out(data, layout) as data:
        measured = Evaluator(Scope.of(data)).measure(as_patterns(data, itemsets), columns, Threads(1))
    assert measured.keys() == columns
    assert_exact(measured, itemsets, bought)


@settings(max_examples=60)
@given(sales(0), st.sampled_from([None, "0", "1", "1.2", "2"]), st.sampled_from([None, 1, 2]))
def test_the_passing_rows_equal_brute_force(bought, lift, customers):
    data, lift = read(bought), lift and Fraction(lift)
    itemsets = every_itemset(data)
    expected = [
        at
        for at, row in enumerate(exact(itemset, bought) for itemset in itemsets)
        if (lift is None or (row["lift"] is not None and row["lift"] >= lift)) and row["customers"] >= (customers or 0)
    ]
    evaluator = Evaluator(Scope.of(data))
    assert (
        Filters(checked({"min_lift": lift, "min_customers": customers}))
        .passing(evaluator, as_found(data, itemsets), Threads(1))
        .tolist()
        == expected
    )


def test_a_lift_is_compared_more_finely_than_a_float_can():
    data = huodist.read([["a", "b"], ["a", "b"], ["a"], ["c"]])
    evaluator, pair = Evaluator(Scope.of(data)), as_found(data, [("a", "b")])
    assert len(Filters(min_lift=Fraction(4, 3)).passing(evaluator, pair, Threads(1))) == 1
    assert len(Filters(min_lift=Fraction(4, 3) + Fraction(1, 10**40)).passing(evaluator, pair, Threads(1))) == 0


def many_sales(count, items):
    draw = random.Random(1)
    odds = [draw.choice([0.3, 0.6, 0.95, 1]) for _ in range(items)]
    baskets = ({i: draw.randint(0, 50) for i, p in enumerate(odds) if draw.random() < p} for _ in range(count))
    return [(basket, draw.choice([None, *"abcdefgh"])) for basket in baskets if basket]


def test_threads_that_share_a_pickled_evaluator_measure_within_its_scope():
    bought = many_sales(400, 7)
    data = read(bought)
    evaluator = pickle.loads(
        pickle.dumps(Evaluator(Scope(replace(data, partitions=(data.whole().take(np.arange(0, len(data), 2)),)), data)))
    )
    itemsets = every_itemset(data)
    blocks = [itemsets[start : start + 4] for start in range(0, len(itemsets), 4)]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda block: evaluator.measure(as_patterns(data, block), COLUMNS, Threads(1)), blocks)
        for block, measured in zip(blocks, results, strict=True):
            assert_exact(measured, block, bought[::2])


def test_patterns_of_hundreds_of_items_are_measured():
    bought = [(dict.fromkeys(set(range(300)) - {gap}, 1 + gap % 7), "a") for gap in (0, 5, 299, 300, 301)]
    data, itemsets = read(bought), [range(300), range(1, 299), range(6, 300)]
    measured = Evaluator(Scope.of(data)).measure(as_patterns(data, itemsets), COLUMNS, Threads(1))
    assert_exact(measured, itemsets, bought)


@pytest.mark.parametrize("by", ["occupancy", "utility"])
@pytest.mark.parametrize("factor", [0.01, 1 / 3])
def test_details_equal_the_search_bit_for_bit_on_any_threads(by, factor):
    data = huodist.read([{i: v * factor for i, v in basket.items()} for basket, _ in many_sales(3000, 15)])
    mined = huodist.mine(data, by=by, min_support=30, threads=1).to_arrow()
    alone, shared = (huodist.evaluate(data, mined, threads=threads).to_arrow() for threads in (1, 4))
    assert len(mined) > 10_000
    assert alone.select(mined.column_names).equals(mined)
    assert shared.equals(alone)


def test_columns_that_the_data_cannot_give_are_left_out():
    lines = {"transaction": [1, 1, 2], "item": ["a", "b", "a"], "cost": [1.5, 2.5, 3.5], "who": ["x", "x", "y"]}
    for options, personal in (({}, {}), ({"customer": "who"}, {"customers": [2], "largest_customer": [0.5]})):
        data = huodist.read(lines, **options)
        measured = Evaluator(Scope.of(data)).measure(as_patterns(data, ["a"]), COLUMNS, Threads(1))
        assert {name: column.to_pylist() for name, column in measured.items()} == {
            "support": [2],
            "lift": [None],
            **personal,
        }


@pytest.mark.parametrize("stopped", [0, 1])
def test_the_walk_measures_nothing_once_the_run_is_stopped(stopped):
    table, found = Holders(huodist.read([["a"], ["a"]]).whole(), np.arange(1)).table(None, False), np.zeros(1, SUMS)
    pattern = np.arange(2), np.zeros(1, np.int32)
    walk = Measurer(table, *pattern, 0, found, np.empty(0, np.int64), np.empty(0, LARGEST), bytearray([stopped]))
    walk.run(np.arange(1), np.array([0, 1]), np.array([0]), np.array([0, 2]), np.arange(2, dtype=np.uint32))
    assert found["support"].tolist() == [0 if stopped else 2]


@pytest.mark.parametrize("lowest", [0, -1])
def test_many_rows_with_the_same_items_keep_their_own_values(lowest):
    draw = random.Random(0)
    baskets = ({item: draw.randint(lowest, 30) for item in range(8) if draw.random() < 0.6} for _ in range(400))
    bought = [(basket, draw.choice("abc")) for basket in baskets if basket]
    data = read(bought)
    itemsets, columns = every_itemset(data), ("support", "occupancy", "utility", "lift", "customers")
    measured = Evaluator(Scope.of(data)).measure(as_patterns(data, itemsets), columns, Threads(1))
    assert_exact(measured, itemsets, bought)


@settings(max_examples=150)
@given(
    st.sampled_from([("occupancy", 0), ("utility", -3)]).flatmap(lambda by: st.tuples(st.just(by[0]), sales(by[1]))),
    st.fixed_dictionaries(
        {"min_support": st.integers(1, 3), "min_customers": st.integers(1, 3)},
        optional={"closed": st.booleans(), "maximal": st.booleans(), "top": st.just(3), "max_overlap": st.just(0.5)}
        | {"max_repeats": st.integers(1, 3)},
    ),
)
def test_a_least_number_of_customers_combines_with_the_other_options(asked, options):
    by, bought = asked
    expected = oracle.mine(*zip(*bought, strict=True), by=by, **options)
    assert oracle.rows_of(huodist.mine(read(bought), by=by, **options)) == expected

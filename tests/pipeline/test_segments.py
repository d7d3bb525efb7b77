"""`--per` with many small segments, and `--min-segment`."""

import random
import re
from functools import partial
from unittest.mock import patch

import oracle
import pyarrow as pa
import pytest
from drawn import questions
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import in_partitions

import huodist
from huodist.analyses.patterns import PatternMiner
from huodist.database import segments
from huodist.runtime.progress import Watcher, watching
from huodist.search import grouped

COLUMNS = ("store", "transaction", "who", "item", "utility")
LAYOUTS = st.tuples(st.integers(1, 3), st.booleans())


def read(stores):
    """A store is a list of baskets, and the customers take turns."""
    lines = [
        (store, 1000 * store + number, number % 3, item, value)
        for store, baskets in enumerate(stores)
        for number, basket in enumerate(baskets)
        for item, value in basket.items()
    ]
    table = pa.table(dict(zip(COLUMNS, zip(*lines, strict=True), strict=True)))
    return huodist.read(table, transaction="transaction", item="item", utility="utility", customer="who", per="store")


def shop(count, seed=0):
    chance = random.Random(seed)
    return [
        [{item: chance.randint(1, 9) for item in chance.sample(range(6), chance.randint(1, 5))} for _ in range(size)]
        for size in (chance.randint(1, 6) for _ in range(count))
    ]


@pytest.fixture(scope="module")
def tiny_groups():
    """Even these tests' data has several groups, segments that are too large for one, and members that are left."""
    with patch.multiple(segments, _MANY=1, _SMALL=22, _GROUP=50), patch.object(grouped, "_MOST_FOUND", 40):
        yield


def alone(function, *arguments, **options):
    with patch.object(segments, "_MANY", 10**9):
        return function(*arguments, **options)


@settings(max_examples=100)
@given(questions(), st.integers(1, 4), st.sampled_from([{}, {"min_customers": 2}, {"max_repeats": 2}]), LAYOUTS)
def test_groups_of_segments_equal_brute_force(tiny_groups, question, size, more, layout):
    baskets = [{item: value or 1 for item, value in basket.items()} for basket in question[0]]
    options = question[1] | more | {"min_support": min(question[1]["min_support"], 2)}
    stores = [baskets[start : start + size] for start in range(0, len(baskets), size)]
    expected = [oracle.mine(own, [at % 3 for at in range(len(own))], **options) for own in stores]
    data = in_partitions(read(stores), *layout)
    found = huodist.mine(data, **options)
    assert oracle.rows_of(found) == [row for rows in expected for row in rows]
    assert found.to_arrow()["segment"].to_pylist() == [store for store, rows in enumerate(expected) for _ in rows]
    assert huodist.count(data, **options) == len(found)


@pytest.mark.parametrize(
    "options",
    [
        {"min_support": "50%", "top": 2},
        {"min_utility": "30%"},
        {"min_support": 3, "details": True},
        {"min_support": 2, "min_adjusted_lift": 1},
        {"min_support": 1, "min_lift": 1, "min_segment": 4},
    ],
)
def test_a_group_gives_the_rows_of_its_members_alone(tiny_groups, options):
    data = read(shop(40))
    found, expected = huodist.mine(data, **options), alone(huodist.mine, data, **options)
    assert len(found) and found.to_arrow().equals(expected.to_arrow())
    assert repr(found) == repr(expected)


@pytest.mark.parametrize("layout", [(1, False), (3, True)])
def test_evaluate_compare_and_bundles_give_the_same_in_groups(tiny_groups, layout):
    data = in_partitions(read([*shop(14), [dict.fromkeys(range(8), 2), {0: 1, 7: 3}]]), *layout)
    mined, rules = huodist.mine(data, min_support=2), huodist.rules(data, min_support=2, min_confidence=0.9)
    for function, options in [
        (huodist.evaluate, {"patterns": [[0], [7], [1, 2], [0, 1, 2], [0, 99], list(range(8))]}),
        (huodist.evaluate, {"patterns": mined[::-1]}),
        (huodist.evaluate, {"patterns": rules}),
        (huodist.evaluate, {"patterns": rules.to_arrow().drop_columns("segment")[:5], "min_segment": 2}),
        (huodist.compare, {"min_support": "60%", "significance": 1}),
        (huodist.bundles, {"min_support": 2, "significance": 1, "min_adjusted_lift": 0.5, "min_customers": 1}),
    ]:
        found = function(data, **options, threads=1)
        assert len(found) and found.to_arrow().equals(alone(function, data, **options, threads=1).to_arrow())


def test_a_job_mines_each_group_once_even_if_it_is_resumed(tiny_groups, tmp_path):
    data, mined, find = read(shop(30)), [], PatternMiner.find_in_group

    def noted(miner, group, thread):
        if len(mined) == 3:
            mined.append(None)
            raise huodist.RunError("The disk is full.")
        mined.append(int(group.places[0]))
        return find(miner, group, thread)

    asked = {"min_support": 1, "output": f"{tmp_path}/found/", "resume": True, "threads": 1}
    with patch.object(PatternMiner, "find_in_group", noted), patch.object(grouped, "_MOST_FOUND", 12):
        with pytest.raises(huodist.RunError):
            huodist.mine(data, **asked)
        written = huodist.mine(data, **asked)
    assert len(mined) == len(set(mined)) > 4
    assert sorted(map(str, written)) == sorted(map(str, alone(huodist.mine, data, min_support=1)))


RULES = {
    "by": st.sampled_from(["confidence", "lift", "leverage", "support"]),
    "top": st.sampled_from([1, 3]),
    "min_lift": st.just(1.2),
    "min_improvement": st.just(0.1),
    "min_customers": st.just(2),
    "min_length": st.just(3),
    "max_consequent": st.just(1),
    "representative": st.booleans(),
    "include": st.just([0]),
    "antecedent": st.just([1]),
    "consequent": st.just([2]),
    "exclude": st.just([3]),
    "details": st.booleans(),
    "min_segment": st.just(3),
    "min_adjusted_lift": st.just(1),
}


@settings(max_examples=50)
@given(st.integers(0, 999), st.sets(st.sampled_from(list(RULES)), max_size=3), st.data(), LAYOUTS)
def test_a_group_gives_the_rules_of_its_members_alone(tiny_groups, seed, names, drawn, layout):
    options = {name: drawn.draw(RULES[name]) for name in sorted(names)} | {"min_support": "30%", "min_confidence": 0.5}
    data = in_partitions(read([[dict.fromkeys(range(4), 1)], *shop(9, seed)]), *layout)
    assert huodist.rules(data, **options).to_arrow().equals(alone(huodist.rules, data, **options).to_arrow())


@pytest.mark.parametrize("stored", [False, True])
def test_groups_run_on_a_cluster_and_write_a_folder(tiny_groups, cluster_client, tmp_path, stored):
    data = in_partitions(read(shop(30)), 3, stored)
    expected = alone(huodist.mine, data, min_support=2).to_arrow()
    assert huodist.mine(data, min_support=2, client=cluster_client).to_arrow().equals(expected)
    written = huodist.mine(data, min_support=2, output=f"{tmp_path}/found/", client=cluster_client).to_arrow()
    assert sorted(map(str, written.to_pylist())) == sorted(map(str, expected.to_pylist()))
    comparing = partial(huodist.compare, min_support=2, significance=1)
    for function in (partial(huodist.evaluate, patterns=[[0, 1]]), comparing):
        assert function(data, client=cluster_client).to_arrow().equals(alone(function, data).to_arrow())


def test_all_segments_share_one_bar():
    watcher, phases = Watcher(), []
    watcher.start = phases.append
    data = read([*shop(100), [dict.fromkeys(range(5), 1)] * 900])
    with watching(watcher):
        huodist.mine(data, min_support=1, top=1)
    assert set(phases) == {"segments"} and len(phases) <= 3


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (huodist.mine, {}),
        (huodist.mine, {"min_lift": 50, "top": 3}),
        (huodist.count, {"min_lift": 50, "top": 3}),
        (huodist.rules, {"min_confidence": 0.5}),
    ],
)
def test_a_tiny_segment_that_blows_up_is_refused_with_a_min_segment_that_works(function, options):
    long = [{item: item + 1 for item in range(40)}, {0: 1}, {1: 1}]
    data = read([[{0: 1, 1: 1}, {2: 1}] * 150, long, [{0: 1, 3: 2}] * 4, long[:2]])
    with pytest.raises(huodist.TooManyPatterns, match=r"segment 1 has 3 transactions.* --min-segment 4 ") as refusal:
        function(data, min_support="1%", **options)
    function(data, min_support="1%", min_segment=re.search(r"--min-segment (\d+)", str(refusal.value))[1], **options)


def test_min_segment_leaves_out_and_counts_the_small_segments():
    stores = shop(12)
    data, large = read(stores), [store for store, baskets in enumerate(stores) if len(baskets) >= 4]
    everywhere = huodist.mine(data, min_support=1, top=1)
    for found in (
        huodist.mine(data, min_support=1, top=1, min_segment=4),
        huodist.evaluate(data, [[0]], min_segment=4),
        huodist.evaluate(data, everywhere, min_segment=4),
    ):
        assert found.to_arrow()["segment"].to_pylist() == large
        assert found.about.origin.left_out[-1].count == len(stores) - len(large)
        assert found.about.options["min_segment"] == 4
    assert huodist.count(data, min_support=1, top=1, min_segment=4) == len(large)
    assert not len(huodist.mine(data, min_support=1, min_segment=99))
    assert not len(huodist.evaluate(data, [[0]], min_segment=99))
    with pytest.raises(huodist.InputError, match="--per"):
        huodist.mine([[1]], min_support=1, min_segment=2)

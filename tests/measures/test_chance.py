import random
from datetime import datetime, timedelta
from itertools import combinations
from unittest.mock import patch

import chance_oracle
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, in_partitions, laid_out

import huodist
from huodist._kernels.measures import poisson
from huodist.database import segments
from huodist.database.segments import Scope
from huodist.measures import chance
from huodist.measures.evaluator import CHANCE, Evaluator, of_sides, with_nulls
from huodist.model.arrays import offsets_of
from huodist.runtime.threads import Threads


def drawn(seed, count, width):
    """Baskets of very different sizes, in which the first items go together."""
    draw = random.Random(seed)
    sizes = draw.sample(range(1, width + 1), draw.randint(1, width))
    baskets = [set(draw.sample(range(width), draw.choice(sizes))) for _ in range(count)]
    return [basket | {1, 2} if 0 in basket else basket for basket in baskets]


def chance_of(result):
    return [(row["adjusted_lift"], row["p_value"]) for row in result]


def close_to(pairs):
    return [pair if None in pair else pytest.approx(pair, rel=1e-6, abs=0) for pair in pairs]


def drawn_columns(seed, count):
    """Some of the columns that chance allows for. Each has unknown values, large strata and lone baskets."""
    draw = random.Random(seed)

    def column():
        return [draw.choice([None, 0, 0, draw.randrange(4), draw.randrange(count)]) for _ in range(count)]

    return {name: column() for name in ("days", "stores", "customers") if draw.random() < 0.6}


def read(baskets, columns, **reading):
    keywords = {"days": "time", "stores": "within", "customers": "customer"}
    table = {"item": [sorted(basket) for basket in baskets], **columns}
    if "days" in columns:  # at any hour, before and after 1970
        days = enumerate(columns["days"])
        times = [None if day is None else datetime(1969, 12, 30, at % 24) + timedelta(day) for at, day in days]
        table["days"] = pa.array(times, pa.timestamp("us"))
    named = {keywords[name]: name for name in columns if name in keywords}
    return huodist.read(pa.table(table), no_values=True, **named, **reading)


@settings(max_examples=25)
@given(st.integers(), st.sampled_from([1, 9, 100]), st.sampled_from([3, 9, 24]), LAYOUTS)
def test_patterns_equal_the_oracle_and_are_the_same_bits_in_any_layout(seed, count, width, layout):
    baskets, columns, draw = drawn(seed, count, width), drawn_columns(seed, count), random.Random(seed)
    items, data = sorted(set().union(*baskets)), read(baskets, columns)
    patterns = [draw.sample(items, min(length, len(items))) for length in (1, 2, 2, 3, 4, 7, 9)] + [items[:3]]
    patterns += [draw.sample(items, min(6, len(items)))] * (count < 100)
    whole = chance_of(huodist.evaluate(data, patterns))
    assert whole == close_to(chance_oracle.measures(pattern, baskets, **columns) for pattern in patterns)
    with laid_out(data, layout) as data, patch.object(chance, "_MOST_BYTES", 3000):
        assert chance_of(huodist.evaluate(data, patterns, threads=2)) == whole


@pytest.mark.parametrize("seed", range(6))
def test_a_rule_is_split_into_its_own_sides(seed):
    baskets, columns = drawn(seed, 300, 12), drawn_columns(seed, 300)
    rules = [([0], [1]), ([1], [0]), ([0, 5], [1, 2]), ([3, 4, 5], [6]), ([7], [0, 1, 2, 3, 4, 5, 6])]
    data = in_partitions(read(baskets, columns), 1 + seed)
    sides = [
        (offsets_of(np.array([len(run) for run in side])), np.concatenate(side, dtype=np.int32))
        for side in zip(*rules, strict=True)
    ]
    support = np.array([chance_oracle.support({*left, *right}, baskets) for left, right in rules])
    found = of_sides(Evaluator(Scope.of(data)), *sides, support, Threads(2))
    expected = [chance_oracle.measures(left + right, baskets, left, **columns) for left, right in rules]
    columns = (with_nulls(found[name]).to_pylist() for name in CHANCE)
    assert list(zip(*columns, strict=True)) == close_to(expected)


def shop_with_causes():
    """Among unrelated items, 10 and 11 are a real pair. A day, a store and a customer each have two of their own."""
    draw = random.Random(0)
    columns = {name: [draw.randrange(12) for _ in range(1500)] for name in ("days", "stores", "customers")}
    baskets = []
    for values in zip(*columns.values(), strict=True):
        liked = [item for at, value in enumerate(values) if value == 0 for item in (12 + 2 * at, 13 + 2 * at)]
        basket = {*draw.sample(range(10), draw.randint(1, 4)), *(item for item in liked if draw.random() < 0.6)}
        baskets.append(basket | ({10, 11} if draw.random() < 0.03 else set()))
    return baskets, columns


@pytest.mark.parametrize("known", [[], ["days"], ["stores"], ["customers"], ["days", "stores", "customers"]])
@pytest.mark.parametrize("layout", [(1, False, None), (14, True, None)])
def test_a_known_column_explains_its_pair_and_leaves_the_real_one(known, layout):
    baskets, columns = shop_with_causes()
    pairs = [[10, 11], *([12 + 2 * at, 13 + 2 * at] for at, name in enumerate(columns) if name not in known)]
    columns = {name: columns[name] for name in known}
    with laid_out(read(baskets, columns), layout) as data:
        found = list(huodist.mine(data, min_support=5, max_length=2, significance=0.05, details=True))
    assert sorted(row["items"] for row in found) == pairs
    assert chance_of(found) == close_to(chance_oracle.measures(row["items"], baskets, **columns) for row in found)


def test_each_small_segment_of_a_group_has_the_bits_that_it_has_alone():
    baskets, columns = shop_with_causes()
    columns = {name: [value % 4 for value in values] for name, values in columns.items()}
    columns["till"] = [0 if at < 700 else at % 40 for at in range(len(baskets))]
    options = {"min_support": 2, "min_length": 2, "details": True}
    grouped = list(huodist.mine(read(baskets, columns, per="till"), **options))
    assert any(row["p_value"] < 1 for row in grouped)
    with patch.object(segments, "_MANY", 100):
        assert list(huodist.mine(read(baskets, columns, per="till"), **options)) == grouped


@pytest.mark.parametrize("name", ["days", "stores", "customers"])
def test_a_job_is_not_resumed_with_another_column(name, tmp_path):
    baskets, columns = shop_with_causes()
    options = {"min_support": 50, "details": True, "output": f"{tmp_path}/job/"}
    huodist.mine(read(baskets, columns), **options)
    with pytest.raises(huodist.InputError, match="the input"):
        huodist.mine(read(baskets, columns | {name: columns[name][::-1]}), **options, resume=True)


@pytest.mark.parametrize("options", [{"significance": 0.05}, {"min_adjusted_lift": 1.3}, {"significance": "100%"}])
def test_the_filters_keep_the_rows_that_the_oracle_does(options):
    draw = random.Random(3)
    baskets = [set(draw.sample(range(1, 7), draw.randint(1, 3))) for _ in range(400)]
    baskets += [{0, 7, draw.randint(1, 6)} for _ in range(40)]
    patterns = [pattern for length in (2, 3) for pattern in combinations(range(8), length)]
    measured = {p: chance_oracle.measures(p, baskets) for p in patterns if chance_oracle.support(set(p), baskets) > 1}
    most = 0.05 if options.get("significance") == 0.05 else 1
    kept = {p for p, (lift, doubt) in measured.items() if lift >= options.get("min_adjusted_lift", 0) and doubt <= most}
    found = huodist.mine([sorted(basket) for basket in baskets], min_support=2, **options)
    assert (0, 7) in kept
    assert {tuple(row["items"]) for row in found} == kept


@settings(max_examples=25)
@given(st.integers(), st.sampled_from([5, 9, 14]), st.floats(0, 1))
def test_a_pattern_that_just_reaches_the_adjusted_lift_is_kept(seed, width, place):
    data = read(drawn(seed, 60, width), drawn_columns(seed, 60))
    options = {"min_support": 3, "min_length": 3, "max_length": 8, "details": True}
    every = [row for row in huodist.mine(data, **options) if row["adjusted_lift"]]
    least = every[int(place * (len(every) - 1))]["adjusted_lift"] if every else 1
    kept = [row for row in every if row["adjusted_lift"] >= least]
    assert list(huodist.mine(data, min_adjusted_lift=least, **options)) == kept


@pytest.mark.parametrize("layout", [(1, False, None), (3, True, None)])
@pytest.mark.parametrize("chance", [{"significance": 0.05}, {"min_adjusted_lift": 1.2}])
def test_rules_are_filtered_before_their_top_and_counted_and_written_alike(chance, layout, tmp_path):
    draw = random.Random(5)
    baskets = [set(draw.sample(range(1, 7), draw.randint(1, 3))) for _ in range(300)] + [{0, 7, 1}, {0, 7, 2}] * 20
    options = {"min_support": 5, "min_confidence": 0.1, "details": True}
    with laid_out(huodist.read([sorted(basket) for basket in baskets]), layout) as data:
        every = list(huodist.rules(data, **options))
        kept = [row for row in every if row["adjusted_lift"] >= 1.2]
        kept = [row for row in every if row["p_value"] <= 0.05] if "significance" in chance else kept
        assert 2 < len(kept) < len(every)
        exact = (chance_oracle.measures(r["antecedent"] + r["consequent"], baskets, r["antecedent"]) for r in kept)
        assert chance_of(kept) == close_to(exact)
        assert list(huodist.rules(data, **options, **chance)) == kept
        assert list(huodist.rules(data, **options, **chance, top=2)) == kept[:2]
        assert huodist.count_rules(data, **options, **chance) == len(kept)
        written = huodist.rules(data, **options, **chance, output=f"{tmp_path}/job/")
        assert sorted(map(str, written)) == sorted(map(str, kept))
        assert "none passes --min-adjusted-lift" in huodist.rules(data, **options, min_adjusted_lift=99).about.hint


def test_workers_give_the_bits_that_threads_do(cluster_client):
    data = read(*shop_with_causes())
    options = {"min_support": 10, "max_length": 3, "min_adjusted_lift": 0.9, "details": True}
    here = huodist.mine(data, **options).to_arrow()
    assert len(here) > 20
    assert huodist.mine(in_partitions(data, 3, stored=True), client=cluster_client, **options).to_arrow().equals(here)


def test_workers_measure_rules_in_strata_that_the_driver_has_brought_together(cluster_client, tmp_path):
    data = read(*shop_with_causes())
    options = {"min_support": 10, "max_length": 2, "min_confidence": 0.3, "significance": 0.05, "details": True}
    here = list(huodist.rules(data, **options))
    assert sorted(row["antecedent"] for row in here) == [[10], [11]]
    there = huodist.rules(in_partitions(data, 3, stored=True), client=cluster_client, output=f"{tmp_path}/", **options)
    assert sorted(map(str, there)) == sorted(map(str, here))


@pytest.mark.parametrize("count", [0, 1, 2, 7, 18, 19, 40, 300, 5000])
def test_the_tail_is_right_however_small(count):
    means = np.array([1e-9, 0.02, 1, 6.5, 19, 39.99, 290, 4800.5, 5100])
    found = poisson.log_upper_tail(np.full(len(means), count), means)
    expected = [float(chance_oracle.upper_tail(count, mean).ln()) for mean in means]
    assert found.tolist() == pytest.approx(expected, rel=1e-12, abs=1e-12)
    assert poisson.exp(found).tolist() == pytest.approx(np.exp(found).tolist(), rel=1e-12, abs=1e-320)


def test_unrelated_items_are_as_common_as_by_chance_where_all_baskets_have_two():
    (row,) = huodist.evaluate([*map(list, combinations(range(12), 2))] * 40, [[0, 1]])
    assert row["adjusted_lift"] == pytest.approx(1, rel=0.05)
    assert row["lift"] < 0.6


def test_a_basket_that_is_always_the_same_is_as_common_as_by_chance():
    assert chance_of(huodist.evaluate([[1, 2, 3]] * 49, [[1, 2], [1, 2, 3]])) == [(pytest.approx(1), 1)] * 2


def test_attributes_do_not_compete_for_the_places_in_a_row():
    draw = random.Random(0)
    table = pa.table({column: [draw.choice("xyz") for _ in range(3000)] for column in "abcde"})
    (row,) = huodist.evaluate(huodist.read(table, format="attributes"), [["a=x", "b=y"]])
    assert row["adjusted_lift"] == pytest.approx(row["lift"])
    assert row["p_value"] == 1


def test_two_items_that_were_sold_once_and_together_prove_nothing():
    baskets = [[at % 50] for at in range(400)] + [[100, 101]]
    assert chance_of(huodist.evaluate(baskets, [[100, 101]])) == [(1, 1)]


def test_a_pattern_past_the_longest_has_neither_measure():
    found = huodist.evaluate([range(70), range(69), [1]], [range(64), range(65)])
    assert [pair == (None, None) for pair in chance_of(found)] == [False, True]

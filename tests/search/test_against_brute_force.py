import random
from fractions import Fraction

import oracle
import pytest
from drawn import questions
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, laid_out

import huodist


@settings(max_examples=500)
@given(questions(), st.sampled_from([1, 2]), LAYOUTS)
def test_any_combination_of_options_equals_brute_force(any_budget, question, threads, layout):
    baskets, options = question
    expected = oracle.mine(baskets, **options)
    with laid_out(huodist.read(baskets), layout) as data:
        assert oracle.rows_of(huodist.mine(data, **options, threads=threads)) == expected
        assert huodist.count(data, **options, threads=threads) == len(expected)


def sparse(seed, width):
    """A few hubs, each with many rare companions, so that the levels below them stay sparse."""
    chance = random.Random(seed)
    hubs = [[width, width + 1, width + 2], [width + 3]]
    crowd = [[item] for item in range(width) for _ in range(9)]
    rows = [[*chance.choice(hubs), *chance.sample(range(width), 3)] for _ in range(3 * width)]
    return [{item: chance.randint(0, 9) for item in items} for items in rows + crowd]


def star(seed, width):
    """Exactly `width` candidates under the rarest item, in rows that are full enough to be merged."""
    chance = random.Random(seed)
    parts = [range(part, width, 8) for part in range(8)]
    rows = [[width, *part] for part in parts for _ in range(2)] + [[item] for item in range(width)] * 15
    return [{item: chance.randint(1, 9) for item in items} for items in rows]


def deep(seed, width):
    """One rare pair beside many frequent items: perfect items in a level of any width."""
    chance = random.Random(seed)
    rows = [[width, width + 1, *chance.sample(range(width), 4)] for _ in range(width)]
    rows += [[item] for item in range(width)] * (width + 1)
    return [{item: chance.randint(1, 9) for item in items} for items in rows]


@pytest.mark.parametrize("width", [63, 64, 65, 72])
@pytest.mark.parametrize("shape", [star, deep, sparse])
def test_wide_data_equals_exact_fractions(any_budget, shape, width):
    baskets = shape(width, width)
    data, exact = huodist.read(baskets), oracle.frequent(baskets, 2)
    for least in (Fraction(0), Fraction(1, 2), Fraction(9, 10)):
        found = {row[0]: row[1:] for row in oracle.rows_of(huodist.mine(data, min_support=2, min_occupancy=least))}
        assert {pattern for pattern, (_, occupancy, _) in exact.items() if occupancy >= least} <= found.keys()
        for pattern, (support, occupancy) in found.items():
            assert support == exact[pattern][0]
            assert occupancy >= float(least)
            assert -1e-15 <= occupancy - exact[pattern][1] <= 5e-10 * len(pattern)
    for least in (1, 60):
        found = huodist.mine(data, min_support=2, min_utility=least)
        assert set(oracle.rows_of(found)) == {(p, s, u) for p, (s, _, u) in exact.items() if u >= least}
        assert (
            oracle.rows_of(huodist.mine(data, min_support=2, min_utility=least, top=30)) == oracle.rows_of(found)[:30]
        )
    found = huodist.mine(data, min_support=2, by="support")
    assert set(oracle.rows_of(found)) == {(pattern, row[0], row[0]) for pattern, row in exact.items()}


@pytest.mark.parametrize(("by", "lowest"), [("occupancy", 0), ("utility", -6)])
def test_a_limit_on_the_length_loses_no_pattern_of_long_baskets(by, lowest):
    """The rarest item has too many companions for merged rows, and the best patterns need two of them."""
    chance = random.Random(lowest)
    halves = [range(half, 72, 2) for half in (0, 1) for _ in range(4)]
    baskets = [{item: chance.randint(lowest, 40) for item in half} for half in halves]
    baskets[0][72], baskets[4][72] = 400, 10 * lowest
    data, options = huodist.read(baskets), {"by": by, "min_support": 1, "max_length": 3}
    expected = oracle.mine(baskets, **options)
    for count in (1, 30, 3000):
        least = expected[count][2]
        passing = [row for row in expected if row[2] >= least]
        assert oracle.rows_of(huodist.mine(data, **options, **{f"min_{by}": least})) == passing
        assert oracle.rows_of(huodist.mine(data, **options, top=count)) == expected[:count]

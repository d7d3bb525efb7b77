"""What the test of `compare` allows for, and what it chooses with no threshold."""

import math
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from layouts import in_partitions
from planted import PLANTED, planted_sales, verdicts

import huodist
from huodist.analyses.compare import allowances, miner
from huodist.input.generated.shop import shop_lines

START = np.datetime64("2025-01-06")  # a Monday
DAY = np.timedelta64(1, "D")


def sales(held, **columns):
    """`held` says by transaction and item whether it holds it, and each column has a value for each transaction."""
    numbers, items = np.nonzero(held)
    lines = {"transaction": numbers, "item": items, "utility": 1 + items % 3}
    return pa.table(lines | {name: own[numbers] for name, own in columns.items()})


def drawn(random, weights, sizes):
    """Each basket draws so many different items, by its row of weights."""
    return (random.exponential(size=weights.shape) / weights).argsort(axis=1).argsort(axis=1) < sizes[:, None]


def found_in(lines, **options):
    return verdicts(huodist.compare(lines, min_support="2%", max_length=2, **options))


def habits(seed, count=4000):
    random = np.random.default_rng(seed)
    customers, days = random.integers(100, size=count), random.integers(364, size=count)
    held = drawn(random, (random.gamma(0.2, size=(100, 30)) + 1e-4)[customers], random.integers(1, 5, count))
    return held, customers, days


@pytest.mark.parametrize("seed", range(3))
def test_stores_that_differ_only_in_their_households_are_alike(seed):
    held, customers, _ = habits(seed)
    lines = sales(held, customer=customers, store=customers % 5)
    assert found_in(lines, per="store")
    assert not found_in(lines, per="store", customer="customer")
    assert found_in(lines, per="customer", customer="customer")


@pytest.mark.parametrize(("per", "recent"), [("day:month", None), ("day:week", None), ("day:week", 2)])
def test_days_that_differ_are_no_trend_and_hide_no_new_item(per, recent):
    random = np.random.default_rng(0)
    days = random.integers(364, size=20_000)
    held = drawn(random, random.gamma(1, size=(364, 12))[days], random.integers(1, 4, len(days)))
    new = (days >= 350) & (random.random(len(days)) < 0.1)
    lines = sales(np.column_stack([held, new]), day=START + days * DAY)
    found = found_in(lines, per=per, recent=recent)
    assert found[12,]["verdict"] == "new"
    assert all(12 in items for items in found)
    with patch.object(allowances, "_added_by_days", lambda scatter, log_p: 0):
        assert any(12 not in items for items in found_in(lines, per=per, recent=recent))


@pytest.mark.parametrize(("per", "recent", "launch"), [("day:month", None, 296), ("day:week", 2, 348)])
def test_an_item_is_new_also_if_it_came_just_before_a_period_began(per, recent, launch):
    random = np.random.default_rng(0)
    days = random.integers(364, size=30_000)
    new = (days >= launch) & (random.random(len(days)) < 0.3)
    found = found_in(sales(np.column_stack([new, ~new]), day=START + days * DAY), per=per, recent=recent)
    assert (found[0,]["verdict"], found[0,]["p_value"] < 1e-10) == ("new", True)


def test_larger_baskets_are_no_change_and_do_not_take_the_standout_from_a_real_one():
    random = np.random.default_rng(0)
    days, weights = random.integers(364, size=8000), np.ones((8000, 40))
    weights[days >= 238, 0] = 3
    sizes = np.where((days < 26) & (random.random(len(days)) < 0.6), 25, random.integers(1, 5, len(days)))
    found = found_in(sales(drawn(random, weights, sizes), day=START + days * DAY), per="day:month")
    assert (found[0,]["verdict"], found[0,]["standout"]) == ("rising", "2025-09 to 2026-01")
    assert all(0 in items for items in found)


def test_a_new_set_that_makes_its_baskets_large_is_a_change():
    random = np.random.default_rng(0)
    days = random.integers(364, size=3000)
    held = drawn(random, np.ones((len(days), 10)), random.integers(1, 3, len(days)))
    new = (days >= 300) & (random.random(len(days)) < 0.2)
    found = found_in(sales(np.column_stack([held, new, new, new]), day=START + days * DAY), per="day:month")
    assert [found[items]["verdict"] for items in [(10,), (10, 11)]] == ["new", "new"]


def test_a_store_that_opens_is_no_change_within_stores():
    random = np.random.default_rng(0)
    days, weights = random.integers(364, size=6000), np.ones((6000, 10))
    opened = (days >= 200) & (random.random(len(days)) < 0.5)
    weights[opened, 0], weights[days >= 300, 1] = 6, 3
    lines = sales(drawn(random, weights, np.ones(len(days), int)), day=START + days * DAY, store=opened)
    assert found_in(lines, per="day:month").keys() >= {(0,), (1,)}
    assert found_in(lines, per="day:month", within="store").keys() == {(1,)}


def test_a_walk_in_account_does_not_hide_a_change():
    random = np.random.default_rng(0)
    days, weights = random.integers(364, size=6000), np.ones((6000, 10))
    weights[days >= 200, 0] = 2
    customers = random.integers(1, 500, len(days)) * (random.random(len(days)) < 0.3)
    lines = sales(drawn(random, weights, np.ones(len(days), int)), day=START + days * DAY, customer=customers)
    assert found_in(lines, per="day:month", customer="customer").keys() == {(0,)}


def test_the_design_effect_of_customers_equals_its_definition():
    random = np.random.default_rng(0)
    customers = random.integers(300, size=3000)
    stores = (customers % 2) ^ (random.random(len(customers)) < 0.2)
    holds = random.random(len(customers)) < 0.3 * stores + 0.5 * random.random(300)[customers]
    lines = sales(np.column_stack([holds, ~holds]), store=stores)
    lines = lines.append_column("customer", pa.array(customers, mask=customers < 40))
    plain, allowed = (
        next(iter(huodist.compare(lines, per="store", patterns=[[0]], customer=customer)))["p_value"]
        for customer in (None, "customer")
    )
    u = (holds - holds.mean()) * (stores - stores.mean())
    groups = np.where(customers < 40, 300 + np.arange(len(u)), customers)
    error = math.sqrt(2 * ((np.bincount(groups, u**2) ** 2).sum() - (u**4).sum()))
    effect = ((np.bincount(groups, u) ** 2).sum() - error) / (u**2).sum()
    assert effect > 1.5
    assert math.log(allowed / 2) == pytest.approx(math.log(plain / 2) / effect)


@pytest.mark.parametrize("shared", [0, 30, 60])
def test_the_design_effect_of_days_equals_its_definition(shared):
    """The second store is open on 60 days, of which it shares some with the first, which is open on 100."""
    random = np.random.default_rng(shared)
    stores = (random.random(8000) < 0.4).astype(int)
    days = np.where(stores, 100 - shared + random.integers(60, size=8000), random.integers(100, size=8000))
    holds = random.random(len(days)) < 0.15 * stores + 0.4 * random.random((2, 160))[stores, days]
    lines = sales(np.column_stack([holds, ~holds]), store=stores, day=START + days * DAY)
    plain, allowed = (
        math.log(next(iter(huodist.compare(lines, per="store", patterns=[[0]], time=time)))["p_value"] / 2)
        for time in (None, "day")
    )
    sizes, held = (
        np.array([np.bincount(days, own * (stores == side), 160) for side in (0, 1)]) for own in (1.0, holds)
    )
    n, rates = sizes.sum(axis=1), held.sum(axis=1) / sizes.sum(axis=1)
    residuals = held - rates[:, None] * sizes
    squares, unrelated = (residuals**2 / (1 - sizes / n[:, None])).sum(axis=1), n * rates * (1 - rates)
    freedom = 100 + 60 - 2
    variance = (squares / n**2).sum() - 2 * residuals[0] @ residuals[1] / n.prod()  # of the rates' difference
    measured = variance / (unrelated / n**2).sum() - 1 - math.sqrt(2 / freedom)
    smoothed = (held.sum(axis=1) + 0.5) / (n + 1)
    borrowed = (squares[0] / unrelated[0] - 1 - math.sqrt(2 / freedom)) * sizes[1, 100:].sum() / n[1]
    added = max(measured, borrowed * (1 + (math.sqrt(smoothed[1] / smoothed[0]) - 1) / 60**2))
    assert added > 1
    assert allowed == pytest.approx(plain / (1 + added * math.sqrt(1 - 2 * plain / (1 + added) / freedom)))


@pytest.mark.parametrize("per", ["day:week", "store"])
def test_the_allowances_give_the_same_bits_in_every_layout(per, cluster_client):
    held, customers, days = habits(0)
    held[:, 0] |= (days > 250) & (customers % 3 == 0)
    customers = np.where(days % 8 == 0, 0, customers)  # one who fills a group, and is no walk-in
    lines = sales(held, customer=customers, day=START + days * DAY, store=customers % 3, till=days % 4)
    data = huodist.read(lines, per=per, customer="customer", time="day", within="till")
    options = {"patterns": [[0], *([0, item] for item in range(1, 6)), [1, 2], [3]]}
    expected = huodist.compare(data, threads=1, **options).to_arrow()
    assert 0 < min(expected["p_value"].to_pylist()) < 1
    with patch.object(miner, "_MOST_BYTES", 20_000):
        assert huodist.compare(in_partitions(data, 7), **options).to_arrow() == expected
    assert huodist.compare(in_partitions(data, 5, stored=True), client=cluster_client, **options).to_arrow() == expected


@pytest.mark.parametrize("per", ["month", "day:month"])
def test_every_stretch_is_tried(per):
    counts, sizes = [8, 22, 22, 17, 22, 24, 8], [44, 56, 38, 42, 63, 53, 50]
    baskets = [
        {"month": f"2025-0{month}", "day": f"2025-0{month}-01", "item": ["tea" if number < count else "jam"]}
        for month, (count, size) in enumerate(zip(counts, sizes, strict=True), 1)
        for number in range(size)
    ]
    row = verdicts(huodist.compare(baskets, per=per, min_support="20%"))["tea",]
    assert (row["verdict"], row["standout"]) == ("peak", "2025-02 to 2025-06")


def test_recent_tests_only_the_last_periods():
    found = verdicts(huodist.compare(planted_sales(0), per="day:month", recent=5, patterns=list(PLANTED)))
    assert {row["standout"] for row in found.values()} == {"2025-08 to 2025-12"}
    assert [found[f"{name} 1", f"{name} 2"]["verdict"] for name in ("new", "gone")] == ["new", "gone"]
    last = verdicts(huodist.compare(planted_sales(0), per="day:week", recent=2, min_support="5%"))
    assert last.keys().isdisjoint([("peak 1",), ("peak 1", "peak 2")])


def test_recent_leaves_out_what_changed_long_ago():
    random = np.random.default_rng(0)
    days = random.integers(364, size=30_000)
    seasons = np.column_stack([days < 250, days >= 250, days < 350, days >= 350])
    held = seasons & (random.integers(6, size=(len(days), 1)) == np.arange(4))
    lines = sales(np.column_stack([held, ~held.any(axis=1)]), day=START + days * DAY)
    found = verdicts(huodist.compare(lines, per="day:week", recent=2, patterns=[[item] for item in range(4)]))
    assert [found[item,]["verdict"] for item in range(4)] == ["steady", "steady", "gone", "new"]


def test_with_no_threshold_it_chooses_options_that_give_the_same_rows():
    lines = pa.table(shop_lines())
    found = huodist.compare(lines, per="date:month")
    assert found.about.origin.columns["customer"] == "customer"
    assert len(found.about.given("exclude")) == 1
    assert {row["verdict"] for row in found} == {"new", "rising", "peak", "fading", "gone"}
    assert list(huodist.compare(lines, **found.about.origin.columns, **found.about.options)) == list(found)


def test_with_no_threshold_huge_baskets_in_a_scrap_of_a_period_do_not_stop_it():
    days = np.append(np.arange(2100) // 100, [21] * 6)
    held = np.zeros((len(days), 400), bool)
    held[:, 0], held[days == 21], held[(days >= 14) & (np.arange(len(days)) % 3 == 0), 1] = True, True, True
    lines = sales(held, day=START + days * DAY)  # its items look like line numbers, so their column has to be named
    found = huodist.compare(lines, item="item", per="day:week", recent=2, max_patterns=10_000)
    assert verdicts(found)[1,]["verdict"] == "new"


def test_with_no_threshold_time_stands_for_the_timestamp_unless_a_column_has_that_name():
    lines = pa.table(shop_lines())
    found = huodist.compare(lines, per="time:quarter")
    assert list(found) == list(huodist.compare(lines, per="date:quarter")) != []
    later = lines.append_column("time", [lines["date"].to_numpy() + np.timedelta64(400, "D")])
    assert huodist.compare(later, per="time:quarter").about.origin.columns["per"] == "time:quarter"

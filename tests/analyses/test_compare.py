import math
from datetime import date, datetime, timedelta
from fractions import Fraction
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, in_partitions, laid_out
from planted import PLANTED, lines_of, planted_sales, unrelated_sales, verdicts
from weeks import MONDAY, SALES, lines, weekly_windows

import huodist
from huodist import InputError, TooManyPatterns
from huodist._kernels.measures import contrasts
from huodist.analyses.compare import miner
from huodist.input.generated.shop import shop_lines


def holders(items, baskets):
    return [basket for basket in baskets if set(items) <= basket.keys()]


def brute_force(sales, length, least):
    """By items and window: the transactions, the support, the occupancy, the utility and the change."""
    windows, everything, rows = weekly_windows(sales, length), [basket for _, basket in sales], {}
    for items in (items for size in range(1, 6) for items in combinations("abcde", size)):
        if not any(len(holders(items, baskets)) >= least * len(baskets) for baskets in windows.values()):
            continue
        for label, baskets in windows.items():
            own = holders(items, baskets)
            values = [sum(basket[item] for item in items) for basket in own]
            shares = [value / sum(basket.values()) for value, basket in zip(values, own, strict=True)]
            others, rest = len(holders(items, everything)) - len(own), len(everything) - len(baskets)
            change = len(own) / len(baskets) / (others / rest) if others else math.inf if own and rest else None
            rows[items, label] = len(baskets), len(own), sum(shares) / len(own) if own else None, sum(values), change
    return rows


@settings(max_examples=40)
@given(SALES, st.sampled_from([None, 1, 2, 4]), st.sampled_from([20, 50, 100]), LAYOUTS, st.sampled_from([1, 2**29]))
def test_the_rows_equal_a_brute_force_in_each_segment_and_window(sales, window, percent, layout, room):
    assume(len(weekly_windows(sales, 1)) > 1)
    data, options = huodist.read(lines(sales), per="day:week"), {"min_support": f"{percent}%", "significance": 1}
    with laid_out(data, layout) as parts, patch.object(miner, "_MOST_BYTES", 3000 * room):
        rows = list(huodist.compare(parts, window=window, **options))
    measures = ("transactions", "support", "occupancy", "utility", "change")
    found = {(tuple(row["items"]), row["segment"]): tuple(row[name] for name in measures) for row in rows}
    expected = brute_force(sales, window or 1, Fraction(percent, 100))
    assert len(rows) == len(expected)
    assert found == {key: pytest.approx(values, abs=1e-8) for key, values in expected.items()}
    assert rows == list(huodist.compare(data, window=window, **options))


@settings(max_examples=200)
@given(st.lists(st.integers(0, 12) | st.integers(0, 400), min_size=4, max_size=4))
def test_the_tail_is_fishers(table):
    a, b, c, d = table
    ways = sum(math.comb(a + b, count) * math.comb(c + d, a + c - count) for count in range(a, min(a + b, a + c) + 1))
    found = contrasts.log_tail(*(np.array([count]) for count in (a, a + b, c, c + d)))[0]
    assert found == pytest.approx(math.log(ways) - math.log(math.comb(a + b + c + d, a + c)), abs=1e-9)


@pytest.fixture(scope="module")
def planted():
    return huodist.read(planted_sales(0), per="day:month")


@pytest.mark.parametrize(("seed", "per"), [(0, "day:month"), (1, "day:month"), (2, "day:week"), (3, "day:week")])
def test_planted_bundles_get_their_verdicts_and_come_first(seed, per):
    found = verdicts(huodist.compare(planted_sales(seed), per=per, min_support="2%", min_length=2, max_overlap=0.5))
    assert {items: found[items]["verdict"] for items in list(found)[:5]} == PLANTED
    assert {found[items]["why"] for items in PLANTED} == {"drawn together", "drifted apart"}
    assert all(set(items) & {item for bundle in PLANTED for item in bundle} for items in found)


def test_a_standout_names_its_periods_and_its_change(planted):
    found = verdicts(huodist.compare(planted, min_support="2%"))
    standouts = {verdict: found[items]["standout"] for items, verdict in PLANTED.items()}
    assert standouts.items() >= {"new": "2025-08 to 2025-12", "gone": "2025-06 to 2025-12", "peak": "2025-04"}.items()
    peak = next(items for items, verdict in PLANTED.items() if verdict == "peak")
    april = [row for row in huodist.compare(planted, patterns=[peak]) if row["segment"] == "2025-04"]
    assert found[peak]["standout_change"] == april[0]["change"] > 10


@pytest.mark.parametrize(("rates", "why"), [((0.3, 0), "follows a"), ((0.25, 0.25), "follows its items")])
def test_a_bundle_of_unrelated_items_only_follows_them(rates, why):
    random = np.random.default_rng(0)
    days = random.integers(0, 365, 20_000)
    held = {item: random.random(len(days)) < 0.1 + rate * (days > 180) for item, rate in zip("ab", rates, strict=True)}
    sales = lines_of(days, held | {"c": np.ones(len(days), bool)})
    found = verdicts(huodist.compare(sales, per="day:month", patterns=[["a", "b"], ["a"]]))
    assert [(row["verdict"], row["why"]) for row in (found["a", "b"], found["a",])] == [
        ("rising", why),
        ("rising", None),
    ]


@pytest.mark.parametrize(
    ("per", "options"),
    [
        ("day:month", {"min_support": 2}),
        ("day:week", {"min_support": "5%", "window": 3}),
        ("day:weekday", {"min_support": "1%"}),
        ("day:month", {"patterns": [[f"item {number}"] for number in range(12)]}),
    ],
)
def test_with_times_dealt_at_random_few_data_sets_give_any_pattern(per, options):
    found = [huodist.compare(unrelated_sales(seed), per=per, significance=0.05, **options) for seed in range(20)]
    assert sum(map(bool, found)) <= 1


def test_a_busy_store_is_no_finding_and_a_store_with_its_own_taste_is():
    def baskets(store, both, tea):
        return [{"store": store, "item": items} for items in [["tea", "jam"]] * both + [["tea"]] * tea]

    sales = baskets("large", 300, 2700) + baskets("small", 10, 90)
    assert not huodist.compare(sales, per="store", min_support="5%")
    found = verdicts(huodist.compare(sales + baskets("sweet", 60, 40), per="store", min_support="5%"))
    assert {items: (row["verdict"], row["standout"]) for items, row in found.items()} == {
        ("jam",): ("differs", "sweet"),
        ("jam", "tea"): ("differs", "sweet"),
    }


def test_significance_overlap_and_top_choose_patterns_in_the_order_of_their_evidence(planted):
    every = verdicts(huodist.compare(planted, min_support="2%", significance=1))
    p_values = [row["p_value"] for row in every.values()]
    assert p_values == sorted(p_values)
    assert all((row["verdict"] == "steady") == (row["p_value"] > 0.05) for row in every.values())
    real = [items for items, row in every.items() if row["p_value"] <= 0.05]
    assert list(verdicts(huodist.compare(planted, min_support="2%"))) == real != list(every)
    best = huodist.compare(planted, min_support="2%", max_overlap=0, top=4)
    apart = []
    for items in real:
        apart += [items] * all(set(items).isdisjoint(other) for other in apart)
    assert (list(verdicts(best)), len(best)) == (apart[:4], 4 * 12)


@pytest.mark.parametrize(
    "options",
    [
        {"min_support": "2%", "min_occupancy": 0.4, "closed": True},
        {"min_utility": "1%", "max_length": 2, "exclude": "item 0"},
        {"min_support": 12, "by": "support", "min_lift": 2, "min_segment": 410},
    ],
)
def test_the_candidates_are_what_mine_gives_in_some_segment(planted, options):
    mined = {tuple(row["items"]) for row in huodist.mine(planted, **options)}
    assert verdicts(huodist.compare(planted, significance=1, **options)).keys() == mined != set()


def test_given_patterns_are_all_kept_once_each_and_measured_as_evaluate_does():
    sales = lines([(MONDAY + timedelta(day), {"a": 3, "b": day % 3 - 1, "c": 1}) for day in range(30) if day % 4])
    sales += lines([(MONDAY + timedelta(40), {"a": -2})])
    data, patterns = huodist.read(sales, per="day:week"), [["a"], ["c", "a"], ["a", "b"], ["a", "unknown"]]

    def measures(result):
        rows = sorted(result, key=lambda row: (row["items"], row["segment"]))
        return [(row["items"], row["segment"], row["support"], row["occupancy"], row["utility"] or 0) for row in rows]

    found = huodist.compare(data, patterns=[*patterns, ["a", "c"]])
    assert measures(found) == measures(huodist.evaluate(data, patterns))
    assert {row["verdict"] for row in found} == {"steady"}
    assert not huodist.compare(data, patterns=[])


def test_a_cluster_gives_the_same_bits_also_beyond_memory(planted, cluster_client):
    options = {"min_support": "2%", "window": 2}
    expected = huodist.compare(planted, threads=1, **options).to_arrow()
    for data in (planted, in_partitions(planted, 3, stored=True)):
        assert huodist.compare(data, client=cluster_client, **options).to_arrow() == expected


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.jsonl", "out/"])
def test_a_stored_comparison_loads_and_reports_again(planted, tmp_path, name):
    found = huodist.compare(planted, min_support="2%", top=12, output=f"{tmp_path}/{name}")
    loaded = huodist.load(f"{tmp_path}/{name}")
    expected = [{k: None if v == math.inf and "json" in name else v for k, v in row.items()} for row in found]
    assert (loaded.about.kind, list(loaded)) == ("comparisons", expected)
    pages = [huodist.report(each).html.partition('<script id="data"')[2] for each in (found, loaded, found.to_pandas())]
    assert pages[0] == pages[1] == pages[2] != ""


@pytest.mark.parametrize("time", [None, "day"])
@pytest.mark.parametrize(
    ("first", "last", "said"),
    [
        (datetime(2024, 1, 1, 9), datetime(2024, 2, 29, 17), []),
        (datetime(2024, 1, 30, 9), datetime(2024, 2, 29), ["2 of the 31 days of the first month, 2024-01"]),
        (date(2024, 1, 1), date(2024, 2, 9), ["9 of the 29 days of the last month, 2024-02"]),
    ],
)
def test_a_period_that_the_data_covers_in_part_is_pointed_out(first, last, said, time, tmp_path):
    data = huodist.read(lines([(first, {"a": 1}), (last, {"a": 1})]), per="day:month", time=time)
    huodist.compare(data, min_support=1, output=tmp_path / "out.parquet")
    notes = huodist.load(tmp_path / "out.parquet").about.notes
    assert [part in note for part, note in zip(said, notes, strict=True)] == [True] * len(said)


def test_one_long_basket_in_a_scrap_of_a_period_does_not_flood_the_candidates():
    sales = [(date(2024, month, 1), {"a": 1}) for month in (1, 2) for _ in range(500)]
    data = huodist.read(lines([*sales, (date(2024, 3, 1), dict.fromkeys(map(str, range(60)), 1))]), per="day:month")
    assert "1 very small segment" in huodist.compare(data, min_support="1%").about.notes[-1]
    with pytest.raises(TooManyPatterns, match=r"in 2024-03, which has 1 transaction.*--min-segment"):
        huodist.compare(data, min_support="1%", significance=1, max_patterns=1000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 1}, "Name their column with --per"),
        ({"per": "day:year", "min_support": 1}, "two segments or more, and --per day:year leaves 1"),
        ({"per": "day:week", "recent": 2}, "--recent 2 leaves nothing to compare with: the data has 2 weeks"),
        ({"per": "transaction", "recent": 1}, "--recent takes the last periods"),
        ({"per": "day:week", "recent": 0}, "--recent must be"),
        ({"per": "day:week", "patterns": [["a"]], "closed": True}, "--closed is for a search"),
        ({"per": "day:week", "min_support": 1, "significance": 5}, "--significance must be a fraction"),
    ],
)
def test_a_wrong_call_says_what_to_do(options, message):
    with pytest.raises(InputError, match=message):
        huodist.compare(lines([(MONDAY, {"a": 1}), (MONDAY + timedelta(7), {"a": 1})]), **options)


def test_the_demo_shop_has_one_change_of_each_kind():
    found = huodist.compare(pa.table(shop_lines()), per="date:month", min_support="2%")
    by_name = {frozenset(row["names"]): row["verdict"] for row in found}
    pairs = {
        "new": {"Fountain pen", "Blue ink", "Linen notebook"},
        "rising": {"Coffee press", "Coffee beans"},
        "peak": {"Wicker hamper", "Tin cups"},
        "fading": {"Loaf tin", "Bread flour"},
        "gone": {"Lavender soap", "Bath salts", "Soap dish"},
    }
    assert [by_name[frozenset(names)] for names in pairs.values()] == list(pairs)


def test_rows_that_were_picked_from_a_frame_make_a_report(planted):
    frame = huodist.compare(planted, min_support="2%", max_overlap=0).to_pandas()
    assert "1 pattern in 12 periods" in huodist.report(frame[frame.verdict == "new"].sort_values("change")).html
    assert "No rows were picked" in huodist.report(frame[frame.verdict == "steady"]).html


def test_given_patterns_with_an_unknown_item_are_counted_in_a_note():
    sales = {"transaction": [1, 2], "item": ["a", "a"], "shop": ["N", "S"]}
    assert huodist.compare(sales, per="shop", patterns=[["a"]]).about.notes == ()
    [note] = huodist.compare(sales, per="shop", patterns=[["a"], ["a", "z"]]).about.notes
    assert note.startswith("The data lacks an item of 1 of the 2 patterns.")

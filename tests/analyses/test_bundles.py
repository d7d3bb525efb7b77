import random
import shlex
from collections import Counter
from datetime import date, timedelta
from itertools import combinations
from math import inf
from unittest.mock import patch

import pyarrow as pa
import pyarrow.csv
import pytest
from click.testing import CliRunner
from layouts import in_partitions

import huodist
from benchmarks.harness.shuffling import shuffled
from huodist.analyses import bundles as thresholds
from huodist.analyses import patterns
from huodist.analyses.charges import Charges
from huodist.cli import huodist as command
from huodist.input.generated.shop import BUNDLES, shop_lines

HEADINGS = {"transaction": "Invoice No", "item": "SKU", "name": "Description", "price": "Unit Price"}


@pytest.fixture(scope="module")
def lines():
    return pa.table(shop_lines())


@pytest.fixture(scope="module")
def shop(lines):
    return huodist.read(lines, customer="customer")


@pytest.fixture
def export(lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pa.csv.write_csv(lines.rename_columns([HEADINGS.get(name, name) for name in lines.column_names]), "my export.csv")
    return "my export.csv"


def run(*words):
    done = CliRunner().invoke(command, words, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def planted(pairs, times, noise=2000):
    draw = random.Random(0)
    others = [draw.sample(range(1000, 1040), draw.randint(1, 4)) for _ in range(noise)]
    return [list(pair) for pair in pairs] * times + others


@pytest.mark.parametrize("by", [None, "occupancy"])
def test_the_shop_gives_its_true_bundles_and_no_habit_postage_or_near_copy(shop, by):
    found = [sorted(row["names"]) for row in huodist.bundles(shop, by=by)]
    found.remove(["Gift voucher", "Wrapping paper"])  # a small tie, and a true one: the paper sells only so
    assert sorted(found) == sorted(sorted(bundle) for _, bundle in BUNDLES)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--per country --top 3",
        "--level category --min-adjusted-lift 1.1",
        "--focus 'Description contains e' --by utility --exclude 'Tin cups'",
        "--min-support 40 --max-length 2 --where 'country != France' --details",
    ],
)
def test_the_printed_command_gives_the_same_rows(export, flags):
    done = run("bundles", export, *shlex.split(flags))
    program, *words = shlex.split(done.stderr.splitlines()[-1])
    assert (program, words[0]) == ("huodist", "mine")
    assert "transaction=Invoice No, item=SKU" in done.stderr
    assert len(done.stdout.splitlines()) > 1
    assert run(*words).stdout == done.stdout


def test_files_are_written_and_the_printed_command_leaves_them_alone(export, tmp_path):
    done = run("bundles", export, "-o", "job/", "--report", "bundles.html")
    assert "Postage" in done.stderr
    assert {"job/", "bundles.html"}.isdisjoint(shlex.split(done.stderr.splitlines()[-1]))
    assert sorted(map(str, huodist.load("job/"))) == sorted(map(str, huodist.bundles(export)))
    assert "× chance" in (tmp_path / "bundles.html").read_text()


def test_a_file_of_options_leaves_the_columns_to_be_found(export, tmp_path):
    (tmp_path / "shop.toml").write_text('where = "country != France"\n[bundles]\ntop = 2')
    found = list(huodist.bundles(export, config="shop.toml"))
    assert found == list(huodist.bundles(export, where="country != France"))[:2]


def test_the_recorded_options_give_the_same_rows_and_so_do_stored_partitions(shop):
    found = huodist.bundles(shop)
    assert list(huodist.mine(shop, details=True, **found.about.options)) == list(found)
    stored = huodist.bundles(in_partitions(shop, 3, stored=True))
    assert (list(stored), stored.about.options) == (list(found), found.about.options)


def test_data_without_bundles_says_so(shop):
    found = huodist.bundles(shuffled(shop, 0))
    assert not len(found)
    assert found.about.hint.startswith("No bundle beats chance: no products that share at least 9 transactions of 9")


@pytest.mark.parametrize("baskets", [[["a"]], [["a", "b"]], [["a", "b"]] * 9])
def test_too_little_data_has_none(baskets):
    assert "No bundle beats chance" in huodist.bundles(baskets).about.hint


def test_no_data_has_none():
    assert huodist.bundles([]).about.hint.startswith("No transactions")


def priced(baskets):
    """Each basket is a dictionary of values, with its customer under "who" and its day under "day" if it has them."""
    lines = [
        {"transaction": at, "item": item, "utility": value, "who": basket.get("who", at), "day": basket.get("day")}
        for at, basket in enumerate(baskets)
        for item, value in basket.items()
        if item not in ("who", "day")
    ]
    return pa.Table.from_pylist(lines)


def noise(count):
    return [dict.fromkeys(basket, 1) for basket in planted([], 0, count)]


def test_the_support_falls_until_it_keeps_the_best_pairs():
    common, rare = [{0: 1, 1: 1}] * 100, [{2: 500, 3: 40}] * 7
    assert huodist.bundles(common + noise(9000)).about.options["min_support"] == "0.5%"
    found = huodist.bundles(common + rare + noise(9000), top=1)
    assert ([row["items"] for row in found], found.about.options["min_support"]) == ([[2, 3]], "0.07%")


@pytest.fixture(scope="module")
def many_bundles():
    """Over a hundred pairs and triples of all supports and prices, some of which share items."""
    draw = random.Random(1)
    prices = [draw.choice([1, 2, 5, 20, 90]) for _ in range(400)]
    kits = [draw.sample(range(400), draw.choice([2, 2, 3])) for _ in range(170)]
    baskets = [kit + draw.sample(range(400), draw.randint(0, 2)) for kit in kits for _ in range(draw.randint(6, 50))]
    baskets += [draw.sample(range(400), draw.randint(1, 5)) for _ in range(4000)]
    return [{item: prices[item] for item in basket} for basket in baskets]


@pytest.mark.parametrize("by", [None, "occupancy"])
def test_a_short_list_is_the_start_of_a_long_one(many_bundles, by):
    data = huodist.read(many_bundles)
    short, usual, long = (list(huodist.bundles(data, top=top, by=by)) for top in (5, None, 100))
    assert (len(long), long[:20], long[:5]) == (100, usual, short)
    scores = [row[by or "excess"] for row in long]
    assert scores == sorted(scores, reverse=True)


def test_no_pair_of_any_support_is_passed_over_unless_a_filter_rules_it_out(many_bundles):
    data, found = huodist.read(many_bundles), list(huodist.bundles(many_bundles))
    pairs = {pair for basket in many_bundles for pair in combinations(sorted(basket), 2)}
    measured = huodist.evaluate(data, patterns=sorted(map(list, pairs)))
    better = [row for row in measured if row["adjusted_lift"] >= 1.5 and row["p_value"] <= 0.05]
    better = [row for row in better if row["excess"] > found[-1]["excess"] and row not in found]
    assert better
    for pair in better:
        above = [set(row["items"]) for row in found if row["excess"] >= pair["excess"]]
        spent = any(sum(item in row for row in above) >= 3 for item in pair["items"])
        assert spent or any(row >= set(pair["items"]) for row in above)


@pytest.mark.parametrize("seed", range(12))
def test_mining_by_excess_gives_the_best_of_all_patterns_in_portions_and_bands_of_any_size(seed):
    draw = random.Random(seed)
    lowest = draw.choice([1, -9])
    baskets = [{i: draw.randint(lowest, 30) for i in draw.sample(range(12), draw.randint(1, 6))} for _ in range(150)]
    data, options = huodist.read(baskets), {"min_support": 2, "min_adjusted_lift": draw.choice([None, 0.5, 1.1])}
    every = [row for row in huodist.mine(data, by="utility", details=True, **options) if row["excess"] is not None]
    assert all(row["excess"] == row["utility"] * (1 - 1 / row["adjusted_lift"]) for row in every)
    every.sort(key=lambda row: (-row["excess"], -row["support"], len(row["items"]), row["items"]))
    assert list(huodist.mine(data, by="excess", details=True, **options)) == every
    distinct, excess = [], {frozenset(row["items"]): row["excess"] for row in every}
    for row in every:
        own = frozenset(row["items"])
        is_part = any(excess.get(own | {item}, -inf) >= 0.8 * row["excess"] for item in set(range(12)) - own)
        others = [set(other["items"]) for other in distinct]
        if not is_part and all(2 * len(own & other) <= min(len(own), len(other)) for other in others):
            distinct.append(row)
    options |= {"by": "excess", "details": True}
    assert list(huodist.mine(data, max_overlap=0.5, **options)) == distinct
    with patch.multiple(patterns, _EXCESS_BAND=draw.choice([3, 40]), _FIRST_PORTION=2):
        assert list(huodist.mine(data, top=7, **options)) == every[:7]
        assert list(huodist.mine(data, max_overlap=0.5, top=7, **options)) == distinct[:7]


@pytest.mark.parametrize("band", [40, 300])
def test_the_support_is_the_same_whatever_part_of_the_pairs_is_searched_first(many_bundles, band):
    data, found = huodist.read(many_bundles), []
    for start in (3, band):
        with patch.multiple(patterns, _EXCESS_BAND=band, _START_OF_BAND=start):
            layouts = (data, in_partitions(data, 3, stored=True))
            found += [huodist.bundles(layout, top=1).about.options for layout in layouts]
    assert found == found[:1] * 4


@pytest.mark.parametrize("customer", ["who", None])
def test_one_customer_carries_no_bundle_into_the_list(customer):
    large = [{2: 300, 3: 300, "who": -1}] * 3 if customer else [{2: 900, 3: 900}]
    data = huodist.read(priced([{0: 2, 1: 2}] * 40 + [{2: 1, 3: 1}] * 40 + large + noise(2000)), customer=customer)
    for layout in (data, in_partitions(data, 3, stored=True)):
        assert [row["items"] for row in huodist.bundles(layout)] == [[0, 1]]
    assert [row["items"] for row in huodist.bundles(data, max_customer_share=1)] == [[2, 3], [0, 1]]


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet"])
def test_the_last_day_sold_is_that_of_the_last_basket_and_survives_a_file(ending, tmp_path):
    draw = random.Random(2)
    days = [None, *(date(1969, 12, 1) + timedelta(days) for days in range(60))]
    baskets = [dict.fromkeys(draw.sample(range(9), 3), 1) | {"day": draw.choice(days)} for _ in range(300)]
    data = huodist.read(priced([*baskets, {20: 1, 21: 1}]), time="day")
    found = huodist.mine(data, min_support=1, details=True, output=tmp_path / f"found{ending}")
    for row in found:
        held = [basket["day"] for basket in baskets if basket["day"] and basket.keys() >= set(row["items"])]
        assert row["last_sold"] == max(held, default=None)
    assert list(huodist.load(tmp_path / f"found{ending}")) == list(found)
    assert list(huodist.evaluate(in_partitions(data, 3, stored=True), patterns=found)) == list(found)


def test_no_item_is_in_more_than_three():
    found = huodist.bundles(planted([(0, other) for other in range(1, 9)], 20, noise=4000))
    assert Counter(item for row in found for item in row["items"]).most_common(1) == [(0, 3)]


@pytest.mark.parametrize(("most", "length"), [(1000, 6), (200, 3), (60, 2)])
def test_patterns_are_as_long_as_their_number_allows(most, length):
    others = [random.Random(at).sample(range(100, 900), 1 + at % 10) for at in range(3000)]
    with patch.object(thresholds, "_MOST_PATTERNS", most):
        found = huodist.bundles([list(range(10))] * 40 + others, min_support=20)
    assert [len(row["items"]) for row in found][:1] == [length]


def test_segments_that_are_too_small_are_counted_and_left_out():
    baskets = planted([(0, 1)], 30, noise=500)
    rows = [("large", at, item) for at, basket in enumerate(baskets) for item in basket]
    rows += [("tiny", 9000, item) for item in range(200)]
    found = huodist.bundles(
        dict(zip(("store", "transaction", "item"), zip(*rows, strict=True), strict=True)), per="store"
    )
    assert [(row["segment"], row["items"]) for row in found] == [("large", [0, 1])]
    assert [part.count for part in found.about.origin.left_out if "segment" in part.reason] == [1]


@pytest.mark.parametrize(("stores", "level"), [(1, 0.05), (3, 0.016), (50, 0.001)])
def test_the_segments_share_the_one_false_finding_in_twenty(stores, level):
    baskets = planted([(0, 1)], 30, noise=200)
    lines = {"item": baskets * stores, "store": [store for store in range(stores) for _ in baskets]}
    lines = {name: [*cells, cell] for (name, cells), cell in zip(lines.items(), ([0], -1), strict=True)}  # one is tiny
    found = huodist.bundles(lines, per="store")
    assert (found.about.options["significance"], len(found)) == (level, stores)
    assert huodist.bundles(lines, per="store", significance=0.05).about.options["significance"] == 0.05


@pytest.mark.parametrize("across", [False, True])
def test_a_hierarchy_is_suggested_only_if_it_finds_something(across, tmp_path):
    kinds = {item: item % 8 for item in range(1000, 1040)} | {0: 0, 1: int(across)}
    rows = [
        f"{at},Product {item},Kind {kinds[item]}" for at, basket in enumerate(planted([(0, 1)], 60)) for item in basket
    ]
    (path := tmp_path / "sales.csv").write_text("\n".join(["transaction,item,category", *rows]))
    assert ("add --hierarchy category. That finds 1." in run("bundles", str(path)).stderr) == across
    assert len(huodist.bundles(path, hierarchy="category")) == across


def test_charges_are_told_from_products_by_name():
    fees = ["POSTAGE", "Dotcom postage", "Next Day Carriage", "Bank Charges", "Shipping & Handling", "Discount 10%"]
    fees += ["Delivery fee", "shopping bags", "Versandkosten", "Frais de port", "Bottle deposit", "Sales tax"]
    goods = ["Carriage clock", "Baby carriage", "Coffee", "Toffees", "Postage stamp album", "Shipping box", "Q-tips"]
    goods += ["Phone charger", "Manual grinder", "Jumbo shopping bag red", "Taxi model", "Miscellaneous", "Home", "12"]
    data = huodist.read([fees + goods])
    assert set(Charges.of(data).ids) == set(fees)


def test_placeholders_are_told_from_products():
    blanks = ["NONE", "(not set)", "N/A", "#N/A", "Unknown item", "?", "--", "NO COMMODITY DESCRIPTION", "null"]
    goods = [
        "None such mincemeat",
        "N/A DEOD SPRAY",
        "Nan bread",
        "Unknown Pleasures LP",
        "No 5",
        "12",
        "🍎",
        "Blanket",
    ]
    assert set(Charges.of(huodist.read([blanks + goods])).ids) == set(blanks)
    for names, ids in ((["Tea", "NONE", "Mug"], ["7", "NONE"]), (["Tea", "Unknown", "Unknown"], ["NONE"])):
        named = huodist.read({"transaction": [1, 1, 1], "item": ["NONE", "7", "8"], "name": names})
        assert Charges.of(named).ids == ids


def test_a_category_that_owes_much_to_postage_is_no_part_of_a_bundle(lines):
    found = huodist.bundles(lines, hierarchy="category", per="date:month")
    assert found.about.options["exclude"] == ["COU-04", "category=Counter"]
    assert not len(found)
    assert "choose one with --where" in huodist.bundles(lines, per="date:week").about.hint


def test_a_charge_comes_back_if_it_is_included():
    baskets = [[str(item) for item in basket] for basket in planted([("postage", "card")], 30)]
    assert not len(huodist.bundles(baskets))
    assert [row["items"] for row in huodist.bundles(baskets, include="postage")] == [["card", "postage"]]


def test_wrong_options_are_refused_before_any_reading(shop):
    with pytest.raises(huodist.InputError, match="--significance"):
        huodist.bundles("no such file.csv", significance=5)
    with pytest.raises(huodist.InputError, match="level= to `read`"):
        huodist.bundles(shop, level="category")


@pytest.mark.parametrize(
    ("options", "cause"), [({"where": "item = no"}, "No transactions are left"), ({"focus": "item = a"}, "leaves 1")]
)
def test_chance_is_not_blamed_where_there_was_nothing_to_search(options, cause):
    data = huodist.read({"transaction": [1, 1], "item": ["a", "b"]}, **options)
    hint = huodist.bundles(data).about.hint
    assert cause in hint and "chance" not in hint


def test_a_lone_account_among_unknown_customers_carries_none_but_has_bundles_of_its_own():
    account = [{2: 50, 3: 50, "who": "A"}] * 40 + [basket | {"who": "A"} for basket in noise(400)]
    others = [basket | {"who": None} for basket in [{0: 2, 1: 2}] * 40 + [{2: 1, 3: 1}] * 40 + noise(2000)]
    lines, columns = priced(account + others), {"customer": "who", "utility": "utility"}
    assert [row["items"] for row in huodist.bundles(lines, **columns)] == [[0, 1]]
    own = huodist.bundles(lines, where="who = A", **columns)
    assert "max_customer_share" not in own.about.options
